"""TFLite flatbuffers: the graph, without the weights' values."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

from .ethos_u import accelerator_of
from .flatbuffer import Flatbuffer, FlatTable, FormatError, check_index
from .tflite_names import OPERATORS, TENSOR_TYPES

MAGIC = b"TFL3"
"""At offset 4."""
ETHOS_U = "ethos-u"
# That operator's inputs start with its command stream, read-only data, scratch and fast scratch.
READ_ONLY, SCRATCH, FAST_SCRATCH, FIRST_REAL_INPUT = 1, 2, 3, 4

_SCHEMA_VERSION = 3
_MAX_RANK = 16
_MAX_ELEMENTS = 1 << 40

# The options that bear on memory or MACs: name, field number, type code and default.
_WINDOW = (("valid_padding", 0, "b", 0), ("stride_w", 1, "i", 1), ("stride_h", 2, "i", 1))
_OPTIONS = {
    "BATCH_MATMUL": (("adj_x", 0, "B", 0), ("adj_y", 1, "B", 0)),
    "CONV_2D": (*_WINDOW, ("dilation_w", 4, "i", 1), ("dilation_h", 5, "i", 1)),
    "DEPTHWISE_CONV_2D": (*_WINDOW, ("dilation_w", 5, "i", 1), ("dilation_h", 6, "i", 1)),
    "SVDF": (("rank", 0, "i", 1),),
    "TRANSPOSE_CONV": _WINDOW,
}
# How many of an operator's first options are subgraph numbers.
_CALLS = {"CALL_ONCE": 1, "IF": 2, "WHILE": 2}


@dataclass(frozen=True, eq=False)
class Tensor:
    """Compared by identity: two tensors may well have the same name and shape."""

    name: str
    type: str
    shape: tuple[int, ...]
    element_size: int | None
    """None for a type that has no fixed size, or that is not known."""
    data: tuple[int, int] | None
    """The position and size of a constant's data. Tensors that share a buffer have the same."""
    is_variable: bool
    scales: int
    """The number of quantisation scales: 0, 1, or one for each channel."""
    is_dynamic: bool
    """A dimension other than the batch is only known at run time."""
    has_open_batch: bool = False
    """The first dimension is."""
    is_external: bool = False
    """A constant whose data is in another file."""
    is_packed: bool = False
    """It is sparse, or quantised by blocks or in a way of its own."""

    @property
    def is_constant(self) -> bool:
        return self.is_external or self.data is not None

    @property
    def elements(self) -> int:
        return math.prod(abs(size) for size in self.shape)

    @property
    def size(self) -> int:
        """The least that it takes in the arena, which is all of it if `element_size` is known."""
        return self.elements * (self.element_size or 0)

    def dimension(self, axis: int) -> int:
        """The size of an axis, or 1 if there is no such axis."""
        return abs(self.shape[axis]) if -len(self.shape) <= axis < len(self.shape) else 1

    def __str__(self) -> str:
        return f"{self.type}[{'x'.join(map(str, self.shape))}]"


ABSENT = Tensor("", "none", (0,), 0, None, False, 0, False)
"""In place of an optional input that is left out."""


@dataclass(frozen=True, eq=False)
class Operator:
    code: str
    """The builtin's name, or the custom operator's."""
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    options: dict[str, int]
    calls: tuple[int, ...]
    """The subgraphs that it runs."""
    variable: str | None
    """The resource variable that a VAR_HANDLE names."""
    custom_options: bytes

    def input(self, position: int) -> Tensor:
        return self.inputs[position] if position < len(self.inputs) else ABSENT

    @property
    def output(self) -> Tensor:
        return self.outputs[0] if self.outputs else ABSENT

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return tuple(t for t in self.inputs + self.outputs if t is not ABSENT)


@dataclass(frozen=True)
class Subgraph:
    tensors: tuple[Tensor, ...]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    operators: tuple[Operator, ...]


@dataclass(frozen=True)
class TfliteModel:
    """A whole model."""

    subgraphs: tuple[Subgraph, ...]
    offline_offsets: dict[Tensor, int]
    """Arena offsets that a compiler such as Vela has fixed."""
    size: int
    """From the start of the flatbuffer to the end of its last object."""
    accelerator: str | None = None
    """The NPU that it was compiled for."""
    content: bytes = b""
    """Its first `size` bytes."""
    metadata: tuple[str, ...] = ()
    """The names of its entries of metadata."""
    has_appended_data: bool = False
    """Some constants follow the flatbuffer, as they do in a very large model."""

    def tensors(self) -> Iterator[Tensor]:
        return (tensor for subgraph in self.subgraphs for tensor in subgraph.tensors)

    def operators(self) -> Iterator[Operator]:
        return (operator for subgraph in self.subgraphs for operator in subgraph.operators)


