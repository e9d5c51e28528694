"""How a function that is called is loaded from one of the call's own arguments."""

from __future__ import annotations

from ..code.routine import Routine
from ..code.values import LOADED, Term, Value

_MOST_LOADS = 2
Way = tuple[int, ...]
"""The offset of each load, from the object to the function."""


def ways_from(routine: Routine, argument: Value, called: Value) -> list[Way] | None:
    """How all that is called is loaded from an argument; None if it is not."""
    if len(argument) != 1 or (base := next(iter(argument))).stride:
        return None

    def way_to(term: Term, loads: int) -> Way | None:
        if term.kind != LOADED or loads == _MOST_LOADS or len(routine.loads[term.root]) != 1:
            return None
        (address,) = routine.loads[term.root]
        if address.stride:
            return None
        if (address.kind, address.root) == (base.kind, base.root):
            return (address.offset - base.offset,)
        before = way_to(address, loads + 1)
        return before and (*before, address.offset)

    ways = [way_to(term, 0) for term in called]
    return [way for way in ways if way] if ways and all(ways) else None
