"""Which threads a Zephyr program starts, and on which stacks."""

from __future__ import annotations

from collections.abc import Iterator

from ..code.program import Program, plain_name
from ..code.routine import Routine
from ..code.routines import Routines
from ..code.values import LOADED, RESULT
from ..pointers.pointers import Pointers
from .knowledge import Knowledge, kernel
from .memories import Memories, Memory, Thread
from .tracing import Origin, Tracer, Use, constant_of

_STATIC_PREFIX, _STATIC_TYPE = "_k_thread_data_", "_static_thread_data"
_CONTROL, _STACK, _SIZE, _ENTRY, _ARGUMENT, _NAME = 0, 4, 8, 12, 16, 36
"""Offsets in `struct _static_thread_data`."""


def static_threads(program: Program) -> list[range]:
    """Where K_THREAD_DEFINE has put its descriptions."""
    found = (s for s in program.objects if _STATIC_PREFIX in s.name and s.size > _ARGUMENT)
    return [range(symbol.address, symbol.address + symbol.size) for symbol in found]


def static_entries(program: Program) -> list[range]:
    """The words that hold those threads' entries."""
    return [data[_ENTRY : _ENTRY + 4] for data in static_threads(program)]


class Threads:
    def __init__(
        self, routines: Routines, pointers: Pointers, knowledge: Knowledge, memories: Memories
    ) -> None:
        self._routines, self._program, self._pointers = routines, routines.program, pointers
        self._memories, self._tracer = memories, Tracer(routines, pointers)
        self._made_at: dict[tuple[int, int], list[Memory]] = {}
        self.unplaced: list[Memory] = []
        """Threads whose stack could not be told."""
        self._add_static()
        creators = set(knowledge.playing("creates"))
        for part in kernel("creates"):
            for use in self._tracer.uses(part, ignored=creators.__contains__):
                self._add_created(use)
        for role in ("main", "idle"):
            self._add_kernels(role)
        self._add_names()

    def _add_static(self) -> None:
        for data in static_threads(self._program):
            control, stack, size, entry, argument, name = (
                self._program.word(data.start + at) or 0 if at < len(data) else 0
                for at in (_CONTROL, _STACK, _SIZE, _ENTRY, _ARGUMENT, _NAME)
            )
            symbol = self._program.object_at(data.start)
            for memory in self._memories.at(stack, size=size):
                memory.threads.append(Thread(self._program.pointee(entry), size, control, argument))
                memory.name = (
                    self._program.text(name)
                    or (symbol and symbol.name.partition(_STATIC_PREFIX)[2])
                    or None
                )

    def _add_created(self, use: Use) -> None:
        control, stacks, size, entries, argument = use.arguments
        if any(self._is_static(origin) for origin in (*stacks, *entries)):
            return
        usable = constant_of(size)
        found = [
            self._stacks(origin, usable, use.is_guessed)
            for origin in stacks
            if origin.constant != 0
        ]
        memories = [memory for some in found for memory in some]
        if use.is_guessed and not memories and all(o.address is not None for o in stacks):
            return
        if not all(found) or not found:
            unknown = Memory(
                f"(a thread of {plain_name(use.routine.function.name)})", None, None, usable
            )
            self.unplaced.append(unknown)
            memories.append(unknown)
        self._made_at.setdefault((use.routine.start, use.call.address), []).extend(memories)
        for entry in self._entries(entries):
            for memory in memories:
                memory.threads.append(
                    Thread(entry, usable, constant_of(control), constant_of(argument))
                )

    def _is_static(self, origin: Origin) -> bool:
        """Whether it is the kernel's loop over what K_THREAD_DEFINE made."""
        if origin.term.kind != LOADED:
            return False
        start = self._program.address_of(f"_{_STATIC_TYPE}_list_start")
        addresses = origin.routine.loads[origin.term.root]
        places = self._pointers.places.at(origin.routine, addresses) or ()
        tables = static_threads(self._program)
        bases = [Origin(origin.routine, term).address or 0 for term in addresses]
        return any(place.cell[0] == _STATIC_TYPE for place in places) or any(
            any(base in table for table in tables)
            or (start and 0 <= base - start <= _NAME and not tables)
            for base in bases
        )

    def _stacks(self, origin: Origin, size: int | None, is_guessed: bool) -> list[Memory]:
        """Memory of another type becomes a stack only on firm evidence."""
        if origin.address is not None:
            if is_guessed and not self._memories.is_stack(origin.address):
                return []
            return self._memories.at(origin.address, origin.term.stride, size)
        addresses = self._pointers.stacks(origin.routine, frozenset((origin.term,)))
        found = [memory for address in addresses for memory in self._memories.at(address)]
        return found or self._members(origin, size)

    def _members(self, origin: Origin, size: int | None) -> list[Memory]:
        """As a driver keeps one in its data: the stacks at that offset of any such structure."""
        views = self._pointers.places.objects(origin.routine, origin.term)
        wanted = {(kind.label, offset) for kind, offset, _, _ in views if kind.kind == "struct"}
        found = []
        for memory in self._memories.all:
            static = self._program.static_at(memory.address or 0)
            kind = static.variable.type if static and static.variable else None
            kind = kind.target.defined if kind and kind.kind == "array" else kind
            if static and kind and kind.kind == "struct" and kind.size > (memory.size or 0):
                offset = ((memory.address or 0) - static.start) % kind.size
                looks_alike = 0 < offset == origin.term.offset and size == memory.size
                if (kind.label, offset) in wanted or (looks_alike and not wanted):
                    found.append(memory)
        return found

    def _entries(self, origins: frozenset[Origin]) -> Iterator[int | None]:
        for origin in sorted(origins, key=lambda origin: origin.term):
            value = frozenset((origin.term,))
            if origin.constant is not None:
                yield self._program.pointee(origin.constant)
            else:
                yield from sorted(self._pointers.functions(origin.routine, value)) or (None,)

    def _add_kernels(self, role: str) -> None:
        for part in kernel(role):
            for memory in self._memories.named(part.stack):
                memory.name = role + memory.label.removeprefix(part.stack)
                known = {thread.entry for thread in memory.threads}
                entries = self._program.named(part.function)
                memory.threads += (Thread(entry) for entry in entries if entry not in known)

    def _add_names(self) -> None:
        by_control: dict[int | None, set[Memory]] = {}
        for memory in self._memories.all:
            for thread in memory.threads:
                by_control.setdefault(thread.control, set()).add(memory)
        for part in kernel("names"):
            for use in self._tracer.uses(part):
                name = self._program.text(constant_of(use.arguments[1]) or 0)
                for origin in use.arguments[0] if name else ():
                    named = by_control.get(origin.constant or -1) or self._made_by(
                        origin.routine, origin
                    )
                    for memory in named if len(named) == 1 else ():
                        memory.name = memory.name or name

    def _made_by(self, routine: Routine, origin: Origin) -> set[Memory]:
        made = self._made_at.get((routine.start, origin.term.root), ())
        return set(made) if origin.term.kind == RESULT else set()
