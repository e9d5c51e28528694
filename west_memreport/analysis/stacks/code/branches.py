"""Which of a function's blocks can run once some of its arguments are known."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from ....readers.machine_code.operations import Instruction
from . import values
from .values import PARAMETER, Value

_UNSIGNED = {
    "eq": operator.eq, "ne": operator.ne,
    "lo": operator.lt, "ls": operator.le, "hi": operator.gt, "hs": operator.ge,
}  # fmt: skip
_SIGNED = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}


def decide(relation: str, left: int | None, right: int | None) -> bool | None:
    """None if it cannot be told."""
    if left is None or right is None:
        return None
    if relation in _SIGNED:
        left, right = left + (1 << 31), right + (1 << 31)
    compare = _UNSIGNED.get(relation) or _SIGNED.get(relation)
    return compare(left & 0xFFFFFFFF, right & 0xFFFFFFFF) if compare else None


class Condition(NamedTuple):
    relation: str
    left: Value
    right: Value
    if_true: int
    if_false: int


class Branches:
    def __init__(self, start: int) -> None:
        self._entries = {start}
        self._following: dict[int, set[int]] = {}
        self._conditions: dict[int, Condition] = {}
        self._is_whole = True
        self._null_tests: dict[int, tuple[Value, int]] = {}
        """By block, the result that it compares with 0, and where it goes on if that is not 0."""
        self.returning: set[int] = set()
        self.skippable: set[int] = set()
        """The blocks that end in a conditional call or return."""

    def add(self, block: int, following: int) -> None:
        self._following.setdefault(block, set()).add(following)

    def add_entry(self, block: int) -> None:
        self._entries.add(block)

    def forget_tests(self) -> None:
        """For a function whose blocks were cut anew while it was run."""
        self._is_whole = False

    def note(self, block: int, relation: str, left: Value, right: Value, jump: Instruction) -> None:
        """Of use are a parameter that is compared with a constant or with another one, and a
        call's result that is compared with 0."""
        after = jump.address + jump.size
        if relation in ("eq", "ne") and _is_result(left) and values.only(right) == 0:
            self._null_tests[block] = left, after if relation == "eq" else jump.target
        else:
            self._null_tests.pop(block, None)
        if _is_plain(left) and _is_plain(right):
            self._conditions[block] = Condition(relation, left, right, jump.target, after)
        else:
            self._conditions.pop(block, None)

    @cached_property
    def parameters(self) -> dict[int, set[int | None]]:
        """Those on which some branch depends, with the numbers that each is tested to equal.
        None stands for any other test."""
        found: dict[int, set[int | None]] = {}
        if self._is_whole:
            for one in self._conditions.values():
                for (term,), other in ((one.left, one.right), (one.right, one.left)):
                    if term.kind == PARAMETER:
                        number = values.only(other) if one.relation in ("eq", "ne") else None
                        equal = None if number is None else number - term.offset & 0xFFFFFFFF
                        found.setdefault(term.root, set()).add(equal)
        return found

    def is_in_loop(self, block: int) -> bool:
        after = list(self._following.get(block, ()))
        for later in after:
            after += self._following.get(later, set()).difference(after)
        return block in after or not self._is_whole

    def always_passes(self, start: int, ends: set[int], leaving: set[int], result: Value) -> bool:
        """Whether every way on from a block, on which `result` is not 0, comes to the call in one
        of `ends` before it returns, is back at the start, or comes to one of `leaving`."""
        pending = list(self._following.get(start, ()))
        for block in pending:
            if block == start or block in self.returning or block in leaving:
                return False
            if block in ends and block not in self.skippable:
                continue
            following = self._following.get(block, set())
            tested, if_set = self._null_tests.get(block, (None, 0))
            pending += (following & {if_set} if tested == result else following) - {*pending}
        return self._is_whole and bool(pending)

    def reachable(self, known: Callable[[Value], int | None]) -> set[int]:
        """`known` gives the number that a value is, or None."""
        found, pending = set(self._entries), list(self._entries)
        for block in pending:
            following = self._following.get(block, set())
            if (one := self._conditions.get(block)) and one.if_true != one.if_false:
                taken = decide(one.relation, known(one.left), known(one.right))
                if taken is not None:
                    following = following - {one.if_false if taken else one.if_true}
            pending += following - found
            found |= following
        return found


def _is_plain(value: Value) -> bool:
    is_parameter = len(value) == 1 and all(t.kind == PARAMETER and not t.stride for t in value)
    return is_parameter or values.only(value) is not None


def _is_result(value: Value) -> bool:
    return len(value) == 1 and next(iter(value)).kind == values.RESULT
