"""What `memreport snapshot` prints."""

from __future__ import annotations

from collections.abc import Iterator

from ..records.profile import Profile, Usage
from ..records.serial import to_json
from ..records.snapshot import ImageSnapshot, Snapshot
from .document import Block, Cell, Heading, Table, percent, to_csv, to_markdown, to_text
from .profile import heap_and_pool_blocks, reasons_unknown, used_cell


def render_snapshot(snapshot: Snapshot, format: str) -> str:
    if format == "json":
        return to_json(snapshot)
    (image,) = snapshot.images
    if format == "csv":
        return to_csv(_one_table(image))
    return (to_markdown if format == "markdown" else to_text)(_blocks(image))


def _marks(image: ImageSnapshot) -> list[Usage]:
    return [usage for usage in image.usage if usage.kind == "stack"]


def _blocks(image: ImageSnapshot) -> Iterator[Block]:
    if marks := sorted(_marks(image), key=lambda usage: -(usage.fraction or 0)):
        yield Heading("Stacks, in bytes")
        columns = ("Stack", "Size", "Mark", "Full", "Bound", "Suggested", "By mark alone", "Set by")
        rows: list[list[Cell]] = [
            [
                *(
                    u.name,
                    u.reserved,
                    used_cell(u),
                    "OVERFLOWED" if u.overflowed else percent(u.fraction),
                ),
                *(u.bound, u.suggested, u.measured_only, u.option or ""),
            ]
            for u in marks
        ]
        yield Table(columns, rows, "lrrrrrr")
        yield from reasons_unknown((usage.name, usage.unknown) for usage in marks)
        yield from reasons_unknown(((u.name, u.incomplete) for u in marks), "Only a lower bound")
    yield from heap_and_pool_blocks(image.heaps, image.pools)
    if not (marks or image.heaps or image.pools):
        yield "No stack, heap or pool was found in this firmware."
    notes = list(image.notes)
    if any(usage.measured_only for usage in marks):
        notes.append(
            "A suggested stack covers its bound, also if fatal, and rests on the same assumptions. "
            '"By mark alone" is the mark plus a quarter, and holds only for the paths that ran.'
        )
    if image.snapshots > 1:
        notes.append(
            f"These are the highest figures of {image.snapshots:,} snapshots; see --fresh."
        )
    if notes:
        yield Heading("Notes")
        yield from notes


def _one_table(image: ImageSnapshot) -> Table:
    """A stack's mark is its peak. A pool's figures count elements, and the others bytes."""
    columns = ("kind", "name", "size", "used", "peak", "most_seen", "largest_free", "bound")
    rows: list[list[Cell]] = [
        [
            *("stack", u.name, u.reserved, None, None if u.incomplete else u.used, u.used, None),
            *(u.bound, u.suggested, u.option),
            "it has overflowed" if u.overflowed else u.unknown or u.incomplete,
        ]
        for u in _marks(image)
    ]
    rows += (
        [
            *("heap", h.name or h.symbol, h.size, h.used, h.peak, h.most_seen, h.largest_free),
            *(None, h.suggested, h.option, h.unknown),
        ]
        for h in image.heaps
    )
    rows += (
        [
            *(p.kind, p.symbol, p.count, p.used, p.peak, p.most_seen, None, None),
            *(p.suggested, p.option, p.unknown),
        ]
        for p in image.pools
    )
    return Table((*columns, "suggested", "option", "remark"), rows)


def render_live(profile: Profile, *, with_present: bool) -> str:
    """The table of a watch."""
    stacks = (usage for usage in profile.usage if usage.kind == "stack")
    rows: list[list[Cell]] = [["stack", u.name, u.reserved, u.used, ""] for u in stacks]
    rows += (["heap", h.name or h.symbol, h.size, h.most_seen, h.used] for h in profile.heaps)
    rows += ([p.kind, p.symbol, p.count, p.most_seen, p.used] for p in profile.pools)
    # A small terminal shows only the top, so the fullest come first.
    rows.sort(key=lambda row: -int(row[3] or 0) / int(row[2] or 1))
    columns = ["Kind", "Name", "Size", "Highest", *(["Now"] if with_present else [])]
    return to_text([Table(columns, [row[: len(columns)] for row in rows], "llrrr")])
