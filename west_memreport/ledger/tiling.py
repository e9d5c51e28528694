"""Laying pieces into their regions, so that each region's items tile `[origin, origin + used)`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator

from ..readers.maps.link_map import MemoryRegion
from ..records.report import Item
from .kinds import without_path
from .link import Link
from .pieces import Piece, is_alignment, padding
from .placed import Placed, Placement

MakeItem = Callable[[str, int, int, Piece, str | None, int | None], Item]
"""Takes the region, address, size, piece, section name and run address."""


def tile(
    link: Link, placement: Placement, pieces: list[tuple[Placed, list[Piece]]], make: MakeItem
) -> Iterator[Item]:
    """The lists of pieces are emptied as they are used up, to make room for the items."""
    counted: dict[int, int] = {}
    ends = [region.origin + placement.used[region.name] for region in placement.regions]
    layout = [
        (region, end, sorted(_spans(region, end, pieces), key=lambda s: (s[0], not s[1].stored)))
        for region, end in zip(placement.regions, ends, strict=True)
    ]
    uses = Counter(id(span[2]) for _, _, spans in layout for span in spans)
    for region, end, spans in layout:
        cursor = region.origin
        for start, section, contents, is_load in spans:
            if not is_load:
                inside = min(start + section.size, end) - max(start, region.origin)
                counted[id(section)] = max(counted.get(id(section), 0), inside)
            if cursor < start and cursor < end:
                gap = _gap(cursor, min(start, end) - cursor, section)
                yield make(region.name, gap.address, gap.size, gap, None, None)
                cursor += gap.size
            shift, name = start - section.address, without_path(section.name)
            uses[id(contents)] -= 1
            is_last_use = not uses[id(contents)]  # A load image shares its section's list.
            in_order = _drained(contents) if is_last_use else contents
            for piece in in_order:
                first = piece.address + shift if shift else piece.address
                last = first + piece.size
                if first < cursor or last > end:
                    first, last = max(first, cursor), min(last, end)
                if first < last:
                    run_address = first - shift if is_load else None
                    yield make(region.name, first, last - first, piece, name, run_address)
                    cursor = last
        if cursor < end:
            gap = _gap(cursor, end - cursor, None)
            yield make(region.name, cursor, gap.size, gap, None, None)
    for section, _ in pieces:
        missed = section.size - counted.get(id(section), 0)
        if section.allocated and section.takes_room and missed > 0:
            link.warn(
                "uncounted-section",
                f"{missed:,} B of section {without_path(section.name)} at {section.address:#x} are "
                "not in any region's figure, neither here nor in the linker's table",
            )


def _drained(pieces: list[Piece]) -> Iterator[Piece]:
    pieces.reverse()
    while pieces:
        yield pieces.pop()


def _spans(
    region: MemoryRegion, end: int, pieces: list[tuple[Placed, list[Piece]]]
) -> Iterator[tuple[int, Placed, list[Piece], bool]]:
    """Each section or load image in the region. One that the linker counts nowhere still names
    its bytes if it lies within what is used."""
    for section, contents in pieces:
        if not section.takes_room:
            continue
        if section.region is region or (
            section.allocated and not section.region and region.origin <= section.address < end
        ):
            yield section.address, section, contents, False
        copied = section.allocated and section.stored and section.load_address != section.address
        uncounted = (
            copied and not section.load_region and region.origin <= section.load_address < end
        )
        if section.load_region is region or uncounted:
            if not section.stored:
                contents = [
                    Piece(section.address, section.size, "reserved", what="unused load image")
                ]
            yield section.load_address, section, contents, True


def _gap(address: int, size: int, before: Placed | None) -> Piece:
    alignment = before.elf.alignment if before and before.elf else 0
    if is_alignment(address, size, max(alignment, 256)):
        return padding(address, size)
    return Piece(address, size, "reserved", what="gap")
