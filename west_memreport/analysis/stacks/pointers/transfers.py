"""Stores and copies. One that a function makes for its callers is done at each of their calls."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import gcd
from typing import Literal, NamedTuple

from ..code import values
from ..code.routine import Call, Routine
from ..code.routines import Routines
from ..code.values import ADDRESS, NUMBER, PARAMETER, Term, Value
from .blocks import ANY_LENGTH
from .flow import Holder, Moved, Operand
from .members import UNTYPED, Site
from .memory import CellMemory

_MOST_LIFTS, _MOST_WORDS_COPIED = 4, 32
Lifting = Literal["here", "callers", "both"]
"""Where a function's transfers are done. One whose address is taken has other callers too."""


class Local(NamedTuple):
    """A value, with the routine in whose terms it is."""

    routine: Routine
    value: Value

    def is_parameter_of(self, routine: Routine) -> bool:
        return self.routine is routine and any(term.kind == PARAMETER for term in self.value)


class Transfer(NamedTuple):
    """A store of `source` at `target`; or, with a length, a copy of what lies at `source`."""

    target: Local
    source: Local
    length: Local | None
    site: Site | None


class Transfers:
    """`operand` and `address` evaluate a routine's values."""

    def __init__(
        self,
        routines: Routines,
        memory: CellMemory,
        operand: Callable[[Routine, Value], Operand],
        address: Callable[[Routine, Value], Operand],
        lifting: Callable[[Routine], Lifting],
    ) -> None:
        self._routines, self._memory = routines, memory
        self._operand, self._address, self._lifting = operand, address, lifting

    def add(self, transfer: Transfer, routine: Routine, lifts: int = 0) -> None:
        """One that joins parameters is done at each call instead, with that call's arguments."""
        target, source, length, site = transfer
        joined = (target.is_parameter_of(routine), source.is_parameter_of(routine))
        callers = self._routines.callers.get(routine.start, ())
        is_liftable = (any(joined) if length else all(joined)) and callers and lifts < _MOST_LIFTS
        where = self._lifting(routine) if is_liftable else "here"
        if where != "here":
            self._routines.work.spend(4 * len(callers), "following pointers")
            lifted = (
                (_lifted(transfer, routine, caller, call), caller) for caller, call in callers
            )
            for one, caller in dict.fromkeys(lifted):
                self.add(one, caller, lifts + 1)
        if where == "callers":
            return
        if length:
            self._copy(self._address(*target), self._address(*source), values.only(length.value))
        elif not source.value or not all(map(values.is_null, source.value)):
            self._memory.write(self._address(*target), 4, self._operand(*source), site)

    def _copy(self, target: Operand, source: Operand, length: int | None) -> None:
        """Word by word if it is short. Otherwise any word may go to any place."""
        if length is None or not 0 <= length <= 4 * _MOST_WORDS_COPIED:
            parts = [(0, length if length and length > 0 else ANY_LENGTH)]
        else:
            parts = [(at, min(4, length - at)) for at in range(0, length, 4)]
        for offset, size in parts:
            carried = Holder()
            carried.narrow = partial(self._memory.narrowed, UNTYPED)
            self._memory.read(self._moved(source, offset), size, carried, None)
            self._memory.write(
                self._moved(target, offset), size, Operand(0, (), (Moved(carried),)), None
            )

    def _moved(self, operand: Operand, offset: int) -> Operand:
        sources = tuple(one._replace(offset=one.offset + offset) for one in operand.sources)
        return Operand(
            operand.bits, tuple(self._memory.flow.moved(operand.pointers, offset, 0)), sources
        )


def substituted(parameters: Value, caller: Routine, call: Call) -> Value:
    found: set[Term] = set()
    for _, index, offset, stride in parameters:
        for term in caller.argument(call, index):
            if term.kind == NUMBER and stride:
                found.add(Term(NUMBER, 0, 0, 1) if term.stride else term)
            else:
                found.add(
                    term._replace(offset=term.offset + offset, stride=gcd(term.stride, stride))
                )
    return frozenset(found)


def _lifted(transfer: Transfer, callee: Routine, caller: Routine, call: Call) -> Transfer:
    target, source, length, site = transfer
    target, source = (_in_caller(one, callee, caller, call) for one in (target, source))
    return Transfer(target, source, length and _in_caller(length, callee, caller, call), site)


def _in_caller(local: Local, callee: Routine, caller: Routine, call: Call) -> Local:
    """In the caller's terms if it is made of parameters and constants. Otherwise as it is."""
    if not local.is_parameter_of(callee):
        return local
    parameters = frozenset(term for term in local.value if term.kind == PARAMETER)
    rest = local.value - parameters
    if any(term.kind not in (NUMBER, ADDRESS) for term in rest):
        return local
    return Local(caller, rest | substituted(parameters, caller, call))
