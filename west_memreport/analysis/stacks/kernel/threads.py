"""Which threads a Zephyr program starts, and on which stacks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..code.program import Program, plain_name
from ..code.routine import Routine
from ..code.routines import Routines
from ..code.values import LOADED, OPAQUE, RESULT, SLOT, Term
from ..pointers.pointers import Pointers
from .knowledge import Knowledge, kernel
from .memories import Memories, StackMemory, Thread
from .repeats import Repeats
from .tracing import TracedTerm, Tracer, Use, constant_of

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


def _beside(stack: TracedTerm, origins: frozenset[TracedTerm]) -> frozenset[TracedTerm]:
    """Of what comes from the same table as a stack, only that of its own row."""
    table = stack.row and stack.row[0]
    return frozenset(o for o in origins if not o.row or o.row[0] != table or o.row == stack.row)


class Threads:
    def __init__(
        self, routines: Routines, pointers: Pointers, knowledge: Knowledge, memories: Memories
    ) -> None:
        self._routines, self._program, self._pointers = routines, routines.program, pointers
        self._memories, self._tracer = memories, Tracer(routines, pointers)
        self._repeats = Repeats(routines, pointers, knowledge)
        self._made_at: dict[tuple[int, int], list[StackMemory]] = {}
        self.unplaced: list[StackMemory] = []
        """Threads whose stack could not be told."""
        self._add_static()
        self._static = {memory for memory in memories.all if memory.threads}
        self._static_starters = {*knowledge.playing("main"), *knowledge.playing("starts static")}
        self._static_starters.update(knowledge.playing("boots"))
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
        _, stacks, size, entries, _ = use.arguments
        if any(self._is_static(origin) for origin in (*stacks, *entries)):
            # The kernel starts each once. Any other code that reads their table starts them again.
            if use.routine not in self._static_starters:
                for thread in (thread for memory in self._static for thread in memory.threads):
                    thread.may_repeat = True
            return
        creator = plain_name(use.routine.function.name)
        unplaced = StackMemory(f"(a thread of {creator})", None, None, constant_of(size))
        given = sorted((one for one in stacks if one.constant != 0), key=lambda one: one.term)
        for stack in given or [TracedTerm(use.routine, Term(OPAQUE, 0))]:
            usable = constant_of(_beside(stack, size))
            memories = self._stacks(stack, usable, use.is_guessed)
            if use.is_guessed and not memories and stack.address is not None:
                continue
            is_followed = stack.address is not None or self._is_followed(stack)
            if not is_followed:
                memories = [one for one in memories if self._could_be_handed_over(one, usable)]
            is_placed = bool(memories) and (is_followed or self._is_declared(stack))
            threads = list(self._threads(use, stack, len(memories) > 1, len(given) > 1))
            if not is_placed:
                unplaced.threads += threads
            if not is_placed or (len(memories) > 1 and not is_followed):
                threads = [replace(thread, guessed_in=creator, usable=None) for thread in threads]
            for memory in memories:
                memory.threads += map(replace, threads)
            self._made_at.setdefault((use.routine.start, use.call.address), []).extend(memories)
        self.unplaced += [unplaced] if unplaced.threads else []

    def _threads(
        self, use: Use, stack: TracedTerm, is_indexed: bool, has_rivals: bool
    ) -> Iterator[Thread]:
        """Those that a call may start on one origin of its stack. That `is_indexed` if it stands
        for several stacks, and `has_rivals` if the stack has other origins."""
        control, _, size, entries, argument = (_beside(stack, one) for one in use.arguments)
        creator, is_table = plain_name(use.routine.function.name), entries != use.arguments[3]
        found = list(self._entries(entries))
        may_repeat = self._repeats.may_repeat(use.chain)
        is_paired = len(found) == 1 or not (is_indexed or (has_rivals and not is_table))
        for entry, is_followed in found:
            thread = Thread(entry, constant_of(size), constant_of(control), constant_of(argument))
            thread.guessed_in = None if is_followed and is_paired else creator
            thread.may_repeat = may_repeat
            thread.table_in = creator if is_table else None
            yield thread

    def _could_be_handed_over(self, memory: StackMemory, usable: int | None) -> bool:
        """The kernel keeps its own stacks, and those of K_THREAD_DEFINE, to itself."""
        own = (part.stack for role in ("main", "idle", "boots") for part in kernel(role))
        is_kept = memory in self._static or any(memory in self._memories.named(n) for n in own)
        return not is_kept and (memory.size or 0) >= (usable or 0)

    def _is_followed(self, origin: TracedTerm) -> bool:
        return self._pointers.is_followed(origin.routine, frozenset((origin.term,)))

    def _is_declared(self, stack: TracedTerm) -> bool:
        """Whether it is a member of a structure, or is read from one that is meant for a stack."""
        return bool(self._members(stack, None)) or self._pointers.is_from_members(
            stack.routine, frozenset((stack.term,))
        )

    def _is_static(self, origin: TracedTerm) -> bool:
        """Whether it is the kernel's loop over what K_THREAD_DEFINE made."""
        if origin.term.kind != LOADED:
            return False
        start = self._program.address_of(f"_{_STATIC_TYPE}_list_start")
        addresses = origin.routine.loads[origin.term.root]
        places = self._pointers.places.at(origin.routine, addresses) or ()
        tables = static_threads(self._program)
        bases = [TracedTerm(origin.routine, term).address or 0 for term in addresses]
        return any(place.cell[0] == _STATIC_TYPE for place in places) or any(
            any(base in table for table in tables)
            or (start and 0 <= base - start <= _NAME and not tables)
            for base in bases
        )

    def _stacks(self, origin: TracedTerm, size: int | None, is_guessed: bool) -> list[StackMemory]:
        """Memory of another type becomes a stack only on firm evidence."""
        if origin.address is not None:
            if is_guessed and not self._memories.is_stack(origin.address):
                return []
            return self._memories.at(origin.address, origin.term.stride, size)
        if not self._is_followed(origin) and (members := self._members(origin, size)):
            return members
        addresses = self._pointers.stacks(origin.routine, frozenset((origin.term,)))
        return [memory for address in addresses for memory in self._memories.at(address)]

    def _members(self, origin: TracedTerm, size: int | None) -> list[StackMemory]:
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

    def _entries(self, origins: frozenset[TracedTerm]) -> Iterator[tuple[int | None, bool]]:
        """Each with whether it was followed there."""
        for origin in sorted(origins, key=lambda origin: origin.term):
            if origin.constant is not None:
                yield self._program.pointee(origin.constant), True
                continue
            functions = self._pointers.functions(origin.routine, frozenset((origin.term,)))
            yield from ((entry, self._is_followed(origin)) for entry in functions)
            if not functions and (origin.term.kind != SLOT or len(origins) == 1):
                yield None, False

    def _add_kernels(self, role: str) -> None:
        for part in kernel(role):
            for memory in self._memories.named(part.stack):
                memory.name = role + memory.label.removeprefix(part.stack)
                known = {thread.entry for thread in memory.threads}
                entries = self._program.named(part.function)
                memory.threads += (Thread(entry) for entry in entries if entry not in known)

    def _add_names(self) -> None:
        by_control: dict[int | None, set[StackMemory]] = {}
        for memory in self._memories.all:
            for thread in memory.threads:
                by_control.setdefault(thread.control, set()).add(memory)
        for part in kernel("names"):
            for use in self._tracer.uses(part):
                name = self._program.text(constant_of(use.arguments[1]) or 0)
                if name:
                    for origin in use.arguments[0]:
                        named = by_control.get(origin.constant or -1) or self._made_by(
                            origin.routine, origin
                        )
                        if len(named) == 1:
                            for memory in named:
                                memory.name = memory.name or name

    def _made_by(self, routine: Routine, origin: TracedTerm) -> set[StackMemory]:
        made = self._made_at.get((routine.start, origin.term.root), ())
        return set(made) if origin.term.kind == RESULT else set()
