"""Measurements of one firmware as one record, which keeps the highest of each."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TypeVar

from ...records.profile import Heap, Pool, Profile, Usage

PAINT_IS_GONE = (
    "it has no paint, unlike others: it overflowed, was cleared on entering user mode, "
    "or could not be painted"
)
ENDED_WITHOUT_PAINT = "its thread has ended and it has no paint; only CONFIG_INIT_STACKS paints it"

T = TypeVar("T")
_Counted = TypeVar("_Counted", Heap, Pool)


def merged(earlier: Profile, later: Profile) -> Profile:
    """What holds only for a moment, such as a heap's blocks, is that of `later`."""
    profiled = earlier if not earlier.snapshots else later
    return replace(
        profiled,
        usage=_paired(earlier.usage, later.usage, _place, _higher_usage),
        heaps=_paired(earlier.heaps, later.heaps, lambda heap: heap.address, _higher),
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


def _higher_usage(earlier: Usage, later: Usage) -> Usage:
    # The earlier mark of a stack that has since used up its paint would be too low.
    is_gone = later.unknown in (PAINT_IS_GONE, ENDED_WITHOUT_PAINT)
    if earlier.used is None or (is_gone and not earlier.overflowed):
        return later
    if later.used is None:
        return earlier
    higher = max(earlier, later, key=lambda usage: (usage.overflowed, usage.used))
    if higher.kind == "stack":
        return higher
    return replace(higher, suggested=_highest(earlier.suggested, later.suggested))


def _higher(earlier: _Counted, later: _Counted) -> _Counted:
    return replace(
        later,
        peak=_highest(earlier.peak, later.peak),
        most_seen=_highest(earlier.most_seen, later.most_seen),
        suggested=_highest(earlier.suggested, later.suggested),
    )
