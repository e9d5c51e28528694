"""An image's bytes by source line, inlined code included."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import itemgetter

from ..readers.debug_info.sites import ObjectSites, StaticSite
from ..readers.elf import Elf
from .references.graph import SectionNode
from .references.roots import HANDLER

_MAX_VARIABLE = 1 << 18
Place = tuple[int, int]
"""A line and a column."""
Span = tuple[SectionNode, int, int]
"""A section, and the offsets at which some of its code starts and ends."""


class FileLines:
    """What one source file has in the image."""

    def __init__(self) -> None:
        self.code: dict[Place, list[Span]] = defaultdict(list)
        self.definitions: list[tuple[int, SectionNode, StaticSite | None]] = []
        """The line of each variable, and of each function that has a section to itself."""
        self.members: dict[int, list[tuple[SectionNode, int]]] = defaultdict(list)
        """By the line that declares a structure's member: each variable that has it, with a bit
        for each of its bytes there."""
        self.handlers: list[tuple[int, SectionNode, int]] = []
        """The line of each `IRQ_CONNECT()`, with each reference's section and offset."""
        self._places: list[Place] = []

    def finish(self) -> None:
        self._places = sorted(self.code)
        self.definitions.sort(key=itemgetter(0))

    def code_between(self, first: Place, last: Place) -> Iterator[Span]:
        places = self._places
        for place in places[bisect_left(places, first) : bisect_left(places, last)]:
            yield from self.code[place]

    def defined_between(
        self, first: int, last: int
    ) -> list[tuple[int, SectionNode, StaticSite | None]]:
        """Both lines included."""
        start, end = (
            bisect_left(self.definitions, n, key=itemgetter(0)) for n in (first, last + 1)
        )
        return self.definitions[start:end]


class Lines:
    """Files are named by their paths as they were compiled."""

    def __init__(self, nodes: Iterable[SectionNode]) -> None:
        self.files: dict[str, FileLines] = defaultdict(FileLines)
        self.objects: list[ObjectSites] = []
        members: dict[Elf, dict[int, SectionNode]] = defaultdict(dict)
        for node in nodes:
            if (
                node.member
                and node.section
                and (node.sizes or node.root == HANDLER)
                and not node.merged
            ):
                members[node.member][node.section.number] = node
        for member, sections in members.items():
            self._add(member, sections)
        for file in self.files.values():
            file.finish()

    def named_files(self) -> set[str]:
        """Every file that a line table names, whether it has code or not."""
        return {path for sites in self.objects for files in sites.files.values() for path in files}

    def _add(self, member: Elf, nodes: dict[int, SectionNode]) -> None:
        sites, files = ObjectSites(member, nodes), self.files
        self.objects.append(sites)
        for path, line, column, section, start, end in sites.code:
            files[path].code[line, column].append((nodes[section], start, end))
        symbols: dict[int, dict[int, int]] = defaultdict(dict)
        for symbol in member.symbols:
            if symbol.size:
                symbols[symbol.section][symbol.address] = symbol.size
        for number, node in nodes.items():
            if (site := sites.entries.get(number)) and len(symbols[number]) == 1:
                files[site.path].definitions.append((site.line, node, None))
        for static in sites.statics:
            node, size = nodes[static.section], symbols[static.section].get(static.offset, 0)
            if node.root == HANDLER:
                files[static.site.path].handlers += [
                    (static.site.line, node, at)
                    for at, _, _ in node.uses
                    if 0 <= at - static.offset < size
                ]
                continue
            if len(symbols[static.section]) == 1:
                files[static.site.path].definitions.append((static.site.line, node, static))
            self._add_members(node, static, size)

    def _add_members(self, node: SectionNode, static: StaticSite, size: int) -> None:
        if static.stride and size <= _MAX_VARIABLE:
            every = ((1 << size - size % static.stride) - 1) // ((1 << static.stride) - 1)
            every <<= static.offset
            for path, line, start, end in static.members:
                self.files[path].members[line].append((node, (every << end) - (every << start)))
