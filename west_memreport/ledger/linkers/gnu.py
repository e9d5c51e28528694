"""GNU ld's rules."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...base.dataclasses import replace
from ...readers.maps.link_map import LinkMap, MapSection, MemoryRegion
from ...readers.script import ScriptSection
from ..link import Link
from ..placed import Placed
from .rules import NEVER_ALLOCATED, Linker, alignment_of, by_address


class Gnu(Linker):
    """GNU ld sets a pointer to the end of each section, even if that is a step back."""

    stores_unallocated = keep_excludes_files = True

    def __init__(self, link: Link, regions: dict[str, MemoryRegion]) -> None:
        super().__init__(link, regions)
        named = {s.load_region for s in link.script.sections} if link.script else set()
        self._homes = [region for region in regions.values() if region.name in named]

    @staticmethod
    def declared_regions(link: Link) -> list[MemoryRegion]:
        return link.map.regions if link.map else []

    @staticmethod
    def keeps_by_name(section_name: str) -> bool:
        return False

    def statements(
        self, link_map: LinkMap, written: Sequence[ScriptSection]
    ) -> Iterator[ScriptSection | None]:
        """Every statement has a heading in the map, even if empty, so namesakes pair in order."""
        statements: list[ScriptSection] = []
        places: dict[str, list[int]] = defaultdict(list)
        for statement in written:
            if not statement.region and (statement.overlay or not statement.has_address):
                statement = replace(statement, region=statement.load_region)
            earlier = places[statement.name]
            if earlier and link_map.headings[statement.name] == 1:
                statements[earlier[0]] = _merged(statements[earlier[0]], statement)
            else:
                earlier.append(len(statements))
                statements.append(statement)
        for number, statement in enumerate(statements[1:], 1):
            # `AT > REGION` carries on to the next section of the same region.
            previous = statements[number - 1]
            explicit = statement.load_region or statement.has_load_address or statement.has_address
            if not explicit and statement.region == previous.region:
                statements[number] = replace(statement, load_region=previous.load_region)
        for section in link_map.sections:
            found = places[section.name][section.namesakes_before :]
            yield statements[found[0]] if found else None

    def allocates(
        self, section: MapSection, statement: ScriptSection | None, earlier: list[Placed]
    ) -> bool | None:
        filled = any(row.role in ("input", "word") for row in section.rows)
        return (
            True if section.size or (filled and _is_kept(self.link, section, statement)) else None
        )

    def counts_unallocated(self, section: MapSection, statement: ScriptSection) -> bool:
        """It counts a `(COPY)` section if any of its inputs would otherwise be loaded."""
        flags = (self.link.input_flags(row) for row in section.rows if row.role == "input")
        return statement.type in NEVER_ALLOCATED and any(
            f.allocated and f.has_content for f in flags
        )

    def attributes(self, entry: Placed) -> set[str]:
        filled = any(row.role in ("input", "word") for row in entry.rows)
        has = super().attributes(entry) if entry.elf or filled else {"a"}
        # To GNU ld, `w` means any data, constants included.
        return has | {*"w" * ("x" not in has), *"li" * entry.stored}

    def add(self, entry: Placed, section: MapSection, statement: ScriptSection | None) -> None:
        entry.region = self._region(entry, statement)
        size = entry.size * entry.takes_room
        overlay_end = self.overlay_end(entry, statement)
        if entry.region:
            closes = statement and statement.closes_overlay
            self.pointers[entry.region.name] = overlay_end if closes else entry.address + size
        home = self._load_region(entry, statement)
        counts = entry.stored or (statement and statement.align_with_input)
        if home and home is not entry.region and counts:
            entry.load_region = home
            self.pointers[home.name] = entry.load_address + size

    def _region(self, entry: Placed, statement: ScriptSection | None) -> MemoryRegion | None:
        if statement and (statement.region in self.regions or statement.has_address):
            return self.named(statement.region)
        if statement and not any(self.accepts(r, entry) for r in self.regions.values()):
            return None  # It follows the section before it, but in no region.
        region = None
        if self.link.script:
            alignment = entry.elf.alignment if entry.elf else alignment_of(entry.address)
            region = self.continued(entry, max(1, alignment), orphan=not statement)
            last = self.previous
            follows = last and 0 <= entry.address - last.address - last.size < alignment
            if last and follows and not (region or statement or last.region):
                return None  # An orphan after a section that is in no region.
        return region or by_address(entry.address, self.regions.values(), self.pointers)

    def _load_region(self, entry: Placed, statement: ScriptSection | None) -> MemoryRegion | None:
        if statement:
            return self.named(statement.load_region)
        if entry.load_address == entry.address:
            return None
        if not self.link.script:
            return by_address(entry.load_address, self.regions.values(), self.pointers)
        # An orphan takes `AT > REGION` from a neighbour, and then starts right at the pointer.
        return next((r for r in self._homes if self.pointers[r.name] == entry.load_address), None)


def _merged(first: ScriptSection, later: ScriptSection) -> ScriptSection:
    """Before release 2.36, GNU ld made one section of two statements with one name."""
    return replace(later, has_address=first.has_address or later.has_address)


def _is_kept(link: Link, section: MapSection, statement: ScriptSection | None) -> bool:
    """Whether an empty section, which GNU ld may drop from the ELF, still moves the pointer."""
    assigns = section.defines_symbol or section.moves_dot
    if link.script:  # In the map, an assignment after the section looks like one inside it.
        assigns = assigns and bool(statement and "=" in statement.body)
    was_padded = any(row.role == "fill" for row in section.rows)
    return assigns or was_padded or bool(statement and statement.closes_overlay)
