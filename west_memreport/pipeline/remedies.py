"""The best few levers and changes of source for an image that does not fit."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from ..base.dataclasses import replace
from ..base.messages import log
from ..records.advice import Advice
from ..records.levers import Remedy
from ..records.report import Image

if TYPE_CHECKING:
    from ..analysis.levers.catalogue import Catalogue
    from ..analysis.moves.movables import Moves


T = TypeVar("T")
_FEW = 5


def or_nothing(what: str, find: Callable[[], tuple[T, ...]]) -> tuple[T, ...]:
    """The report of the overflow matters more than its remedies, so no fault of theirs stops it."""
    try:
        return find()
    except Exception as error:
        log.warning("no %s shown: %r", what, error)
        return ()


def _reach(image: Image) -> Callable[[Mapping[str, int]], float]:
    """How much of the way to fitting a saving goes. Each region that is short counts for 1."""
    from ..analysis.levers.goals import shortfall_of

    short = {name: over for name, over in shortfall_of(image).short.items() if over > 0}
    return lambda saves: sum(min(1, saves.get(name, 0) / over) for name, over in short.items())


def best_advice(image: Image, advice: Sequence[Advice]) -> tuple[Advice, ...]:
    """The changes of source that go furthest for an image that does not fit."""
    reach = _reach(image)
    helpful = [one for one in advice if reach(one.saves or {}) > 0]
    return tuple(sorted(helpful, key=lambda one: -reach(one.saves or {}))[:_FEW])


def with_moves(remedy: Remedy, moves: Moves) -> Remedy:
    to_admit = (bank for bank in moves.banks() if not bank.automatic and bank.name in remedy.idle)
    movable_to = {bank.name: bank.movable for bank in to_admit}
    return replace(remedy, movable=moves.most_bytes(), movable_to=movable_to)


def with_levers(remedy: Remedy, image: Image, catalogue: Catalogue) -> Remedy:
    """Of the levers whose loss is known, a few that together go furthest."""
    from ..analysis.levers.goals import shortfall_of
    from ..analysis.levers.outlook import few_levers, largest_buffers

    short = shortfall_of(image).short
    levers, left = few_levers(short, catalogue, _FEW)
    return replace(remedy, levers=levers, short=left, buffers=largest_buffers(short, catalogue))
