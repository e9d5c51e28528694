"""What a region of variables would gain, given that alignment takes some bytes and frees others."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ...base.sizes import round_up
from ...ledger.references.graph import SectionNode
from ...ledger.references.image_graph import ImageGraph


class _Placed(NamedTuple):
    node: SectionNode
    size: int
    alignment: int
    opens_section: int
    """The alignment of the output section that it is the first of, or else 1."""
    gap: int
    """The bytes before it that alignment does not explain."""


class Packing:
    """Of each region that holds variables and no code."""

    def __init__(self, linked: ImageGraph) -> None:
        sections: dict[str, dict[str | None, dict[SectionNode, None]]] = defaultdict(dict)
        with_code = {item.region for item in linked.image.items if item.kind == "code"}
        with_variables = {item.region for item in linked.image.items if item.kind == "bss"}
        for item, node in zip(linked.image.items, linked.node_of, strict=True):
            if node and item.run_address is None and item.region in with_variables - with_code:
                sections[item.region].setdefault(item.section, {})[node] = None
        self._regions = {region: _placed(found) for region, found in sections.items()}

    def gains(self, shrunk: Mapping[SectionNode, int]) -> dict[str, int]:
        """By region, if the linker laid its sections out again with these bytes taken from each."""
        gains = {}
        for region in self._regions.keys() & {r for node in shrunk for r in node.sizes}:
            start, end, placed = self._regions[region]
            for node, size, alignment, opens_section, gap in placed:
                left = size - shrunk.get(node, 0)
                start = round_up(start, max(opens_section, alignment if left else 1)) + gap + left
            gains[region] = end - start
        return gains


def _placed(
    sections: Mapping[str | None, Mapping[SectionNode, None]],
) -> tuple[int, int, list[_Placed]]:
    """Where the first section starts and the last one ends, and each in its order."""
    rows = []
    for nodes in sections.values():
        own = [
            (n.row.address, n.row.size, n.section.alignment or 1, n)
            for n in nodes
            if n.row and n.section
        ]
        strictest = max((alignment for _, _, alignment, _ in own), default=1)
        rows += [(*row, 1 if index else strictest) for index, row in enumerate(own)]
    rows.sort(key=lambda row: row[0])
    start = end = rows[0][0] if rows else 0
    placed = []
    for address, size, alignment, node, opens_section in rows:
        gap = address - round_up(end, max(alignment, opens_section))
        placed.append(_Placed(node, size, alignment, opens_section, gap))
        end = address + size
    return start, end, placed
