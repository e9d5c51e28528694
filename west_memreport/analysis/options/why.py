"""Why a symbol, a file or an option's code is in an image."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ...base.errors import nearest
from ...ledger.references.graph import LTO, NO_OBJECT, UNSEEN, SectionNode
from ...ledger.references.image_graph import ImageGraph
from ...ledger.references.retention import size_of
from ...records.report import Item
from ...records.why import Answer, Kept, Step, Subject

if TYPE_CHECKING:
    from .source_options import SourceOptions

_LARGEST = 5
_MAX_ANSWERS = 10
_Groups = dict[tuple[str, Subject, str | None], list[int]]
"""The items of each answer, by its name, its subject and its source file."""


class Inquiry:
    """Questions about one image. `owner` has each source file's option, and `in_source` knows
    the options inside files, if the sources are at hand."""

    def __init__(
        self, linked: ImageGraph, owner: Mapping[str, str], in_source: SourceOptions | None = None
    ) -> None:
        self._in_source = in_source
        self._linked, self._owner, self._items = linked, owner, linked.image.items

    def answers(self, name: str) -> list[Answer]:
        """One for each symbol of that name, else for each file or folder whose path ends so."""
        groups = self._symbols_named(name) or self._files_named(name)
        option = "CONFIG_" + name.removeprefix("CONFIG_")
        if not groups and self._in_source and self._in_source.is_set(option):
            groups[option, "option", None] = []
        largest = sorted(groups.items(), key=lambda g: -sum(self._items[i].size for i in g[1]))
        return [self._answer(*key, indices) for key, indices in largest[:_MAX_ANSWERS]]

    def _symbols_named(self, name: str) -> _Groups:
        groups: _Groups = defaultdict(list)
        wanted = {name, self._linked.graph.aliases.get(name, name)}
        for index, item in enumerate(self._items):
            if item.symbol and not wanted.isdisjoint(_names_of(item)):
                groups[item.name, "symbol", item.source].append(index)
        return groups

    def _files_named(self, name: str) -> _Groups:
        """The files of the option of that name, or those whose path ends so."""
        groups: _Groups = defaultdict(list)
        path = "/" + name.replace("\\", "/").removeprefix("./").strip("/")
        for index, item in enumerate(self._items):
            if self._owner.get(item.source or "") in (name, f"CONFIG_{name}"):
                groups[self._owner[item.source or ""], "option", None].append(index)
            elif file := _file_named(item, path):
                groups[file, "file", file].append(index)
        return groups

    def suggestions(self, name: str) -> list[str]:
        known = {item.name for item in self._items if item.symbol}
        known |= {item.source.rpartition("/")[2] for item in self._items if item.source}
        known |= {*self._owner.values(), *(self._in_source.options if self._in_source else ())}
        containing = sorted(
            (k for k in known if name.lower() in k.lower()), key=lambda k: (len(k), k)
        )
        return list(dict.fromkeys([*nearest(name, known, 3, 0.75), *containing[:5]]))

    def _answer(
        self, name: str, subject: Subject, source: str | None, indices: Sequence[int]
    ) -> Answer:
        linked = self._linked
        sizes: dict[str, int] = defaultdict(int)
        nodes: dict[SectionNode, int] = {}
        for index in indices:
            sizes[self._items[index].region] += self._items[index].size
            if node := linked.node_of[index]:
                nodes.setdefault(node, index)
        first = min(nodes, key=lambda node: (node.depth, -sum(node.sizes.values())), default=None)
        chain, root = [], None
        if first:
            chain, root = [self._step(first, nodes[first], first.parent)], first.root
            node = first
            while parent := node.parent:
                index_there = linked.item_at(parent, parent.edges[node])
                chain.insert(0, self._step(parent, index_there, parent.parent))
                node, root = parent, parent.root
        referrers = linked.collector.referrers
        others = {
            self._step(referrer, linked.item_at(referrer, referrer.edges[node]))
            for node in nodes
            for referrer in referrers[node]
            if referrer not in nodes and (subject == "symbol" or not node.merged)
        }
        shown = {(step.name, step.source) for step in chain[-2:-1]}
        others = {step for step in others if (step.name, step.source) not in shown}
        leaving = None
        if nodes and linked.measures:
            gone = linked.collector.leaving_with(set(nodes))
            leaving = [node for node in linked.graph.nodes if node in gone]
        by_source: dict[str | None, list[SectionNode]] = defaultdict(list)
        for node in leaving or ():
            if node not in nodes and node.sizes and node.source:
                by_source[node.source].append(node)
        files = [Kept(file, size_of(group)) for file, group in by_source.items()]
        files.sort(key=lambda kept: -sum(kept.sizes.values()))
        option = self._owner.get(source or "")
        if subject == "symbol" and first and self._in_source:
            option = self._in_source.behind(first, referrers) or option
        through = None if option else self._nearest_with_option(chain)
        answer = Answer(
            image=linked.image.name,
            name=name,
            subject=subject,
            source=source,
            sizes=dict(sorted(sizes.items())),
            root=root,
            reaches_root=root not in (None, LTO, NO_OBJECT, UNSEEN),
            chain=tuple(chain),
            other_referrers=tuple(sorted(others, key=lambda step: (step.source or "", step.name))),
            retained=None if leaving is None else size_of(leaving),
            retained_files=tuple(files[:_LARGEST]),
            option=(through.under or through.option) if through else option,
            option_through=through.name if through and through is not chain[-1] else None,
        )
        if subject != "option" or not self._in_source:
            return answer
        return self._in_source.with_cost(
            replace(answer, option=None, option_through=None), _LARGEST
        )

    def _nearest_with_option(self, chain: Sequence[Step]) -> Step | None:
        """The last step that has an option. The search ends at the application, which needs none,
        and passes over the option of the startup code, which every chain from the entry has."""
        entry = self._linked.graph.entry
        startup = self._owner.get(entry.source or "") if entry else None
        for step in reversed(chain):
            if (step.under or step.option or startup) != startup:
                return step
            if (step.source or "").startswith("app/"):
                break
        return None

    def _step(
        self, node: SectionNode, index: int | None, referrer: SectionNode | None = None
    ) -> Step:
        item = None if index is None else self._items[index]
        source = item.source if item else node.source
        symbols = {self._items[i].symbol for i in node.items} - {None}
        return Step(
            item.name if item else f"(section {node.name})",
            source,
            self._owner.get(source or ""),
            node.name if len(symbols) > 1 and node.section else None,
            self._in_source.of(node, referrer) if self._in_source else None,
        )


def _names_of(item: Item) -> Iterator[str]:
    """As linked, as shown, without a C++ function's parameters, and without `.constprop.0`."""
    yield from (item.symbol or "", item.name, *item.aliases)
    yield item.name.partition("(")[0].strip()
    yield (item.symbol or "").partition(".")[0]


def _file_named(item: Item, ending: str) -> str | None:
    source = f"/{item.source or item.object}/"
    if (at := source.rfind(ending + "/")) >= 0 and (item.source or item.object):
        return source[1 : at + len(ending)]
    # A path from further up than the report's names start, such as an absolute one.
    inner = (item.source or "").partition("/")[2]
    if item.source and ending.endswith(f"/{inner if item.source[:4] == 'app/' else item.source}"):
        return item.source
    member = (item.object or "").rstrip(")").replace("(", "/")
    return item.source or item.object if f"/{member}".endswith(ending) else None
