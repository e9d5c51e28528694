"""The variables of a full region, in the sets that can only move together."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ...ledger.references.graph import SectionNode
from ...ledger.references.image_graph import ImageGraph
from ...records.report import Item
from ..options.source_tree import SourceTree
from ..source_advice.wording import few

_SECTION = re.compile(r"\.(bss|data|noinit|rodata)\.")
_STAYS = re.compile(r"zephyr/(kernel|arch|soc|boards|drivers)/|build/|toolchain/|.*segger", re.I)
"""The variables of these are needed before memory is set up, or are looked for by a debugger."""
_SMALLEST = 256


class Group(NamedTuple):
    kind: str
    source: str
    items: list[Item]
    nodes: list[SectionNode]

    @property
    def what(self) -> str:
        largest_first = sorted(self.items, key=lambda item: -item.size)
        return f"{few([item.name for item in largest_first])} ({self.source})"

    @property
    def size(self) -> int:
        return sum(item.size for item in self.items)


def can_filter(tree: SourceTree) -> bool:
    """Before Zephyr 4.1, only a whole file's variables can be relocated."""
    return "FILTER" in tree.read(f"{tree.zephyr}/scripts/build/gen_relocate_app.py").upper()


def groups_in(full: Collection[str], linked: ImageGraph, tree: SourceTree) -> Iterator[Group]:
    # A stack's section is named by a counter, which any edit of its file can change.
    alone = ("rodata", "bss", "data") if can_filter(tree) else ("rodata",)
    members: dict[tuple[str, ...], list[tuple[Item, SectionNode]]] = defaultdict(list)
    for item, node in zip(linked.image.items, linked.node_of, strict=True):
        section = _SECTION.match(node.name) if node and not node.merged else None
        if not (node and section and item.source in tree.paths and item.source):
            continue
        if item.region not in full or item.run_address is not None:
            continue
        kind = section[1]
        if kind == "noinit" or not _STAYS.match(item.source):
            own = node.name if kind in alone else ""
            members[kind, item.source, item.region, own].append((item, node))
    for (kind, source, _, _), pairs in members.items():
        nodes = list(dict.fromkeys(node for _, node in pairs))
        group = Group(kind, source, [item for item, _ in pairs], nodes)
        if group.size >= _SMALLEST:
            yield group
