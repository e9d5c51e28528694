"""The check that the flow of pointers has lost track of no function, and of no call."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from ....readers.elf import STT_NOTYPE
from ..code.routine import Routine
from ..code.routines import Routines
from ..code.values import ADDRESS, LOADED, Term
from . import marks
from .escapes import Escapes
from .network import Network
from .places import Cell

Call = tuple[Routine, int]
"""By its routine and its address."""


class Account:
    """`stored` tells where each function's address is in the data."""

    def __init__(
        self,
        routines: Routines,
        network: Network,
        escapes: Escapes,
        stored: Mapping[int, Sequence[int]],
    ) -> None:
        self._routines, self._program, self._stored = routines, routines.program, stored
        self._memory, self._members, self._escapes = network.memory, network.members, escapes

    def check(self, missing: set[int], empty: Mapping[Call, int]) -> tuple[set[int], set[Call]]:
        """Those of the functions that no call reaches, and of the calls that reach no function,
        for which there is no good reason. `empty` has each such call's marks."""
        missing = missing - self._only_named()
        idle = missing & self._in_members(missing)
        calls, functions = self._unmet(idle, empty)
        calls.update(call for call, bits in empty.items() if self._is_blind(*call, bits))
        return missing - idle | functions, calls

    def _unmet(self, idle: set[int], empty: Iterable[Call]) -> tuple[set[Call], set[int]]:
        """Calls of a member that reach nothing, and the functions in that member that nothing
        calls. Where there are both, the pointer between them was lost."""
        waiting: dict[Cell, set[int]] = {}
        for function in idle:
            for address in self._stored.get(function, ()):
                for place in self._memory.places_at(address):
                    waiting.setdefault(place.cell, set()).add(function)
        calls, functions = set[Call](), set[int]()
        for routine, address in empty:
            terms = routine.calls[address].pointer
            for load in (routine.loads[term.root] for term in terms if term.kind == LOADED):
                for place in self._members.places.at(routine, load) or ():
                    if place.cell in waiting:
                        calls.add((routine, address))
                        functions |= waiting[place.cell]
        return calls, functions

    def _only_named(self) -> set[int]:
        """Functions whose address is formed for another reason than to call through it: to test
        that a weak one is there, to learn where the program is, or because a symbol of the
        linker's marks the same place."""
        symbols = (symbol for found in self._program.symbols.values() for symbol in found)
        found = {s.address for s in symbols if s.type == STT_NOTYPE and "start" in s.name}
        for routine in self._routines:
            formed = set(map(self._program.pointee, routine.constants))
            found.update([routine.start] if routine.start in formed else [])
            found.update(
                call.target
                for call in routine.calls.values()
                if call.target and call.target in formed
            )
        return found

    def _is_blind(self, routine: Routine, address: int, bits: int) -> bool:
        """A call that reaches nothing although its pointer is not from a member for functions:
        it is not just a hook that nobody has set."""
        if bits & (marks.RETURN | self._members.marks.guesses):
            return False
        is_indexed = any(
            at.stride and at.kind == ADDRESS
            for term in routine.calls[address].pointer
            for at in (routine.loads[term.root] if term.kind == LOADED else (term,))
            if term.kind != LOADED or not self._is_typed(at)
        )
        return is_indexed

    def _is_typed(self, address: Term) -> bool:
        return bool(self._members.tracked(self._members.places.of_static(address)))

    def _in_members(self, functions: set[int]) -> set[int]:
        """Those that are kept only where functions are meant to be."""
        escapes, memory, members = self._escapes, self._memory, self._members
        kept = escapes.in_members
        for write in memory.writes:
            if bits := write.value.all_bits & self._members.marks.functions & ~kept:
                is_typed = any(members.tracked(memory.places(cell)) for cell in write.cells)
                kept |= bits if is_typed else 0
        found = set(self._members.marks.functions_in(kept & ~escapes.strays))
        for function in functions - found - set(self._members.marks.functions_in(escapes.strays)):
            addresses = self._stored.get(function, ())
            if any(
                self._is_typed(Term(ADDRESS, at)) or members.virtual.holds(at) for at in addresses
            ):
                found.add(function)
        return found
