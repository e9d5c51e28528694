"""The least harmful set of levers that a forecast expects to be enough."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Mapping, Sequence
from math import inf

from .candidate import MIN_BYTES, Candidate, in_order
from .forecast import Choice, Forecast

_FAR = 8 * MIN_BYTES


def cost_of(choice: Iterable[Candidate]) -> int:
    return sum(candidate.cost for candidate in choice)


def worst_tier(choice: Iterable[Candidate]) -> int:
    return max((candidate.tier for candidate in choice), default=0)


def dearest_first(choice: Iterable[Candidate]) -> list[Candidate]:
    return sorted(choice, key=lambda c: (-c.cost, sum(c.expected.values()), c.name))


class Chooser:
    """`margin` is the room that a set should leave below each target."""

    def __init__(
        self, forecast: Forecast, caution: float, margin: Mapping[str, int] | None = None
    ) -> None:
        self._forecast, self._caution, self._margin = forecast, caution, margin or {}

    def gap(self, choice: Choice) -> float:
        """0 if the set is enough. Each target counts by the share of its way that is left."""
        if (short := self._forecast.short(choice, self._caution)) is None:
            return inf
        start = self._forecast.start
        return sum(
            max(0, over + self._margin.get(key, 0)) / max(start[key], 256)
            for key, over in short.items()
        )

    def choose(self, candidates: Sequence[Candidate]) -> Choice:
        """If no set is enough, the one that comes nearest."""
        choice: Choice = frozenset()
        for turn in sorted({candidate.turn for candidate in candidates}):
            if self.gap(choice):
                choice = self._grown(choice, [c for c in candidates if c.turn <= turn])
        return self._without_trifles(self._pruned(choice))

    def few(self, candidates: Sequence[Candidate], most: int) -> Choice:
        """The mildest set of at most so many that is enough, or else the nearest."""
        choice: Choice = frozenset()
        for turn in sorted({candidate.turn for candidate in candidates}):
            choice, left = frozenset(), [c for c in candidates if c.turn <= turn]
            while len(choice) < most and self.gap(choice):
                sets = (choice | {c} for c in left if not any(map(c.overlaps, choice)))
                best = min(sets, key=lambda s: (self.gap(s), cost_of(s)), default=choice)
                if self.gap(best) >= self.gap(choice):
                    break
                choice = best
            if not self.gap(choice):
                break
        return self._pruned(self._with_dead_weight(self._pruned(choice), candidates, most))

    def _with_dead_weight(
        self, choice: Choice, candidates: Sequence[Candidate], most: int
    ) -> Choice:
        for candidate in in_order(c for c in candidates if c.lever.step == "unused"):
            is_free = len(choice) < most and not any(map(candidate.overlaps, choice))
            if is_free and self.gap(choice | {candidate}) < inf:
                choice |= {candidate}
        return choice

    def _grown(self, choice: Choice, candidates: Sequence[Candidate]) -> Choice:
        """Adds the lever that closes most of the gap for its cost, until none is left or helps.
        A lever saves no more beside others than before, so only the best is worked out again."""
        start = self._forecast.start

        def ceiling(candidate: Candidate) -> float:
            saves = candidate.expected
            shares = (saves.get(k.partition(" ")[0], 0) / max(s, 256) for k, s in start.items())
            return 2 * sum(max(0, share) for share in shares) / candidate.cost

        queue = [(-ceiling(c), n, c) for n, c in enumerate(candidates) if c not in choice]
        heapq.heapify(queue)
        while queue and (gap := self.gap(choice)):
            _, number, candidate = heapq.heappop(queue)
            larger = frozenset(c for c in choice if not c.overlaps(candidate)) | {candidate}
            if self.gap(larger) == inf:
                larger = self._without_moot(larger, candidate)
            worth = (gap - self.gap(larger)) / candidate.cost
            if worth <= 0:
                continue
            if queue and worth < -queue[0][0]:
                heapq.heappush(queue, (-worth, number, candidate))
            else:
                choice = larger
        return choice

    def _without_moot(self, choice: Choice, added: Candidate) -> Choice:
        """Without the levers that `added` takes the ground from, as LOG=n does a log level's."""
        return frozenset(c for c in choice if c is added or self.gap(frozenset((c, added))) < inf)

    def _without_trifles(self, choice: Choice) -> Choice:
        """A set that is far from enough loses nothing for the sake of a few bytes."""
        for candidate in dearest_first(choice):
            short = self._forecast.short(choice)
            if not short or max(short.values()) < _FAR:
                break
            without = self._forecast.short(choice - {candidate}) or {}
            gains = [over - short[key] for key, over in without.items() if over > 0]
            if gains and max(gains) < MIN_BYTES:
                choice -= {candidate}
        return choice

    def _pruned(self, choice: Choice) -> Choice:
        """Dead weight stays in a set that also has to lose something of use, or needs LTO."""
        for candidate in dearest_first(choice):
            is_dead = candidate.lever.step == "unused"
            if is_dead and any(other.turn > candidate.turn for other in choice):
                continue
            if self.gap(choice - {candidate}) <= self.gap(choice):
                choice -= {candidate}
        return choice
