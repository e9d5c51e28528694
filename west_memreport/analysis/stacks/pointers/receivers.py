"""Calls such as `stream->put(c, stream)`, where a target gets only the objects that lead to it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..code.routine import Routine
from ..code.values import LOADED, Term, Value
from .blocks import Pointer
from .flow import Holder, Operand
from .memory import Memory

_MOST_LOADS = 2
Way = tuple[int, ...]
"""The offset of each load, from the object to the function."""


class _Passing(NamedTuple):
    objects: Operand
    ways: list[Way]
    function: int
    parameter: Holder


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


class Receivers:
    def __init__(self, memory: Memory) -> None:
        self._memory, self._flow = memory, memory.flow
        self._passings: list[_Passing] = []

    def add(self, objects: Operand, ways: list[Way], function: int, parameter: Holder) -> None:
        self._passings.append(
            _Passing(objects, ways, self._memory.marks.function(function), parameter)
        )

    def pass_on(self) -> bool:
        """Whether there was anything new to pass."""
        changed = False
        for objects, ways, function, parameter in tuple(self._passings):
            before = (parameter.bits, len(parameter.pointers))
            fresh = set(self._flow.pointers_of(objects)) - parameter.pointers
            fitting = [p for p in fresh if any(self._leads([p], way, function) for way in ways)]
            self._flow.add(parameter, objects.all_bits, fitting)
            changed |= before != (parameter.bits, len(parameter.pointers))
        return changed

    def _leads(self, pointers: Iterable[Pointer], way: Way, function: int) -> bool:
        for pointer in self._flow.moved(tuple(pointers), way[0], 0):
            cells = self._memory.reach(pointer, 4)
            if cells is None:
                return True
            for cell in cells:
                if cell.bits & (self._memory.marks.unknown | function):
                    return True
                if way[1:] and self._leads(cell.pointers, way[1:], function):
                    return True
        return False
