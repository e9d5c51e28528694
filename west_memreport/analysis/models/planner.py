"""Tensor lifetimes and offsets, by the rules of TFLite Micro's greedy planner."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...base.sizes import round_up
from ...readers.models.flatbuffer import FormatError
from ...readers.models.tflite import (
    ETHOS_U,
    FIRST_REAL_INPUT,
    SCRATCH,
    Operator,
    Tensor,
    TfliteModel,
)

ALIGNMENT = 16
UNUSED = -1
"""The step of a tensor that nothing writes or reads. The planner still gives it space."""

_MAX_CALL_DEPTH = 32
_MAX_STEPS = 200_000
MAX_TOTAL_LIFETIME = 20_000_000


def align(size: int, alignment: int = ALIGNMENT) -> int:
    return round_up(size, alignment)


@dataclass(frozen=True)
class ArenaBuffer:
    """Arena space that is needed from step `first` to step `last`, both included."""

    size: int
    first: int
    last: int
    offset: int | None = None
    """Set if a compiler has fixed it."""


class Schedule:
    """The steps of one inference. A subgraph's steps lie within those of its caller."""

    def __init__(self, graph: TfliteModel) -> None:
        self._graph = graph
        self._first: dict[Tensor, int] = {}
        self._last: dict[Tensor, int] = {}
        self._step = 0
        self.spans: dict[Operator, tuple[int, int]] = {}
        """The first and last step of each operator that the first subgraph reaches."""
        self._walk(0, 0)
        self._planned = {
            tensor: ArenaBuffer(
                align(tensor.size),
                self._first.get(tensor, UNUSED),
                self._last.get(tensor, UNUSED),
                graph.offline_offsets.get(tensor),
            )
            for tensor in graph.tensors()
            if self._is_planned(tensor)
        }
        self.buffers = list(self._planned.values())
        """The activations, in the order of their tensors."""
        if sum(max(0, b.last - b.first) for b in self.buffers) > MAX_TOTAL_LIFETIME:
            raise FormatError("cannot be planned: it has too many tensors alive at once")

    def _is_planned(self, tensor: Tensor) -> bool:
        if tensor.is_constant or not tensor.size or tensor.type == "resource":
            return False
        return not tensor.is_variable or tensor in self._graph.offline_offsets

    def _create(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors:
            self._first.setdefault(tensor, self._step)

    def _use(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors:
            self._last[tensor] = self._step

    def _walk(self, index: int, depth: int) -> None:
        if depth > _MAX_CALL_DEPTH or self._step > _MAX_STEPS:
            raise FormatError("cannot be planned: its subgraphs call each other without end")
        subgraph = self._graph.subgraphs[index]
        self._create(subgraph.inputs)
        self._use(subgraph.inputs)
        for operator in subgraph.operators:
            self._step += 1
            start = self.spans.get(operator, (self._step,))[0]
            self._create(operator.outputs)
            for called in operator.calls:
                self._step += 1
                self._walk(called, depth + 1)
            self._use(operator.tensors)
            self.spans[operator] = (start, self._step)
        self._create(subgraph.outputs)
        self._use(subgraph.outputs)

    def live_bytes(self) -> dict[Operator, int]:
        """The bytes of the activations that exist as each operator starts. An NPU's scratch tensors
        count only while it runs: in between, the CPU's operators have that space."""
        npu_scratch = {
            op: op.inputs[SCRATCH:FIRST_REAL_INPUT] for op in self.spans if op.code == ETHOS_U
        }
        idle = {tensor for tensors in npu_scratch.values() for tensor in tensors}
        alive: defaultdict[int, list[ArenaBuffer]] = defaultdict(list)
        for tensor, buffer in self._planned.items():
            if tensor not in idle:
                for step in range(buffer.first, buffer.last + 1):
                    alive[step].append(buffer)
        for op, tensors in npu_scratch.items():
            alive[self.spans[op][0]] += [self._planned[t] for t in {*tensors} if t in self._planned]
        return {operator: _footprint(alive[span[0]]) for operator, span in self.spans.items()}


def _footprint(buffers: list[ArenaBuffer]) -> int:
    """Vela puts an NPU operator's inputs and outputs inside its scratch tensor: count them once."""
    total = sum(buffer.size for buffer in buffers if buffer.offset is None)
    covered = 0
    for offset, size in sorted((b.offset, b.size) for b in buffers if b.offset is not None):
        total += max(0, offset + size - max(offset, covered))
        covered = max(covered, offset + size)
    return total


def planned_size(buffers: Sequence[ArenaBuffer]) -> int:
    """The space that the planner lays the buffers out in.

    Fixed offsets come first. The rest go to the lowest gap that is free for their whole life,
    largest first and, among equals, last first.
    """
    fixed = [buffer for buffer in buffers if buffer.offset is not None]
    free = sorted((b for b in reversed(buffers) if b.offset is None), key=lambda b: -b.size)
    alive: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    born: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    size = 0
    for buffer in fixed + free:
        offset = buffer.offset
        if offset is None:
            later = range(buffer.first + 1, buffer.last + 1)
            taken = alive[buffer.first] + [span for step in later for span in born.get(step, ())]
            offset = _lowest_gap(taken, buffer.size)
        span = (offset, offset + buffer.size)
        born[buffer.first].append(span)
        for step in range(buffer.first, buffer.last + 1):
            alive[step].append(span)
        size = max(size, span[1])
    return size


def _lowest_gap(taken: list[tuple[int, int]], size: int) -> int:
    offset = 0
    for start, end in sorted(taken):
        if start - offset >= size:
            break
        offset = max(offset, end)
    return offset
