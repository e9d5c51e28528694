"""What other values of numeric options would do to stacks, pools and arrays."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from ...ledger.references.graph import SectionNode
from ...ledger.references.image_graph import ImageGraph
from ...readers.kconfig import config_int
from ...records.options import SizedItem
from .sizing import sized_items
from .source_tree import SourceTree
from .switching import OFF


class Resizing:
    def __init__(self, linked: ImageGraph, tree: SourceTree) -> None:
        self._tree = tree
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
        settled: Collection[SectionNode],
    ) -> dict[SectionNode, int]:
        """The bytes that each variable would lose, unless it is `settled` already.

        An item of less than twice an option's value is taken to be that many bytes and a fixed
        overhead. A larger one is taken to be in proportion to the value."""
        ratios = self._ratios(changed)
        sizes: dict[SizedItem, float] = {}
        for name, (old, new) in ratios.items():
            for item in self.sized.get(name, ()):
                size = sizes.get(item, item.size)
                if new or item.size < 2 * old:
                    sizes[item] = size + new - old if item.size < 2 * old else size * new / old
        saved = {}
        for item, size in sizes.items():
            if (node := self._node_of.get((item.symbol, item.source))) and node not in settled:
                saved[node] = item.size - round(size)
        return saved
