"""lld's rules."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ...base.sizes import round_up
from ...readers.elf import SHF_WRITE, SHN_ABS
from ...readers.maps.link_map import LinkMap, MapSection, MemoryRegion
from ...readers.script import ScriptSection
from ...readers.wildcards import matches
from ..link import Link
from ..placed import Placed
from .rules import Linker, by_address

_KEPT = (".ctors", ".dtors", ".init_array", ".fini_array", ".jcr")
_PATTERN = re.compile(r"(?<=[(\s])[^\s()]+(?=[^()]*\))")
_MAX_NAMESAKES = 64
_MAKES_BYTES = re.compile(r"=|\b(BYTE|SHORT|LONG|QUAD)\b")


class Lld(Linker):
    """lld adds each section's size to a pointer, wherever the section is."""

    stores_unallocated = keep_excludes_files = False

    def __init__(self, link: Link, regions: dict[str, MemoryRegion]) -> None:
        super().__init__(link, regions)
        self._dot = 0
        self._after_overlay = False
        self._inherited = {"a", "r"}

    @staticmethod
    def declared_regions(link: Link) -> list[MemoryRegion]:
        symbols = link.elf.named_symbols if link.elf else ()
        known = {s.name: s.address for s in symbols if s.section == SHN_ABS}
        regions = link.script.regions(known) if link.script else None
        if regions is None:
            link.warn(
                "no-script",
                "lld's map does not list the regions, and there is no linker script that gives "
                "them",
            )
        return regions or []

    @staticmethod
    def keeps_by_name(section_name: str) -> bool:
        return section_name.startswith(_KEPT) or section_name in (".init", ".fini")

    def statements(
        self, link_map: LinkMap, written: Sequence[ScriptSection]
    ) -> Iterator[ScriptSection | None]:
        """The map leaves empty statements out, so content and address choose among namesakes."""
        places: dict[str, list[int]] = defaultdict(list)
        for number, statement in enumerate(written):
            places[statement.name].append(number)
        latest = -1
        for section in link_map.sections:
            unused = places[section.name]
            if not unused:
                yield None
                continue
            if len(unused) > 1:
                writable = _is_writable(self.link, section)
                latest = min(
                    (n < latest, _doubts(written[n], section, writable, self.regions), n)
                    for n in unused[:_MAX_NAMESAKES]
                )[-1]
            else:
                latest = unused[0]
            unused.remove(latest)
            yield written[latest]

    def allocates(
        self, section: MapSection, statement: ScriptSection | None, earlier: list[Placed]
    ) -> bool | None:
        assigned = statement and (statement.region or statement.load_region)
        if section.address or not (self.regions and statement and assigned):
            return True
        # lld makes a section that has no inputs unallocated if the one before it is.
        filled = any(row.role in ("input", "word") for row in section.rows)
        if not filled and any(e.allocated and e.size and not e.address for e in earlier):
            return False
        return any(
            statement.region in (r.name, None) and not r.origin for r in self.regions.values()
        )

    def counts_unallocated(self, section: MapSection, statement: ScriptSection) -> bool:
        return True

    def attributes(self, entry: Placed) -> set[str]:
        """A section without inputs has the flags of the last one that had some."""
        return super().attributes(entry) if entry.elf or _has_inputs(entry) else self._inherited

    def add(self, entry: Placed, section: MapSection, statement: ScriptSection | None) -> None:
        region = entry.region = self._region(entry, section, statement) if entry.allocated else None
        if _has_inputs(entry):
            self._inherited = self.attributes(entry)
        fixed = bool(statement and (statement.has_address or statement.overlay))
        if section.dot_before is not None:
            self._dot = section.dot_before
        start = self.pointers[region.name] if region and entry.takes_room else self._dot
        skipped = max(0, entry.address - start) if entry.allocated else 0
        if region:
            self.pointers[region.name] += skipped + entry.size
        home = self.named(statement.load_region) if statement else None
        if home and home is not region:
            # It advances both pointers for alignment, and its map shows the load address by way
            # of the segment, which for bss is not where the pointer stood.
            start = self.pointers[home.name] + skipped * (not fixed)
            start = round_up(start, section.alignment)
            entry.load_region = home
            entry.load_address = entry.load_address if entry.stored else start
            self.pointers[home.name] = start + entry.size
        elif home:
            self.pointers[home.name] += -(self.pointers[home.name] - entry.size) % section.alignment
        if statement:
            self._after_overlay = statement.closes_overlay
        # An orphan can come between an overlay and the assignment that moves `.` to its end.
        if entry.takes_room and entry.allocated and (statement or not self._after_overlay):
            self._dot = self.overlay_end(entry, statement)

    def _region(
        self, entry: Placed, section: MapSection, statement: ScriptSection | None
    ) -> MemoryRegion | None:
        if statement and statement.region in self.regions:
            return self.named(statement.region)
        region = None
        if not entry.takes_room and not statement and self.previous:
            region = self.previous.region
        elif entry.takes_room and not (statement and (statement.has_address or statement.overlay)):
            region = self.continued(entry, section.alignment, orphan=not statement)
        region = region or next((r for r in self.regions.values() if self.accepts(r, entry)), None)
        return region or by_address(entry.address, self.regions.values(), self.pointers)


def _has_inputs(entry: Placed) -> bool:
    return any(row.role == "input" for row in entry.rows)


def _is_writable(link: Link, section: MapSection) -> bool:
    inputs = [row for row in section.rows if row.role == "input"]
    if link.elf and inputs:
        wanted = (section.name, section.address, section.size)
        for found in link.elf.sections:
            if (found.name, found.address, found.size) == wanted:
                return bool(found.flags & SHF_WRITE)
    return any(link.input_flags(row).writable for row in inputs)


def _doubts(
    statement: ScriptSection,
    section: MapSection,
    writable: bool,
    regions: Mapping[str, MemoryRegion],
) -> tuple[bool, ...]:
    """Whether the flags, content, address and load address speak against the statement."""
    first = next((row.name for row in section.rows if row.role == "input"), None)
    if first:
        fills = any(matches(first, pattern) for pattern in _PATTERN.findall(statement.body))
    else:
        fills = bool(_MAKES_BYTES.search(statement.body))
    region, home = regions.get(statement.region or ""), regions.get(statement.load_region or "")
    copied = section.load_address != section.address
    return (
        statement.only_if_writable not in (None, writable),
        not fills,
        bool(region and section.address and not region.holds(section.address)),
        bool(home and copied and not home.holds(section.load_address)),
    )
