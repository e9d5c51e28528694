"""Whether a run of Vela that could be a model's really is.

Models of one structure give runs of the same sizes, so something else must tell them apart.
"""

from __future__ import annotations

import struct
from enum import IntEnum
from itertools import islice
from pathlib import Path

from ...base.errors import InputError
from ...base.files import read_bytes
from ...readers.models.flatbuffer import FormatError
from ...readers.models.tflite import ETHOS_U, Graph, read_graph
from ...readers.models.vela import Run
from .symbols import words_of
from .vela_match import WEIGHTED, mismatch, plain

_BIASES_TRIED, _FEWEST_BIASES = 16, 2
_MOST_BIASES, _FEW_BIASES = 0.9, 0.5
"""The shares of a layer's biases that show a compiled model to be its own, and another's."""
_SMALL_BIAS = 256
"""Smaller numbers turn up in any file."""


class Evidence(IntEnum):
    """From the weakest to the strongest."""

    AGAINST = 0
    STRUCTURE = 1
    """Any model of this structure would do."""
    PACKED_SIZE = 2
    """A compiled model has the run's size of NPU data, which depends on the weights' values."""
    NAME = 3
    CONTENT = 4
    NAME_AND_CONTENT = 5


def weigh(name: str, graph: Graph, run: Run) -> tuple[Evidence, str]:
    """The evidence that a run is a model's. If it is against, also the rest of a sentence about the
    model that says why."""
    if reason := mismatch(graph, run):
        return Evidence.AGAINST, reason
    is_compiled = any(op.code == ETHOS_U for op in graph.operators())
    written = _graph_at(run.compiled)
    is_same = None
    if written and not mismatch(written, run):  # Otherwise a later run has overwritten it.
        is_same = written.content == graph.content if is_compiled else _same_biases(graph, written)
        if is_same is False:
            return Evidence.AGAINST, "has other weights than the model that the run wrote"
    is_named = words_of(name) == words_of(run.name) or _is_source_of(graph, run)
    if is_same:
        return Evidence.NAME_AND_CONTENT if is_named else Evidence.CONTENT, ""
    if is_named:
        return Evidence.NAME, ""
    has_size = is_compiled and run.summary and run.summary.weights_area_bytes
    return Evidence.PACKED_SIZE if has_size else Evidence.STRUCTURE, ""


def _graph_at(path: Path | None) -> Graph | None:
    try:
        return read_graph(read_bytes(path)) if path else None
    except (InputError, FormatError):
        return None


def _is_source_of(graph: Graph, run: Run) -> bool:
    """Whether the file that the run is named after is this model. By default, Vela writes to a
    folder beside it."""
    folder = run.path.resolve().parent
    name = Path(run.name).name + ".tflite"
    sources = (_graph_at(place / name) for place in (folder, folder.parent))
    return any(source and source.content == graph.content for source in sources)


def _same_biases(source: Graph, compiled: Graph) -> bool | None:
    """Vela packs the filters, but stores the biases as they are. Each layer is held to that, as
    training may have changed only one. None if they do not tell."""
    shares = []
    for op in source.operators():
        bias = op.input(2)
        if plain(op.code) in WEIGHTED and bias.data and bias.type in ("int32", "int64"):
            start, size = bias.data
            words = struct.iter_unpack("<i", source.content[start : start + size - size % 4])
            large = (struct.pack("<i", word) for (word,) in words if abs(word) >= _SMALL_BIAS)
            if len(tried := set(islice(large, _BIASES_TRIED))) >= _FEWEST_BIASES:
                shares.append(sum(word in compiled.content for word in tried) / len(tried))
    if not shares:
        return None
    return True if min(shares) >= _MOST_BIASES else False if min(shares) < _FEW_BIASES else None
