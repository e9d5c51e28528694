"""The reference graph: input sections, joined by relocations, rooted as the linker roots them.

This repeats the linker's garbage collection from the object files. The map only says which objects
took part and where their sections went, so comparing the two checks the graph.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...base.errors import InputError
from ...readers.elf import (
    SHF_EXECINSTR,
    SHF_MERGE,
    SHN_COMMON,
    STB_LOCAL,
    STB_WEAK,
    Elf,
    ElfSection,
)
from ...readers.maps.link_map import Row
from ...readers.objects import is_lto_object, split_member
from ...readers.relocations import Relocations
from ..kinds import LINKER_OBJECTS, MADE_BY_LINKER
from ..link import Link
from .roots import LinkRoots

LTO = "link-time optimised code, whose references are not known"
NO_OBJECT = "its object file is missing, so its references are not known"
UNSEEN = "the linker kept it, and no object file at hand refers to it"
UNCOLLECTED = "the link does not use --gc-sections"


@dataclass(eq=False, slots=True)
class SectionNode:
    """An input section, or bytes that stand in for one."""

    name: str
    object: str
    member: Elf | None = None
    section: ElfSection | None = None
    row: Row | None = None
    """Where the map has it."""
    edges: dict[SectionNode, int] = field(default_factory=dict)
    """What it refers to, and from which offset it first does."""
    uses: Sequence[tuple[int, SectionNode, int]] = ()
    """The offset, target and symbol index of each relocation. Some edges have none."""
    root: str | None = None
    """Why the linker keeps it regardless."""
    parent: SectionNode | None = None
    """The next node on a shortest chain to a root."""
    depth: int = -1
    source: str | None = None
    sizes: dict[str, int] = field(default_factory=dict)
    """Its bytes in each region."""
    items: list[int] = field(default_factory=list)

    @property
    def merged(self) -> bool:
        return bool(self.section and self.section.flags & SHF_MERGE)


class ReferenceGraph:
    def __init__(self, link: Link) -> None:
        assert link.map
        self._roots = LinkRoots(link)
        self.aliases = self._roots.aliases
        self.nodes: list[SectionNode] = []
        """Those that are reached, each after its parent."""
        self.of_row: dict[Row, SectionNode] = {}
        self.opaque: list[SectionNode] = []
        """Rows whose object file is not at hand."""
        self._sections: dict[Elf, dict[int, SectionNode]] = {}
        self.relocations: dict[Elf, Relocations] = {}
        self._globals: dict[str, SectionNode] = {}
        self._by_name: dict[str, list[SectionNode]] = defaultdict(list)
        self._load(link)
        self._resolve_globals()

        self.entry = self.defined(self._roots.entry)
        for name, reason in self._roots.symbols.items():
            if node := self.defined(name):
                node.root = node.root or reason
        for name, node in self._globals.items():
            if name.startswith("__acle_se_"):
                node.root = node.root or "a secure gateway's entry function"
        everything = [node for nodes in self._sections.values() for node in nodes.values()]
        for node in everything:
            if node.section and not node.root:
                node.root = self._roots.reason_to_keep(node.section, node.object)
        roots = [node for node in (*everything, *self.opaque) if node.root]
        self._spread(sorted(roots, key=lambda node: node is not self.entry))

        self._settle_twins()
        self.unexplained = [n for row, n in self.of_row.items() if n.depth < 0 and row.input_size]
        """What the linker kept and the graph does not reach."""
        code = (n for n in everything if n.section and n.section.flags & SHF_EXECINSTR)
        collected = (n.section and n.section.size and not n.row for n in code)
        if self.unexplained and not (self._roots.collects or self.opaque or any(collected)):
            self._keep_whole_objects()
        self._adopt(self.unexplained, UNSEEN)

    @property
    def surplus(self) -> list[SectionNode]:
        """What the graph reaches and the map does not have. The linker merges some sections."""
        return [
            node
            for node in self.nodes
            if node.section and node.section.size and not node.row and not node.merged
            if not node.name.startswith((".ARM.exidx", ".eh_frame", ".note"))
            if not (node.root or "").endswith(("/DISCARD/", "interrupt handler"))
        ]

    def defines(self, symbol: str) -> bool:
        """Whether an object of the link has the symbol, kept or not."""
        return any(s.name == symbol and s.section for m in self._sections for s in m.symbols)

    def _load(self, link: Link) -> None:
        assert link.map
        rows = [row for section in link.map.sections for row in section.rows if row.object]
        commons = []
        for row in rows:
            name = row.object or ""
            if name in LINKER_OBJECTS or MADE_BY_LINKER.match(row.name):
                continue
            if found := link.input_section(row):
                member, section = found
                if node := self._sections_of(member, name).get(section.number):
                    node.row, self.of_row[row] = row, node
            elif members := [] if is_lto_object(name) else link.objects.open(name):
                if "COMMON" in row.name.upper():
                    commons.append((row, members[0]))
            elif row.size:
                node = SectionNode(
                    row.name, name, row=row, root=LTO if is_lto_object(name) else NO_OBJECT
                )
                self.opaque.append(node)
                self.of_row[row] = node
                self._globals |= dict.fromkeys((symbol for _, symbol in row.symbols), node)
        for row, member in commons:
            node = self.of_row[row] = SectionNode(row.name, row.object or "", row=row)
            self._sections_of(member, node.object).setdefault(SHN_COMMON, node)
            self._globals |= dict.fromkeys((symbol for _, symbol in row.symbols), node)

    def _sections_of(self, member: Elf, name: str) -> dict[int, SectionNode]:
        if member not in self._sections:
            nodes = self._sections[member] = {
                section.number: SectionNode(section.name, name, member, section)
                for section in member.sections
                if section.allocated
            }
            for node in nodes.values():
                if not node.name.startswith("."):
                    self._by_name[node.name].append(node)
        return self._sections[member]

    def _resolve_globals(self) -> None:
        """Strong beats weak. Among equals the linker takes the first, and the map shows which."""
        ranks: dict[str, int] = dict.fromkeys(self._globals, 3)
        for member, nodes in self._sections.items():
            for name, _, _, _, binding, number in member.symbols:
                if binding != STB_LOCAL and (node := nodes.get(number)):
                    shown = node.row and any(name == symbol for _, symbol in node.row.symbols)
                    rank = 4 * (binding != STB_WEAK) + 2 * bool(shown) + bool(node.row)
                    if rank > ranks.get(name, -1):
                        ranks[name], self._globals[name] = rank, node

    def defined(self, name: str) -> SectionNode | None:
        """The section that a global name leads to."""
        for _ in range(8):
            if name in self._globals or name not in self.aliases:
                break
            name = self.aliases[name]
        return self._globals.get(name)

    def _spread(self, roots: list[SectionNode]) -> None:
        """Breadth first, so that chains are shortest."""
        queue = [node for node in roots if node.depth < 0]
        for node in queue:
            node.depth = 0
        for node in queue:
            if node.member and node.section:
                try:
                    self._connect(node, node.member, node.section.number)
                except InputError:
                    self.opaque.append(node)
            for target in node.edges:
                if target.depth < 0:
                    target.depth, target.parent = node.depth + 1, node
                    queue.append(target)
        self.nodes += queue

    def _connect(self, node: SectionNode, member: Elf, number: int) -> None:
        if member not in self.relocations:
            self.relocations[member] = Relocations(member)
        relocations, local, symbols = (
            self.relocations[member],
            self._sections[member],
            member.symbols,
        )
        edges, wrapped = node.edges, self._roots.wrapped
        uses = []
        for offset, index in relocations.of(number):
            name, _, _, _, binding, section = symbols[index]
            if binding == STB_LOCAL:
                target = local.get(section)
            else:
                if wrapped and not section:
                    if name in wrapped:
                        name = "__wrap_" + name
                    elif name.removeprefix("__real_") in wrapped:
                        name = name.removeprefix("__real_")
                target = self._globals.get(name) or self.defined(name)
                if not target and name.startswith(("__start_", "__stop_")):
                    for part in self._by_name.get(name[2:].partition("_")[2], ()):
                        if part.row:  # Whether these keep a section depends on the linker.
                            edges.setdefault(part, offset)
            if target and target is not node:
                edges.setdefault(target, offset)
                uses.append((offset, target, index))
        node.uses = tuple(uses)
        for companion in relocations.companions.get(number, ()):
            if (target := local.get(companion)) and target is not node:
                edges.setdefault(target, 0)

    def _settle_twins(self) -> None:
        """The map cannot tell apart like sections in two archive members of one name."""
        unplaced = {(n.object, n.name): n for n in self.nodes if n.section and not n.row}
        for row, node in self.of_row.items():
            if node.depth < 0 and (twin := unplaced.pop((node.object, node.name), None)):
                node.row, twin.row, self.of_row[row] = None, row, twin

    def _keep_whole_objects(self) -> None:
        """Without garbage collection, an object file is linked whole or not at all."""
        for nodes in self._sections.values():
            kept = [node for node in nodes.values() if node.row and node.row.input_size]
            for node in kept:
                if split_member(node.object)[1] is None:
                    node.root = node.root or UNCOLLECTED
                elif node is kept[0]:
                    node.edges |= {other: 0 for other in kept[1:] if other not in node.edges}
                else:
                    node.edges.setdefault(kept[0], 0)
        for node in self.nodes:
            node.depth, node.parent = -1, None
        self.nodes = []
        everything = (node for nodes in self._sections.values() for node in nodes.values())
        roots = [node for node in (*everything, *self.opaque) if node.root]
        self._spread(sorted(roots, key=lambda node: node is not self.entry))
        self._adopt(self.unexplained, UNCOLLECTED)
        self.unexplained = []

    def _adopt(self, nodes: list[SectionNode], reason: str) -> None:
        """Make roots of as few of these as it takes to reach them all."""
        strays = [node for node in nodes if node.depth < 0]
        for node in strays:
            if node.member and node.section and node not in self.opaque:
                try:
                    self._connect(node, node.member, node.section.number)
                except InputError:
                    node.member = None
        referred = {target for node in strays for target in node.edges}
        for node in sorted(strays, key=lambda node: node in referred):
            if node.depth < 0:
                node.root = reason
                self._spread([node])
