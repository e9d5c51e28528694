"""ExecuTorch programs (`.pte`), alone or bundled with test data, without the weights' values.

A program is a flatbuffer, and may be followed by segments that hold its constants and its
delegates' data. The field numbers are those of ExecuTorch's `program.fbs`.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace

from .ethos_u import Blob, Span, read_blob
from .flatbuffer import Flatbuffer, FlatTable, FormatError, check_index

MAGIC, BUNDLE_MAGIC = b"ET12", b"BP08"
"""At offset 4."""

_SEGMENTS_HEADER = b"eh00"
_MAX_RANK = 16
_MAX_BYTES = 1 << 40
_TYPES = {
    0: ("uint8", 1),
    1: ("int8", 1),
    2: ("int16", 2),
    3: ("int32", 4),
    4: ("int64", 8),
    5: ("float16", 2),
    6: ("float32", 4),
    7: ("float64", 8),
    8: ("complex32", 4),
    9: ("complex64", 8),
    10: ("complex128", 16),
    11: ("bool", 1),
    12: ("qint8", 1),
    13: ("quint8", 1),
    14: ("qint32", 4),
    15: ("bfloat16", 2),
    16: ("quint4x2", 1),
    17: ("quint2x4", 1),
    22: ("bits16", 2),
    **dict.fromkeys(range(23, 27), ("float8", 1)),
    27: ("uint16", 2),
    28: ("uint32", 4),
    29: ("uint64", 8),
}
# The members of the schema's unions.
_NULL, _INT, _BOOL, _DOUBLE, _TENSOR, _STRING = range(1, 7)
_INT_LIST, _DOUBLE_LIST, _BOOL_LIST, _TENSOR_LIST, _OPTIONAL_TENSOR_LIST = range(7, 12)
_KERNEL_CALL, _DELEGATE_CALL, _MOVE, _JUMP, _FREE = range(1, 6)


@dataclass(frozen=True, eq=False)
class PteTensor:
    type: str
    shape: tuple[int, ...]
    """The upper bounds, if it is dynamic."""
    size: int
    """The least that it takes, which is all of it if `is_known`."""
    data: Span | None
    """A constant's data, or a variable's first value."""
    place: tuple[int, int] | None
    """The planned buffer that holds it, and its offset there."""
    external: str | None
    """The name of its data, if that is in a `.ptd` file."""
    is_dynamic: bool
    is_unbounded: bool
    is_known: bool
    """Whether its type is."""

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    def __str__(self) -> str:
        return f"{self.type}[{'x'.join(map(str, self.shape))}]"


@dataclass(frozen=True)
class Items:
    """A list or a string."""

    count: int = 0
    """How many other values it refers to."""
    tensors: tuple[int, ...] = ()


Value = PteTensor | Items | int | None


@dataclass(frozen=True, eq=False)
class PteDelegate:
    backend: str
    data: Span
    specs: dict[str, str]
    """The options that it was compiled with."""
    ethos_u: Blob | None


@dataclass(frozen=True)
class PteInstruction:
    callee: str | PteDelegate | None
    """An operator or a delegate; None for control flow."""
    arguments: tuple[Value, ...]
    """A kernel's last one is its result."""


@dataclass(frozen=True)
class ExecutionPlan:
    """A method."""

    name: str
    values: tuple[Value, ...]
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    chains: int
    instructions: tuple[PteInstruction, ...]
    delegates: tuple[PteDelegate, ...]
    buffers: tuple[int, ...]
    """The size of each planned buffer. Memory ids count from 1."""

    def tensors_in(self, values: tuple[Value, ...]) -> list[PteTensor]:
        """The tensors among some values, with those in lists."""
        found: list[Value] = []
        for value in values:
            found += (
                [self.values[i] for i in value.tensors] if isinstance(value, Items) else [value]
            )
        return [value for value in found if isinstance(value, PteTensor)]


@dataclass(frozen=True)
class PteProgram:
    plans: tuple[ExecutionPlan, ...]
    named_data: frozenset[Span]
    """Constants that delegates look up by name."""
    size: int
    """To the end of the last object or segment; of the whole bundle, if it is in one."""
    bundled_size: int | None = None
    """The size of the program alone, if it is in a bundle."""


def is_program(head: bytes | memoryview) -> bool:
    """Whether a file starts as a program or a bundle of any version does."""
    return re.fullmatch(rb"(ET|BP)\d\d", head[4:8]) is not None


