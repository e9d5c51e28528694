"""What other values of numeric options would do to stacks, pools and arrays."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from ...ledger.references.graph import SectionNode
from ...ledger.references.image_graph import ImageGraph
from ...ledger.references.removal import Removal
from ...readers.kconfig import config_int
from ...records.options import SizedItem
from .guarded import GuardedLines
from .sizing import sized_items
from .source_tree import SourceTree
from .switching import OFF

_BOUND = re.compile(r"\[\s*(\w+)\s*(?:\+\s*\d+\s*)?\]")


class Resizing:
    def __init__(self, linked: ImageGraph, tree: SourceTree) -> None:
        self._tree = tree
        self._bounded: dict[str, list[tuple[SectionNode, int]]] | None = None
        self.sized = sized_items(linked.image.items, tree)
        pairs = zip(linked.image.items, linked.node_of, strict=True)
        self._node_of = {(item.symbol, item.source): node for item, node in pairs if item.symbol}

    def _ratios(self, changed: Mapping[str, str]) -> dict[str, tuple[int, int]]:
        """Each number's old and new value. One that is no longer set sizes nothing."""
        olds = {name: config_int(self._tree.config, name) for name in changed}
        news = {name: 0 if changed[name] == OFF else config_int(changed, name) for name in changed}
        return {n: (old, new) for n, old in olds.items() if old and (new := news[n]) is not None}

    def saved(
        self,
        changed: Mapping[str, str],
        guarded: GuardedLines | None,
        removal: Removal,
        gone: Collection[SectionNode],
    ) -> Counter[str]:
        """An item of less than twice an option's value is taken to be that many bytes and a fixed
        overhead. A larger one is taken to be in proportion to the value."""
        ratios = self._ratios(changed)
        sizes: dict[SizedItem, float] = {}
        for name, (old, new) in ratios.items():
            for item in self.sized.get(name, ()):
                size = sizes.get(item, item.size)
                if new or item.size < 2 * old:
                    sizes[item] = size + new - old if item.size < 2 * old else size * new / old
        saved: Counter[str] = Counter()
        whole = set()
        for item, size in sizes.items():
            whole.add(node := self._node_of.get((item.symbol, item.source)))
            if node not in gone:
                regions = list(node.sizes) if node else [item.region]
                for region in regions:
                    saved[region] += item.size - round(size)
        for name, (old, new) in ratios.items():
            if not guarded or not new:
                continue
            for node, mask in self._members(guarded).get(name, ()):
                if node not in gone and node not in whole:
                    left = (mask & ~removal.parts.get(node, 0)).bit_count()
                    saved.update(dict.fromkeys(node.sizes, left - left * new // old))
        return saved

    def _members(self, guarded: GuardedLines) -> dict[str, list[tuple[SectionNode, int]]]:
        """The bytes of the arrays in structures, by the option that is their length."""
        if self._bounded is None:
            self._bounded = defaultdict(list)
            for path, lines in guarded.lines.files.items():
                for line, parts in lines.members.items():
                    for word in _BOUND.findall(guarded.macros.file(path).line(line)):
                        self._bounded[guarded.macros.value(word, path) or ""] += parts
        return self._bounded
