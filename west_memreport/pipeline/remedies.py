"""The best few levers of an image that does not fit, as part of its build's report."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..base.messages import log
from ..records.levers import Lever, Remedy
from ..records.report import Image

if TYPE_CHECKING:
    from ..analysis.levers.catalogue import Catalogue


_FEW = 5


def or_no_levers(image: str, find: Callable[[], Remedy]) -> Remedy:
    """The report of the overflow matters more than its levers, so no fault of theirs stops it."""
    try:
        return find()
    except Exception as error:
        log.warning("no levers are shown: %r", error)
        return Remedy(image, ())


def best_levers(image: Image, catalogue: Catalogue) -> tuple[Lever, ...]:
    """Of the levers whose loss is known, those that go furthest for an image that does not fit."""
    from ..analysis.levers.candidate import Candidate, in_order
    from ..analysis.levers.goals import shortfall_of

    short = {name: over for name, over in shortfall_of(image).short.items() if over > 0}

    def reach(candidate: Candidate) -> float:
        return sum(min(1, candidate.expected.get(name, 0) / over) for name, over in short.items())

    helpful = [c for c in catalogue.known() if c.lever.automatic and reach(c) > 0]
    best_by_options: dict[frozenset[str], Candidate] = {}
    for candidate in sorted(helpful, key=lambda c: (-reach(c), c.cost)):
        best_by_options.setdefault(frozenset(candidate.lever.settings), candidate)
    best = list(best_by_options.values())[:_FEW]
    return tuple(candidate.lever for candidate in in_order(best))
