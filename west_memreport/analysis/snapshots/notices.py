"""What the figures of snapshots call for, and how to read them."""

from __future__ import annotations

from collections.abc import Iterator

from ...records.notice import Notice
from ...records.profile import Profile
from ..profiles.merging import PAINT_IS_GONE
from ..profiles.sizing import NO_EXTENT

PAINT_NOTE = (
    "Marks count only from the time of --paint. To include the start, reset the board without "
    "cutting its power."
)


def findings(profile: Profile) -> Iterator[Notice]:
    for usage in profile.usage:
        if usage.overflowed:
            text = f"stack {usage.name} has overflowed: all of its {usage.reserved:,} B were used"
            yield Notice("stack-overflowed", text)
        elif PAINT_IS_GONE in (usage.unknown or usage.incomplete or ""):
            yield Notice("snapshot-no-paint", f"stack {usage.name}: {PAINT_IS_GONE}")
    for pool in profile.pools:
        # Many a pool of one or two is meant to be taken whole.
        if pool.count and pool.count > 2 and pool.most_seen == pool.count:
            yield Notice("pool-exhausted", f"all {pool.count} of {pool.symbol} have been in use")


def notes_of(profile: Profile) -> Iterator[str]:
    if any(heap.used is not None and heap.peak is None for heap in profile.heaps):
        yield (
            "A heap's peak needs CONFIG_SYS_HEAP_RUNTIME_STATS=y, and firmware that never resets "
            "it. Without a peak, no size is suggested."
        )
    if names := [h.name or h.symbol for h in profile.heaps if h.peak and not h.extent]:
        yield f"No smaller size is suggested for {', '.join(names)}: {NO_EXTENT}."
    if any(p.kind == "slab" and p.used is not None and p.peak is None for p in profile.pools):
        yield "A slab's peak needs CONFIG_MEM_SLAB_TRACE_MAX_UTILIZATION=y in the same way."
    if any(heap.suggested for heap in profile.heaps) or any(p.suggested for p in profile.pools):
        yield (
            "Suggestions for heaps and pools are estimates that hold only for the load that was "
            "measured, without any request that was refused. `memreport shrink` offers those that "
            "an option sets."
        )
