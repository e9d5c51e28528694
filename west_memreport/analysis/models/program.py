"""An ExecuTorch program's weights, operators and pools."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ...readers.models.ethos_u import Span
from ...readers.models.executorch import (
    ExecutionPlan,
    PteDelegate,
    PteInstruction,
    PteProgram,
    PteTensor,
)
from ...readers.models.flatbuffer import FormatError
from ...records.models import Delegate, Layer, Method, Model, Target, Weights
from .describe import mark_peak, with_shares
from .planner import MAX_TOTAL_LIFETIME
from .program_pools import estimate_pools, load_bytes

_VIEW = "executorch_prim::et_view"
_CONVOLUTION = re.compile(r"::(convolution|quantized_(depthwise_)?conv2d)\b")
_PRODUCT = re.compile(r"::(addmm|mm|bmm|linear|quantized_linear)\b")


def describe_program(name: str, program: PteProgram, size: int) -> Model:
    """The record of a program whose file, or array in the firmware, has `size` bytes."""
    compiled = [(plan, delegate) for plan in program.plans for delegate in plan.delegates]
    delegates = tuple(_delegate(plan, delegate) for plan, delegate in compiled)
    blobs = {d.data: d.ethos_u for _, d in compiled if d.ethos_u}
    layers = with_shares(mark_peak(list(_layers(program, bool(blobs)))))
    stored = program.named_data.union(*(_stored(delegate) for _, delegate in compiled))
    tensors = [tensor for plan in program.plans for tensor in plan.tensors_in(plan.values)]
    is_split = any(t.external is not None for t in tensors) or any(b.absent for b in blobs.values())
    is_read = not any(blob.absent or blob.unknown for blob in blobs.values())
    filters = (tensor for p in program.plans for i in p.instructions for tensor in _filters(p, i))
    first = next((plan for plan in program.plans if plan.name == "forward"), program.plans[0])
    callees = {i.callee for p in program.plans for i in p.instructions if isinstance(i.callee, str)}
    return Model(
        name=name,
        file_bytes=size,
        macs=_sum(layer.macs for layer in layers),
        weights=Weights(
            constant_bytes=_sum([_data_bytes(tensors), _length(stored) if is_read else None]),
            original_bytes=None if compiled else _data_bytes(filters),
            encoded_bytes=_sum(blob.weight_bytes for blob in blobs.values()) if blobs else None,
        ),
        arena=estimate_pools(program),
        layers=layers,
        format="executorch",
        compiled=bool(blobs),
        subgraphs=len(program.plans),
        inputs=_shapes(first.tensors_in(first.inputs)),
        outputs=_shapes(first.tensors_in(first.outputs)),
        notes=tuple(_notes(program, tensors)),
        operators=tuple(sorted(callees | {delegate.backend for delegate in delegates})),
        layer_count=len(layers),
        accelerator=next((d.accelerator for d in delegates if d.accelerator), None),
        obstacles=tuple(_obstacles(tensors, [delegate for _, delegate in compiled])),
        methods=tuple(map(_method, program.plans)),
        delegates=delegates,
        has_external_data=is_split,
    )


def _sum(figures: Iterable[int | None]) -> int | None:
    listed = list(figures)
    return None if None in listed else sum(filter(None, listed))


def _length(spans: Iterable[Span]) -> int:
    """Each place in the file counts once."""
    return sum(dict(sorted(spans)).values())


def _stored(delegate: PteDelegate) -> frozenset[Span]:
    return delegate.ethos_u.stored if delegate.ethos_u else frozenset((delegate.data,))


def _data_bytes(tensors: Iterable[PteTensor]) -> int | None:
    """The constant data of some tensors. None if any is in another file, or of an unknown type."""
    constants = [tensor for tensor in tensors if tensor.data or tensor.external is not None]
    if not all(tensor.data and tensor.is_known for tensor in constants):
        return None
    return _length(tensor.data for tensor in constants if tensor.data)


def _shapes(tensors: Iterable[PteTensor]) -> tuple[str, ...]:
    return tuple(map(str, tensors))


def _method(plan: ExecutionPlan) -> Method:
    return Method(
        name=plan.name,
        planned=plan.buffers,
        load_bytes=load_bytes(plan),
        constant_bytes=_data_bytes(plan.tensors_in(plan.values)),
        inputs=_shapes(plan.tensors_in(plan.inputs)),
        outputs=_shapes(plan.tensors_in(plan.outputs)),
    )


def _memory_mode(delegate: PteDelegate) -> str | None:
    found = re.search(r"--memory-mode[= ](\w+)", " ".join(delegate.specs.values()))
    return found[1] if found else None


def _delegate(plan: ExecutionPlan, delegate: PteDelegate) -> Delegate:
    if not (blob := delegate.ethos_u):
        return Delegate(plan.name, delegate.backend, delegate.data[1])
    return Delegate(
        plan.name,
        delegate.backend,
        delegate.data[1],
        command_bytes=blob.command_bytes,
        weight_bytes=blob.weight_bytes,
        scratch_bytes=blob.scratch_bytes,
        accelerator=blob.accelerator,
        memory_mode=_memory_mode(delegate),
    )


def _notes(program: PteProgram, tensors: list[PteTensor]) -> Iterator[str]:
    if program.bundled_size is not None:
        yield f"It is bundled with test data; the program alone has {program.bundled_size:,} B."
    if any(tensor.is_dynamic for tensor in tensors):
        yield "Some shapes are dynamic. They are shown, and planned, at their upper bounds."
    if unplanned := sum(map(_unplanned_ports, program.plans)):
        yield f"The application must supply {unplanned:,} B of inputs and outputs: none is planned."


def _unplanned_ports(plan: ExecutionPlan) -> int:
    views = {i.arguments[-1] for i in plan.instructions if _is_view(i)}
    ports = set(plan.tensors_in(plan.inputs + plan.outputs)) - views
    return sum(t.size for t in ports if not (t.place or t.data or t.external))


def _obstacles(tensors: list[PteTensor], delegates: list[PteDelegate]) -> Iterator[str]:
    if external := {t.external: t.size for t in tensors if t.external is not None}:
        share = f"{sum(external.values()):,} B" if all(external.values()) else "Some"
        yield f"{share} of its constants are in a .ptd file, which is not counted."
    blobs = [delegate.ethos_u for delegate in delegates if delegate.ethos_u]
    if absent := sorted({name for blob in blobs for name in blob.absent}):
        yield (
            f"The NPU's {', '.join(absent)} is in another file, which is not counted; export the "
            "program with its blocks inside."
        )
    if unknown := sorted({name for blob in blobs for name in blob.unknown}):
        yield f"The memory that the NPU's block {', '.join(unknown)} asks for is not known."
    if types := sorted({tensor.type for tensor in tensors if not tensor.is_known}):
        yield f"The size of a tensor of {', '.join(types)} is not known."
    if any(tensor.is_unbounded for tensor in tensors):
        yield "A tensor has no upper bound, so its memory is not planned; export it with one."
    if any(blob.holds_scratch for blob in blobs):
        yield "The NPU's scratch memory is inside the program, which therefore must be in RAM."
    if any((_memory_mode(delegate) or "").startswith("Dedicated_Sram") for delegate in delegates):
        yield (
            "In the memory mode Dedicated_Sram the NPU also needs fast scratch memory "
            "(ethosu_fast_scratch), whose size the program does not record."
        )


def _is_view(instruction: PteInstruction) -> bool:
    callee = instruction.callee
    return isinstance(callee, str) and callee.startswith(_VIEW) and len(instruction.arguments) > 1


def _filters(plan: ExecutionPlan, instruction: PteInstruction) -> list[PteTensor]:
    """The constants of two or more dimensions. A transposition may come between them and their
    convolution or product, so what reads them does not tell."""
    tensors = plan.tensors_in(instruction.arguments)
    constants = (t for t in tensors if (t.data or t.external is not None) and not t.place)
    return [tensor for tensor in constants if sum(n > 1 for n in tensor.shape) > 1]


def _macs(plan: ExecutionPlan, instruction: PteInstruction) -> int | None:
    """Multiply-accumulates of convolutions and products. None where the work is hidden."""
    callee = instruction.callee
    if not isinstance(callee, str):
        return None
    tensors = plan.tensors_in(instruction.arguments)
    if (product := _PRODUCT.search(callee)) and len(tensors) >= 3:
        left = tensors[product[1] == "addmm"]
        return tensors[-1].elements * (left.shape[-1] if left.shape else 1)
    if (convolution := _CONVOLUTION.search(callee)) and len(tensors) >= 3 and tensors[1].shape:
        is_transposed = convolution[1] == "convolution" and instruction.arguments[6:7] == (1,)
        channels = tensors[1].shape[-1 if convolution[2] else 0]
        return (
            tensors[0 if is_transposed else -1].elements * tensors[1].elements // max(1, channels)
        )
    return None if re.search("conv[^e]|linear(?<!bilinear)|matmul|lstm", callee) else 0


def _outputs(
    plan: ExecutionPlan, instruction: PteInstruction, seen: set[PteTensor]
) -> list[PteTensor]:
    """A kernel's result is its last argument. A delegate's outputs follow its inputs."""
    callee, arguments = instruction.callee, instruction.arguments
    if not isinstance(callee, PteDelegate):
        return plan.tensors_in(arguments[-1:])
    if callee.ethos_u and callee.ethos_u.outputs:
        return plan.tensors_in(arguments[-callee.ethos_u.outputs :])
    tensors = plan.tensors_in(arguments)
    known = [index for index, tensor in enumerate(tensors) if tensor in seen or tensor.data]
    return tensors[max(known, default=0) + 1 :]


def _live_bytes(plan: ExecutionPlan, outputs: list[list[PteTensor]]) -> list[int]:
    """For each instruction, the planned bytes that hold a value which is still needed."""
    last_step = len(plan.instructions) - 1
    lives = {tensor: [0, 0] for tensor in plan.tensors_in(plan.inputs)}
    holders = {tensor.place: tensor for tensor in lives}
    bases: dict[PteTensor, PteTensor] = {}

    def use(tensor: PteTensor, step: int) -> None:
        if tensor not in lives and tensor not in bases and tensor.place in holders:
            bases[tensor] = holders[
                tensor.place
            ]  # Nothing wrote it: it is a view of what is there.
        # Otherwise it is state, which lasts from one run to the next.
        life = lives.setdefault(bases.get(tensor, tensor), [0, last_step])
        life[1] = max(life[1], step)

    for step, (instruction, written) in enumerate(zip(plan.instructions, outputs, strict=True)):
        tensors = plan.tensors_in(instruction.arguments)
        for tensor in tensors:
            if (tensor.place or tensor in bases) and (tensor not in written or tensor in lives):
                use(tensor, step)
        for tensor in written:
            if _is_view(instruction):
                bases[tensor] = bases.get(tensors[0], tensors[0])
            elif tensor.place and tensor not in lives:
                lives[tensor], holders[tensor.place] = [step, step], tensor
    for tensor in plan.tensors_in(plan.outputs):
        if tensor.place or tensor in bases:
            use(tensor, last_step)
    if sum(last - first for first, last in lives.values()) > MAX_TOTAL_LIFETIME:
        raise FormatError("cannot be planned: it has too many tensors alive at once")
    alive: defaultdict[int, list[tuple[int, int, int]]] = defaultdict(list)
    for tensor, (first, last) in lives.items():
        if tensor.place:
            span = (*tensor.place, tensor.size)
            for step in range(first, last + 1):
                alive[step].append(span)
    return [_covered(alive[step]) for step in range(last_step + 1)]


def _covered(spans: list[tuple[int, int, int]]) -> int:
    """The bytes that some ranges of (buffer, offset, size) cover."""
    total = 0
    ends: defaultdict[int, int] = defaultdict(int)
    for buffer, offset, size in sorted(spans):
        total += max(0, offset + size - max(offset, ends[buffer]))
        ends[buffer] = max(ends[buffer], offset + size)
    return total


def _layers(program: PteProgram, has_npu: bool) -> Iterator[Layer]:
    counted: set[Span | None] = set()
    for number, plan in enumerate(program.plans):
        seen = set(plan.tensors_in(plan.inputs))
        is_sized = all(tensor.is_known for tensor in plan.tensors_in(plan.values))
        outputs = []
        for instruction in plan.instructions:
            outputs.append(_outputs(plan, instruction, seen))
            seen.update(plan.tensors_in(instruction.arguments))
        steps = zip(plan.instructions, outputs, _live_bytes(plan, outputs), strict=True)
        for step, (instruction, written, live) in enumerate(steps):
            if (callee := instruction.callee) is None:
                continue
            tensors = plan.tensors_in(instruction.arguments)
            weights = _data_bytes(t for t in tensors if t.data not in counted)
            counted.update(tensor.data for tensor in tensors if tensor.data)
            blob = None if isinstance(callee, str) else callee.ethos_u
            if not isinstance(callee, str) and callee.data not in counted:
                own = (blob.command_bytes, blob.weight_bytes) if blob else (callee.data[1],)
                weights = _sum((weights, *own))
                counted.add(callee.data)
            scratch = blob.scratch_bytes if blob and not blob.holds_scratch else 0
            target: Target = "npu" if blob else "cpu"
            yield Layer(
                name=f"{plan.name}:{step}",
                operator=callee if isinstance(callee, str) else callee.backend,
                subgraph=number,
                inputs=_shapes(t for t in tensors if not (t.data or t.external or t in written)),
                outputs=_shapes(written),
                weight_bytes=weights,
                macs=_macs(plan, instruction),
                live_bytes=_sum((live, scratch)) if is_sized else None,
                target=target if has_npu else None,
            )