def read_program(data: bytes | memoryview) -> PteProgram:
    """The program or the bundle at the start of `data`, or a FormatError."""
    if data[4:8] == BUNDLE_MAGIC:
        return _read_bundle(data)
    if data[4:8] == MAGIC:
        return _ProgramReader(data).program()
    if is_program(data):
        found = bytes(data[4:8]).decode()
        raise FormatError(f"has ExecuTorch's format {found}; only ET12 and BP08 are known")
    raise FormatError("is not an ExecuTorch program: it lacks the identifier ET12")


def _read_bundle(data: bytes | memoryview) -> PteProgram:
    buffer = Flatbuffer(data)
    root = buffer.root()
    start, size = root.vector(2, 1)
    inner = memoryview(data)[start : start + size]
    if inner[4:8] != MAGIC:
        raise FormatError("is damaged: it is a bundle that holds no program")
    for suite in root.tables(1):  # Any of this can be the flatbuffer's last object.
        suite.string(0)
        for case in suite.tables(1):
            for value in case.tables(0) + case.tables(1):
                if (content := value.table(1)) and value.integer(0, "B") == 1:
                    for field, width in ((1, 4), (2, 1), (3, 1)):
                        content.vector(field, width)
    return replace(_ProgramReader(inner).program(), size=buffer.end, bundled_size=size)


