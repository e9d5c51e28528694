"""The kernel's threads in memory, and the part of a stack that each was given."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...records.stacks import Stack
from ..options.sizing import plain_name
from .inventory import Inventory
from .memory import Struct, TargetMemory, UnknownError

_DUMMY, _DEAD, _MOST_THREADS = 1 << 0, 1 << 3, 1024
_SAVED_POINTERS = ("callee_saved.psp", "callee_saved.sp")
_INTERRUPTS = "z_interrupt_stacks"


class KernelThread(NamedTuple):
    address: int
    usable: range | None
    """Its stack without any guard, if the kernel keeps that."""
    saved_pointer: int | None
    """Its stack pointer when it last stopped running."""
    is_alive: bool
    is_current: bool


class Area(NamedTuple):
    """The bytes that Zephyr's own figures count for one stack."""

    name: str
    symbol: str | None
    usable: range
    option: str | None = None
    threads: Sequence[KernelThread] = ()
    """Those that are alive on it, or else those that have ended."""
    is_for_interrupts: bool = False


def threads_in(inventory: Inventory, memory: TargetMemory) -> list[KernelThread]:
    """Those in variables, and those that only the kernel's list leads to."""
    if not (static := inventory.objects["k_thread"]):
        return []
    kind, addresses, current = static[0].type, dict.fromkeys(one.address for one in static), None
    for one in inventory.objects["z_kernel"]:
        with contextlib.suppress(UnknownError):
            kernel, seen = Struct(memory, one.address, one.type), set[int]()
            current, following = kernel["cpus.current"], kernel.get("threads")
            while following and following not in seen and len(seen) < _MOST_THREADS:
                if following % 4 or not inventory.is_ram(following, kind.size):
                    break
                seen.add(following)
                addresses[following] = None
                following = Struct(memory, following, kind)["next_thread"]
    found = []
    for address in addresses:
        with contextlib.suppress(UnknownError):
            if thread := _thread(Struct(memory, address, kind), address == current):
                found.append(thread)
    return found


def _thread(thread: Struct, is_current: bool) -> KernelThread | None:
    """None if it was never started, or makes no sense."""
    state = thread["base.thread_state"]
    saved = next((thread[path] for path in _SAVED_POINTERS if thread.has(path)), None)
    usable = None
    if thread.has("stack_info"):
        start, size = thread["stack_info.start"], thread["stack_info.size"]
        if not (usable := range(start, start + size)) or start % 4 or size % 4:
            return None
    if state & _DUMMY or not (usable or saved):
        return None
    return KernelThread(thread.address, usable, saved, not state & _DEAD, is_current)


def areas_of(
    stacks: Sequence[Stack], threads: Sequence[KernelThread], inventory: Inventory
) -> Iterator[Area]:
    """One for each stack of the analysis, and for each other that a living thread has."""
    known = []
    for stack in stacks:
        if stack.address is None or not stack.size:
            continue
        known.append(whole := range(stack.address, stack.address + stack.size))
        own = [thread for thread in threads if _is_on(thread, whole, stack)]
        own = [thread for thread in own if thread.is_alive] or own
        guard, is_for_interrupts = stack.guard - stack.sentinel, stack.symbol == _INTERRUPTS
        # A hardware guard comes first. Without one, the kernel was told less than the whole size.
        is_below = is_for_interrupts or any(map(inventory.is_on, ("MPU", "RISCV_PMP")))
        usable = whole[guard:] if is_below else whole[: len(whole) - guard]
        usable = next((thread.usable for thread in own if thread.usable), usable)
        yield Area(stack.name, stack.symbol, usable, stack.option, own, is_for_interrupts)
    for thread in threads:
        span = thread.usable
        if not (span and thread.is_alive and inventory.is_ram(span.start, len(span))):
            continue
        if any(other.start < span.stop and span.start < other.stop for other in known):
            continue
        symbol = inventory.object_at(span.start)
        if not symbol or span.stop <= symbol.address + symbol.size:
            name = plain_name(symbol) if symbol else "stack"
            is_whole = symbol and symbol.size < 2 * len(span)
            name += "" if is_whole else f" at {span.start:#x}"
            yield Area(name, symbol.name if symbol else None, span, threads=[thread])


def _is_on(thread: KernelThread, whole: range, stack: Stack) -> bool:
    if thread.usable:
        return whole.start <= thread.usable.start and thread.usable.stop <= whole.stop
    return thread.address in stack.threads or (thread.saved_pointer or 0) in whole
