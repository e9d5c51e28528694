"""For `why`: the option that a definition or a reference stands under, and an option's cost."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from ...ledger.paths import PathNames
from ...ledger.references.graph import SectionNode
from ...ledger.references.image_graph import ImageGraph
from ...readers.conditions import holds, needed
from ...records.why import Answer, Guarded, Kept
from .estimator import Estimator
from .guarded import GuardedCode
from .retained import without
from .source_tree import SourceTree


class SourceOptions:
    def __init__(self, linked: ImageGraph, tree: SourceTree) -> None:
        self._estimator, self._tree = Estimator(linked, tree), tree
        self.options = tree.config.keys()

    def is_set(self, option: str) -> bool:
        return self._tree.config.get(option, "n") != "n"

    @cached_property
    def _stretches(self) -> dict[SectionNode, list[tuple[GuardedCode, str]]]:
        """Those that have a part in each section, shortest first, each with its option."""
        guarded, config = self._estimator.guarded, self._tree.config
        found = defaultdict(list)
        for condition, stretches in guarded.stretches.items() if guarded else ():
            names = needed(condition, config) if holds(condition, config) is not False else []
            option = next((name for name in names if config[name] == "y"), None)
            for stretch in stretches if option else ():
                tables = (node for node, _ in stretch.table_uses)
                for node in {*stretch.code, *stretch.definitions, *tables}:
                    found[node].append((stretch, option or ""))
        for pairs in found.values():
            pairs.sort(key=lambda pair: pair[0].guard.end - pair[0].guard.start)
        return found

    def of(self, node: SectionNode, referrer: SectionNode | None) -> str | None:
        return self._of_all_uses(node, [referrer] if referrer else [])

    def behind(
        self, node: SectionNode, referrers: Mapping[SectionNode, Sequence[SectionNode]]
    ) -> str | None:
        """The option that it stands under, or that the only thing in its file that uses it does."""
        while not (option := self._of_all_uses(node, referrers[node])):
            parent = node.parent
            if not parent or parent.source != node.source or len(referrers[node]) > 1:
                break
            node = parent
        return option

    def _of_all_uses(self, node: SectionNode, referrers: Iterable[SectionNode]) -> str | None:
        """The innermost option that its definition stands under, or all these references do."""
        for stretch, option in self._stretches.get(node, ()):
            if node in stretch.definitions:
                return option
        lists = [
            self._around(r, at) for r in referrers for at, target, _ in r.uses if target is node
        ]
        return (
            next((o for o in lists[0] if all(o in rest for rest in lists)), None) if lists else None
        )

    def _around(self, node: SectionNode, offset: int) -> list[str]:
        guarded = self._estimator.guarded
        loads = guarded.literals.pool_of(node).get(offset, [offset]) if guarded else []
        return [
            option
            for stretch, option in self._stretches.get(node, ())
            if node not in stretch.definitions
            if all(stretch.code.get(node, 0) >> at & 1 for at in loads)
            or (node, offset) in stretch.table_uses
        ]

    def with_cost(self, answer: Answer, count: int) -> Answer:
        """The answer about an option, with the cost that `options` gives it."""
        outcome = without(self._estimator, answer.name, self._tree.config)
        if not outcome:
            sizes: dict[str, int] = defaultdict(int, answer.sizes)
            for item in () if answer.sizes else self._estimator.sized.get(answer.name, ()):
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
            if len(largest) < count and not any(_holds(outer, found) for outer in largest):
                largest.append(found)
        return replace(
            answer,
            retained=estimate.saves,
            retained_files=tuple(files[:count]),
            rough_because=estimate.rough_because,
            unknown_because=estimate.how if estimate.saves is None else None,
            lines=tuple(largest),
        )


def _holds(outer: Guarded, inner: Guarded) -> bool:
    return outer.source == inner.source and outer.first_line <= inner.first_line <= outer.last_line
