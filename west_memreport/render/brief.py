"""What a routine build prints: only what the linker's table, just above it, does not say."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..records.diff import Change, ImageDiff
from ..records.report import Image, Report
from .document import Block, byte_count, percent, signed_bytes
from .summary import changes_of, deltas, free_in_words, how_changed, shortened, title

_CAUSES, _MOST_CAUSES = 2, 3


def is_routine(report: Report) -> bool:
    """Whether every image linked and fits."""
    return all(image.fits for image in report.images)


def brief_blocks(report: Report, unchanged: Collection[str]) -> Iterator[Block]:
    """`unchanged` names the images that are the same as after the link before."""
    for image in report.images:
        yield f"{title(image)}: {', '.join(_room(image)) or 'it takes no memory'}"
        diff = changes_of(report, image)
        if image.name in unchanged:
            yield "  No change since the last good build"
        elif diff:
            causes = _causes(diff)
            more = len(diff.changes) - len(causes)
            count = f", in {len(diff.changes):,} places" * (more > 0)
            yield f"  Since the previous different build: {deltas(diff)}{count}"
            for c in causes:
                words = (c.region, signed_bytes(c.delta), shortened(c.name), c.source)
                yield "    " + "  ".join(filter(None, (*words, how_changed(c))))


def _room(image: Image) -> Iterator[str]:
    for region in image.regions:
        if region.used and region.free is not None:
            full = percent(region.fraction)
            yield f"{region.name} has {free_in_words(region)} ({full} full)"
        elif region.used:
            yield f"{region.name} takes {byte_count(region.used)}"
    if (slot := image.slot) and slot.signed:
        flash = image.region("FLASH")
        tighter = flash and flash.free is not None and flash.free < slot.headroom
        spare = f"{slot.partition} has {byte_count(slot.headroom)} to spare when signed"
        yield spare + " (an estimate)" * bool(slot.estimate) + " (FLASH is tighter)" * bool(tighter)


def _causes(diff: ImageDiff) -> list[Change]:
    """The largest change in each region, and the next largest if that makes too few."""
    first: dict[str, Change] = {}
    for change in diff.changes:
        first.setdefault(change.region, change)
    others = [change for change in diff.changes[:_CAUSES] if change not in first.values()]
    chosen = [*first.values(), *others][: max(_CAUSES, min(len(first), _MOST_CAUSES))]
    return sorted(chosen, key=lambda change: -abs(change.delta))
