"""What leaves an image when sections, parts of sections and references are taken out of it."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from .graph import SectionNode
from .image_graph import ImageGraph
from .literals import Literals, Use


@dataclass
class Removal:
    nodes: set[SectionNode] = field(default_factory=set)
    parts: dict[SectionNode, int] = field(default_factory=lambda: defaultdict(int))
    """Bit n is set if the byte at offset n goes."""
    uses: set[Use] = field(default_factory=set)
    """References that go although their bytes are not in `parts`."""
    trimmed: Counter[SectionNode] = field(default_factory=Counter)
    """Bytes that go from no particular place."""
    held: set[SectionNode] = field(default_factory=set)
    """Sections that new code would refer to."""
    kept: set[tuple[SectionNode, SectionNode]] = field(default_factory=set)
    """Each section that still refers to another, although all the bytes that do so go."""


class Loss(NamedTuple):
    nodes: set[SectionNode]
    """Those that go whole."""
    sizes: dict[str | None, Counter[str]]
    """Bytes by source file and region."""
    dangling: list[tuple[SectionNode, int, SectionNode]]
    """References from what stays to what was taken out."""
    shrunk: dict[SectionNode, int]
    """The bytes that each section loses, without the padding before it."""
    cut: dict[SectionNode, set[int]]
    """The offsets of the references that go from each section."""


def bits(start: int, end: int) -> int:
    return (1 << end) - (1 << start)


class LossCounter:
    """Counts the bytes of what the linker would collect, and of the parts and strings that go."""

    def __init__(self, linked: ImageGraph) -> None:
        self.literals = Literals(linked.graph)
        self._collector = linked.collector

    def loss(self, removal: Removal) -> Loss:
        parts = {node: self._with_pool(node, mask) for node, mask in removal.parts.items()}
        cut: dict[SectionNode, set[int]] = defaultdict(set)
        for node, mask in parts.items():
            cut[node] = {offset for offset, _, _ in node.uses if mask >> offset & 1}
        for node, offset in removal.uses:
            cut[node].add(offset)
        broken = {
            node: {target for at, target, _ in node.uses if at in offsets}
            - {target for at, target, _ in node.uses if at not in offsets}
            for node, offsets in cut.items()
        }
        for node, target in removal.kept:
            broken.get(node, set()).discard(target)
        gone = self._collector.leaving_with(removal.nodes, broken, removal.held)

        sizes: dict[str | None, Counter[str]] = defaultdict(Counter)
        shrunk = {node: node.row.size for node in gone if node.row}
        for node in gone - self.literals.held_by.keys():
            for region, size in node.sizes.items():
                sizes[node.source][region] += size
        for node in (parts.keys() | removal.trimmed.keys()) - gone:
            count = parts.get(node, 0).bit_count() + removal.trimmed[node]
            whole = node.section.size if node.section else 0
            if not whole:
                continue
            shrunk[node] = min(count, whole)
            for region, size in node.sizes.items():
                # A linker that relaxes code makes a section smaller than its object has it.
                sizes[node.source][region] += min(count, whole) * min(size, whole) // whole
        self._add_literals(sizes, gone, cut, removal)
        referrers = self._collector.referrers
        dangling = [
            (node, offset, target)
            for node in {r for n in removal.nodes for r in referrers.get(n, ())} - gone
            for offset, target, _ in node.uses
            if target in removal.nodes and offset not in cut.get(node, ())
        ]
        # Sets of nodes have no fixed order, and the first of these is named to the user.
        dangling.sort(key=lambda use: (use[0].object, use[0].name, use[1]))
        return Loss(gone, sizes, dangling, shrunk, dict(cut))

    def _with_pool(self, node: SectionNode, mask: int) -> int:
        """The line table gives a pool to the line before it, but a word goes with its loads."""
        for word, loads in self.literals.pool_of(node).items():
            if all(mask >> load & 1 for load in loads):
                mask |= 15 << word
            else:
                mask &= ~(15 << word)
        return mask

    def _add_literals(
        self,
        sizes: dict[str | None, Counter[str]],
        gone: set[SectionNode],
        cut: dict[SectionNode, set[int]],
        removal: Removal,
    ) -> None:
        """A string goes with its section, or if a file that is compiled anew has no use for it."""
        literals = self.literals
        changed = {node.member for node in (*cut, *removal.nodes)}
        doubted = {literal for node in gone for literal in literals.held_by.get(node, ())}
        for node in (*gone, *cut):
            doubted.update(literals.used_by.get(node, {}).values())
        for literal in doubted:
            for holder, uses in literal.holders.items():
                if holder not in gone and not (
                    uses
                    and holder.member in changed
                    and all(user in gone or at in cut.get(user, ()) for user, at in uses)
                ):
                    break
            else:
                sizes[next(iter(literal.holders)).source][literal.region] += literal.size