class _ProgramReader:
    def __init__(self, data: bytes | memoryview) -> None:
        self._buffer = buffer = Flatbuffer(data)
        self._root = root = buffer.root()
        base = 0
        if data[8:12] == _SEGMENTS_HEADER:
            size, base = buffer.integers("Q", 16, 2)
            buffer.claim(0, size)
        self._segments = [(base + t.integer(0, "Q"), t.integer(1, "Q")) for t in root.tables(4)]
        for position, size in self._segments:
            if size and not base:
                raise FormatError("is damaged: it has segments, but no header that places them")
            buffer.claim(position if size else 0, size)
        self._inline_delegates = [table.vector(0, 1) for table in root.tables(3)]
        # Older programs keep their constants in the flatbuffer.
        self._constants = self._parts(root.table(5)) or [t.vector(0, 1) for t in root.tables(2)]
        self._first_values = [self._parts(table) for table in root.tables(6)]
        self._named = {t.string(0): self._segment(t.integer(1, "I")) for t in root.tables(7)}

    def _segment(self, index: int) -> Span:
        return self._segments[check_index(index, len(self._segments), "segment")]

    def _parts(self, table: FlatTable | None) -> list[Span]:
        """From each offset in a segment to the segment's end. The first one is a placeholder."""
        offsets = self._buffer.integers("Q", *table.vector(1, 8)) if table else ()
        if table is None or len(offsets) < 2:
            return []
        start, size = self._segment(table.integer(0, "I"))
        return [(start + offset, size - offset) for offset in offsets]

    def program(self) -> PteProgram:
        if version := self._root.integer(0, "I"):
            raise FormatError(f"has schema version {version}; only 0 is known")
        plans = tuple(self._plan(table) for table in self._root.tables(1))
        if not plans:
            raise FormatError("is not a usable program: it has no methods")
        return PteProgram(plans, frozenset(self._named.values()), self._buffer.end)

    def _plan(self, table: FlatTable) -> ExecutionPlan:
        buffers = self._buffer.integers("q", *table.vector(8, 8))[1:]
        if not all(0 <= size <= _MAX_BYTES for size in buffers):
            raise FormatError("is damaged: a planned buffer has an impossible size")
        entries = table.tables(2)
        values = tuple(self._value(entry, buffers, len(entries)) for entry in entries)
        operators = [".".join(filter(None, (t.string(0), t.string(1)))) for t in table.tables(6)]
        delegates = tuple(self._delegate(entry) for entry in table.tables(7))

        def listed(owner: FlatTable, field: int) -> tuple[Value, ...]:
            found = [values[check_index(i, len(values), "value")] for i in owner.int32s(field)]
            self._buffer.spend(sum(4 * value.count for value in found if isinstance(value, Items)))
            return tuple(found)

        instructions = []
        for chain in (chains := table.tables(5)):
            for entry in chain.tables(2):
                kind, call = entry.integer(0, "B"), entry.table(1)
                if call is None or not _KERNEL_CALL <= kind <= _FREE:
                    raise FormatError("is damaged: it has an instruction of no known kind")
                index = call.integer(0, "i")
                if kind == _KERNEL_CALL:
                    operator = operators[check_index(index, len(operators), "operator")]
                    instructions.append(PteInstruction(operator, listed(call, 1)))
                elif kind == _DELEGATE_CALL:
                    delegate = delegates[check_index(index, len(delegates), "delegate")]
                    instructions.append(PteInstruction(delegate, listed(call, 1)))
                else:
                    instructions.append(PteInstruction(None, ()))
            _visit_descriptions(chain)
        if container := table.table(1):
            container.string(0), container.string(1)
        inputs, outputs = listed(table, 3), listed(table, 4)
        name = table.string(0)
        return ExecutionPlan(
            name, values, inputs, outputs, len(chains), tuple(instructions), delegates, buffers
        )

    def _value(self, entry: FlatTable, buffers: tuple[int, ...], count: int) -> Value:
        kind, table = entry.integer(0, "B"), entry.table(1)
        if kind == _NULL:
            return None
        if table is None or not _NULL < kind <= _OPTIONAL_TENSOR_LIST:
            raise FormatError("is damaged: it has a value of no known kind")
        if kind == _TENSOR:
            return self._tensor(table, buffers)
        if kind in (_INT, _BOOL):
            return table.integer(0, "q" if kind == _INT else "B")
        if kind in (_TENSOR_LIST, _OPTIONAL_TENSOR_LIST):
            indices = table.int32s(0)
            present = tuple(check_index(i, count, "value") for i in indices if i != -1)
            return Items(len(indices), present)
        if kind == _DOUBLE:
            return None
        _, length = table.vector(0, 1 if kind in (_STRING, _BOOL_LIST) else 8)
        return Items(length if kind == _INT_LIST else 0)

    def _tensor(self, table: FlatTable, buffers: tuple[int, ...]) -> PteTensor:
        code, shape = table.integer(0, "b"), table.int32s(2)
        if len(shape) > _MAX_RANK or min(shape, default=0) < 0 or math.prod(shape) > _MAX_BYTES:
            raise FormatError("is damaged: a tensor has an impossible shape")
        type_name, width = _TYPES.get(code, (f"type{code}", 0))
        size = width * math.prod(shape)
        table.vector(3, 1)
        place = None
        if details := table.table(6):
            memory = check_index(details.integer(0, "I") - 1, len(buffers), "planned buffer")
            place = (memory, details.integer(1, "I") | details.integer(2, "I") << 32)
            if place[1] + size > buffers[memory]:
                raise FormatError("is damaged: a tensor lies outside its planned buffer")
        extra = table.table(9)
        name = extra.string(1) if extra else ""
        external = name if extra and extra.integer(2, "b") else None
        data = None
        if (index := table.integer(5, "I")) and external is None:
            parts = self._constants
            if place:
                segment = extra.integer(0, "Q") if extra else 0
                parts = self._first_values[check_index(segment, len(self._first_values), "segment")]
            position, room = parts[check_index(index, len(parts), "constant")]
            if size > room:
                raise FormatError("is damaged: a constant is larger than its data")
            data = (position, size)
        dynamism = table.integer(8, "b")
        dynamic = (dynamism > 0, dynamism > 1)
        return PteTensor(type_name, shape, size, data, place, external, *dynamic, code in _TYPES)

    def _delegate(self, table: FlatTable) -> PteDelegate:
        if (reference := table.table(1)) is None:
            raise FormatError("is damaged: a delegate has no data")
        spans = self._segments if reference.integer(0, "b") else self._inline_delegates
        data = spans[check_index(reference.integer(1, "I"), len(spans), "delegate data")]
        specs = {
            spec.string(0): self._buffer.read(*spec.vector(1, 1)).decode("utf-8", "replace")
            for spec in table.tables(2)
        }
        backend, blob = table.string(0), read_blob(self._buffer, *data, self._named)
        if blob is None and backend == "EthosUBackend":
            raise FormatError("is damaged: the data of its Ethos-U delegate is not Vela's")
        return PteDelegate(backend, data, specs, blob)


def _visit_descriptions(chain: FlatTable) -> None:
    """Nothing here is needed, but any of it can be the flatbuffer's last object."""
    chain.vector(0, 4), chain.vector(1, 4)
    for frames in chain.tables(3):
        for frame in frames.tables(0):
            frame.string(0), frame.string(2), frame.string(3)
