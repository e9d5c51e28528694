"""Where an image's bytes are stored, which the linker's table does not always tell."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ..base.patterns import lazy_pattern
from ..readers.elf import SHF_WRITE
from ..readers.maps.link_map import MemoryRegion
from .kinds import without_path
from .link import Link
from .placed import Placed, Placement

_NEAR = 1 << 16
"""Bytes stored within this distance of others belong with them."""
_FAR = 16 << 20
"""Where regions have no size, a section this far from the program inflates its binary."""
_LEFT_OUT_BY_ZEPHYR = (".intList",)
_OF_ESPRESSIF = lazy_pattern(r"[id]r[ao]m\d?(_\d)?_seg$|\.flash\.appdesc$|\.[id]ram0\.")
"""The regions and sections of the scripts for the ESP8266 and the ESP32 family."""


def stored_beyond(link: Link, placement: Placement) -> dict[str, int]:
    """For each region of known size, how far past its end the stored bytes reach that its `used`
    leaves out. Warns of such bytes, whether they fit or not."""
    if placement.inferred or not _knows_content(link):
        return {}
    uncounted: dict[MemoryRegion, list[Placed]] = defaultdict(list)
    for section, region in _homes(placement):
        if _end(section) > region.origin + placement.used[region.name]:
            uncounted[region].append(section)
    beyond = {region.name: 0 for region in placement.regions if region.size is not None}
    for region, sections in uncounted.items():
        reach = max(map(_end, sections))
        if reach > region.end:
            beyond[region.name] = reach - region.end
            link.warn(
                "stored-beyond",
                f"the image does not fit: it ends {reach - region.end:,} B past {region.name}, "
                f"and the linker does not count {_names(sections)} there; "
                + _advice(region, sections),
            )
        elif copied := [section for section in sections if _is_copied(section)]:
            link.warn(
                "uncounted-load",
                f"what is stored in {region.name} takes {reach - region.origin:,} B, more than "
                f"the linker's figure, which leaves out {_names(copied)}; "
                + _advice(region, copied),
            )
    return beyond


def _homes(placement: Placement) -> Iterator[tuple[Placed, MemoryRegion]]:
    """Each stored section that the linker counts in no region, with the one it is meant for."""
    reach: dict[MemoryRegion, int] = {}
    by_offset: dict[int, MemoryRegion] = {}
    for section in _stored(placement):
        start, copied = section.load_address, _is_copied(section)
        home = section.load_region if copied else section.region
        if not home:
            holders = [region for region in placement.regions if region.holds(start)]
            whole = [region for region in holders if _end(section) <= region.end]
            overrun = [r for r, end in reach.items() if end > r.end and 0 <= start - end < _NEAR]
            # Outside every region, a section at an address of its own is there on purpose.
            below = [r for r, end in reach.items() if 0 <= start - r.end < _NEAR and copied]
            if whole and not (overrun and copied):
                home = min(whole, key=lambda r: (r not in reach, r.end - r.origin))
            elif candidates := overrun or holders or below:
                home = max(candidates, key=lambda r: r.end)
            elif copied:  # It kept the distance between run and load address of an earlier one.
                home = by_offset.get(section.address - start)
            if home:
                yield section, home
        if home:
            reach[home] = max(reach.get(home, 0), _end(section))
            by_offset[section.address - start] = home


def warn_of_strays(link: Link, placement: Placement) -> None:
    """Name the sections that are stored in RAM, far from the program. A raw binary runs from the
    lowest stored byte to the highest. A read-only region elsewhere is taken to be meant."""
    stored = [s for s in _stored(placement) if s.name not in _LEFT_OUT_BY_ZEPHYR]
    config = link.files.config
    makes_binary = not config or {"CONFIG_BUILD_OUTPUT_BIN", "CONFIG_BUILD_OUTPUT_HEX"} & {*config}
    if not (stored and makes_binary and _knows_content(link)):
        return
    if _is_packed_by_esptool(placement, config):
        return
    entry = link.elf.entry if link.elf else -1
    first = next((s for s in stored if s.address <= entry < s.address + s.size), stored[0])
    main = _holder(placement, first.load_address)
    if not main:
        return
    start = main.origin
    end = start + placement.used[main.name] if main.size is None else main.end
    distance = _FAR if main.size is None else _NEAR
    strays = [
        section
        for section in stored
        if (section.load_address - end > distance or start - _end(section) > distance)
        and _is_in_ram(section, _holder(placement, section.load_address))
    ]
    if strays:
        ends = [first, *strays]
        span = max(map(_end, ends)) - min(section.load_address for section in ends)
        link.warn(
            "inflated-binary",
            f"a raw binary of this image would take over {span >> 10:,} KiB, because it has to "
            f"reach from {main.name} to {_names(strays)} at {strays[0].load_address:#x}; store "
            "such a section with the program (`AT> REGION`), or mark it (NOLOAD) if it needs no "
            "content",
        )


def _is_packed_by_esptool(placement: Placement, config: Mapping[str, str]) -> bool:
    """Its image holds each segment with its address, and nothing of the gaps between them."""
    names = [r.name for r in placement.regions] + [s.name for s in placement.sections]
    return "CONFIG_SOC_FAMILY_ESPRESSIF_ESP32" in config or any(map(_OF_ESPRESSIF.match, names))


def _knows_content(link: Link) -> bool:
    """A map alone does not tell which sections are NOLOAD, and an object file has no addresses."""
    return not link.elf.relocatable if link.elf else bool(link.script)


def _is_in_ram(section: Placed, region: MemoryRegion | None) -> bool:
    if region and region.size is not None and region.writable is not None:
        return region.writable
    if section.elf:
        return bool(section.elf.flags & SHF_WRITE)
    return any(row.name.startswith(".data") for row in section.rows)


def _holder(placement: Placement, address: int) -> MemoryRegion | None:
    """The largest region that an address lies in."""
    if placement.inferred:
        used = placement.used
        return next((r for r in placement.regions if 0 <= address - r.origin < used[r.name]), None)
    holders = (region for region in placement.regions if region.holds(address))
    return max(holders, key=lambda region: region.end - region.origin, default=None)


def _stored(placement: Placement) -> list[Placed]:
    return [section for section in placement.sections if section.stored and section.allocated]


def _is_copied(section: Placed) -> bool:
    return section.load_address != section.address


def _end(section: Placed) -> int:
    return section.load_address + section.size


def _names(sections: Sequence[Placed]) -> str:
    names = list(dict.fromkeys(without_path(section.name) for section in sections))
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return f"section{'s' * (len(names) > 1)} {', '.join(names[:8])}{more}"


def _advice(region: MemoryRegion, sections: Sequence[Placed]) -> str:
    words = f"AT> {region.name}" if _is_copied(sections[0]) else f"> {region.name}"
    return f"with `{words}` in the linker script, the linker checks this itself"
