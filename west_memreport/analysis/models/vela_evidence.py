"""Whether a run of Vela that could be a model's really is.

Models of one structure give runs of the same sizes, so something else must tell them apart.
"""

from __future__ import annotations

import math
import struct
from collections import Counter
from enum import IntEnum
from itertools import islice
from pathlib import Path

from ...base import observed
from ...base.errors import InputError
from ...base.files import read_bytes
from ...readers.models.flatbuffer import FormatError
from ...readers.models.tflite import ETHOS_U, TfliteModel, read_graph
from ...readers.models.vela import Run
from .describe import filters
from .symbols import is_same_name
from .vela_match import WEIGHTED, mismatch, plain

_BIASES_TRIED, _FEWEST_BIASES = 16, 2
_FEW_BIASES = 0.5
"""A compiled model with less than this share of a layer's biases is another's."""
_SMALL_BIAS = 256
"""Smaller numbers turn up in any file."""
_PER_FILTER = 256
"""The most that headers and padding are taken to add to a packed filter."""


class Evidence(IntEnum):
    """From the weakest to the strongest."""

    AGAINST = 0
    STRUCTURE = 1
    """Any model of this structure would do."""
    NAME = 2
    """It is the model that the run names, and nothing shows that it has changed since."""
    CONTENT = 3
    """It is the model that the run wrote."""
    NAME_AND_CONTENT = 4


def weigh(name: str, graph: TfliteModel, run: Run) -> tuple[Evidence, str]:
    """The evidence that a run is a model's. Where something speaks against it, also the rest of a
    sentence about the model that says what."""
    if reason := mismatch(graph, run):
        return Evidence.AGAINST, reason
    is_compiled = any(op.code == ETHOS_U for op in graph.operators())
    is_named = is_same_name(name, run.name)
    written = _graph_at(run.compiled)
    if written and not mismatch(written, run):  # Otherwise a later run has overwritten it.
        if written.content == graph.content:
            return Evidence.NAME_AND_CONTENT if is_named else Evidence.CONTENT, ""
        if is_compiled or _has_other_biases(graph, written):
            return Evidence.AGAINST, "has other weights than the model that the run wrote"
    if not is_compiled:
        if reason := _packs_differently(graph, run):
            return Evidence.STRUCTURE, reason
        if sources := _sources_of(run):
            is_named = any(source.content == graph.content for source in sources)
            if not is_named:
                return Evidence.STRUCTURE, f"differs from the {run.name}.tflite beside the run"
    return Evidence.NAME if is_named else Evidence.STRUCTURE, ""


def _graph_at(path: Path | None) -> TfliteModel | None:
    try:
        return read_graph(read_bytes(path)) if path else None
    except (InputError, FormatError):
        return None


def _sources_of(run: Run) -> list[TfliteModel]:
    """The files that the run is named after. By default, Vela writes to a folder beside one."""
    folder = Path(observed.real_path(run.path)).parent
    name = Path(run.name).name + ".tflite"
    return [graph for place in (folder, folder.parent) if (graph := _graph_at(place / name))]


def _entropy_bytes(data: bytes) -> float:
    return sum(count * math.log2(len(data) / count) for count in Counter(data).values()) / 8


def _packs_differently(source: TfliteModel, run: Run) -> str | None:
    """Vela packs filters to between one and one and a half times their entropy. Pruning and
    clustering change that, and leave the structure and the biases as they were."""
    theirs = run.summary.weights if run.summary else None
    if not theirs or not theirs.original_bytes or not theirs.encoded_bytes:
        return None
    quantised = (op for op in source.operators() if op.input(0).type != "float32")
    spans = [tensor.data for op in quantised for tensor in filters(op) if tensor.data]
    if not (size := sum(length for _, length in spans)):
        return None
    entropy = sum(_entropy_bytes(source.content[start : start + n]) for start, n in set(spans))
    # The filters that stay on the CPU may be any of them.
    least = (entropy - max(0, size - theirs.original_bytes)) / 2
    copies = max(1, theirs.original_bytes / sum(length for _, length in set(spans)))
    most = 2 * entropy * copies + theirs.original_bytes / 4 + _PER_FILTER * len(spans)
    if least <= theirs.encoded_bytes <= most:
        return None
    return f"has weights that are unlikely to pack into the run's {theirs.encoded_bytes:,} B"


def _has_other_biases(source: TfliteModel, compiled: TfliteModel) -> bool:
    """Vela packs the filters, but stores the biases as they are. Each layer is held to that, as
    training may have changed only one. Equal biases prove nothing: pruning keeps them."""
    shares = []
    for op in source.operators():
        bias = op.input(2)
        if plain(op.code) in WEIGHTED and bias.data and bias.type in ("int32", "int64"):
            start, size = bias.data
            words = struct.iter_unpack("<i", source.content[start : start + size - size % 4])
            large = (struct.pack("<i", word) for (word,) in words if abs(word) >= _SMALL_BIAS)
            if len(tried := set(islice(large, _BIASES_TRIED))) >= _FEWEST_BIASES:
                shares.append(sum(word in compiled.content for word in tried) / len(tried))
    return min(shares, default=1) < _FEW_BIASES
