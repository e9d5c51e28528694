"""Which bytes among an ELF's code are data."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence

from ..elf import Elf

Mapping = list[tuple[int, bool]]
"""In order, each address from which there is data, or code again."""


def mapping_of(elf: Elf) -> dict[int | None, Mapping]:
    """By section for an object file, and else under None. Assemblers say with `$d` where data
    starts among code."""
    found: dict[int | None, Mapping] = defaultdict(list)
    allocated = {section.number for section in elf.sections if section.allocated}
    for symbol in elf.symbols:
        if symbol.name[:2] in ("$d", "$t", "$x", "$a") and symbol.section in allocated:
            section = symbol.section if elf.relocatable else None
            # Code for Arm's other instruction set is shown as data.
            found[section].append((symbol.address, symbol.name[1] in "da"))
    return {
        section: sorted(rows, key=lambda r: (r[0], not r[1])) for section, rows in found.items()
    }


def data_in(mapping: Mapping, start: int, size: int) -> list[tuple[int, int]]:
    """The ranges of data among some code, as offsets from `start`."""
    first = max(0, bisect_right(mapping, (start, True)) - 1)
    rows = mapping[first : bisect_right(mapping, (start + size - 1, True))]
    ends = [*(address for address, _ in rows[1:]), start + size]
    return [
        (max(0, address - start), end - start)
        for (address, is_data), end in zip(rows, ends, strict=False)
        if is_data and end > max(address, start)
    ]


def code_between(data: Sequence[tuple[int, int]], size: int) -> list[tuple[int, int]]:
    """The ranges that `data` leaves."""
    starts, ends = [0, *(end for _, end in data)], [*(start for start, _ in data), size]
    return [(start, end) for start, end in zip(starts, ends, strict=True) if start < end]
