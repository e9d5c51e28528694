"""Overflows that the kernel has caught by a stack's sentinel.

The kernel mends the sentinel before it raises the fatal error, so that is no evidence. What stays
on Cortex-M is the frame that the processor pushed for the `svc` in the kernel's check.
"""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Iterator, Sequence

from ...readers.elf import EM_ARM
from ...readers.memory_dumps import STACK_CHECK_FAILED
from .inventory import Inventory
from .memory import TargetMemory, UnknownError
from .threads import Area

_RAISE_FATAL_ERROR = b"\x02\xdf"
"""`svc 2`"""
_FRAME = struct.Struct("<8I")
"""r0 to r3, r12, lr, pc and xpsr."""
_THUMB_STATE, _BELOW = 1 << 24, 512


def caught_by_sentinel(
    areas: Sequence[Area], inventory: Inventory, memory: TargetMemory
) -> set[int]:
    """The addresses of those stacks."""
    if not (returns := _returns_from_the_error(inventory)):
        return set()
    starts, caught = {area.usable.start for area in areas if area.threads}, set[int]()
    for area in areas:
        # A thread that was caught has been ended, or the system has halted in it.
        is_suspect = any(thread.is_current or not thread.is_alive for thread in area.threads)
        if not (is_suspect or area.is_for_interrupts):
            continue
        start = area.usable.start
        for span in (area.usable, range(start - _BELOW, start + _FRAME.size)):
            for registers in _failed_checks(span, returns, memory):
                # The check has just written through a pointer to the sentinel.
                named = starts.intersection(registers)
                is_own = span is area.usable and not area.is_for_interrupts
                caught |= named or ({start} if is_own else set())
    return caught


def _returns_from_the_error(inventory: Inventory) -> set[int]:
    check = inventory.symbols.get("z_check_stack_sentinel")
    if not (check and inventory.is_on("STACK_SENTINEL") and inventory.elf.machine == EM_ARM):
        return set()
    start = check.address & ~1
    code = inventory.elf.read(start, check.size)
    traps = (at for at in range(0, len(code), 2) if code.startswith(_RAISE_FATAL_ERROR, at))
    return {start + at + len(_RAISE_FATAL_ERROR) for at in traps}


def _failed_checks(span: range, returns: set[int], memory: TargetMemory) -> Iterator[list[int]]:
    """The other registers of each such frame in `span`."""
    with contextlib.suppress(UnknownError):
        content = memory.read(span.start, len(span))
        for offset in range(0, len(content) - _FRAME.size + 1, 4):
            reason, *registers, address, status = _FRAME.unpack_from(content, offset)
            if reason == STACK_CHECK_FAILED and address in returns and status & _THUMB_STATE:
                yield registers
