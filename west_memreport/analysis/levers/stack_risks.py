"""Which stacks a set of levers has made worse."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ...records.stacks import Stack


class Excess(NamedTuple):
    name: str
    size: int
    """By how many bytes its deepest known path is too deep."""


Excesses = Mapping[str, Excess]
"""By the stack's symbol, since a lever can take a thread's name away."""


def excesses(stacks: Iterable[Stack]) -> Excesses:
    """Of those with a path that is too deep, even if it is one with a guessed call."""
    return {
        stack.symbol or stack.name: Excess(stack.name, stack.known_depth - (stack.size or 0))
        for stack in stacks
        if stack.verdict == "can overflow" or 0 < (stack.size or 0) < stack.known_depth
    }


def newly_too_small(before: Excesses, after: Excesses) -> list[str]:
    return sorted(excess.name for key, excess in after.items() if key not in before)


def made_worse(before: Excesses, after: Excesses) -> list[str]:
    """Those that are newly too small, or too small by more than they were."""
    worse = (e for key, e in after.items() if key not in before or e.size > before[key].size)
    return sorted(excess.name for excess in worse)
