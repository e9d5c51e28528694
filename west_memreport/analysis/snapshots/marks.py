"""How deep each stack has been, from the paint that is left at its bottom."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from ...readers.memory_dumps import STACK_CHECK_FAILED
from ...records.profile import Usage
from ..profiles.merging import ENDED_WITHOUT_PAINT, PAINT_IS_GONE
from .inventory import Inventory
from .memory import TargetMemory, UnknownError
from .sentinel import caught_by_sentinel
from .threads import Area

PAINT = b"\xaa"
LEAST_PAINT = 16
"""Unless the kernel paints stacks, fewer bytes of paint than this may be there by chance."""
NOT_PAINTED = "it is not painted; set CONFIG_INIT_STACKS=y, or use --gdb with --paint"
_NO_THREAD = "no thread is known to have run on it"
_NO_THREAD_OR_MARK = "its thread is gone, and its paint shows no mark"
_FIRST_FRAMES = 256
"""The bytes at the top of a stack that hold its thread's local storage and first calls."""
_SENTINEL, _STEP, _FARTHEST_OVERFLOW = b"\xf0" * 4, 512, 4096


def sentinel_size(inventory: Inventory) -> int:
    return len(_SENTINEL) * inventory.is_on("STACK_SENTINEL")


def unused_bytes(area: Area, inventory: Inventory, memory: TargetMemory) -> int:
    """As Zephyr's `z_stack_space_get` counts them. Only the painted part is read."""
    span, unused = area.usable[sentinel_size(inventory) :], 0
    while unused < len(span):
        content = memory.read(span.start + unused, min(_STEP, len(span) - unused))
        rest = content.lstrip(PAINT)
        unused += len(content) - len(rest)
        if rest:
            break
    return unused


def marks_of(
    areas: Sequence[Area],
    inventory: Inventory,
    memory: TargetMemory,
    reason: int | None = None,
    seen_in_use: Collection[int] = (),
) -> list[Usage]:
    """`reason` is that of a fatal error. `seen_in_use` has the addresses of used stacks."""
    marks = [_mark(area, inventory, memory, area.usable.start in seen_in_use) for area in areas]
    caught = caught_by_sentinel(areas, inventory, memory)
    marks = [_overflowed(mark) if mark.address in caught else mark for mark in marks]
    # With canaries, the same reason is given for a buffer that was overrun within its frame.
    is_overflow = reason == STACK_CHECK_FAILED and not inventory.is_on("REQUIRES_STACK_CANARIES")
    is_overflow = is_overflow and not inventory.is_on("STACK_CANARIES")
    if is_overflow and not any(mark.overflowed for mark in marks):
        marks = [
            _overflowed(mark) if any(thread.is_current for thread in area.threads) else mark
            for area, mark in zip(areas, marks, strict=True)
        ]
    if any(mark.painted for mark in marks):
        marks = [
            replace(m, unknown=PAINT_IS_GONE) if m.unknown == NOT_PAINTED else m for m in marks
        ]
    above = {mark.address: mark.name for mark in marks if mark.overflowed}
    return [
        _unknown(mark, f"the overflow of {above[area.usable.stop]} may have written into it")
        if area.usable.stop in above and mark.used is not None
        else mark
        for area, mark in zip(areas, marks, strict=True)
    ]


def _mark(area: Area, inventory: Inventory, memory: TargetMemory, was_in_use: bool) -> Usage:
    size, start = len(area.usable), area.usable.start
    usage = Usage("stack", area.name, size, None, None, area.option, area.symbol, address=start)
    try:
        if inventory.objects["k_thread"] and not (area.threads or area.is_for_interrupts):
            return _mark_without_thread(usage, area, inventory, memory, was_in_use)
        if _has_left_its_stack(area, inventory, memory):
            return _overflowed(usage)
        unused = unused_bytes(area, inventory, memory)
    except UnknownError as error:
        return _unknown(usage, str(error))
    if inventory.is_on("INIT_STACKS"):
        return replace(usage, used=size - unused) if unused else _overflowed(usage)
    if unused < LEAST_PAINT:
        has_ended = area.threads and not area.threads[0].is_alive
        return _unknown(usage, ENDED_WITHOUT_PAINT if has_ended else NOT_PAINTED)
    return replace(usage, used=size - unused, painted=True)


def _mark_without_thread(
    usage: Usage, area: Area, inventory: Inventory, memory: TargetMemory, was_in_use: bool
) -> Usage:
    """A `k_thread` that is used again forgets its earlier stack, whose paint still has the mark.
    But stacks are not cleared at a reset, so an idle one can have the paint of another firmware."""
    kernel_paints = inventory.is_on("INIT_STACKS")
    if not (was_in_use or (kernel_paints and _has_first_frame(area, inventory, memory))):
        return _unknown(usage, _NO_THREAD)
    unused = unused_bytes(area, inventory, memory)
    if not LEAST_PAINT <= unused < usage.reserved:
        return _unknown(usage, _NO_THREAD_OR_MARK)
    return replace(usage, used=usage.reserved - unused, painted=not kernel_paints)


def _has_first_frame(area: Area, inventory: Inventory, memory: TargetMemory) -> bool:
    """Whether the top of a stack has a return address in this firmware's start of all threads."""
    if not (entry := inventory.symbols.get("z_thread_entry")):
        return False
    size = inventory.pointer_size
    words = (memory.number(address, size) for address in area.usable[-_FIRST_FRAMES::size])
    return any(0 <= word - entry.address <= entry.size + 1 for word in words)


def _has_left_its_stack(area: Area, inventory: Inventory, memory: TargetMemory) -> bool:
    """A large frame can pass the bottom and leave the paint there whole."""
    start = area.usable.start
    if area.threads and sentinel_size(inventory) and memory.read(start, 4) != _SENTINEL:
        return True
    if inventory.is_on("USERSPACE"):  # In a system call, a thread is on another stack.
        return False
    saved = (thread.saved_pointer for thread in area.threads)
    return any(pointer and 0 < start - pointer <= _FARTHEST_OVERFLOW for pointer in saved)


def _unknown(usage: Usage, why: str) -> Usage:
    return replace(usage, used=None, unknown=why, overflowed=False, painted=False)


def _overflowed(usage: Usage) -> Usage:
    return replace(usage, used=usage.reserved, unknown=None, overflowed=True)
