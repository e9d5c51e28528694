"""The call graph. A function has a node for each set of pointers that it is called with.

`vfprintf` writes through whichever stream it is given, and the shell through whichever transport.
With one node each, every caller would be charged for the deepest of them all.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ...records.stacks import AssumptionKind, Fact, Reached
from .code.routine import Call, Routine
from .code.routines import Routines
from .kernel.knowledge import Knowledge
from .kernel.memories import ANY_ROLE, Role
from .pointers.contexts import Bindings, Contexts
from .pointers.pointers import Pointers
from .targets.handlers import Handler

_MOST_CONTEXTS, _MOST_WITH_NUMBERS = 32, 8
_THROUGH_POINTERS = "(pointers)"
_ANOTHER_THREAD = "(another thread)"
_OWN_STACK = "(a thread's own stack)"
_MOST_EDGES = 60_000
"""In a larger graph, no function gets further nodes for its contexts."""
GUESSED: tuple[Reached, ...] = ("member", "signature", "any")


class Edge(NamedTuple):
    node: Node
    depth: int
    address: int
    reached: Reached
    fatal: Fact | None


class Finding(NamedTuple):
    """Something in a routine that its instructions do not settle."""

    kind: AssumptionKind
    routine: Routine
    address: int
    size: int | None
    """What is counted for it; None if there is no limit."""
    fact: Fact | None
    fatal: bool


@dataclass(eq=False)
class Node:
    routine: Routine
    bindings: Bindings
    role: Role
    bans: frozenset[Fact]
    frame: int = 0
    firm_frame: int = 0
    """Without amounts that are only limits."""
    edges: list[Edge] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    stated: set[Fact] = field(default_factory=set)
    guesses: dict[int, Reached | None] = field(default_factory=dict)
    """For each call whose pointer was not followed, the loosest evidence that narrows it down.
    None if no function fits."""
    handler: Handler | None = None
    """For Zephyr's wrapper of interrupts: the one handler that it calls here, if any."""


