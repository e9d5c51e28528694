"""Regions that lie over the same memory, of which the linker counts each as if it were alone."""

from __future__ import annotations

from collections.abc import Sequence

from ..base.dataclasses import replace
from ..records.report import Item, Region, Section

_NO_MEMORY = "IDT_LIST"
"""Zephyr's first link keeps a table there, at an address that means nothing."""
_ESP32_SPACER, _ESP32_CODE = ".dram0.dummy", ".iram0.text"
"""An ESP32 sees one RAM on two buses. The spacer makes the data start after the code."""


def with_shared_memory(
    regions: Sequence[Region], sections: Sequence[Section]
) -> tuple[Region, ...]:
    """`used` stays the linker's figure, and `free` becomes what can still be added."""
    by_name = {region.name: _beside_others(region, regions) for region in regions}
    homes = {section.name: section.region for section in sections}
    data, code = (by_name.get(homes.get(name) or "") for name in (_ESP32_SPACER, _ESP32_CODE))
    if data and code and data is not code and data.free is not None and code.free is not None:
        by_name[data.name] = replace(data, shares_with=(code.name,))
        by_name[code.name] = replace(code, shares_with=(data.name,), free=min(code.free, data.free))
    return tuple(by_name[region.name] for region in regions)


def _span(region: Region, length: int | None) -> range:
    if region.origin is None or region.size is None or region.name == _NO_MEMORY:
        return range(0)
    return range(region.origin, region.origin + min(length or 0, region.size))


def _common(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def _beside_others(region: Region, regions: Sequence[Region]) -> Region:
    whole = _span(region, region.size)
    others = [r for r in regions if r is not region and _common(whole, _span(r, r.size))]
    if not others or region.free is None:
        return region
    shared = replace(region, shares_with=tuple(r.name for r in others))
    return replace(shared, free=region.free - taken_by_others(shared, regions))


def taken_by_others(region: Region, regions: Sequence[Region]) -> int:
    """The bytes of its memory, beyond its own, that the regions which share it have filled."""
    whole = _span(region, region.size)
    others = [r for r in regions if r.name in region.shares_with]
    taken, cursor = 0, whole.start + (region.used or 0)
    for part in sorted((_span(r, r.used) for r in others), key=lambda span: span.start):
        if overlap := _common(part, range(cursor, whole.stop)):
            taken, cursor = taken + overlap.stop - overlap.start, overlap.stop
    return taken


def lies_in(item: Item, region: Region) -> bool:
    """Whether it is in the region's memory, under that name or another."""
    if item.region in region.shares_with:
        return item.address in _span(region, region.size)
    return item.region == region.name


def whole_capacity(region: Region, regions: Sequence[Region]) -> int | None:
    """What the image may take of its memory, under any name."""
    is_shared = region.limit is None and taken_by_others(region, regions)
    return region.size if is_shared else region.capacity
