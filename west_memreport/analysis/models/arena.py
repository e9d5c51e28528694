"""The arena that a model needs, by replaying TFLite Micro's `AllocateTensors()`.

Persistent records grow down from the arena's end (the tail). Its start (the head) holds first the
temporaries of each kernel's `Prepare`, then the planner's tables, and at last the activations. The
arena must hold the largest of these moments, which for a small model is not the last.
"""

from __future__ import annotations

from collections.abc import Iterator

from ...readers.models.tflite import ABSENT, Operator, Tensor, TfliteModel
from ...records.models import Arena, Kernels
from .cmsis_nn import cmsis_nn_needs
from .kernels import EVAL_TENSOR, WORD, Needs, has_kernel, int_array, reference_needs
from .planner import ALIGNMENT, UNUSED, ArenaBuffer, Schedule, align, planned_size

MARGIN = 128
"""Added for an arena that is not aligned, and for small differences between versions."""
MEASURE = "check that AllocateTensors() succeeds on the target, and read arena_used_bytes()"

# Structure sizes on 32-bit Arm.
_ALLOCATORS = 36 + 44 + 36  # SingleArenaBufferAllocator, GreedyMemoryPlanner, MicroAllocator
_BUILTIN_DATA_ALLOCATOR = 8
_SUBGRAPH_ALLOCATIONS = 8
_NODE_AND_REGISTRATION = 44
_TENSOR = 64
_AFFINE_QUANTIZATION = 12
_SCRATCH_REQUEST = 12
_SPARE_SCRATCH_REQUESTS = 12
_ALLOCATION_INFO = 24
_PLANNER_BYTES_PER_BUFFER = 40
_RESOURCE_VARIABLES = 12
_RESOURCE_VARIABLE = 20

_KERNEL_WORDS = {
    "reference": "reference kernels; the scratch buffers of optimised kernels are left out",
    "cmsis-nn": "CMSIS-NN kernels for Cortex-M without Helium, with their scratch buffers",
    "cmsis-nn-mve": "CMSIS-NN kernels for Helium (MVE), with their scratch buffers",
}


class _Allocator:
    def __init__(self) -> None:
        self.tail = 0
        self.peak = 0
        self.head = 0
        self.records = 0

    def keep(self, size: int, alignment: int = WORD) -> None:
        self.tail = align(self.tail + size, alignment)

    def keep_buffers(self, *sizes: int) -> None:
        for size in sizes:
            self.keep(size, ALIGNMENT)

    def hold(self, head: int, *, is_data: bool = False) -> None:
        """Note a moment at which the head has this size."""
        self.records = max(self.records, self.tail + (0 if is_data else head))
        self.peak = max(self.peak, head + self.tail)
        self.head = max(self.head, head)


def _full_tensor(tensor: Tensor) -> int:
    """A `TfLiteTensor`, with a zero point for each of its scales."""
    if tensor is ABSENT:
        return 0
    return _TENSOR + (_AFFINE_QUANTIZATION + int_array(tensor.scales) if tensor.scales else 0)


def _scratch_requests(count: int) -> int:
    return _SCRATCH_REQUEST * (count + _SPARE_SCRATCH_REQUESTS)


def _variable_sizes(graph: TfliteModel) -> dict[Operator, int]:
    """The first assignment to each resource variable, which allocates it."""
    names = {op.output: op.variable for op in graph.operators() if op.variable is not None}
    first: dict[str, Operator] = {}
    for op in graph.operators():
        if op.code == "ASSIGN_VARIABLE" and (name := names.get(op.input(0))) is not None:
            first.setdefault(name, op)
    return {op: op.input(1).size for op in first.values()}


def _start(arena: _Allocator, graph: TfliteModel, needs: dict[Operator, Needs]) -> None:
    """Everything up to the first `Prepare`."""
    arena.keep(_ALLOCATORS)
    if variables := {op.variable for op in needs} - {None}:
        arena.keep_buffers(_RESOURCE_VARIABLES, _RESOURCE_VARIABLE * len(variables))
    arena.keep(_BUILTIN_DATA_ALLOCATOR + _SUBGRAPH_ALLOCATIONS * len(graph.subgraphs))
    arena.keep(EVAL_TENSOR * sum(1 for _ in graph.tensors()))
    arena.keep(_NODE_AND_REGISTRATION * len(needs))
    for need in needs.values():
        if need.options:  # enums take one byte, so options of an odd size hold nothing wider
            arena.keep(need.options, 1 if need.options % WORD else WORD)
    arena.keep_buffers(*(need.state for need in needs.values() if need.state))


