"""Which set of levers to build next, given what the builds so far have shown.

Levers are chosen by how much of the gap they close for their harm. Each build corrects the
estimates, until a set fits. Then each harmful lever that may be needless is left out in turn. A set
that does not compile is halved until the lever at fault is found.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...records.report import Image
from .candidate import Candidate
from .choosing import Chooser, cost_of, dearest_first
from .forecast import Choice, Forecast, Savings
from .goals import Shortfall

_CAUTION = 0.5
"""In standard deviations: the first aim is a set that fits, so that there is one to keep."""
_HOPE = -1.0
"""A harmful lever is taken to be needed only if the set would miss by more than this without it."""
_WORTH_A_BUILD = 0.8
"""Another set is tried if it does at most this share of the harm."""


class Result(NamedTuple):
    choice: Choice
    image: Image
    shortfall: Shortfall


class Search:
    """Ask `next_choice`, build it, and tell `built`, `failed` or `drop`. `best` is always valid."""

    def __init__(
        self, image: Image, shortfall: Shortfall, candidates: Sequence[Candidate], savings: Savings
    ) -> None:
        self._candidates = [c for c in candidates if c.lever.automatic]
        self._forecast = Forecast(shortfall.short, savings)
        self.results = [Result(frozenset(), image, shortfall)]
        self.dropped: dict[Candidate, str] = {}
        self._built: set[Choice] = {frozenset()}
        self._failed: set[Choice] = set()
        self._failure: tuple[Choice, str] | None = None

    @property
    def best(self) -> Result:
        """The least harmful that fits, or else the nearest."""
        start = self._forecast.start

        def rank(result: Result) -> tuple[float, bool, float]:
            short = result.shortfall.short.items()
            gap = sum(max(0, over) / max(start.get(key, 0), 256) for key, over in short)
            return gap, not result.shortfall.fits, cost_of(result.choice)

        return min(self.results, key=rank)

    def add(self, candidates: Iterable[Candidate]) -> None:
        self._candidates += candidates

    def built(self, choice: Choice, image: Image, shortfall: Shortfall, *, valid: bool) -> None:
        """A result that is not `valid` tells what the levers save, and is never the plan."""
        self._built.add(choice)
        if valid:
            self.results.append(Result(choice, image, shortfall))
        self._forecast.learn(choice, shortfall.short)

    def failed(self, choice: Choice, reason: str) -> None:
        """For a failure that names no lever. The next builds halve the suspects."""
        self._failed.add(choice)
        self._failure = choice, reason

    def suspects(self, choice: Choice) -> Choice:
        """The levers of a set beyond the largest part of it that has been built."""
        return choice - max((built & choice for built in self._built), key=len)

    def drop(self, candidate: Candidate, reason: str) -> None:
        self.dropped[candidate] = reason
        if self._failure and candidate in self._failure[0]:
            self._failure = None

    def next_choice(self) -> Choice | None:
        if half := self._half_of_the_failure():
            return half
        usable = [c for c in self._candidates if c not in self.dropped]
        tried = self._built | self._failed
        best = self.best
        if any(over > 0 for over in best.shortfall.short.values()):
            choices = (Chooser(self._forecast, c).choose(usable) for c in (_CAUTION, 0))
            return next((choice for choice in choices if choice not in tried), None)
        if not (harmful := [c for c in best.choice if c.tier]):
            return None
        chooser = Chooser(self._forecast, _CAUTION / 2)
        other = chooser.choose(usable)
        gentler = cost_of(c for c in other if c.tier) < _WORTH_A_BUILD * cost_of(harmful)
        if gentler and other not in tried and not chooser.gap(other):
            return other
        if (smaller := self._without_needless(best.choice, tried)) is not None:
            return smaller
        # Levers that have not been built may save enough to spare a whole kind of harm.
        hopeful = Chooser(self._forecast, _HOPE)
        other = hopeful.choose([c for c in usable if c.tier < max(h.tier for h in harmful)])
        return other if other not in tried and not hopeful.gap(other) else None

    def _without_needless(self, choice: Choice, tried: set[Choice]) -> Choice | None:
        """Without all the harmful levers that seem needless, or else without one that may be."""
        harmful = [c for c in dearest_first(choice) if c.tier]
        sure, hopeful = Chooser(self._forecast, 0), Chooser(self._forecast, _HOPE)
        smaller = choice
        for candidate in harmful:
            if not sure.gap(smaller - {candidate}):
                smaller -= {candidate}
        choices = (smaller, *(choice - {candidate} for candidate in harmful))
        untried = (c for c in choices if c not in tried and c.isdisjoint(self.dropped))
        return next((c for c in untried if not hopeful.gap(c)), None)

    def _half_of_the_failure(self) -> Choice | None:
        if not self._failure:
            return None
        choice, reason = self._failure
        sound = choice - self.suspects(choice)
        # The safest half is built first: those that we see the most of.
        suspects = sorted(choice - sound, key=lambda c: (c.additive, c.rough, c.cost, c.name))
        if suspects[1:]:
            return sound | frozenset(suspects[: (len(suspects) + 1) // 2])
        self._failure = None
        for candidate in suspects or dearest_first(choice)[:1]:
            self.drop(candidate, reason)
        return None
