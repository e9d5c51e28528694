"""Levers that rest on measurements: heaps and pools that a run left partly unused."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...readers.kconfig import config_int
from ...records.options import SizedItem
from ...records.profile import Pool, Profile
from ..profiles.sizing import count_for
from .candidate import Candidate, proposal
from .known import knowledge


def measured_levers(
    profile: Profile, config: Mapping[str, str], sized: Mapping[str, Sequence[SizedItem]]
) -> Iterator[Candidate]:
    """`sized` gives all that each option has a part in."""
    yield from _heap_levers(profile, config)
    yield from _pool_levers(profile, config, sized)


def _heap_levers(profile: Profile, config: Mapping[str, str]) -> Iterator[Candidate]:
    for option, least in _least_sizes(profile, config).items():
        own = [heap for heap in profile.heaps if heap.option == option]
        value = config_int(config, option) or 0
        if own and all(heap.extent for heap in own) and least < value:
            extent = max(heap.extent or 0 for heap in own)
            loses = (
                f"Room for a load above the measured one, which went {extent:,} B into the heap. "
                "What that run did not do, such as an update or a handshake, can fail to allocate. "
                "A snapshot cannot see requests that the heap refused."
            )
            found = proposal({option: str(least)}, "feature", loses, 2, automatic=False)
            found.accepted, found.may_be_spare = frozenset([option]), True
            found.guess = {"RAM": value - least}
            yield found


def _pool_levers(
    profile: Profile, config: Mapping[str, str], sized: Mapping[str, Sequence[SizedItem]]
) -> Iterator[Candidate]:
    """The search takes one by itself only if `zephyr.yaml` knows what a smaller pool loses."""
    groups: dict[str, list[Pool]] = defaultdict(list)
    for pool in profile.pools:
        groups[pool.option or ""].append(pool)
    known = {pool.option: pool for pool in knowledge().pools}
    for option, pools in groups.items():
        value = config_int(config, option) or 0
        if not all(pool.suggested and pool.count == value for pool in pools):
            continue
        # An option that also sizes something unmeasured, such as a table of contexts, may be
        # needed at its full value for that.
        measured = {symbol for pool in pools for symbol in pool.memory}
        if any(item.symbol not in measured for item in sized.get(option, ())):
            continue
        count = max(pool.suggested or 0 for pool in pools)
        loses = "Under a heavier load, taking one waits or fails."
        if listed := known.get(option):
            unit = (config_int(config, listed.unit) if listed.unit else 1) or 1
            count, loses = max(count, math.ceil(listed.least / unit)), listed.loses
        if count < value:
            peak = max(pool.peak or 0 for pool in pools)
            loses = f"It rests on what was measured: at most {peak} of {value} were in use. {loses}"
            found = proposal({option: str(count)}, "feature", loses, 1, automatic=bool(listed))
            found.accepted = frozenset([option])
            yield found


def _least_sizes(profile: Profile, config: Mapping[str, str]) -> dict[str, int]:
    """By option, the least that leaves its heaps or pools their margin above all that was seen.
    A heap that was used keeps its size, unless its extent is known."""
    needs: list[tuple[str | None, int | None]] = []
    for heap in profile.heaps:
        if heap.option and heap.most_seen:
            present = config_int(config, heap.option)
            needs.append((heap.option, heap.suggested if heap.extent else present))
    for usage in profile.usage:
        if usage.kind == "heap" and usage.option and usage.used:
            is_by_extent = usage.suggested and usage.measured_only
            present = config_int(config, usage.option)
            needs.append((usage.option, usage.suggested if is_by_extent else present))
    needs += ((p.option, count_for(p.most_seen)) for p in profile.pools if p.most_seen)
    least: dict[str, int] = {}
    for option, need in needs:
        if option and need:
            least[option] = max(least.get(option, 0), need)
    return least


def above_measured_use(
    candidates: Iterable[Candidate], profile: Profile, config: Mapping[str, str]
) -> list[Candidate]:
    """Without the levers that would cut a heap or a pool below what it was seen to need."""
    least = _least_sizes(profile, config)

    def cuts(candidate: Candidate) -> bool:
        values = candidate.lever.settings | candidate.lever.also_changes
        new = {name: config_int(values, name) for name in values.keys() & least.keys()}
        return any(
            value is not None and value < min(least[name], config_int(config, name) or 0)
            for name, value in new.items()
        )

    return [candidate for candidate in candidates if not cuts(candidate)]
