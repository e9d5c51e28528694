"""Measurements of one firmware as one record, which keeps the highest of each."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ...records.profile import Heap, Pool, Profile, Usage
from .sizing import by_peak_alone, only_growth

PAINT_IS_GONE = (
    "it has no paint, unlike others: it overflowed, was cleared on entering user mode, "
    "or could not be painted"
)
ENDED_WITHOUT_PAINT = "its thread has ended and it has no paint; only CONFIG_INIT_STACKS paints it"
_HAS_FALLEN = (
    "its mark has fallen between snapshots, so a restart may have erased a higher one; "
    "--fresh forgets them"
)

T = TypeVar("T")
_Counted = TypeVar("_Counted", Heap, Pool)


def merged(earlier: Profile, later: Profile) -> Profile:
    """What holds only for a moment, such as a heap's blocks, is that of `later`."""
    profiled = earlier if not earlier.snapshots else later
    # A profile and snapshots come in no order, so a lower mark has not fallen there.
    is_in_order = bool(earlier.snapshots) == bool(later.snapshots)
    higher_usage = partial(_higher_usage, is_in_order=is_in_order)
    usage = _paired(earlier.usage, later.usage, _place, higher_usage)
    heaps = _paired(earlier.heaps, later.heaps, lambda heap: heap.address, _higher_heap)
    return replace(
        profiled,
        usage=tuple(_as_its_heap(one, heaps) for one in usage),
        heaps=heaps,
        pools=_paired(earlier.pools, later.pools, lambda pool: pool.address, _higher),
        snapshots=earlier.snapshots + later.snapshots,
        notes=tuple(dict.fromkeys((*earlier.notes, *later.notes))),
        warnings=tuple(dict.fromkeys((*earlier.warnings, *later.warnings))),
    )


def _paired(
    earlier: Sequence[T],
    later: Sequence[T],
    key: Callable[[T], Hashable],
    merge: Callable[[T, T], T],
) -> tuple[T, ...]:
    found: dict[Hashable, T] = {}
    for one in (*earlier, *later):
        found[key(one)] = merge(found[key(one)], one) if key(one) in found else one
    return tuple(found.values())


def _place(usage: Usage) -> Hashable:
    """The profiler and a snapshot know a heap by different addresses."""
    if usage.kind == "heap":
        return usage.symbol, usage.name.partition(" ")[0]
    return usage.kind, usage.address


def _highest(*values: int | None) -> int | None:
    return max((value for value in values if value is not None), default=None)


def lower_bound(usage: Usage, why: str) -> Usage:
    """No size follows from a figure that may be too low."""
    return replace(usage, incomplete=why, suggested=None, measured_only=None, caution=None, path=())


def _higher_usage(earlier: Usage, later: Usage, *, is_in_order: bool) -> Usage:
    if earlier.used is None:
        return later
    if later.used is None:
        higher, why = earlier, f"a later snapshot gave no mark: {later.unknown}"
    else:
        higher = max(earlier, later, key=lambda usage: (usage.overflowed, usage.used))
        has_fallen = is_in_order and later.kind == "stack" and later.used < earlier.used
        why = later.incomplete or (_HAS_FALLEN if has_fallen else "")
    why = earlier.incomplete or why
    return lower_bound(higher, why) if why and not higher.overflowed else higher


def _as_its_heap(usage: Usage, heaps: Sequence[Heap]) -> Usage:
    """A heap's row, in line with all that the snapshots say of that heap."""
    own = (heap for heap in heaps if (heap.memory, heap.name or heap.symbol) == _place(usage))
    if usage.kind != "heap" or not (heap := next(own, None)):
        return usage
    if heap.peak is None:
        if not (heap.unknown or heap.most_seen):
            return usage
        why = "a snapshot gave no peak" + (f": {heap.unknown}" if heap.unknown else "")
        return lower_bound(usage, why)
    usage = replace(usage, incomplete=None)
    if (usage.used or 0) > heap.peak:  # A profile went further than the snapshots.
        return by_peak_alone(usage)
    usage = replace(usage, suggested=heap.suggested, measured_only=heap.measured_only, caution=None)
    return usage if heap.extent else by_peak_alone(usage)


def _higher(earlier: _Counted, later: _Counted) -> _Counted:
    """After a snapshot without a peak, only one that reaches all that was seen gives it again."""
    most_seen = _highest(earlier.most_seen, later.most_seen)
    peak = _highest(earlier.peak, later.peak)
    if later.peak is None or (peak or 0) < (most_seen or 0):
        return replace(later, peak=None, most_seen=most_seen, suggested=None)
    suggested = _highest(earlier.suggested, later.suggested)
    return replace(later, peak=peak, most_seen=most_seen, suggested=suggested)


def _higher_heap(earlier: Heap, later: Heap) -> Heap:
    heap = _higher(earlier, later)
    if heap.peak is None:
        return replace(heap, extent=None, measured_only=None)
    heap = replace(heap, measured_only=_highest(earlier.measured_only, later.measured_only))
    if any(one.most_seen and not one.extent for one in (earlier, later)):
        return replace(heap, extent=None, suggested=only_growth(heap.suggested, heap.size))
    return replace(heap, extent=_highest(earlier.extent, later.extent))
