"""Which region each section counts in, and so each region's `used`.

This follows the linker. Each region has a pointer, which every section assigned to it, and every
load image stored in it, moves to its own end. `used` is that pointer after the last of them.
"""

from __future__ import annotations

import re
from collections import defaultdict

from ..base.patterns import lazy_pattern
from ..readers.elf import SHF_TLS, ElfSection
from ..readers.maps.link_map import MapSection, MemoryRegion
from ..readers.script import ScriptSection
from .link import Link
from .linkers import linker_of
from .linkers.rules import NEVER_ALLOCATED, Linker
from .placed import Placed, Placement

_ZEROED_OUTPUT = lazy_pattern(r"bss|no_?init|uninit|heap$|stacks?$|dummy", re.I)


def declared_regions(link: Link) -> list[MemoryRegion]:
    """The regions of the MEMORY block; none if the link has none, or they cannot be known."""
    if not link.map or (link.elf and link.elf.relocatable):
        return []
    return linker_of(link).declared_regions(link)


def place(link: Link, regions: list[MemoryRegion]) -> Placement:
    """The map's sections, each in its regions."""
    assert link.map
    script = link.script
    if regions and not script:
        link.warn(
            "no-script",
            "the linker script is not at hand, so sections were assigned to regions by address; "
            "`used` can differ from the linker's figure",
        )
    linker = linker_of(link)(link, {region.name: region for region in regions})
    sections = link.map.sections
    statements = linker.statements(link.map, script.sections if script else [])
    in_elf = defaultdict(list)
    if link.elf:
        for elf_section in link.elf.sections:
            in_elf[elf_section.name, elf_section.address, elf_section.size].append(elf_section)
    placed: list[Placed] = []
    for section, statement in zip(sections, statements, strict=True):
        twins = in_elf[section.name, section.address, section.size]
        entry = _describe(linker, section, statement, twins.pop(0) if twins else None, placed)
        if entry:
            linker.add(entry, section, statement)
            linker.previous, linker.neighbours = entry, (entry.region,)
            if entry.allocated or entry.region or entry.load_region:
                placed.append(entry)
        elif statement:
            linker.neighbours = (linker.named(statement.region), linker.neighbours[-1])
    used = {r.name: max(0, linker.pointers[r.name] - r.origin) for r in regions}
    return Placement([entry for entry in placed if entry.size], regions, used)


def _describe(
    linker: Linker,
    section: MapSection,
    statement: ScriptSection | None,
    elf: ElfSection | None,
    earlier: list[Placed],
) -> Placed | None:
    """None for a section that takes no memory. Without the ELF, the script and the rows decide."""
    inputs = [row for row in section.rows if row.role in ("input", "word")]
    link, regions = linker.link, linker.regions.values()
    repeated = link.map and link.map.headings[section.name] > 1
    if repeated and elf and not (elf.allocated or section.size):
        elf = None  # It may describe another empty section of the same name.
    allocated = elf.allocated if elf else linker.allocates(section, statement, earlier)
    if allocated is None:
        return None
    if not elf and statement and statement.type in NEVER_ALLOCATED:
        allocated = False
    if not allocated:
        if not (statement and linker.counts_unallocated(section, statement)):
            return None
        stored, is_tbss = linker.stores_unallocated, False
    elif elf:
        stored, is_tbss = elf.has_content, bool(elf.flags & SHF_TLS) and not elf.has_content
    else:
        in_region = statement and statement.region
        if section.address == 0 and not in_region and any(e.size for e in earlier):
            at_zero = any(e.size and 0 in (e.address, e.load_address) for e in earlier)
            if at_zero or statement or not any(region.origin == 0 for region in regions):
                return None
        stored = any(row.role == "word" or link.input_flags(row).has_content for row in inputs)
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
        allocated=allocated,
    )
