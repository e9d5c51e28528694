"""The full summary: each region, what changed, and on an overflow who is to blame.

Twister reads a build's output. So no line here starts like the linker's table, has the shape of
its rows, or repeats its overflow sentence.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..records.budgets import BudgetResult
from ..records.diff import Change, ImageDiff
from ..records.owners import largest_files, largest_items, largest_subsystems, owner_of
from ..records.report import Image, Region, Report
from .document import Block, Cell, Heading, Table, byte_count, percent, signed_bytes

if TYPE_CHECKING:
    from ..records.levers import Remedy

_BAR = 20
_FEW, _BRIEF, _LEAST_ADVICE = 5, 3, 2
_STATUS = {"ok": "", "overflow": ": DOES NOT FIT", "failed": ": BUILD FAILED"}
_FITS = {True: "", False: ": DOES NOT FIT", None: ": MAY NOT FIT"}


def bar(fraction: float | None) -> str:
    if fraction is None:
        return ""
    filled = min(_BAR, max(fraction > 0, round(fraction * _BAR)))
    return f"[{'#' * filled}{'.' * (_BAR - filled)}]" + "!" * (fraction > 1)


def shortened(name: str, width: int = 60) -> str:
    return name if len(name) <= width else name[: width - 3] + "..."


def title(image: Image) -> str:
    status = _STATUS[image.status] or _FITS[image.fits]
    return image.name + (f" ({image.board})" if image.board else "") + status


def changes_of(report: Report, image: Image) -> ImageDiff | None:
    diffs = report.changes.images if report.changes else ()
    return next((diff for diff in diffs if diff.name == image.name), None)


def region_table(regions: Sequence[Region]) -> Table:
    rows: list[list[Cell]] = [
        [r.name, r.used, r.size, r.free, percent(r.fraction), _gauge(r, regions)] for r in regions
    ]
    return Table(("Region", "Used (B)", "Size (B)", "Free (B)", "Full", ""), rows, "lrrrrl")


def _gauge(region: Region, regions: Sequence[Region]) -> str:
    if not (others := " and ".join(region.sharers(regions))):
        return bar(region.fraction)
    return f"{bar(region.fraction) if region.used else ''} shares memory with {others}".lstrip()


def free_in_words(region: Region) -> str:
    """`1,204 B free`, or `1,204 B free before storage`."""
    return f"{byte_count(region.free)} free" + f" before {region.limited_by}" * bool(
        region.limited_by
    )


def how_changed(change: Change) -> str:
    if change.moved_to:
        return f"moved to {change.moved_to}"
    if change.moved_from:
        return f"moved from {change.moved_from}"
    return change.change + " (estimate)" * change.estimated


def change_table(changes: Sequence[Change]) -> Table:
    rows = [
        (c.region, signed_bytes(c.delta), shortened(c.name), c.source or "", how_changed(c))
        for c in changes
    ]
    return Table(("Region", "Change", "Symbol", "Source", ""), rows, "lr")


def deltas(diff: ImageDiff) -> str:
    """`FLASH +1,204 B, RAM -8 B`."""
    parts = [
        f"{region.name} {signed_bytes(region.delta)}" for region in diff.regions if region.delta
    ]
    return ", ".join(parts) or "no change in size"


def owner_blocks(image: Image, region: str, count: int) -> Iterator[Block]:
    items = [
        (item.size, shortened(item.name) + " (estimate)" * item.estimated, owner_of(item))
        for item in largest_items(image, region, count)
    ]
    if items:
        yield Table(("Bytes", f"Largest in {region}", "Source"), items, "r")
        files = [(size, name) for name, size in largest_files(image, region, count)]
        yield Table(("Bytes", f"Largest files in {region}"), files, "r")


def fit_in_words(image: Image, *, named: bool) -> str:
    """`It fits: FLASH has 1,204 B free, RAM has 8 B free.`"""
    over, free = [], []
    for region in image.regions:
        if beyond := region.overflowed_by or region.stored_beyond:
            where = f" at the partition {region.limited_by}" * bool(region.limited_by)
            over.append(f"{region.name} is over by {byte_count(beyond)}{where}")
        elif region.used and region.free is not None:
            free.append(f"{region.name} has {free_in_words(region)}")
    if (slot := image.slot) and slot.headroom < 0 and (slot.signed or not over):
        over.append(f"{byte_count(-slot.headroom)} too large for {slot.partition}")
    elif slot and slot.signed:
        free.append(f"{slot.partition} has {byte_count(slot.headroom)} to spare")
    subject = image.name if named else "The result"
    if over or image.status != "ok":
        return f"{subject} does not fit: {', '.join((*(over or ['it does not link']), *free))}."
    if image.doubts:
        return f"{subject} may not fit: {'; '.join(image.doubts)}."
    return f"{subject} fits: {', '.join(free)}." if free else f"{subject} links, and has no limits."


def remedy_of(report: Report, image: Image) -> Remedy | None:
    return next((remedy for remedy in report.remedies if remedy.image == image.name), None)


def _remedy_blocks(image: Image, remedy: Remedy, build_dir: Path | None) -> Iterator[Block]:
    from .advice import among_levers, idle_in_words, reach_in_words, short_regions
    from .shrink import buffers_in_words, command_line, lever_table

    yield Heading("What could make it fit")
    place = ["-d", str(build_dir)] if build_dir else []
    advice = remedy.advice[: max(_LEAST_ADVICE, _FEW - len(remedy.levers))]
    if ways := among_levers(remedy.levers, advice, short_regions(image)):
        yield lever_table(ways, [region.name for region in image.regions])
    if words := reach_in_words(remedy):
        yield f"  {words}"
    if remedy.buffers:
        yield f"  {buffers_in_words(remedy.buffers)}"
    if remedy.idle:
        yield f"  {idle_in_words(remedy)}"
    if remedy.advice:
        show = ["memreport", "show", *place, remedy.advice[0].name or ""]
        command = command_line(["west"] * remedy.has_options + show)
        yield f"  To see how to make a change of source, run for example: {command}"
    if remedy.has_options:
        command = command_line(["west", "memreport", "shrink", *place])
        yield f"  To find a set of options that fits, run: {command}"


def _owner_lines(image: Image, region: str) -> Iterator[str]:
    """What `owner_blocks` has, in a line for each table."""
    items = largest_items(image, region, _BRIEF)
    rankings = {
        "Largest": [(shortened(i.name) + " (estimate)" * i.estimated, i.size) for i in items],
        "Largest files": largest_files(image, region, _BRIEF),
        "Largest subsystems": largest_subsystems(image, region, _BRIEF),
    }
    for what, rows in rankings.items():
        if rows:
            sizes = ", ".join(f"{name} {byte_count(size)}" for name, size in rows)
            yield f"  {what} in {region}: {sizes}"


def image_blocks(
    image: Image,
    diff: ImageDiff | None,
    remedy: Remedy | None = None,
    build_dir: Path | None = None,
    *,
    brief: bool = False,
) -> Iterator[Block]:
    """With `brief`, an overflow is told within one screen."""
    yield Heading(title(image))
    brief = brief and any(region.overflowed_by for region in image.regions)
    shown = [r for r in image.regions if not brief or r.name != "IDT_LIST" or r.overflowed_by]
    if shown:
        yield region_table(shown)
    for region in image.regions:
        if region.limit is not None:
            room = byte_count(region.limit)
            yield f"  {region.name} may take {room}, up to {image.limit_of(region)}"
    if image.fits is None:
        for doubt in image.doubts:
            yield f"  It is not known whether the image fits, because {doubt}"
    if (slot := image.slot) and slot.signed:
        cost = byte_count(slot.header + slot.tlvs + slot.trailer)
        state = byte_count(abs(slot.headroom)) + (" to spare" if slot.headroom >= 0 else " too big")
        flash = image.region("FLASH")
        tighter = flash and flash.free is not None and flash.free < slot.headroom
        note = "; the linker's region is tighter" if tighter else ""
        note = "; FLASH is tighter" if tighter and flash and flash.limited_by else note
        note += f" (an estimate: {slot.estimate})" if slot.estimate else ""
        overhead = f"{cost} of header, TLVs and trailer"
        yield f"  Signed for {slot.partition}: {state} after {overhead}{note}"
    for region in image.regions:
        if region.stored_beyond:
            beyond = byte_count(region.stored_beyond)
            yield Heading(f"The stored image ends {beyond} past {region.name}")
            yield "  The figures above are the linker's, which leave out some stored bytes."
    overflowing = [region for region in image.regions if region.overflowed_by]
    for region in overflowing:
        yield Heading(f"{region.name} is over by {byte_count(region.overflowed_by)}")
        if region.limited_by and image.status == "ok":
            yield (
                f"  The link passed, but the image runs into the partition {region.limited_by}, "
                "so one would overwrite the other."
            )
        if brief:
            yield from _owner_lines(image, region.name)
        else:
            yield from owner_blocks(image, region.name, _FEW)
            if parts := largest_subsystems(image, region.name, _FEW):
                rows = [(size, name) for name, size in parts]
                yield Table(("Bytes", f"Largest subsystems in {region.name}"), rows, "r")
        if diff:
            delta = next(r.delta for r in diff.regions if r.name == region.name)
            yield f"  Since the last good build: {region.name} {signed_bytes(delta)}"
            if grown := [c for c in diff.changes if c.region == region.name and c.delta > 0]:
                yield change_table(grown[: _BRIEF if brief else _FEW])
    if slot and slot.headroom < 0 and not overflowing:
        yield from owner_blocks(image, "FLASH", _FEW)
    if diff and image.status == "ok" and not overflowing:
        yield f"  Since the previous different build: {deltas(diff)}"
        if diff.changes:
            yield change_table(diff.changes[:_FEW])
    if (image.models or image.inference) and not overflowing:
        from .model import summary_blocks as model_blocks

        yield from model_blocks(image)
    if remedy:
        yield from _remedy_blocks(image, remedy, build_dir)


def budget_table(results: Sequence[BudgetResult]) -> Table:
    several = len({result.image for result in results if result.image}) > 1
    rows = [
        (
            result.outcome.replace("_", " ").replace("failed", "FAILED"),
            *([result.image or ""] if several else []),
            result.rule + (f" (line {result.line})" if result.line else ""),
            result.message,
        )
        for result in results
    ]
    return Table(("Outcome", *["Image"] * several, "Budget", "Result"), rows)


def summary_blocks(report: Report, build_dir: Path | None = None) -> Iterator[Block]:
    # Whatever stopped the build goes last, next to the prompt.
    for image in sorted(report.images, key=lambda image: (image.status != "ok", not image.fits)):
        yield from image_blocks(
            image, changes_of(report, image), remedy_of(report, image), build_dir, brief=True
        )