class Graph:
    """`saved` is what Zephyr's RISC-V handler puts on the interrupted stack. It changes stacks and
    comes back, so its instructions do not show that its later calls lie below that."""

    def __init__(
        self,
        routines: Routines,
        pointers: Pointers,
        knowledge: Knowledge,
        saved: int,
        handlers_roles: Mapping[int, Role],
    ) -> None:
        self._handlers_roles = handlers_roles
        self._held = {routine.start: saved for routine in knowledge.playing("wraps")}
        self._routines, self._pointers, self._knowledge = routines, pointers, knowledge
        self._contexts = Contexts(routines, pointers)
        self._nodes: dict[int, dict[tuple[Bindings, Role, frozenset[Fact]], Node]] = {}
        self._bindings: dict[int, set[Bindings]] = {}
        self._pending: list[Node] = []
        self._edges = 0
        self.roots: dict[Hashable, Node] = {}
        self._exclusions: dict[tuple[int, int, int | None], Fact | None] = {}
        self._freeing = {routine.start for routine in knowledge.playing("frees")}
        self._dispatches = self._find_dispatches()
        self._by_role = self._leading_to({start for start, _ in self._dispatches})
        bans = (fact for fact in knowledge.bans if fact.origin or routines.program.definitions)
        self._banned = {fact: self._makes_banned_call(fact) for fact in bans}
        self._by_ban = {
            fact: self._leading_to({start for start, _, _ in calls})
            for fact, calls in self._banned.items()
            if calls
        }
        self._for_all = frozenset(fact for fact in self._by_ban if fact.origin)

    def _leading_to(self, starts: set[int]) -> set[int]:
        pending = list(starts)
        for start in pending:
            callers = {routine.start for routine, _ in self._pointers.callers(start)} - starts
            starts |= callers
            pending += callers
        return starts | {routine.start for routine in self._knowledge.playing("starts")}

    def _makes_banned_call(self, fact: Fact) -> set[tuple[int, int, int]]:
        """The routine, the address and the target of each call that a ban is about."""
        if fact.functions == (_THROUGH_POINTERS,):
            return {
                (routine.start, address, target)
                for (routine, address), found in self._pointers.targets.items()
                if self._knowledge.is_in(fact.subject, routine, address)
                for target in found.functions
            }
        targets = (start for name in fact.functions for start in self._routines.program.named(name))
        return {
            (routine.start, call.address, target)
            for target in targets
            for routine, call in self._pointers.callers(target)
            if self._knowledge.is_in(fact.subject, routine, call.address)
        }

    def _find_dispatches(self) -> set[tuple[int, int]]:
        names = self._knowledge.dispatchers
        return {
            (routine.start, address)
            for routine, address in self._pointers.targets
            if any(self._knowledge.is_in(name, routine, address) for name in names)
        }

    def root(
        self,
        start: int,
        role: Role = ANY_ROLE,
        arguments: tuple[int | None, ...] = (),
        is_other: bool = False,
    ) -> Node:
        """A function's node, with all that it can reach. `arguments` are its first words, where
        they are known. It `is_other` if it starts a thread other than the system's work queue."""
        if node := self.roots.get(key := (start, role, arguments, is_other)):
            return node
        bans = frozenset(f for f in self._by_ban if is_other and f.under == _ANOTHER_THREAD)
        node = Node(self._routines.by_start[start], self._contexts.constants(arguments), role, bans)
        self.roots[key] = node
        self._grow(node)
        is_starter = node.routine in self._knowledge.playing("starts")
        entry = (
            self._routines.program.pointee(arguments[0] or 0) if is_starter and arguments else None
        )
        if entry is not None and not self._routines.code.outline(entry).returns:
            last = max(
                (edge.address for edge in node.edges if edge.node.routine.start == entry),
                default=1 << 32,
            )
            node.edges = [edge for edge in node.edges if edge.address <= last]
        return node

    def handler(self, handler: Handler, is_on_own_stack: bool = False) -> Node:
        """It `is_on_own_stack` if it runs on that of the thread which it has interrupted."""
        if not (node := self.roots.get(key := (handler, is_on_own_stack))):
            routine = self._routines.by_start[handler.start]
            role = self._handlers_roles.get(handler.inner or handler.start, ANY_ROLE)
            bans = frozenset(f for f in self._by_ban if is_on_own_stack and f.under == _OWN_STACK)
            node = self.roots[key] = Node(routine, (), role, bans)
            node.handler = handler if handler.start in self._held else None
            self._grow(node)
        return node

    def _grow(self, root: Node) -> None:
        self._pending.append(root)
        while self._pending:
            self._fill(self._pending.pop())

    def _bindings_for(self, node: Node, call: Call, target: int) -> Bindings:
        """A function has a limited number of contexts, and fewer of them for numbers."""
        if node.handler and target == node.handler.inner:
            return self._contexts.constants([node.handler.argument])
        bindings = self._contexts.bind(node.routine, node.bindings, call, target)
        contexts = self._bindings.setdefault(target, set())
        if bindings and bindings not in contexts:
            if len(contexts) >= _MOST_WITH_NUMBERS:
                bindings = tuple(one for one in bindings if not isinstance(one[1], int))
            if len(contexts) >= _MOST_CONTEXTS and bindings not in contexts:
                return ()
            contexts.add(bindings)
        return bindings

    def _node(self, start: int, bindings: Bindings, role: Role, bans: Iterable[Fact]) -> Node:
        nodes = self._nodes.setdefault(start, {})
        relevant = frozenset(fact for fact in bans if start in self._by_ban[fact])
        key = (bindings, role if start in self._by_role else ANY_ROLE, relevant)
        if self._edges > _MOST_EDGES and key not in nodes:
            key = ((), ANY_ROLE, relevant & self._for_all)
        if key not in nodes:
            nodes[key] = Node(self._routines.by_start[start], *key)
            self._pending.append(nodes[key])
        return nodes[key]

    def _exclusion(self, node: Node, address: int, callee: int | None) -> Fact | None:
        key = (node.routine.start, address, callee)
        if key not in self._exclusions:
            self._exclusions[key] = self._knowledge.exclusion(node.routine, address, callee)
        if (fact := self._exclusions[key]) and fact.origin:
            node.stated.add(fact)
        return fact

    def _find(self, node: Node, kind: AssumptionKind, address: int, size: int | None) -> int:
        """Notes a finding, and returns the bytes to count for it."""
        exclusion = self._exclusion(node, address, None)
        if exclusion and exclusion.kind == "never":
            return 0
        fact = self._knowledge.about(
            "dynamic" if kind == "dynamic" else "outside", node.routine, address
        )
        if fact and (fact.origin or size is None or (fact.number or 0) < size):
            size = fact.number
        else:
            fact = None
        if fact and fact.origin:
            node.stated.add(fact)
        else:
            node.findings.append(Finding(kind, node.routine, address, size, fact, bool(exclusion)))
        return size or 0

    def _fill(self, node: Node) -> None:
        routine = node.routine
        # A size that is stated for a function is for all its dynamic amounts together.
        amounts = [
            (self._knowledge.about("dynamic", routine, at), self._find(node, "dynamic", at, limit))
            for at, limit in routine.dynamic.items()
        ]
        dynamic = sum(size for fact, size in amounts if not fact) + sum(
            dict(amounts).get(fact, 0) for fact in {f for f, _ in amounts if f}
        )
        unread = [self._find(node, "unreadable", at, None) for at in sorted(routine.unreadable)[:1]]
        dynamic += sum(unread)
        node.frame, node.firm_frame = routine.frame.size + dynamic, routine.frame.size
        starting = [
            f
            for f, ways in self._by_ban.items()
            if routine.start in ways and self._knowledge.may_be_in(f.under or "", routine)
        ]
        for call in self._contexts.calls(routine, node.bindings):
            bans = node.bans.union(
                f for f in starting if self._knowledge.is_in(f.under, routine, call.address)
            )
            depth = call.depth + (0 if call.tail and not call.depth else dynamic)
            if call.target is not None and any(term.root for term in call.stack):
                depth += self._held.get(routine.start, 0)
            for target, reached in self._targets(node, call):
                if target not in self._routines.by_start:
                    node.frame = max(
                        node.frame, depth + self._find(node, "outside", call.address, None)
                    )
                    continue
                exclusion = self._exclusion(node, call.address, target)
                for ban in bans:
                    if (routine.start, call.address, target) in self._banned[ban]:
                        exclusion = ban if ban.kind == "never" or not exclusion else exclusion
                        node.stated.update([ban] if ban.origin else [])
                if not exclusion or exclusion.kind == "fatal":
                    bindings = self._bindings_for(node, call, target)
                    callee = self._node(target, bindings, node.role, self._carried(bans, target))
                    node.edges.append(Edge(callee, depth, call.address, reached, exclusion))
        self._edges += len(node.edges)
        self._routines.work.spend(40 + 12 * len(node.edges), "building the call graph")

    def _carried(self, bans: frozenset[Fact], target: int) -> Iterable[Fact]:
        """What is known of the buffers that a function frees says nothing of its other callees."""
        return bans if target in self._freeing else bans - self._knowledge.about_own_buffers

    def _targets(self, node: Node, call: Call) -> Iterator[tuple[int, Reached]]:
        """-1 stands for code that the ELF does not hold."""
        routine, program = node.routine, self._routines.program
        if call.target is not None:
            yield call.target, "call"
            return
        if fact := self._knowledge.about("calls", routine, call.address):
            if fact.origin:
                node.stated.add(fact)
            yield from (
                (start, "stated") for name in fact.functions for start in program.named(name)
            )
            return
        dispatches = (routine.start, call.address) in self._dispatches
        if dispatches and node.handler:
            if node.handler.inner is not None:
                yield node.handler.inner, "pointer"
            return
        found = self._contexts.targets(routine, node.bindings, call)
        role = node.role if dispatches else ANY_ROLE
        is_chosen = routine.start in self._freeing and len(found.functions) > 1
        targets = sorted(
            (start, "pointer" if start in role.seen else "member" if is_chosen else reached)
            for start, reached in found.functions.items()
            if start not in role.spared
        )
        if found.is_guess and not self._exclusion(node, call.address, None):
            kinds = [how for how in GUESSED if any(how == one for _, one in targets)]
            node.guesses[call.address] = kinds[-1] if kinds else "member" if targets else None
        yield from targets
        if found.is_outside:
            yield -1, "any"
