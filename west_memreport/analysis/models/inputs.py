"""Models from files of their own: a `.tflite` or `.pte`, a C array of one, or Vela's output."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...base.errors import InputError
from ...base.files import read_bytes
from ...base.text import decode
from ...readers.models import c_array
from ...readers.models.executorch import is_program, read_program
from ...readers.models.flatbuffer import FormatError
from ...readers.models.tflite import MAGIC, TfliteModel, read_graph
from ...readers.models.vela import Run, csv_files, read_runs
from ...records.models import Kernels, Model
from ...records.notice import Notice
from .describe import describe
from .program import describe_program
from .vela_join import join, join_runs, vela_model
from .vela_match import mismatch

_PROGRAM_SUFFIXES = (".pte", ".bpte")
_MODEL_SUFFIXES = (".tflite", ".lite", ".tfl", *_PROGRAM_SUFFIXES, *c_array.SUFFIXES)
_MAX_SOURCE_BYTES = 128 << 20
_OTHER_FORMATS = (".onnx", ".h5", ".keras", ".pb", ".pt", ".ptd", ".npz", ".tosa")
_NOT_CONST = "The array is not const, so it takes RAM as well as flash; declare it const."


def _head(path: Path, size: int) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(size)


def _is_model(head: bytes) -> bool:
    return head[4:8] == MAGIC or is_program(head)


def _is_model_file(path: Path) -> bool:
    is_named = path.suffix.lower() in _MODEL_SUFFIXES + _OTHER_FORMATS
    return (is_named and not path.is_dir()) or _is_model(_head(path, 8))


def _is_vela_output(path: Path) -> bool:
    if path.is_dir():
        is_build = any((path / name).exists() for name in ("CMakeCache.txt", "zephyr"))
        return not is_build and bool(csv_files(path))
    if path.suffix.lower() == ".txt":  # a spreadsheet's tab-separated text, or else a build log
        head = decode(_head(path, 4096))
        return "sram_memory_used" in head or "\tOp Cycles" in head
    return path.suffix.lower() in (".csv", ".tsv")


def is_standalone(path: Path) -> bool:
    """Whether this is for `read_models`, rather than a firmware."""
    return _is_vela_output(path) or _is_model_file(path)


def read_models(
    path: Path, vela: Sequence[Path] = (), kernels: Kernels = "reference"
) -> tuple[list[Model], list[Notice]]:
    """A model file with the runs in `vela`, or each run of Vela with the model that it wrote."""
    if _is_model_file(path) or not _is_vela_output(path):
        found = _read_file(path, kernels)
        models, notices = join_runs([(m, graph) for m, graph in found if graph], read_runs(vela))
        return models + [model for model, graph in found if not graph], notices
    notices = []
    return [_run_model(run, kernels, notices) for run in read_runs([path, *vela])], notices


def _read_file(path: Path, kernels: Kernels) -> list[tuple[Model, TfliteModel | None]]:
    is_source = path.suffix.lower() in c_array.SUFFIXES and not _is_model(_head(path, 8))
    data = read_bytes(path, _MAX_SOURCE_BYTES) if is_source else read_bytes(path)
    if not data:
        raise InputError(path, "is empty")
    if data.startswith(b"version https://git-lfs"):
        raise InputError(path, "is a Git LFS pointer, not a model; run `git lfs pull`")
    try:
        if is_source:
            return _read_source(path.stem, decode(data), kernels)
        return [_read_model(path.stem, data, kernels, path.suffix.lower() in _PROGRAM_SUFFIXES)]
    except FormatError as error:
        raise InputError(path, str(error)) from error


def _read_model(
    name: str, data: bytes, kernels: Kernels, named_as_program: bool = False
) -> tuple[Model, TfliteModel | None]:
    if is_program(data) or (named_as_program and not _is_model(data)):
        return describe_program(name, read_program(data), len(data)), None
    graph = read_graph(data)
    return describe(name, graph, len(data), kernels), graph


def _read_source(stem: str, text: str, kernels: Kernels) -> list[tuple[Model, TfliteModel | None]]:
    arrays = list(c_array.read_arrays(text))
    models = []
    for array in (array for array in arrays if _is_model(array.data)):
        try:
            if array.fault:
                raise FormatError(array.fault)
            model, graph = _read_model(array.name or stem, array.data, kernels)
            if array.lacks_const:
                model = replace(model, lacks_const=True, notes=(*model.notes, _NOT_CONST))
            models.append((model, graph))
        except FormatError as error:
            raise FormatError(f"has an array {array.name or 'of bytes'} that {error}") from error
    if models:
        return models
    faults = (f"; {a.name} {a.fault}" for a in arrays if a.name and a.fault and len(a.data) < 8)
    hint = next(faults, "; name the file that defines the array" if "extern" in text else "")
    raise FormatError(f"has no array of bytes that holds a TFLite or ExecuTorch model{hint}")


def _run_model(run: Run, kernels: Kernels, notices: list[Notice]) -> Model:
    if run.compiled:
        try:
            ((model, graph),) = _read_file(run.compiled, kernels)
        except InputError as error:
            notices.append(Notice("model-unreadable", f"the compiled model is left out: {error}"))
        else:
            if not (reason := mismatch(graph, run) if graph else "is not a TFLite model"):
                return join(replace(model, name=run.name), run)
            message = f"{run.compiled.name} is not from the run of {run.path.name}: it {reason}"
            notices.append(Notice("vela-mismatch", message))
    return vela_model(run)
