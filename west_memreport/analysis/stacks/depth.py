"""The deepest path from each node of the call graph.

Where calls form cycles, a few functions are chosen that break them all, and a path may pass each of
those once. That covers every path on which no function repeats.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

from ...records.stacks import Fact
from .code.routine import Routine
from .graph import GUESSED, Edge, Node
from .pointers.contexts import Bindings
from .work import Work

_MOST_STATES, _MOST_HEADS, _MOST_WAYS = 20_000, 64, 2_000_000
_MOST_IN_KNOWN_CYCLE = 8
_T = TypeVar("_T")
_Function = tuple[Routine, Bindings]
"""With other pointers to call through, a function counts as another: a loop over a list whose
callback loops over a second list is no recursion."""
_Callees = Mapping[_Function, list[_Function]]


class Path(NamedTuple):
    """A linked list, so that paths share their ends."""

    depth: int
    node: Node | None
    """None for bytes that stand for more rounds of a recursion than are listed."""
    edge: Edge | None
    rest: Path | None

    def steps(self) -> Iterator[Path]:
        step: Path | None = self
        while step:
            yield step
            step = step.rest


class Cycle(NamedTuple):
    members: list[Routine]
    heads: list[Routine]
    """The functions that break its cycles. Those with a stated depth come first."""
    stated: set[Routine]


class Depths:
    """The deepest paths from some roots. `rounds` tells how often a function is on the stack at
    most, by its address, where that is stated."""

    def __init__(
        self, roots: Iterable[Node], fatal: bool, rounds: Mapping[int, Fact], work: Work
    ) -> None:
        self.fatal, self._rounds, self._work = fatal, rounds, work
        self.paths: dict[Node, Path] = {}
        self.cycles: dict[Node, Cycle] = {}
        variants: dict[_Function, list[Node]] = {}
        for node in self.reachable(roots):
            variants.setdefault(_function(node), []).append(node)
        callees = {
            function: list(dict.fromkeys(_function(e.node) for n in nodes for e in self._edges(n)))
            for function, nodes in variants.items()
        }
        for group in _components(variants, callees.__getitem__):
            nodes = [node for function in group for node in variants[function]]
            ends = {node: self._leave(node) for node in nodes}
            if len(group) == 1 and group[0] not in callees[group[0]]:
                self.paths.update(ends)
            else:
                self._solve(group, callees, ends)

    def is_users(self, head: Routine) -> bool:
        """Whether the user has stated how deep a function recurses. Our own depths are limits."""
        fact = self._rounds.get(head.start)
        return bool(fact and fact.origin)

    def _edges(self, node: Node) -> list[Edge]:
        return node.edges if self.fatal else [edge for edge in node.edges if not edge.fatal]

    def reachable(self, roots: Iterable[Node]) -> list[Node]:
        found = list(dict.fromkeys(roots))
        seen = set(found)
        for node in found:
            for edge in node.edges:
                if edge.node not in seen and (self.fatal or not edge.fatal):
                    seen.add(edge.node)
                    found.append(edge.node)
        return found

    def _leave(self, node: Node) -> Path:
        """The deepest path that goes straight to what is solved."""
        best = Path(node.frame, node, None, None)
        for edge in self._edges(node):
            rest = self.paths.get(edge.node)
            if rest and edge.depth + rest.depth > best.depth:
                best = Path(edge.depth + rest.depth, node, edge, rest)
        return best

    def _solve(self, group: list[_Function], callees: _Callees, ends: dict[Node, Path]) -> None:
        inner = {node: [edge for edge in self._edges(node) if edge.node in ends] for node in ends}
        # What we know of a function's own recursion says nothing of a larger cycle that it is in.
        facts = ((function, self._rounds.get(function[0].start)) for function in group)
        is_small = len({function[0] for function in group}) <= _MOST_IN_KNOWN_CYCLE
        stated = {f: fact.number or 1 for f, fact in facts if fact and (fact.origin or is_small)}
        calls = sum(map(len, inner.values()))
        heads = _heads(group, callees, list(stated), self._work)
        whole = _all_once(inner, ends)
        for times in stated.values():
            whole = whole._replace(depth=whole.depth * times)
        if len(heads) > _MOST_HEADS or calls * len(heads) > _MOST_WAYS:
            self.paths.update(dict.fromkeys(ends, whole))
        else:
            self._work.spend(calls * len(heads) // 8, "solving recursion")
            solver = _Solver(heads, inner, ends)
            for function in reversed(stated):
                solver.repeat(function, stated[function] - 1)
            for node, path in solver.paths().items():
                self.paths[node] = whole if not stated and whole.depth < path.depth else path
        # A cycle of tail calls is a loop, and takes no more stack for going round.
        if any(edge.depth for edges in inner.values() for edge in edges):
            members, breaking = (list(dict.fromkeys(f[0] for f in some)) for some in (group, heads))
            self.cycles.update(
                dict.fromkeys(ends, Cycle(members, breaking, {f[0] for f in stated}))
            )


class Firm:
    """The deepest paths that have no guessed call, and on which no function repeats. Where calls
    form a cycle, it is one such path, and perhaps not the deepest. A depth or a size that the user
    has stated is believed."""

    fatal = False

    def __init__(self, roots: Collection[Node], ordinary: Depths) -> None:
        self.paths: dict[Node, Path] = {}
        for root in roots:
            self._search(root)
        for root in roots:
            deepest = ordinary.paths[root]
            if deepest.depth > self.paths[root].depth and _is_as_stated(deepest, ordinary):
                self.paths[root] = deepest

    def _search(self, root: Node) -> None:
        stack, running = [(root, iter(root.edges))], {_function(root)}
        while stack and root not in self.paths:
            node, edges = stack[-1]
            for edge in filter(_is_firm, edges):
                if edge.node not in self.paths and _function(edge.node) not in running:
                    running.add(_function(edge.node))
                    stack.append((edge.node, iter(edge.node.edges)))
                    break
            else:
                best = Path(node.firm_frame, node, None, None)
                for edge in filter(_is_firm, node.edges):
                    rest = self.paths.get(edge.node)
                    if rest and _held(node, edge) + rest.depth > best.depth:
                        best = Path(_held(node, edge) + rest.depth, node, edge, rest)
                self.paths[node] = best
                running.discard(_function(stack.pop()[0]))


def _is_as_stated(path: Path, depths: Depths) -> bool:
    for _, node, edge, _ in path.steps():
        cycle = depths.cycles.get(node) if node else None
        if (edge and not _is_firm(edge)) or (cycle and not all(map(depths.is_users, cycle.heads))):
            return False
        if node and node.findings:
            return False
    return True


def _is_firm(edge: Edge) -> bool:
    return edge.reached not in GUESSED and not edge.fatal


def _held(node: Node, edge: Edge) -> int:
    """Without what is only the limit of a variable-length array."""
    return max(0, edge.depth - node.frame + node.firm_frame)


def _all_once(inner: Mapping[Node, list[Edge]], ends: Mapping[Node, Path]) -> Path:
    """Every function of a cycle once, which no path without a repeated function can exceed."""
    held: dict[Routine, int] = {}
    for node, edges in inner.items():
        held[node.routine] = max(held.get(node.routine, 0), *(edge.depth for edge in edges), 0)
    last = max(ends, key=lambda node: ends[node].depth - held[node.routine])
    return Path(sum(held.values()) - held[last.routine] + ends[last].depth, None, None, ends[last])


def _function(node: Node) -> _Function:
    return node.routine, node.bindings


class _TooManyOrdersError(Exception):
    pass


class _Solver:
    """`ends` holds the deepest way out of the cycles from each of their nodes."""

    def __init__(
        self, heads: list[_Function], inner: dict[Node, list[Edge]], ends: dict[Node, Path]
    ) -> None:
        self._inner, self._ends = inner, ends
        bits = {function: 1 << index for index, function in enumerate(heads)}
        self._heads = bits
        self._bits = {node: bits[_function(node)] for node in inner if _function(node) in bits}
        self._to_head: dict[Node, dict[Node, tuple[int, Edge]]] = {}
        """The deepest way from a node to each head that passes no other, by its first call."""
        self._extra: dict[int, int] = {}
        self._best: dict[tuple[Node, int], tuple[int, Node | None]] = {}
        others = [node for node in inner if node not in self._bits]
        order = _components(
            others, lambda n: [e.node for e in inner[n] if e.node not in self._bits]
        )
        for node in (*(group[0] for group in order), *self._bits):
            self._add(node)

    def _add(self, node: Node) -> None:
        ways: dict[Node, tuple[int, Edge]] = {}
        for edge in self._inner[node]:
            onward = {edge.node: (0, edge)} if edge.node in self._bits else self._to_head[edge.node]
            for head, (depth, _) in onward.items():
                if head not in ways or edge.depth + depth > ways[head][0]:
                    ways[head] = (edge.depth + depth, edge)
            end = self._ends[edge.node]
            if edge.node not in self._bits and edge.depth + end.depth > self._ends[node].depth:
                self._ends[node] = Path(edge.depth + end.depth, node, edge, end)
        self._to_head[node] = ways

    def _longest(self, bit: int, avoided: int = 0) -> int:
        """The deepest way from a head to the next."""
        nodes = (node for node, own in self._bits.items() if own == bit)
        ways = (way for node in nodes for way in self._to_head[node].items())
        return max((depth for to, (depth, _) in ways if not self._bits[to] & avoided), default=0)

    def repeat(self, head: _Function, times: int) -> None:
        """Counts more rounds through a head. Each may pass all that come after it in the list."""
        bit = self._heads[head]
        later = [other for other in self._heads.values() if other >= bit]
        self._extra[bit] = times * sum(self._longest(b) + self._extra.get(b, 0) for b in later)

    def _search(self, head: Node, passed: int) -> tuple[int, Node | None]:
        """The depth from a head, and the next head on that path."""
        if (known := self._best.get((head, passed))) is None:
            if len(self._best) > _MOST_STATES:
                raise _TooManyOrdersError
            known = (self._ends[head].depth, None)
            for other, (depth, _) in self._to_head[head].items():
                if not passed & self._bits[other]:
                    depth += self._search(other, passed | self._bits[other])[0]
                    known = (depth, other) if depth > known[0] else known
            extra = self._extra.get(self._bits[head], 0)
            known = self._best[head, passed] = (known[0] + extra, known[1])
        return known

    def _from_head(self, head: Node, passed: int = 0) -> Path:
        passed |= self._bits[head]
        following = self._search(head, passed)[1]
        path = self._ends[head]
        if following:
            path = self._via(head, following, self._from_head(following, passed), {})
        extra = self._extra.get(self._bits[head])
        return Path(path.depth + extra, None, None, path) if extra else path

    def _via(self, node: Node, head: Node, path: Path, made: dict[Node, Path]) -> Path:
        """From a node to a head, and on along `path`. `made` keeps the ways with that same end."""
        steps: list[tuple[Node, Edge]] = []
        while not steps or (node is not head and node not in made):
            steps.append((node, self._to_head[node][head][1]))
            node = steps[-1][1].node
        path = made.get(node, path)
        for node, edge in reversed(steps):
            path = made[node] = Path(edge.depth + path.depth, node, edge, path)
        return path

    def paths(self) -> dict[Node, Path]:
        try:
            found = {head: self._from_head(head) for head in self._bits}
        except _TooManyOrdersError:  # Every head once, each by its deepest way to another.
            end = max((self._ends[head] for head in self._bits), key=lambda path: path.depth)
            rounds = sum(self._longest(bit, bit) for bit in self._heads.values())
            depth = rounds + sum(self._extra.values()) + end.depth
            found = dict.fromkeys(self._bits, Path(depth, None, None, end))
        made: dict[Node, dict[Node, Path]] = {head: {} for head in self._bits}
        for node, ways in self._to_head.items():
            if node not in self._bits:
                head = max(ways, key=lambda to: ways[to][0] + found[to].depth, default=None)
                found[node] = self._ends[node]
                if head and ways[head][0] + found[head].depth > found[node].depth:
                    found[node] = self._via(node, head, found[head], made[head])
        return found


def _heads(
    group: list[_Function], callees: _Callees, stated: list[_Function], work: Work
) -> list[_Function]:
    """Functions without which no cycle is left, the busiest first; or more than can be used."""
    heads, pending = list(stated), [[function for function in group if function not in stated]]
    while pending and len(heads) <= _MOST_HEADS:
        inside = dict.fromkeys(pending.pop())
        onward = {function: [c for c in callees[function] if c in inside] for function in inside}
        work.spend((len(inside) + sum(map(len, onward.values()))) // 2, "solving recursion")
        for part in _components(inside, onward.__getitem__):
            if len(part) > 1 or part[0] in onward[part[0]]:
                members = set(part)
                callers = Counter(callee for function in part for callee in onward[function])
                head = max(part, key=lambda f: callers[f] * len(members.intersection(onward[f])))
                heads.append(head)
                pending.append([function for function in part if function is not head])
    return heads


def _components(roots: Iterable[_T], successors: Callable[[_T], list[_T]]) -> list[list[_T]]:
    """Tarjan's strongly connected components, each after all that it leads to."""
    groups: list[list[_T]] = []
    low: dict[_T, int] = {}
    waiting: list[_T] = []
    stack: list[tuple[_T, Iterator[_T], int]] = []

    def enter(node: _T) -> None:
        low[node] = len(waiting)
        stack.append((node, iter(successors(node)), len(waiting)))
        waiting.append(node)

    for root in roots:
        if root not in low:
            enter(root)
        while stack:
            node, onward, index = stack[-1]
            for other in onward:
                if other not in low:
                    enter(other)
                    break
                low[node] = min(low[node], low[other])
            else:
                stack.pop()
                if low[node] == index:
                    groups.append(waiting[index:])
                    low.update(dict.fromkeys(waiting[index:], 1 << 60))
                    del waiting[index:]
                else:
                    low[stack[-1][0]] = min(low[stack[-1][0]], low[node])
    return groups
