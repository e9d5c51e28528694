"""An image's items, joined to the debug information that describes them.

That is the ELF's. A failed link leaves none, and then it is each object file's.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from ...ledger.ledger import LTO_OBJECT
from ...ledger.link import Link
from ...ledger.names import Names
from ...ledger.paths import PathNames, normalise
from ...ledger.references.graph import SectionNode
from ...ledger.references.image_graph import ImageGraph
from ...ledger.sources import SourceFinder
from ...readers.c_source.text import CFile
from ...readers.debug_info.outline import (
    FUNCTIONS,
    TYPES,
    VARIABLES,
    Entry,
    Outline,
    units_naming,
    uses_of,
)
from ...readers.debug_info.shapes import Shape, Shapes, Site
from ...readers.debug_info.units import DebugInfo, Unit
from ...readers.elf import Elf
from ...records.owners import is_own
from ...records.report import Image, Item
from ..options.definitions import VariableDefinitions
from ..options.source_tree import SourceTree
from .binaries import Binary, Span
from .names import source_name


class Position(NamedTuple):
    """A line of source."""

    source: str
    """The file, as reports name it."""
    line: int
    path: str
    """The file, as it was compiled."""

    def __str__(self) -> str:
        return f"{self.source}:{self.line}"


class Program:
    """`references` is called only where it is needed, because it reads every object file."""

    def __init__(
        self,
        image: Image,
        link: Link,
        debug: DebugInfo | None,
        tree: SourceTree,
        references: Callable[[], ImageGraph | None],
    ) -> None:
        self.image, self.link, self.tree, self.references = image, link, tree, references
        self.shapes = Shapes(self._definition_of)
        self.outline = cache(Outline)
        self.file = cache(lambda path: CFile(tree.read(path)))
        self.definitions = cache(
            lambda path: VariableDefinitions(path, tree.config, tree.read, tree.zephyr)
        )
        self.demangled = cache(Names(link).symbol)
        self._debug = debug
        self.named_files: set[tuple[str, str]] = set()
        """The name and path of each file that a position has named so far."""
        self._named_file = cache(self._name_file)
        self._uses_of = cache(uses_of)
        self._naming = cache(self._units_naming)
        self._entries: dict[tuple[str, int], Entry | None] = {}
        self.symbols = [
            item
            for item in image.items
            if item.symbol and item.run_address is None
            if item.kind in ("code", "rodata", "data", "bss")
        ]
        """Each function and variable, where it runs."""

    @cached_property
    def binaries(self) -> list[Binary]:
        if self.link.elf and self._debug and not self.link.elf.relocatable:
            linked = Binary(self.link.elf, self._debug)
            linked.spans = {i.address: Span(i, linked, i.address, i.size) for i in self.symbols}
            return [linked]
        return self._object_files()

    def _object_files(self) -> list[Binary]:
        found: dict[Elf, Binary] = {}
        by_name = cache(lambda elf: {(s.name, s.section): s for s in elf.named_symbols})
        for item in self.symbols:
            if (node := self.node_of(item)) and node.member and node.section:
                number = node.section.number
                if symbol := by_name(node.member).get((item.symbol, number)):
                    binary = found[node.member] = found.get(node.member) or Binary(node.member)
                    address = binary.bases[number] + symbol.address
                    size = max(symbol.size, item.size) if item.kind == "code" else item.size
                    binary.spans[address] = Span(item, binary, address, size, number)
        return list(found.values())

    @cached_property
    def _spans(self) -> dict[tuple[str, int], Span]:
        spans = (span for binary in self.binaries for span in binary.spans.values())
        return {(span.item.region, span.item.address): span for span in spans}

    def span_of(self, item: Item) -> Span | None:
        return self._spans.get((item.region, item.address))

    @cached_property
    def _stored(self) -> dict[int | None, Item]:
        return {item.run_address: item for item in self.image.items if item.symbol}

    def load_image_of(self, item: Item) -> Item | None:
        return self._stored.get(item.address)

    def sizes_of(self, item: Item, size: int) -> dict[str, int]:
        """What some of an item's bytes take in each region."""
        sizes = {item.region: size}
        if stored := self.load_image_of(item):
            sizes[stored.region] = sizes.get(stored.region, 0) + size
        return sizes

    @cached_property
    def is_link_time_optimised(self) -> bool:
        return any(item.object == LTO_OBJECT for item in self.image.items)

    @property
    def has_debug_info(self) -> bool:
        return any(binary.units for binary in self.binaries)

    # Files and lines.

    @cached_property
    def _paths(self) -> PathNames:
        if self.link.files.cache or self.link.elf:
            return SourceFinder(self.link).names
        units = {binary: [unit.path for unit in binary.units] for binary in self.binaries}
        main = (
            paths[0]
            for binary, paths in units.items()
            if paths and any(span.item.symbol == "main" for span in binary.spans.values())
        )
        return PathNames.of_units([p for ps in units.values() for p in ps], next(main, None))

    def _name_file(self, unit: Unit, number: int) -> tuple[str, str] | None:
        files = self.outline(unit).files
        if number >= len(files):
            return None
        path = normalise(files[number], unit.path[0])
        self.named_files.add(named := (self._paths.source(path), path))
        return named

    def position(self, site: Site | None) -> Position | None:
        file = self._named_file(site.unit, site.file) if site and site.line else None
        return Position(file[0], site.line, file[1]) if site and file else None

    def where(self, site: Site | None) -> str | None:
        position = self.position(site)
        return str(position) if position else None

    def declares(self, site: Site | None) -> bool:
        """Whether a line is the application's."""
        position = self.position(site)
        return is_own(position.source if position else None)

    def owns(self, path: str) -> bool:
        """Whether a file is the application's."""
        return is_own(self._paths.source(path))

    def source_of(self, unit: Unit) -> str:
        return self._paths.source(unit.path[1], unit.path[0])

    # Finding entries.

    @cached_property
    def _units_by_source(self) -> dict[str | None, list[Unit]]:
        found: dict[str | None, list[Unit]] = {}
        for unit in self.binaries[0].units:
            found.setdefault(None if unit.is_link_time else self.source_of(unit), []).append(unit)
        return found

    def _units_for(self, span: Span) -> Iterator[Unit]:
        """Those that can describe an item, the likeliest first."""
        if span.section is not None:
            yield from span.binary.units
            return
        yield from self._units_by_source.get(span.item.source or "", ())
        yield from self._units_by_source.get(None, ())
        for name in (source_name(span.item), *span.item.aliases):
            tags = FUNCTIONS if span.item.kind == "code" else VARIABLES
            yield from (unit for _, unit in self.units_naming(name, tags))

    def describes_file_of(self, item: Item) -> bool:
        span = self.span_of(item)
        if span and span.section is not None:
            return bool(span.binary.units)
        return bool(span and item.source and item.source in self._units_by_source)

    def entry_of(self, span: Span) -> Entry | None:
        key = (span.item.region, span.item.address)
        if key not in self._entries:
            self._entries[key] = self._find_entry(span)
        return self._entries[key]

    def _find_entry(self, span: Span) -> Entry | None:
        names = {source_name(span.item), *span.item.aliases}
        for unit in self._units_for(span):
            contents = self.outline(unit).contents
            table = contents.functions if span.item.kind == "code" else contents.variables
            entries = table.get(span.address, [])
            named = [e for e in entries if (e.name or "").partition("<")[0] in names]
            # Whatever the linker discarded is at address 0 too.
            if found := named or (entries if span.address else None):
                return found[0]
        return None

    def line_unit_of(self, span: Span) -> Unit | None:
        """The unit whose line table has a function. Assembly has lines and often no entry."""
        if entry := self.entry_of(span):
            return entry.unit
        if span.section is not None:
            return next(iter(span.binary.units), None)
        return next(iter(self._units_by_source.get(span.item.source or "", ())), None)

    def shape_of(self, entry: Entry) -> Shape:
        return self.shapes.of(entry.unit, entry.unit.entry(entry.position)[1])

    def units_naming(self, name: str, tags: frozenset[int] = TYPES) -> list[tuple[Binary, Unit]]:
        """Those that may define or use a type of that name, or another kind of entry."""
        return self._naming(name, tags)

    def _units_naming(self, name: str, tags: frozenset[int]) -> list[tuple[Binary, Unit]]:
        found = []
        for binary in self.binaries:
            if not name or name.encode() not in binary.elf.data or not binary.debug:
                continue
            # After link-time optimisation, one unit's code uses another's entries.
            units = binary.units
            if not self.is_link_time_optimised:
                units = units_naming(binary.debug, self._uses_of(binary.debug, name), tags)
            found += [(binary, unit) for unit in units]
        return found

    @cached_property
    def own_spans(self) -> list[Span]:
        """The application's functions and variables."""
        found: list[Span] = []
        for binary in self.binaries:
            spans = list(binary.spans.values())
            # Without CMake's files, only an object's debug information names its source.
            is_unnamed = binary.bases and not any(span.item.source for span in spans)
            if is_unnamed and any(is_own(self.source_of(unit)) for unit in binary.units):
                found += spans
            else:
                found += (span for span in spans if is_own(span.item.source))
        return found

    @cached_property
    def own_units(self) -> list[Unit]:
        """Those that describe the application's functions and variables, and their types."""
        entries = list(filter(None, map(self.entry_of, self.own_spans)))
        declaring = (entry.site.unit for entry in entries if entry.site)
        return list(dict.fromkeys([*(entry.unit for entry in entries), *declaring]))

    def node_of(self, item: Item) -> SectionNode | None:
        """Its input section in the graph of references."""
        return self._nodes.get((item.region, item.address))

    @cached_property
    def _nodes(self) -> dict[tuple[str, int], SectionNode | None]:
        linked = self.references()
        pairs = zip(linked.image.items, linked.node_of, strict=True) if linked else ()
        return {(item.region, item.address): node for item, node in pairs}

    def placed_in(self, binary: Binary, entries: dict[int, list[Entry]]) -> Iterator[Span]:
        """The items that some entries of a unit describe."""
        for address, listed in entries.items():
            span = binary.spans.get(address)
            if span and self.entry_of(span) in listed:
                yield span

    def types_in(self, units: Iterable[Unit], name: str) -> Iterator[Shape]:
        """The definitions and typedefs with a name, and a template's instances."""
        for unit in units:
            for found, position in self.outline(unit).type_names:
                if found == name or found.startswith(f"{name}<"):
                    yield self.shapes.at(unit, position)

    def _definition_of(self, declared: Shape) -> Shape:
        name = declared.name or ""
        units = (unit for _, unit in self.units_naming(name.partition("<")[0]))
        found = (s for s in self.types_in(units, name) if (s.name, s.kind) == (name, declared.kind))
        return next(found, declared)
