"""The members of archives that the linker would no longer take.

A member is taken if any loaded object names one of its symbols, even in a section that is then
collected. What the script KEEPs in it stays for as long as that is so. This is how Zephyr's system
work queue and its code for heaps come and go.
"""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Set
from functools import cached_property

from ...readers.elf import STB_LOCAL, Elf
from ...readers.objects import split_member
from ...readers.relocations import Relocations
from .graph import SectionNode
from .image_graph import ImageGraph
from .removal import Loss, Removal

_INCLUDED = re.compile(r"^(\S.*?\.a\([^()\n]+\))\s+(?:(\S.*) )?\((\S+)\)$", re.M)
_Need = tuple[str, str]
"""An object, and a symbol that it does not define."""


class Archives:
    """Only GNU ld's map says why it took each member. With another, none is seen to go."""

    def __init__(self, linked: ImageGraph) -> None:
        self._linked = linked
        included = _INCLUDED.findall(linked.map_preamble.partition("\n .")[0])
        self._first_need = {name: (by, symbol) for name, by, symbol in included if by}
        self._nodes: dict[str, list[SectionNode]] = defaultdict(list)
        for node in linked.graph.nodes:
            self._nodes[node.object].append(node)
        self._loaded = {*self._nodes, *(name for name, _, _ in included)} - {""}
        self._with_roots = [
            name for name in self._first_need if any(n.root and n.sizes for n in self._nodes[name])
        ]
        self._places: dict[_Need, list[tuple[SectionNode | None, int]]] = {}

    def left_out(
        self, removal: Removal, loss: Loss, dropped: Collection[str], named: Set[SectionNode]
    ) -> set[SectionNode]:
        """The sections of the members with roots that nothing would ask for. `dropped` are the
        source files that would not be built, and `named` is what new code refers to."""
        names = {f"{posixpath.basename(source)}.obj" for source in dropped}

        def remains(need: _Need) -> bool:
            nodes = self._nodes[need[0]]
            if nodes[0].source in dropped if nodes else split_member(need[0])[1] in names:
                return False
            is_changed = any(node in loss.cut or node in removal.nodes for node in nodes)
            return not is_changed or self._is_still_named(need, removal, loss)

        asked = {node.object for node in named}
        members = (n for n in self._with_roots if not self._is_taken(n, remains, asked, set()))
        return {node for name in members for node in self._nodes[name]} - removal.nodes

    def _is_taken(
        self, name: str, remains: Callable[[_Need], bool], asked: Set[str], seen: set[str]
    ) -> bool:
        if name not in self._first_need or name in asked:
            return True
        if name in seen:
            return False
        seen.add(name)

        def holds(need: _Need) -> bool:
            return remains(need) and self._is_taken(need[0], remains, asked, seen)

        # The map's own reason nearly always stands, and the others take long to find.
        return holds(self._first_need[name]) or any(map(holds, self._needs_of(name)))

    def _needs_of(self, name: str) -> list[_Need]:
        symbols = (s for member in self._linked.objects.open(name) for s in member.symbols)
        defined = (s.name for s in symbols if s.section and s.binding != STB_LOCAL)
        return [(other, symbol) for symbol in defined for other in self._users.get(symbol, ())]

    @cached_property
    def _users(self) -> dict[str, list[str]]:
        users = defaultdict(list)
        for name in sorted(self._loaded):
            for member in self._linked.objects.open(name):
                for symbol in member.symbols:
                    if not symbol.section:
                        users[symbol.name].append(name)
        return users

    def _is_still_named(self, need: _Need, removal: Removal, loss: Loss) -> bool:
        """A section that was collected has no lines, so it is taken to stay as it is."""
        if need not in self._places:
            members = self._linked.objects.open(need[0])
            self._places[need] = [place for m in members for place in self._uses(m, need)]
        places = self._places[need]
        return not places or any(
            not node or not (node in removal.nodes or at in loss.cut.get(node, ()))
            for node, at in places
        )

    def _uses(self, member: Elf, need: _Need) -> list[tuple[SectionNode | None, int]]:
        linked = {n.section.number: n for n in self._nodes[need[0]] if n.section}
        relocations, symbols = Relocations(member), member.symbols
        return [
            (linked.get(section.number), at)
            for section in member.sections
            if section.allocated
            for at, index in relocations.of(section.number)
            if symbols[index].name == need[1]
        ]
