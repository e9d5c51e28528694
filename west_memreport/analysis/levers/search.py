"""Which set of levers to build next, given what the builds so far have shown.

Levers are chosen by how much of the gap they close for their harm. Each build corrects the
estimates, until a set fits. Then each harmful lever that may be needless is left out in turn. A set
that does not compile is halved until the lever at fault is found. Builds that are left go to plans
that lose other things.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ...records.levers import Lever
from ...records.report import Image
from .candidate import Candidate
from .choosing import Chooser, cost_of, dearest_first, worst_tier
from .forecast import Choice, Forecast, Savings
from .goals import Shortfall
from .milder import worth_allowing

_CAUTION = 0.5
"""In standard deviations: the first aim is a set that fits, so that there is one to keep."""
_HOPE = -1.0
"""A harmful lever is taken to be needed only if the set would miss by more than this without it."""
_WORTH_A_BUILD = 0.8
"""Another set is tried if it does at most this share of the harm."""
_ALTERNATIVES, _TRIES_AT_ALTERNATIVES = 2, 3


class Result(NamedTuple):
    choice: Choice
    image: Image
    shortfall: Shortfall


class Search:
    """Ask `next_choice`, build it, and tell `built`, `failed` or `drop`. `best` is always valid.

    `margin` is room to leave below each target, where that takes no worse step of loss, and no more
    than a convenience.
    """

    def __init__(
        self,
        image: Image,
        shortfall: Shortfall,
        candidates: Sequence[Candidate],
        savings: Savings,
        margin: Mapping[str, int] | None = None,
    ) -> None:
        self._margin = margin or {}
        self._tries_at_alternatives = 0
        self._candidates = list(candidates)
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

        def rank(result: Result) -> tuple[float, bool, int, int, bool, int]:
            short = result.shortfall.short.items()
            gap = sum(max(0, over) / max(start.get(key, 0), 256) for key, over in short)
            choice, is_tight = result.choice, not self._has_margin(result)
            serious = cost_of(candidate for candidate in choice if candidate.is_serious)
            misses = not result.shortfall.fits
            return gap, misses, worst_tier(choice), serious, is_tight, cost_of(choice)

        return min(self.results, key=rank)

    def _has_margin(self, result: Result) -> bool:
        short = result.shortfall.short
        return all(short.get(key, 0) + room <= 0 for key, room in self._margin.items())

    @property
    def alternatives(self) -> list[Result]:
        """Other sets that fit. Each keeps the dearest thing that every better one loses."""
        plans = [self.best]
        for result in sorted(self.results, key=lambda result: cost_of(result.choice)):
            spares_each = all(p.choice and not _loses(result.choice, _dearest(p)) for p in plans)
            if result.shortfall.fits and spares_each and result.choice.isdisjoint(self.dropped):
                plans.append(result)
        return plans[1 : 1 + _ALTERNATIVES]

    def next_alternative(self) -> Choice | None:
        """For when `next_choice` has no more."""
        plans = [self.best, *self.alternatives]
        if not (self.best.shortfall.fits and any(c.is_harmful for c in self.best.choice)):
            return None
        if len(plans) > _ALTERNATIVES or self._tries_at_alternatives >= _TRIES_AT_ALTERNATIVES:
            return None
        self._tries_at_alternatives += 1
        usable = [c for c in self._usable if not any(_loses([c], _dearest(plan)) for plan in plans)]
        choice = self._choose(usable, _CAUTION)
        is_enough = not Chooser(self._forecast, 0).gap(choice)
        return choice if is_enough and choice not in self._built | self._failed else None

    @property
    def _usable(self) -> list[Candidate]:
        return [c for c in self._candidates if c.lever.automatic and c not in self.dropped]

    def _choose(self, usable: Sequence[Candidate], caution: float) -> Choice:
        """With the margin, if it comes cheaply."""
        bare = Chooser(self._forecast, caution).choose(usable)
        if not self._margin:
            return bare
        chooser = Chooser(self._forecast, caution, self._margin)
        cheap = (c for c in usable if c.tier <= worst_tier(bare) and not c.is_serious)
        roomy = chooser.choose([*cheap, *(c for c in usable if c in bare and c.is_serious)])
        return bare if chooser.gap(roomy) else roomy

    def offer(self, candidates: Iterable[Candidate]) -> None:
        """In place of those that there were."""
        self._candidates = list(candidates)

    def worth_allowing(self) -> tuple[Lever, ...]:
        best, left = self.best, [c for c in self._candidates if c not in self.dropped]
        fits = not any(over > 0 for over in best.shortfall.short.values())
        return worth_allowing(self._forecast, left, best.choice, fits=fits)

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
        usable = self._usable
        tried = self._built | self._failed
        best = self.best
        if any(over > 0 for over in best.shortfall.short.values()):
            choices = (self._choose(usable, caution) for caution in (_CAUTION, 0))
            untried = (choice for choice in choices if choice not in tried)
            return next((choice for choice in untried if self._promises(choice, best)), None)
        if not (harmful := [c for c in best.choice if c.is_harmful]):
            return None
        other = self._choose(usable, _CAUTION / 2)
        is_new = other not in tried and not Chooser(self._forecast, _CAUTION / 2).gap(other)
        if is_new and worst_tier(other) < worst_tier(harmful):
            return other
        # Levers that have not been built may save enough to spare a whole step of loss.
        milder = [c for c in usable if c.tier < worst_tier(harmful)]
        for caution in (0, _HOPE):
            chooser = Chooser(self._forecast, caution)
            if (hope := chooser.choose(milder)) not in tried and not chooser.gap(hope):
                return hope
        has_margin = self._has_margin(best)
        is_roomy = not Chooser(self._forecast, _CAUTION / 2, self._margin).gap(other)
        added = (c for c in other - best.choice if c.is_harmful)
        gentler = cost_of(added) < _WORTH_A_BUILD * cost_of(set(harmful) - other)
        is_better = gentler if is_roomy == has_margin else is_roomy
        if is_new and is_better and worst_tier(other) == worst_tier(harmful):
            return other
        margin = self._margin if has_margin else {}
        smaller = self._without_needless(best.choice, tried, margin)
        return smaller or self._with_milder_for_one(best.choice, tried, margin)

    def _with_milder_for_one(
        self, choice: Choice, tried: set[Choice], margin: Mapping[str, int]
    ) -> Choice | None:
        """With levers of milder steps in the place of one, the dearest for which they may do."""
        for lost in (c for c in dearest_first(choice) if c.is_harmful):
            chooser = self._chooser_without(lost, _HOPE / 2, margin)
            usable = [c for c in self._usable if c.tier < lost.tier or c in choice - {lost}]
            if (other := chooser.choose(usable)) not in tried and not chooser.gap(other):
                return other
        return None

    def _chooser_without(
        self, lost: Candidate, caution: float, margin: Mapping[str, int]
    ) -> Chooser:
        return Chooser(self._forecast, caution, {} if lost.is_serious else margin)

    def _promises(self, choice: Choice, best: Result) -> bool:
        """Where the target is out of reach, a few bytes nearer are not worth another build."""
        hopeful = Chooser(self._forecast, _HOPE)
        return not best.choice or hopeful.gap(choice) <= _WORTH_A_BUILD * hopeful.gap(best.choice)

    def _without_needless(
        self, choice: Choice, tried: set[Choice], margin: Mapping[str, int]
    ) -> Choice | None:
        """Without all the harmful levers that seem needless, or else without one that may be."""
        harmful = [c for c in dearest_first(choice) if c.is_harmful]
        smaller = choice
        for lost in harmful:
            if not self._chooser_without(lost, 0, margin).gap(smaller - {lost}):
                smaller -= {lost}
        hopes = (
            choice - {lost}
            for lost in harmful
            if not self._chooser_without(lost, _HOPE, margin).gap(choice - {lost})
        )
        choices = (smaller, *hopes)
        return next((c for c in choices if c not in tried and c.isdisjoint(self.dropped)), None)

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


def _dearest(result: Result) -> Candidate:
    return dearest_first(result.choice)[0]


def _loses(choice: Iterable[Candidate], lost: Candidate) -> bool:
    """Whether a set loses what that lever does, by that option or one that takes it along."""
    option = lost.lever.option
    return any(
        option in c.lever.settings or option in c.lever.also_changes or c.excludes(lost)
        for c in choice
    )
