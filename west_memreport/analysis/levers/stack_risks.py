"""Which stacks a set of levers has made worse, which lever did that, and what would mend it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from ...base.sizes import round_up
from ...readers.kconfig import config_int
from ...records.stacks import Stack
from .candidate import Candidate, proposal

_STEP = 64
_MOST_ROOM = 512
"""A lever that takes a stack further beyond its size is not worth mending."""


class Excess(NamedTuple):
    name: str
    size: int
    """By how many bytes its deepest known path is too deep."""
    option: str | None
    is_firm: bool
    """A path with no guessed call is too deep."""


Excesses = Mapping[str, Excess]
"""By the stack's symbol, since a lever can take a thread's name away."""


def excesses(stacks: Iterable[Stack]) -> Excesses:
    """Of those with a path that is too deep, even if it is one with a guessed call."""
    found = {}
    for one in stacks:
        is_firm, size = one.verdict == "can overflow", one.size or 0
        if is_firm or 0 < size < one.known_depth:
            excess = Excess(one.name, one.known_depth - size, one.option, is_firm)
            found[one.symbol or one.name] = excess
    return found


def _is_new(excess: Excess, earlier: Excess | None) -> bool:
    return not earlier or (excess.is_firm and not earlier.is_firm)


def made_worse(before: Excesses, after: Excesses) -> list[str]:
    """Those that are newly too small, or too small by more than they were."""
    return sorted(
        excess.name
        for key, excess in after.items()
        if _is_new(excess, before.get(key)) or excess.size > before[key].size
    )


class Harmed(NamedTuple):
    """A stack that a lever has made too small."""

    stack: str
    lever: Candidate
    room: Candidate | None
    """The size that makes up for it, if an option can."""


def harmed(
    choice: Collection[Candidate],
    before: Excesses,
    after: Excesses,
    config: Mapping[str, str],
    values: Mapping[str, str],
) -> Iterator[Harmed]:
    """`config` is the configuration without the levers, and `values` that with them."""
    deepening = [candidate for candidate in choice if candidate.deepens]
    for key, excess in after.items():
        name, option, is_new = excess.name, excess.option, _is_new(excess, before.get(key))
        growth = excess.size - (0 if is_new else before[key].size)
        if not is_new and growth <= 0:
            continue
        old, new = (config_int(given, option or "") or 0 for given in (config, values))
        enough = new + round_up(max(growth, 1), _STEP)
        lowering = [c for c in choice if option in c.lever.also_changes and new < old]
        if lowering and option and enough <= old:
            size = min(old, enough + round_up(enough // 8, _STEP))
            cause = (
                f"{_spelt(lowering[0])} takes it from {old:,} B to {new:,} B, which is too small"
            )
            yield Harmed(name, lowering[0], _room(name, option, size, new, cause))
        elif is_new and (suspects := deepening or lowering):
            lever = max(suspects, key=lambda c: (c.cost, c.name))
            can_grow = option and new and enough <= old + _MOST_ROOM
            cause = f"with {_spelt(lever)}, {new:,} B is too small"
            room = _room(name, option, enough, new, cause) if option and can_grow else None
            yield Harmed(name, lever, room)


def _spelt(lever: Candidate) -> str:
    return lever.name.partition(" ")[0]


def _room(stack: str, option: str, size: int, too_small: int, cause: str) -> Candidate:
    loses = f"Nothing. It is for the stack of {stack}: {cause}."
    found = proposal({option: str(size)}, "nothing", loses, 0)
    found.lever = replace(found.lever, saves={"RAM": too_small - size})
    found.accepted = frozenset([option])
    return found
