"""The RAM that an ExecuTorch program needs, in the pools that its Zephyr samples have.

The method pool holds the planned buffers, which the program states, and the records that
`load_method()` builds from it. The temporary pool is emptied after each operator and delegate.
"""

from __future__ import annotations

from ...readers.models.executorch import ExecutionPlan, Items, PteDelegate, PteProgram, PteTensor
from ...records.models import Arena, Pool
from .planner import ALIGNMENT, align

METHOD_OPTION = "CONFIG_EXECUTORCH_METHOD_ALLOCATOR_POOL_SIZE"
TEMPORARY_OPTION = "CONFIG_EXECUTORCH_TEMP_ALLOCATOR_POOL_SIZE"
MARGIN = 256
"""Added to the method pool for alignment, and for differences between versions."""

# Structure sizes on 32-bit Arm, rounded up because they differ between versions.
_WORD = 4
_VALUE = 24
_TENSOR = 40
_LIST = 24
_CHAIN = 24
_INSTRUCTION = 12
_DELEGATE = 48 + 64  # with the Ethos-U backend's own handle
_COMPILE_SPEC = 12
_EXTERNAL_CONSTANT = 32
_TENSOR_META = 12

UNREAD = Arena(
    pools=(Pool("method", 0, option=METHOD_OPTION), Pool("temporary", 0, option=TEMPORARY_OPTION))
)
"""For a program that is known only by its name."""

_PLAIN_KERNELS = ("aten::", "dim_order_ops::", "executorch_prim::", "quantized_decomposed::")
_WITH_TEMPORARIES = ("topk", "sort", "_backward", "choose_qparams")


def _is_read(delegate: PteDelegate) -> bool:
    blob = delegate.ethos_u
    return blob is not None and not blob.absent and not blob.unknown


def load_bytes(plan: ExecutionPlan) -> int | None:
    """What `load_method()` takes from the method pool. None with a backend, a block of
    Vela's or a type that is not known, and with data that is loaded from another file."""
    if not all(map(_is_read, plan.delegates)):
        return None
    if not all(t.is_known and not t.is_unbounded for t in plan.tensors_in(plan.values)):
        return None
    size = _VALUE * len(plan.values) + align(len(plan.inputs), _WORD) + _CHAIN * plan.chains
    for value in plan.values:
        if isinstance(value, PteTensor):
            rank = len(value.shape)
            size += _TENSOR + _WORD * rank  # the strides
            size += (_WORD * rank + align(rank, _WORD)) * value.is_dynamic
            size += _EXTERNAL_CONSTANT * (value.external is not None)
        elif isinstance(value, Items):
            size += _LIST + (_WORD + 8) * value.count
    size += sum(_INSTRUCTION + _WORD * len(call.arguments) for call in plan.instructions)
    return size + sum(_DELEGATE + _COMPILE_SPEC * len(d.specs) for d in plan.delegates)


def _input_copies(plan: ExecutionPlan) -> int:
    """The samples' runner fills each input in the method pool, and then hands it over."""
    return sum(align(tensor.size) + _WORD for tensor in plan.tensors_in(plan.inputs))


def _lookup_bytes(plan: ExecutionPlan) -> int:
    """Finding an operator's kernel takes a description of each argument."""
    return max(
        (
            _TENSOR_META * len(call.arguments)
            + sum(align(len(tensor.shape), 8) for tensor in plan.tensors_in(call.arguments))
            for call in plan.instructions
        ),
        default=0,
    )


def _unknown_users(program: PteProgram) -> list[str]:
    """The operators and backends that may take temporary memory without the program saying so."""
    names = {d.backend for plan in program.plans for d in plan.delegates if not _is_read(d)}
    for plan in program.plans:
        for call in plan.instructions:
            name = call.callee
            if isinstance(name, str) and (
                not name.startswith(_PLAIN_KERNELS) or any(w in name for w in _WITH_TEMPORARIES)
            ):
                names.add(name)
    return sorted(names)


def estimate_pools(program: PteProgram) -> Arena:
    plans = program.plans
    planned = [sum(plan.buffers) for plan in plans]
    loads = [load_bytes(plan) for plan in plans]
    load = None if None in loads else sum(filter(None, loads))
    method = None
    if load is not None:
        buffers = sum(align(size) for plan in plans for size in plan.buffers)
        method = align(buffers + load + sum(map(_input_copies, plans))) + MARGIN
    blobs = [delegate.ethos_u for plan in plans for delegate in plan.delegates if delegate.ethos_u]
    scratches = [blob.scratch_bytes for blob in blobs if not blob.holds_scratch]
    scratch = max(filter(None, scratches), default=0)
    unknown = _unknown_users(program)
    temporary = None if unknown else align(max(scratch, *map(_lookup_bytes, plans))) + ALIGNMENT
    assumptions = [
        "ExecuTorch 1.x on a 32-bit target, with one program in the pools",
        "the planned buffers and a copy of the inputs are in the method pool, as in its samples",
        f"a margin of {MARGIN} bytes",
    ]
    if sum(map(bool, planned)) > 1:
        assumptions.append("every method is loaded at once")
    if unknown:
        assumptions.append(
            f"nothing about what {', '.join(unknown)} may allocate, which is unknown"
        )
    return Arena(
        activations=sum(planned),
        estimate=None if method is None or temporary is None else method + temporary,
        scratch=None if None in scratches else scratch,
        persistent=load,
        assumptions=tuple(assumptions),
        pools=(
            Pool("method", max(planned), method, option=METHOD_OPTION, allowance=0),
            Pool("temporary", scratch, temporary, option=TEMPORARY_OPTION, allowance=0),
        ),
        allowance=0,
    )