def _prepare(
    arena: _Allocator, graph: TfliteModel, needs: dict[Operator, Needs], schedule: Schedule
) -> list[ArenaBuffer]:
    """Every kernel's `Prepare`. Returns their scratch buffers."""
    variables = _variable_sizes(graph)
    scratch: list[ArenaBuffer] = []
    for op, need in needs.items():
        arena.keep_buffers(*need.persistent)
        if op in variables:
            arena.keep_buffers(variables[op])
        arena.hold(_scratch_requests(len(scratch)) + sum(map(_full_tensor, need.opened)))
        first, last = schedule.spans.get(op, (UNUSED, UNUSED))
        scratch += [ArenaBuffer(align(size), first, last) for size in need.scratch]
    return scratch


def _plan(
    arena: _Allocator, graph: TfliteModel, buffers: list[ArenaBuffer], scratch_count: int
) -> None:
    tensors = list(graph.tensors())
    arena.keep(WORD * scratch_count)
    arena.keep_buffers(
        *(t.size for t in tensors if t.is_variable and t not in graph.offline_offsets)
    )
    tables = _scratch_requests(scratch_count) + WORD * len(graph.subgraphs)
    tables += _ALLOCATION_INFO * (len(tensors) + scratch_count)
    arena.hold(align(tables) + align(_PLANNER_BYTES_PER_BUFFER * len(buffers)))


def estimate_arena(graph: TfliteModel, schedule: Schedule, kernels: Kernels = "reference") -> Arena:
    if unsized := unsized_types(graph):
        doubt = f"The size of a tensor of type {', '.join(unsized)} is not known; {MEASURE}."
        return Arena(kernels=kernels, doubts=(doubt,))
    doubts = tuple(_doubts(graph))
    needs = {op: reference_needs(op) for op in graph.operators()}
    if kernels != "reference":
        mve = kernels == "cmsis-nn-mve"
        needs = {op: cmsis_nn_needs(op, need, mve) for op, need in needs.items()}
    arena = _Allocator()
    _start(arena, graph, needs)
    scratch = _prepare(arena, graph, needs, schedule)
    _plan(arena, graph, schedule.buffers + scratch, len(scratch))
    for ports in (graph.subgraphs[0].inputs, graph.subgraphs[0].outputs):
        arena.keep_buffers(WORD * len(ports))
        arena.keep(sum(map(_full_tensor, ports)))
    activations = planned_size(schedule.buffers)
    head = planned_size(schedule.buffers + scratch) if scratch else activations
    arena.hold(head, is_data=True)
    return Arena(
        activations=min(activations, head),  # The greedy planner can do better with more.
        estimate=align(arena.peak) + MARGIN,
        scratch=max(0, head - activations),
        persistent=arena.tail,
        kernels=kernels,
        non_persistent=arena.head,
        assumptions=_assumptions(graph, kernels),
        allowance=None if doubts else 0,
        doubts=doubts,
        records=arena.records,
    )


def unsized_types(graph: TfliteModel) -> list[str]:
    """The types of the tensors that are in the arena and have no known size."""
    return sorted({t.type for t in graph.tensors() if t.element_size is None and not t.is_constant})


def _doubts(graph: TfliteModel) -> Iterator[str]:
    if unknown := unknown_operators(graph):
        yield f"What {', '.join(unknown)} takes from the arena is not known; {MEASURE}."
    if "COMPRESSION_METADATA" in graph.metadata:
        yield f"Its compressed tensors are expanded into memory that is not counted; {MEASURE}."
    if any(min(tensor.shape, default=0) < 0 for tensor in graph.tensors()):
        yield "A tensor has a negative size; convert the model with a fixed shape."


def _assumptions(graph: TfliteModel, kernels: Kernels) -> tuple[str, ...]:
    assumptions = [
        "TFLite Micro as in Zephyr 4.3, on a 32-bit target, with one model in the arena",
        _KERNEL_WORDS[kernels],
        f"a margin of {MARGIN} bytes",
    ]
    if any(op.variable is not None for op in graph.operators()):
        assumptions.append("one slot for each resource variable, in the same arena")
    if unknown := unknown_operators(graph):
        assumptions.append(f"a small state and no scratch buffer for {', '.join(unknown)}")
    if any(tensor.is_dynamic for tensor in graph.tensors()):
        assumptions.append("dynamic dimensions keep the size that the file gives them")
    return tuple(assumptions)


def unknown_operators(graph: TfliteModel) -> list[str]:
    return sorted({op.code for op in graph.operators() if not has_kernel(op.code)})
