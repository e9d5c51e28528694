"""What would leave the image with a part of it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set

from .graph import ReferenceGraph, SectionNode


class Collector:
    """Repeats the linker's garbage collection, but only below what a removal touches."""

    def __init__(self, graph: ReferenceGraph) -> None:
        self.referrers = referrers_of(graph)
        self._children: dict[SectionNode, list[SectionNode]] = defaultdict(list)
        for node in graph.nodes:
            if node.parent:
                self._children[node.parent].append(node)

    def leaving_with(
        self,
        removed: Set[SectionNode],
        broken: Mapping[SectionNode, Set[SectionNode]] | None = None,
        held: Set[SectionNode] = frozenset(),
    ) -> set[SectionNode]:
        """The `removed` nodes, and those that no root reaches without them. `broken` has, for a
        node that stays, the nodes that it no longer refers to. The `held` nodes count as roots."""
        broken = broken or {}
        # Only a node whose shortest chain to a root is cut can be lost.
        order = list(removed)
        for node, targets in broken.items():
            order += (target for target in targets if target.parent is node)
        doubted = set(order)
        for node in order:
            children = [child for child in self._children.get(node, ()) if child not in doubted]
            doubted.update(children)
            order += children
        # Of those, a node stays if it is a root, or if a node that stays refers to it.
        saved = [
            node
            for node in doubted - removed
            if node.root
            or node in held
            or any(
                referrer not in doubted and node not in broken.get(referrer, ())
                for referrer in self.referrers.get(node, ())
            )
        ]
        doubted.difference_update(saved)
        for node in saved:
            reached = (node.edges.keys() & doubted) - removed - broken.get(node, set())
            doubted -= reached
            saved += reached
        return doubted


def size_of(nodes: Iterable[SectionNode]) -> dict[str, int]:
    sizes: Counter[str] = Counter()
    for node in nodes:
        sizes.update(node.sizes)
    return dict(sorted(sizes.items()))


def referrers_of(graph: ReferenceGraph) -> dict[SectionNode, list[SectionNode]]:
    referrers: dict[SectionNode, list[SectionNode]] = defaultdict(list)
    for node in graph.nodes:
        for target in node.edges:
            referrers[target].append(node)
    return referrers


def retained_by_each(graph: ReferenceGraph) -> dict[SectionNode, Counter[str]]:
    """What each node retains by itself: the bytes below it in the dominator tree, which is found
    as in Cooper, Harvey and Kennedy, "A Simple, Fast Dominance Algorithm"."""
    order = _postorder([node for node in graph.nodes if node.root])
    number = {node: position for position, node in enumerate(order)}
    top = len(order)  # above every root
    referrers = referrers_of(graph)
    dominator = [top if node.root else -1 for node in order] + [top]
    changed = True
    while changed:
        changed = False
        for node in reversed(order):
            if node.root:
                continue
            found = -1
            for referrer in referrers[node]:
                other = number[referrer]
                if dominator[other] < 0:
                    continue
                found = other if found < 0 else found
                while found != other:
                    found, other = dominator[min(found, other)], max(found, other)
            if found >= 0 and dominator[number[node]] != found:
                dominator[number[node]], changed = found, True
    sizes = {node: Counter(node.sizes) for node in order}
    for position, node in enumerate(order):
        if dominator[position] != top:
            sizes[order[dominator[position]]].update(sizes[node])
    return sizes


def _postorder(roots: Sequence[SectionNode]) -> list[SectionNode]:
    order: list[SectionNode] = []
    seen: set[SectionNode] = set()
    for root in roots:
        stack = [] if root in seen else [(root, iter(root.edges))]
        seen.add(root)
        while stack:
            targets = stack[-1][1]
            if target := next((t for t in targets if t not in seen), None):
                seen.add(target)
                stack.append((target, iter(target.edges)))
            else:
                order.append(stack.pop()[0])
    return order
