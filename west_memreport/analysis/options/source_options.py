"""For `why`: the option that a definition or a reference stands under, and an option's cost."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from ...ledger.lines import Lines
from ...ledger.paths import PathNames
from ...ledger.references.graph import SectionNode
from ...ledger.references.image_graph import ImageGraph
from ...ledger.references.literals import Literals
from ...readers.conditions import Condition, holds, needed
from ...readers.elf import Elf
from ...records.why import Answer, Guarded, Kept
from .estimator import Estimator
from .guarded import GuardedCode, GuardScanner
from .retained import why_unknown, without
from .source_tree import SourceTree


class SourceOptions:
    """An answer names few sections, so only the line tables of their object files are read."""

    def __init__(self, linked: ImageGraph, tree: SourceTree) -> None:
        self._linked, self._tree = linked, tree
        self.options = tree.config.keys()
        self._unread: dict[Elf | None, list[SectionNode]] = defaultdict(list)
        if linked.measures:
            for node in linked.graph.nodes:
                self._unread[node.member].append(node)
        self._guarded: dict[SectionNode, list[tuple[GuardedCode, str]]] = defaultdict(list)

    def is_set(self, option: str) -> bool:
        return self._tree.config.get(option, "n") != "n"

    @cached_property
    def _estimator(self) -> Estimator:
        return Estimator(self._linked, self._tree)

    @cached_property
    def _scanner(self) -> GuardScanner:
        graph = self._linked.graph
        # Without Ninja's log, only the line tables tell which headers were read.
        headers = self._tree.headers or Lines(graph.nodes).named_files()
        return GuardScanner(self._tree, Literals(graph), headers)

    def _guarded_in(self, node: SectionNode) -> list[tuple[GuardedCode, str]]:
        """The guarded code that has a part in a section, shortest first, each with its option."""
        if siblings := self._unread.pop(node.member, None):
            found = self._scanner.guarded_code(Lines(siblings))
            for stretch in sorted(found, key=lambda code: code.guard.end - code.guard.start):
                if option := self._option_of(stretch.guard.condition):
                    tables = (table for table, _ in stretch.table_uses)
                    for holder in {*stretch.code, *stretch.definitions, *tables}:
                        self._guarded[holder].append((stretch, option))
        return self._guarded[node]

    def _option_of(self, condition: Condition) -> str | None:
        """The outermost option that is on, and without which the condition would be false."""
        config = self._tree.config
        if holds(condition, config) is False:
            return None
        return next((name for name in needed(condition, config) if config[name] == "y"), None)

    def of(self, node: SectionNode, referrer: SectionNode | None) -> str | None:
        return self._of_all_uses(node, [referrer] if referrer else [])

    def behind(
        self, node: SectionNode, referrers: Mapping[SectionNode, Sequence[SectionNode]]
    ) -> str | None:
        """The option that a section stands under. Failing that, that of its only user in the same
        file, and so on."""
        while not (option := self._of_all_uses(node, referrers[node])):
            parent = node.parent
            if not parent or parent.source != node.source or len(referrers[node]) > 1:
                break
            node = parent
        return option

    def _of_all_uses(self, node: SectionNode, referrers: Iterable[SectionNode]) -> str | None:
        """The innermost option that its definition stands under, or all these references do."""
        for stretch, option in self._guarded_in(node):
            if node in stretch.definitions:
                return option
        shared: list[str] | None = None
        for referrer in referrers:
            for offset in (at for at, target, _ in referrer.uses if target is node):
                around = self._around(referrer, offset)
                shared = around if shared is None else [name for name in shared if name in around]
                if not shared:
                    return None
        return shared[0] if shared else None

    def _around(self, node: SectionNode, offset: int) -> list[str]:
        """The options that a reference stands under, innermost first."""
        if not self._guarded_in(node):
            return []
        loads = self._scanner.literals.pool_of(node).get(offset, [offset])
        return [
            option
            for stretch, option in self._guarded_in(node)
            if node not in stretch.definitions
            if all(stretch.code.get(node, 0) >> at & 1 for at in loads)
            or (node, offset) in stretch.table_uses
        ]

    def with_cost(self, answer: Answer, count: int) -> Answer:
        """The answer about an option, with the cost that `options` gives it."""
        outcome = without(self._estimator, answer.name, self._tree.config)
        if not outcome:
            sizes: dict[str, int] = defaultdict(int, answer.sizes)
            if not answer.sizes:
                for item in self._estimator.sized.get(answer.name, ()):
                    sizes[item.region] += item.size
            reason = "it is a number or a string, and cannot be turned off"
            return replace(
                answer, sizes=dict(sizes), retained=None, retained_files=(), unknown_because=reason
            )
        estimate, names = outcome.estimate, PathNames.of_build(self._tree.files)
        own = {
            s
            for s, condition in self._tree.conditions.items()
            if answer.name in needed(condition, self._tree.config)[-1:]
        }
        files = [
            Kept(source, dict(sorted((+sizes).items())))
            for source, sizes in outcome.loss.sizes.items()
            if source and source not in own and sizes.total() and estimate.saves is not None
        ]
        files.sort(key=lambda kept: (-sum(kept.sizes.values()), kept.source))
        lines = [
            Guarded(
                names.source(s.path), *s.line_numbers, sum(m.bit_count() for m in s.code.values())
            )
            for s in outcome.stretches
            if s.code
        ]
        lines.sort(key=lambda found: (-found.code, found.source, found.first_line))
        largest: list[Guarded] = []
        for found in lines:
            if len(largest) < count and not any(_contains(outer, found) for outer in largest):
                largest.append(found)
        return replace(
            answer,
            retained=estimate.saves,
            retained_files=tuple(files[:count]),
            rough_because=estimate.rough_because,
            unknown_because=why_unknown(estimate),
            lines=tuple(largest),
        )


def _contains(outer: Guarded, inner: Guarded) -> bool:
    return outer.source == inner.source and outer.first_line <= inner.first_line <= outer.last_line
