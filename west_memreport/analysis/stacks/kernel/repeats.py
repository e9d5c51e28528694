"""Which calls are made at most once between two resets."""

from __future__ import annotations

from collections.abc import Sequence

from ..code.routine import Call, Routine
from ..code.routines import Routines
from ..pointers.pointers import Pointers
from .knowledge import Knowledge
from .roles import init_functions


class Repeats:
    def __init__(self, routines: Routines, pointers: Pointers, knowledge: Knowledge) -> None:
        self._pointers = pointers
        self._roots = {*knowledge.playing("boots"), *knowledge.playing("main")}
        self._init_functions = init_functions(routines.program, "EARLY_start", "end")

    def may_repeat(self, chain: Sequence[tuple[Routine, Call]]) -> bool:
        """`chain` is a call, then a call of the routine that makes it, and so on."""
        links = list(chain)
        for routine, call in links:
            if routine.start in self._init_functions and self._is_only_dispatched(routine):
                return routine.branches.is_in_loop(call.block)
            if routine.branches.is_in_loop(call.block):
                return True
            if routine in self._roots:
                return False
            if (routine, call) == links[-1]:
                callers = self._pointers.callers(routine.start)
                if len(callers) != 1 or callers[0] in links:
                    return True
                links.append(callers[0])
        return True

    def _is_only_dispatched(self, routine: Routine) -> bool:
        return all(call.target is None for _, call in self._pointers.callers(routine.start))
