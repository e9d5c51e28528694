"""Which region each section counts in, and so each region's `used`.

This follows the linker. Each region has a pointer, which every section assigned to it, and every
load image stored in it, moves to its own end. `used` is that pointer after the last of them.
"""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace

from ..readers.elf import SHF_TLS, SHN_ABS, ElfSection
from ..readers.link_map import MapSection, MemoryRegion, Row
from ..readers.script import Script, ScriptSection
from .link import Link

ZEROED_INPUT = re.compile(r"\.(s|t|l)?bss\b|\.s?common|COMMON|\.gnu\.linkonce\.s?b\.")
_ZEROED_OUTPUT = re.compile(r"bss|no_?init|uninit|heap$|stacks?$|dummy", re.I)
_NEVER_ALLOCATED = ("COPY", "INFO", "DSECT", "OVERLAY")


@dataclass
class Placed:
    """An output section that takes memory."""

    name: str
    address: int
    size: int
    load_address: int
    stored: bool
    """It has content in the image, unlike bss."""
    rows: list[Row] = field(default_factory=list)
    elf: ElfSection | None = None
    takes_room: bool = True
    """False for `.tbss`, which only describes each thread's block."""
    region: MemoryRegion | None = None
    load_region: MemoryRegion | None = None
    """Set if the linker counts a load image there."""


@dataclass
class Placement:
    sections: list[Placed]
    regions: list[MemoryRegion]
    used: dict[str, int]
    inferred: bool = False


def declared_regions(link: Link) -> list[MemoryRegion]:
    """The regions of the MEMORY block; none if the link has none, or they cannot be known."""
    if not link.map or (link.elf and link.elf.relocatable):
        return []
    if link.map.linker == "gnu":
        return link.map.regions
    symbols = link.elf.symbols if link.elf else ()
    known = {s.name: s.address for s in symbols if s.section == SHN_ABS}
    regions = link.script.regions(known) if link.script else None
    if regions is None:
        link.warn(
            "no-script",
            "lld's map does not list the regions, and there is no linker script that gives them",
        )
    return regions or []


def place(link: Link, regions: list[MemoryRegion]) -> Placement:
    """The map's sections, each in its regions."""
    assert link.map
    gnu = link.map.linker == "gnu"
    script = link.script
    if regions and not script:
        link.warn(
            "no-script",
            "the linker script is not at hand, so sections were assigned to regions by address; "
            "`used` can differ from the linker's figure",
        )
    statements = _statements(script, gnu) if script else {}
    in_elf = defaultdict(list)
    for elf_section in link.elf.sections if link.elf else ():
        in_elf[elf_section.name, elf_section.address, elf_section.size].append(elf_section)
    by_name = {region.name: region for region in regions}
    pointers = {region.name: region.origin for region in regions}
    placed: list[Placed] = []
    for section in link.map.sections:
        statement = statements.get(section.name)
        twins = in_elf[section.name, section.address, section.size]
        entry = _describe(link, section, statement, twins.pop(0) if twins else None, placed)
        if entry is None:
            continue
        size = entry.size if entry.takes_room or not gnu else 0
        if statement and statement.region in by_name:
            entry.region = by_name[statement.region]
        elif statement and not statement.has_address and statement.load_region in by_name:
            entry.region = by_name[statement.load_region]
        elif not (gnu and statement and statement.has_address):
            entry.region = _by_address(entry.address, regions, pointers)
        skipped = 0
        if entry.region:
            skipped = max(0, entry.address - pointers[entry.region.name])
            pointers[entry.region.name] = entry.address + size

        copied = entry.load_address != entry.address
        home = None
        if statement:
            home = by_name.get(statement.load_region or "")
        elif copied and (not script or (placed and placed[-1].load_region)):
            home = _by_address(entry.load_address, regions, pointers)
        counts = entry.stored or bool(statement and (statement.align_with_input or not gnu))
        if home and home is not entry.region and counts and (entry.region or not statement):
            entry.load_region = home
            start = entry.load_address
            if statement and not gnu:
                # lld advances both pointers for alignment, and its map shows the load address by
                # way of the segment, which for bss is not where the pointer stood.
                start = pointers[home.name] + skipped * (not statement.has_address)
                start += -start % section.alignment
                entry.load_address = entry.load_address if entry.stored else start
            pointers[home.name] = start + size
        placed.append(entry)
    used = {region.name: max(0, pointers[region.name] - region.origin) for region in regions}
    return Placement([entry for entry in placed if entry.size], regions, used)


def _statements(script: Script, gnu: bool) -> dict[str, ScriptSection]:
    statements: dict[str, ScriptSection] = {}
    previous = None
    for statement in script.sections:
        if statement.name in statements and not statement.region:
            continue
        # GNU ld carries `AT > REGION` on to the next section of the same region.
        explicit = statement.load_region or statement.has_load_address or statement.has_address
        if gnu and previous and not explicit and statement.region == previous.region:
            statement = replace(statement, load_region=previous.load_region)
        statements[statement.name] = previous = statement
    return statements


def _describe(
    link: Link,
    section: MapSection,
    statement: ScriptSection | None,
    elf: ElfSection | None,
    earlier: list[Placed],
) -> Placed | None:
    """None for a section that takes no memory. Without the ELF's flags, the rest has to tell."""
    inputs = [row for row in section.rows if row.role in ("input", "word")]
    if elf:
        if not elf.allocated:
            return None
        stored, is_tbss = elf.has_content, bool(elf.flags & SHF_TLS) and not elf.has_content
    else:
        if statement and statement.type in _NEVER_ALLOCATED:
            return None
        if not section.size and (link.elf or not (section.moves_dot and inputs)):
            return None
        in_region = statement and statement.region
        if section.address == 0 and not in_region and any(e.size for e in earlier):
            at_zero = any(e.size and 0 in (e.address, e.load_address) for e in earlier)
            regions = link.map.regions if link.map else []
            if at_zero or statement or not any(region.origin == 0 for region in regions):
                return None
        stored = any(
            not ZEROED_INPUT.match(row.name) for row in inputs if row.size or not section.size
        )
        if statement.type == "NOLOAD" if statement else _ZEROED_OUTPUT.search(section.name):
            stored = False
        is_tbss = bool(inputs) and all(row.name.startswith((".tbss", ".tcommon")) for row in inputs)
    return Placed(
        section.name,
        section.address,
        section.size,
        section.load_address,
        stored,
        section.rows,
        elf,
        takes_room=not is_tbss,
    )


def _by_address(
    address: int, regions: list[MemoryRegion], pointers: dict[str, int]
) -> MemoryRegion | None:
    """The region that an address continues. Regions can overlap, and after an overflow a section
    starts beyond its own region's end, perhaps inside the next."""
    best = None
    for region in regions:
        pointer = pointers[region.name]
        end = region.origin + (region.size if region.size is not None else 1 << 64)
        inside = region.origin <= address < end
        gap = address - pointer
        follows = pointer > region.origin and 0 <= gap < min(address & -address or 1, 1 << 16)
        if inside or follows:
            # Nearest behind the address first; then the region that holds it, and the tightest.
            rank = (gap < 0, abs(gap), not inside, pointer == region.origin, end - region.origin)
            if best is None or rank < best[0]:
                best = (rank, region)
    return best[1] if best else None
