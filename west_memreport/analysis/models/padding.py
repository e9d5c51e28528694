"""What alignment makes of a change in size.

If all that follows a place is aligned to at most A, a change there moves the region's end by no
more than that change rounded up to A. It moves it by less only as far as padding takes it up.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...base.sizes import round_up
from ...readers.elf import Elf
from ...records.report import Image
from .planner import ALIGNMENT

_STATEMENT = re.compile(r"^ *(?:0x)?([\da-f]+) [^\n]{0,200}?\bALIGN ?\(([^\n]*)\)", re.M)
_ASSIGNMENT = re.compile(r"^ +0x([\da-f]+) +(\w+) = ", re.M)


class Alignment(NamedTuple):
    """Something from `start` to `end` is aligned, or the linker script aligns that place."""

    start: int
    end: int
    size: int
    doubles: bool = False
    """It is the size of what precedes it, rounded up to a power of two, as some MPUs need."""


def _lowest_bit(number: int) -> int:
    return number & -number


def read_alignments(elf: Elf | None, map_text: str) -> Iterator[Alignment]:
    sections = elf.sections if elf else []
    for section in sections:
        if section.allocated and section.size:
            for start in {section.address, section.load_address}:
                yield Alignment(start, start + section.size, section.alignment)
    symbols = {name: int(value, 16) for value, name in _ASSIGNMENT.findall(map_text)}
    for place, expression in _STATEMENT.findall(map_text):
        address, argument = int(place, 16), expression.strip()
        size = symbols.get(argument, _lowest_bit(address))
        if re.fullmatch(r"0x[\da-f]+|[1-9]\d*", argument):
            size = int(argument, 0)
        yield Alignment(address, address, size, "LOG2CEIL" in argument)


def padded(
    image: Image,
    alignments: tuple[Alignment, ...],
    name: str,
    address: int,
    least: int,
    most: int | None,
) -> tuple[int, int | None]:
    """The least and the most by which a region changes, for a change in size at an address."""
    region = image.region(name)
    origin = (region.origin if region else None) or 0
    end = origin + (region.used or 0) if region else address
    later = [a for a in alignments if a.start <= end and a.end > max(address, origin)]
    gaps = [
        i for i in image.items if i.region == name and i.kind == "padding" and i.address >= address
    ]
    sizes = [ALIGNMENT, *(min(a.size, _lowest_bit(a.start - origin) or a.size) for a in later)]
    sizes += (_lowest_bit(g.address + g.size) for g in gaps if not g.section or not alignments)
    if not alignments:  # A saved report: no section is aligned to more than its address is.
        starts = (s.address for s in image.sections if s.region == name)
        sizes += (_lowest_bit(start) for start in starts if start > origin and start >= address)
    step = max(sizes)

    least = max(least - least % step, least - sum(gap.size for gap in gaps))
    home = next((s for s in image.sections if 0 <= address - s.address < s.size), None)
    may_double = home and any(a.doubles and a.start <= home.address + home.size for a in later)
    if most is None or (may_double and most > 0):
        return least, None
    return least, round_up(most, step)