def read_graph(data: bytes | memoryview) -> TfliteModel:
    """The model at the start of `data`, or a FormatError."""
    if data[4:8] != MAGIC:
        raise FormatError("is not a TFLite model: it lacks the identifier TFL3")
    buffer = Flatbuffer(data)
    root = buffer.root()
    if (version := root.integer(0, "I")) != _SCHEMA_VERSION:
        raise FormatError(f"has schema version {version}; only {_SCHEMA_VERSION} is known")
    codes = [_operator_code(table) for table in root.tables(1)]
    stores = root.tables(4)
    constants = [_constant(buffer, table) for table in stores]
    subgraphs = tuple(_subgraph(buffer, table, codes, constants) for table in root.tables(2))
    if not subgraphs or not subgraphs[0].tensors:
        raise FormatError("is not a usable model: it has no tensors")
    for subgraph in subgraphs:
        for operator in subgraph.operators:
            for index in operator.calls:
                check_index(index, len(subgraphs), "subgraph")
    offsets: dict[Tensor, int] = {}
    for entry in root.tables(6):
        if entry.string(0) == "OfflineMemoryAllocation":
            plan = constants[check_index(entry.integer(1, "I"), len(constants), "buffer")]
            offsets = _offline_offsets(buffer, plan, subgraphs)
    _visit_descriptions(root)
    streams = (op.input(0).data for s in subgraphs for op in s.operators if op.code == ETHOS_U)
    stream = next(filter(None, streams), None)
    return TfliteModel(
        subgraphs,
        offsets,
        buffer.end,
        stream and accelerator_of(buffer, *stream),
        bytes(data[: buffer.end]),
        tuple(entry.string(0) for entry in root.tables(6)),
        any(table.integer(1, "Q") > 1 and table.integer(2, "Q") for table in stores),
    )


def _operator_code(table: FlatTable) -> str:
    # Codes above 126 outgrew the first field, which older files alone have.
    code = max(table.integer(0, "b"), table.integer(3, "i"))
    name = OPERATORS[code] if 0 <= code < len(OPERATORS) else f"BUILTIN_{code}"
    custom = table.string(1)
    return custom if name == "CUSTOM" and custom else name


def _constant(buffer: Flatbuffer, table: FlatTable) -> tuple[int, int] | None:
    position, size = table.vector(0, 1)
    if not size and table.integer(1, "Q") > 1:  # the data follows the flatbuffer
        position, size = table.integer(1, "Q"), table.integer(2, "Q")
        buffer.claim(position, size)
    return (position, size) if size else None


def _tensor(table: FlatTable, constants: list[tuple[int, int] | None]) -> Tensor:
    shape = table.int32s(0)
    if len(shape) > _MAX_RANK or abs(math.prod(shape)) > _MAX_ELEMENTS:
        raise FormatError("is damaged: a tensor has an impossible shape")
    code = table.integer(1, "B")
    type_name, size = TENSOR_TYPES[code] if code < len(TENSOR_TYPES) else (f"type{code}", None)
    index = table.integer(2, "I")
    data = constants[check_index(index, len(constants), "buffer")] if index or constants else None
    scales, is_packed = 0, table.table(6) is not None
    if quantization := table.table(4):
        _, _, scales, zero_points = (
            quantization.vector(i, 8 if i == 3 else 4)[1] for i in range(4)
        )
        scales = scales if zero_points else 0
        is_packed |= bool(quantization.integer(4, "B"))
    is_variable = bool(table.integer(5, "B"))
    signature = table.int32s(7)
    dynamic = (-1 in signature[1:], -1 in signature[:1])
    name, is_external = table.string(3), bool(table.integer(10, "I"))
    return Tensor(
        name, type_name, shape, size, data, is_variable, scales, *dynamic, is_external, is_packed
    )


def _subgraph(
    buffer: Flatbuffer, table: FlatTable, codes: list[str], constants: list[tuple[int, int] | None]
) -> Subgraph:
    tensors = tuple(_tensor(entry, constants) for entry in table.tables(0))

    def listed(owner: FlatTable, field: int) -> tuple[Tensor, ...]:
        return tuple(
            ABSENT if index == -1 else tensors[check_index(index, len(tensors), "tensor")]
            for index in owner.int32s(field)
        )

    operators = []
    for entry in table.tables(3):
        code = codes[check_index(entry.integer(0, "I"), len(codes), "operator code")]
        options = entry.table(4)
        values = {
            name: options.integer(field, type_code, default) if options else default
            for name, field, type_code, default in _OPTIONS.get(code, ())
        }
        calls = tuple(options.integer(i, "i") for i in range(_CALLS.get(code, 0)) if options)
        variable = None
        if code == "VAR_HANDLE":
            variable = f"{options.string(0)}/{options.string(1)}" if options else ""
        elif options and code in ("RESHAPE", "SQUEEZE"):
            options.vector(0, 4)
        entry.vector(8, 4)
        custom = buffer.read(*entry.vector(5, 1))
        operators.append(
            Operator(code, listed(entry, 1), listed(entry, 2), values, calls, variable, custom)
        )
    table.string(4)
    return Subgraph(tensors, listed(table, 1), listed(table, 2), tuple(operators))


def _offline_offsets(
    buffer: Flatbuffer, plan: tuple[int, int] | None, subgraphs: tuple[Subgraph, ...]
) -> dict[Tensor, int]:
    """The plan is a version, a subgraph, a count, then an offset or -1 for every tensor."""
    tensors = [tensor for subgraph in subgraphs for tensor in subgraph.tensors]
    words = buffer.integers("i", plan[0], plan[1] // 4) if plan else ()
    if len(words) < 3 or len(words) < 3 + words[2]:
        raise FormatError("is damaged: its offline memory plan is incomplete")
    offsets = words[3 : 3 + words[2]]
    return {t: offset for t, offset in zip(tensors, offsets, strict=False) if offset >= 0}


def _visit_descriptions(root: FlatTable) -> None:
    """Nothing here is needed, but any of it can be the flatbuffer's last object."""
    root.string(3)
    root.vector(5, 4)
    for signature in root.tables(7):
        signature.string(2)
        for entry in signature.tables(0) + signature.tables(1):
            entry.string(0)
    for group in root.tables(8):
        group.string(0)
    for external in root.tables(9):
        external.string(4)
