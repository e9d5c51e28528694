"""The bytes that code and data use indirectly: merged strings, and words of literal pools."""

from __future__ import annotations

import sys
from array import array
from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from ...readers.elf import EM_ARM, SHF_EXECINSTR, SHF_STRINGS, STT_SECTION
from .footprint import SHARED, literals_in
from .graph import ReferenceGraph, SectionNode

Use = tuple[SectionNode, int]
"""A relocation: its section, and its offset there."""


@dataclass(eq=False, slots=True)
class Literal:
    """A string or a constant, which the image has once however many sections hold it."""

    content: bytes
    region: str
    size: int
    holders: dict[SectionNode, list[Use]] = field(default_factory=dict)
    """The uses of its copy in each section."""


class Literals:
    def __init__(self, graph: ReferenceGraph) -> None:
        self.held_by: dict[SectionNode, list[Literal]] = {}
        """For each section of literals, whose bytes are counted here and not as a node's."""
        self.used_by: dict[SectionNode, dict[int, Literal]] = defaultdict(dict)
        """By the offset of the relocation."""
        self._pools: dict[SectionNode, dict[int, list[int]]] = {}
        starts = self._read(graph)
        for node in graph.nodes:
            uses = [use for use in node.uses if use[1] in starts]
            if not uses or not node.member or not node.section:
                continue
            symbols = node.member.symbols
            addends = graph.relocations[node.member].addends(node.section.number)
            for offset, target, index in uses:
                symbol = symbols[index]
                at = symbol.address + (addends.get(offset, 0) if symbol.type == STT_SECTION else 0)
                literal = self.held_by[target][max(0, bisect_right(starts[target], at) - 1)]
                literal.holders[target].append((node, offset))
                self.used_by[node][offset] = literal

    def _read(self, graph: ReferenceGraph) -> dict[SectionNode, list[int]]:
        """Returns where each section's literals start."""
        pooled = [node for node in graph.nodes if node.merged or node.name == SHARED]
        regions = Counter(region for node in pooled for region in node.sizes)
        if not regions:
            return {}
        known: dict[bytes, Literal] = {}
        strings, starts = set(), {}
        for node in pooled:
            held = self.held_by[node] = []
            if not node.member or not node.section:
                continue
            region = next(iter(node.sizes), None) or regions.most_common(1)[0][0]
            is_text, step = bool(node.section.flags & SHF_STRINGS), node.section.alignment or 1
            found = list(literals_in(node.member.content(node.section), node.name))
            for _, content in found:
                size = -(-(len(content) + is_text) // step) * step
                held.append(known.setdefault(content, Literal(content, region, size)))
                held[-1].holders.setdefault(node, [])
                if is_text and step == 1:
                    strings.add(content[::-1])
            if found:
                starts[node] = [at for at, _ in found]
        for short, longer in pairwise(sorted(strings)):
            if longer.startswith(short):  # The linker stores it as the end of the other.
                known[short[::-1]].size = 0
        return starts

    def pool_of(self, node: SectionNode) -> dict[int, list[int]]:
        """The offset of each word among a function's Thumb code, with those of its loads."""
        if node not in self._pools:
            member, section = node.member, node.section
            is_thumb = member and member.machine == EM_ARM and member.byte_order == "<"
            if member and section and is_thumb and section.flags & SHF_EXECINSTR:
                self._pools[node] = thumb_pool(member.content(section))
            else:
                self._pools[node] = {}
        return self._pools[node]


def thumb_pool(code: bytes) -> dict[int, list[int]]:
    """`code` starts at a multiple of four."""
    halves = array("H", code[: len(code) & ~1])
    if sys.byteorder == "big":
        halves.byteswap()
    pool: dict[int, list[int]] = {}
    at, end = 0, 2 * len(halves) - 2
    while at < end:
        half = halves[at >> 1]
        word, size = 0, 4 if half >= 0xE800 else 2
        if at in pool:
            size = 4
        elif half >> 11 == 9:  # ldr Rt, [pc, #imm8]
            word = (at + 4 & ~3) + 4 * (half & 0xFF)
        elif half == 0xF8DF:  # ldr.w Rt, [pc, #imm12]
            word = (at + 4 & ~3) + (halves[(at >> 1) + 1] & 0xFFF)
        if 0 < word <= len(code) - 4:
            pool.setdefault(word, []).append(at)
        at += size
    return pool
