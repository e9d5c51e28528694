"""What would leave an image under other values, and what would come in its place."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from ...ledger.lines import Lines
from ...ledger.references.archives import Archives
from ...ledger.references.graph import SectionNode
from ...ledger.references.image_graph import ImageGraph
from ...ledger.references.literals import Use
from ...ledger.references.removal import Loss, LossCounter, Removal
from ...readers.conditions import holds
from . import messages
from .frame_pointers import FramePointers
from .growth import Growth, NewCode
from .guarded import GuardedCode, GuardedLines
from .merged import MergedReferences
from .packing import Packing
from .printf import VARIANTS, swap_printf
from .redefined import Redefinitions, Unsized
from .resizing import Resizing
from .source_tree import SourceTree
from .switching import OFF, with_changes
from .wrapped_logs import WrappedLogs

_MADE_FOR = {
    "CONFIG_LOG_RUNTIME_FILTERING": ("log_dynamic_",),
    "CONFIG_PM_DEVICE": ("__pm_device_", "__pm_slot_"),
}
"""The variables that Zephyr's macros define for each module or device only under an option. Those
macros are too deep to expand."""
_WORD = re.compile(r"[A-Za-z_]\w*")
_ROUNDS = 4


class Effect(NamedTuple):
    changed: Mapping[str, str]
    loss: Loss
    off: list[GuardedCode]
    """The stretches that would be left out of files that stay."""
    added: list[NewCode]
    unsized: list[Unsized]
    seen: Counter[str]
    """The bytes that go, by region."""
    saves: Counter[str]
    """Those, less what is `added`."""
    methods: list[str]
    resizes: bool
    swaps_printf: bool


def nodes_by_source(linked: ImageGraph) -> dict[str | None, list[SectionNode]]:
    nodes = defaultdict(list)
    for node in linked.graph.nodes:
        nodes[node.source].append(node)
    return nodes


def _replaced_members(
    off: list[GuardedCode], on: list[GuardedCode]
) -> Iterator[tuple[SectionNode, int]]:
    """The members of structures for which the other branch of their `#if` has an array."""
    arrays = [stretch for stretch in on if "[" in stretch.text]
    for stretch in (stretch for stretch in off if stretch.members):
        others = (other for other in arrays if other.path == stretch.path)
        if any(_follows(o, stretch) or _follows(stretch, o) for o in others):
            yield from stretch.members


def _follows(branch: GuardedCode, other: GuardedCode) -> bool:
    """Whether only a directive lies between them."""
    return branch.first[0] == other.last[0] + 1


class Effects:
    """For an image whose references are known."""

    def __init__(self, linked: ImageGraph, tree: SourceTree, resizing: Resizing) -> None:
        self._linked, self._tree, self._resizing = linked, tree, resizing
        self._files_of, self._nodes_of = tree.files_by_option, nodes_by_source(linked)
        self._losses = LossCounter(linked)
        self.guarded = GuardedLines(Lines(linked.graph.nodes), self._losses.literals, tree)
        pairs = zip(linked.node_of, linked.image.items, strict=True)
        self._names = {n: item.symbol.partition(".")[0] for n, item in pairs if n and item.symbol}
        self._growth = Growth(tree, self.guarded.macros)
        self._wrapped_logs = WrappedLogs(self.guarded, tree)
        self._redefinitions = Redefinitions(self.guarded, tree.config, self._names)
        self._merged = MergedReferences(self.guarded, self._names)
        self._frame_pointers = FramePointers(linked.graph.nodes)
        self._archives = Archives(linked)
        self._packing = Packing(linked)

    def of(self, changed: Mapping[str, str]) -> Effect:
        """`changed` is all that Kconfig would change."""
        tree = self._tree
        values = with_changes(tree.config, changed)
        sources = {source for name in changed for source in self._files_of.get(name, ())}
        dropped = {source for source in sources if holds(tree.conditions[source], values) is False}
        removal = Removal({node for source in dropped for node in self._nodes_of.get(source, ())})
        paths = {tree.paths[source] for source in dropped}
        off, on = self.guarded.flipped(changed, values)
        off = [stretch for stretch in off if stretch.path not in paths]
        for stretch in off:
            stretch.take_out(removal)
        for option, prefixes in _MADE_FOR.items():
            if changed.get(option) == OFF:
                removal.nodes.update(
                    n for n, name in self._names.items() if name.startswith(prefixes)
                )
        trimmed = messages.trim_messages(self.guarded, self._failing, changed, values, removal)
        if any("_LOG" in name for name in changed):
            trimmed |= self._wrapped_logs.trim(values, removal)
        self._frame_pointers.free(removal)
        swapped = not VARIANTS.keys().isdisjoint(changed) and swap_printf(
            self._linked, changed, removal
        )
        resized, unsized = self._redefinitions.apply(changed, values, removal)
        for node, mask in _replaced_members(off, on):
            removal.parts[node] &= ~mask
            unsized.append(Unsized(node, self._names.get(node, node.name), mask.bit_count()))
        for node, size in self._resizing.saved(changed, resized).items():
            removal.trimmed[node] += size
            resized.add(node)

        loss = self._losses.loss(removal)
        is_stale = self._merged.keep(off, values, loss, removal)
        files = list(self._growth.new_files(changed, values))
        # What new code keeps can have new lines of its own.
        for _ in range(_ROUNDS):
            added = [*files, *self._growth.new_lines(on, off, loss.nodes, paths, values)]
            named = self._named_in(added)
            held = (named & loss.nodes) - removal.nodes
            if not (held or is_stale):
                break
            removal.held |= held
            loss, is_stale = self._losses.loss(removal), False
        if unasked := self._archives.left_out(removal, loss, dropped, named):
            removal.nodes |= unasked
            loss = self._losses.loss(removal)

        seen = Counter[str]()
        for sizes in loss.sizes.values():
            seen.update(sizes)
        for region, size in self._packing.gains(loss.shrunk).items():
            seen[region] = size
        saves = Counter(seen)
        saves[self.code_region] -= sum(code.size for code in added)
        resized -= loss.nodes
        methods = {
            "the files that would not be built": dropped,
            "the lines that would not be compiled": any(stretch.has_bytes for stretch in off),
            "the text and code that messages would lose": trimmed,
            "the size of the other printf in the C library": swapped,
            "the new sizes of buffers": resized,
        }
        return Effect(
            changed,
            loss,
            off,
            added,
            [one for one in unsized if one.node not in loss.nodes and one.node not in resized],
            seen,
            saves,
            [name for name, used in methods.items() if used]
            or ["the definitions that would change"],
            bool(resized),
            swapped,
        )

    def _named_in(self, added: Iterable[NewCode]) -> set[SectionNode]:
        """The sections that new code names."""
        named = set()
        for path, text in added:
            words = set(_WORD.findall(text))
            named |= {node for word in words if (node := self._linked.graph.defined(word))}
            if lines := self.guarded.lines.files.get(path):
                named |= {n for _, n, _ in lines.definitions if self._names.get(n) in words}
        return named

    @cached_property
    def _failing(self) -> list[Use]:
        """The calls that a failed assert makes."""
        linked = self._linked
        ends = set(map(linked.graph.defined, ("assert_print", "assert_post_action")))
        callers = {node for end in ends if end for node in linked.collector.referrers[end]}
        return [(node, at) for node in callers for at, target, _ in node.uses if target in ends]

    @cached_property
    def code_region(self) -> str:
        sizes: Counter[str] = Counter()
        for item in self._linked.image.items:
            sizes[item.region] += item.size if item.kind == "code" else 0
        return max(sizes, key=sizes.__getitem__, default="")
