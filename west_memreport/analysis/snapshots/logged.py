"""Marks that Zephyr printed itself, paired with the stacks of an ELF."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...readers.stack_logs import LoggedStack
from ...records.profile import Usage
from ...records.stacks import Stack
from .identity import ForeignMemoryError
from .inventory import Inventory


def logged_marks(
    rows: Sequence[LoggedStack], stacks: Sequence[Stack], inventory: Inventory
) -> Iterator[tuple[LoggedStack, Usage | None]]:
    """Each row with its stack's mark, if its stack can be told. Raises ForeignMemoryError."""
    if inventory.config and not inventory.is_on("INIT_STACKS"):
        raise ForeignMemoryError("without CONFIG_INIT_STACKS, this firmware cannot print marks")
    placed = [stack for stack in stacks if stack.address is not None and stack.size]
    for row in rows:
        if not (stack := _stack_of(row, placed, inventory)):
            yield row, None
            continue
        start = (stack.address or 0) + (stack.size or 0) - row.size
        if not inventory.is_on("MPU") and not inventory.is_on("RISCV_PMP"):
            start = stack.address or 0  # There is no guard below it.
        usage = Usage(
            *("stack", stack.name, row.size, row.used, None, stack.option, stack.symbol),
            address=start,
            overflowed=row.used == row.size,
        )
        yield row, usage


def _stack_of(row: LoggedStack, stacks: Sequence[Stack], inventory: Inventory) -> Stack | None:
    if row.cpu is not None:
        own = [stack for stack in stacks if stack.symbol == "z_interrupt_stacks"][row.cpu :][:1]
        if own and row.thread not in (None, own[0].address):
            raise ForeignMemoryError("the interrupt stack is at another address")
    else:
        _check_thread(row, inventory)
        named = [stack for stack in stacks if row.name and stack.name == row.name]
        own = [stack for stack in stacks if row.thread in stack.threads] or named
        if row.thread and len(named) == 1 and named[0].threads and named[0] not in own:
            raise ForeignMemoryError(f"thread {row.name} is at another address")
    fitting = [s for s in own if 0 <= (s.size or 0) - row.size <= s.guard]
    # Only where the analysis saw the size that the kernel is told must the two agree.
    if len(own) == 1 and not fitting and (own[0].option or own[0].threads):
        size = (own[0].size or 0) - own[0].guard + own[0].sentinel
        raise ForeignMemoryError(f"stack {own[0].name} has {row.size:,} B, and here {size:,} B")
    return fitting[0] if len(fitting) == 1 else None


def _check_thread(row: LoggedStack, inventory: Inventory) -> None:
    """A thread's structure is a variable of that type, or else lies in a heap or a buffer."""
    threads = inventory.objects["k_thread"]
    if row.thread is None or not threads or any(one.address == row.thread for one in threads):
        return
    size, holder = threads[0].type.size, inventory.object_at(row.thread)
    overlaps = any(abs(one.address - row.thread) < size for one in threads)
    has_room = not holder or row.thread + size <= holder.address + holder.size
    if overlaps or not has_room or not inventory.is_ram(row.thread, size):
        raise ForeignMemoryError(f"there is no thread at {row.thread:#x}")
