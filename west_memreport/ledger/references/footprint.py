"""The ledger's bytes, handed to the nodes of the reference graph."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...readers.maps.link_map import MapSection, Row
from ...records.report import Item
from ..kinds import MERGED
from ..link import Link
from .graph import ReferenceGraph, SectionNode

SHARED = "(shared literals)"
_LITERAL = re.compile(rb"[^\0]+")


def weigh(graph: ReferenceGraph, link: Link, items: Sequence[Item]) -> list[SectionNode | None]:
    """Fill in each node's sizes, items and source. Returns each item's node."""
    assert link.map
    holders: dict[bytes, list[SectionNode]] = defaultdict(list)
    for node in graph.nodes:
        if node.merged and node.member and node.section:
            for _, literal in literals_in(node.member.content(node.section), node.name):
                holders[literal].append(node)
    spans: dict[str, list[tuple[int, int, SectionNode]]] = defaultdict(list)
    shared: dict[tuple[SectionNode, ...], SectionNode] = {}
    for section in link.map.sections:
        for start, end, nodes in _spans(graph, link, section, holders):
            node = nodes[0] if len(nodes) == 1 else shared.get(nodes) or _share(graph, nodes)
            shared[nodes] = node
            spans[section.name].append((start, end, node))
    starts = {name: [span[0] for span in group] for name, group in spans.items()}
    by_ending = {name.rpartition("/")[2]: name for name in spans}

    of_item: list[SectionNode | None] = []
    for index, item in enumerate(items):
        name = item.section if item.section in spans else by_ending.get(item.section or "", "")
        start = item.address if item.run_address is None else item.run_address
        end = start + item.size
        position = max(0, bisect_right(starts.get(name or "", ()), start) - 1)
        group, owner = spans.get(name or "", []), None
        while position < len(group) and group[position][0] < end:
            first, last, node = group[position]
            position += 1
            if (overlap := min(last, end) - max(first, start)) > 0:
                node.sizes[item.region] = node.sizes.get(item.region, 0) + overlap
                owner = owner or (node if node.row or node.section else node.parent)
        if owner and item.kind != "padding":
            owner.items.append(index)
        of_item.append(owner if item.kind != "padding" else None)
    _name_sources(graph, items)
    return of_item


def literals_in(data: bytes, section_name: str) -> Iterator[tuple[int, bytes]]:
    if constants := re.search(r"\.cst([1-9]\d*)", section_name):
        width = int(constants[1])
        return ((at, data[at : at + width]) for at in range(0, len(data), width))
    return ((match.start(), match[0]) for match in _LITERAL.finditer(data))


def _spans(
    graph: ReferenceGraph, link: Link, section: MapSection, holders: dict[bytes, list[SectionNode]]
) -> Iterator[tuple[int, int, tuple[SectionNode, ...]]]:
    """Address ranges in order, each with the nodes that need it. Alignment goes with what follows
    it, and a merged literal with every section that has it."""
    start = section.address
    for row in section.rows:
        if not row.size or row.role == "fill":
            continue
        node = graph.of_row.get(row)
        end = row.address + row.size
        content = _content(link, row)
        literals = list(literals_in(content, row.name)) if content else []
        for (_, literal), (following, _) in zip(
            literals, [*literals[1:], (row.size, b"")], strict=False
        ):
            nodes = dict.fromkeys(holders.get(literal) or ([node] if node else []))
            if nodes:
                yield start, row.address + following, tuple(nodes)
            start = row.address + following
        if node and start < end:
            yield start, end, (node,)
        start = end


def _content(link: Link, row: Row) -> bytes:
    is_pool = (".str" in row.name or ".cst" in row.name) and MERGED.search(row.name)
    return link.elf.read(row.address, row.size) if link.elf and is_pool else b""


def _share(graph: ReferenceGraph, holders: tuple[SectionNode, ...]) -> SectionNode:
    """A node for literals that stay for as long as any of their holders does."""
    node = SectionNode(SHARED, "", parent=holders[0], depth=holders[0].depth + 1)
    for holder in holders:
        holder.edges[node] = 0
    graph.nodes.append(node)
    return node


def _name_sources(graph: ReferenceGraph, items: Sequence[Item]) -> None:
    """A section that takes no room has the source of the rest of its object."""
    of_member = {}
    for node in graph.nodes:
        node.source = next((items[i].source for i in node.items if items[i].source), None)
        if node.member and node.source and not node.merged:
            of_member[node.member] = node.source
    for node in graph.nodes:
        if node.member:
            node.source = of_member.get(node.member, node.source)
