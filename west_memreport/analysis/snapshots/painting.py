"""Which bytes of the stacks hold nothing, so that they can be painted.

Only what lies below the stack pointer of a stack's one living thread is free for certain. A thread
that has ended may have lent its stack to anything. And while a handler runs or threads are being
switched, the saved stack pointers cannot be trusted.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...base.errors import MemreportError
from ...readers.elf import EM_ARM
from .inventory import Inventory
from .marks import LEAST_PAINT, sentinel_size, unused_bytes
from .memory import TargetMemory, UnknownError
from .threads import Area

_EM_RISCV, _ARM_POINTER, _RISCV_POINTER = 243, 13, 2


def stack_pointer_register(inventory: Inventory) -> int:
    """GDB's number for it. Raises an error for firmware that cannot be painted safely."""
    machine = inventory.elf.machine
    if not (inventory.objects["k_thread"] and inventory.objects["z_kernel"]):
        cause = "needs Zephyr's threads in the ELF's debug information"
    elif inventory.is_on("SMP"):
        cause = "cannot tell what the other cores are running"
    elif machine == _EM_RISCV:
        return _RISCV_POINTER
    elif (
        machine == EM_ARM and inventory.is_on("CPU_CORTEX_M") and not inventory.is_on("USE_SWITCH")
    ):
        return _ARM_POINTER
    else:
        cause = "knows only RISC-V, and Cortex-M without CONFIG_USE_SWITCH"
    raise MemreportError(f"--paint {cause}; build with CONFIG_INIT_STACKS=y instead")


def free_spans(
    areas: Sequence[Area], pointer: int, inventory: Inventory, memory: TargetMemory, *, anew: bool
) -> dict[str, range] | None:
    """By stack, what may be painted; None if this is no safe moment. `pointer` is the processor's
    stack pointer. A stack that has paint keeps it, and so its mark, unless it is painted `anew`."""
    running = [area for area in areas if any(thread.is_current for thread in area.threads)]
    if len(running) != 1 or pointer not in running[0].usable:
        return None
    spans = {}
    for area in areas:
        top = area.usable.stop if area.is_for_interrupts else None
        if len(area.threads) == 1 and area.threads[0].is_alive:
            top = pointer if area is running[0] else area.threads[0].saved_pointer
        if top is None or not area.usable.start < top <= area.usable.stop:
            continue
        span = range(area.usable.start + sentinel_size(inventory), top)
        others = (other.usable for other in areas if other is not area)
        if any(other.start < span.stop and span.start < other.stop for other in others):
            continue
        try:
            has_paint = unused_bytes(area, inventory, memory) >= LEAST_PAINT
        except UnknownError:
            continue
        if len(span) >= LEAST_PAINT and (anew or not has_paint):
            spans[area.name] = span
    return spans
