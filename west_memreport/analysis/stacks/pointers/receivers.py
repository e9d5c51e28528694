"""Calls such as `stream->put(c, stream)`, where a target gets only the objects that lead to it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from .blocks import Pointer
from .flow import Holder, Operand
from .memory import CellMemory
from .ways import Way


class _Passing(NamedTuple):
    objects: Operand
    ways: list[Way]
    function: int
    parameter: Holder


class Receivers:
    def __init__(self, memory: CellMemory) -> None:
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
