"""What a stack's bound rests on, and what keeps it from having one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ...records.stacks import Assumption, Reached
from .bounds import Added, Bounds, Worst
from .code.program import plain_name
from .code.routine import Routine
from .depth import Cycle
from .graph import Finding, Node
from .kernel.memories import StackMemory
from .naming import Naming, listed, quoted, symbol_of

_NARROWED: dict[Reached | None, str] = {
    "member": (
        "reach only what is stored in the member that they call, in structures of that type or of "
        "one that starts alike, or what fits its signature"
    ),
    "signature": "reach only functions of their signature",
    "any": "reach only functions that can take their arguments",
    None: "reach nothing, because no function that has escaped fits them",
}


class Assumptions:
    def __init__(self, bounds: Bounds, naming: Naming) -> None:
        self._bounds, self._naming = bounds, naming

    def gaps(self, memory: StackMemory, nodes: Sequence[Node]) -> Iterator[Assumption]:
        """Why there is no bound."""
        bounds = self._bounds
        needs_entry = memory not in bounds.interrupt_stacks and memory is not bounds.privileged
        if needs_entry and (not memory.threads or any(t.entry is None for t in memory.threads)):
            text = "no thread is seen to be started on it"
            if memory.threads:
                text = "a thread is started on it whose entry could not be told"
            subject = memory.label if memory.symbol else "SYMBOL"
            yield Assumption("entry", text, f"- {{stack: {quoted(subject)}, entry: FUNCTION}}")
        yield from (self._finding(one) for one in _findings(nodes) if one.size is None)

    def beyond_all_frames(self, worst: Worst, nodes: Sequence[Node], firm: int) -> list[Assumption]:
        """A figure above the sum of all frames tells nothing. A stated depth may justify one."""
        bounds = self._bounds
        frames = {routine: routine.frame.size for routine in bounds.routines}
        frames.update((node.routine, node.frame) for node in nodes)
        own = (
            part.size if isinstance(part, Added) else part.node.frame if part.node else 0
            for part in worst.parts
        )
        total = sum(frames.values()) + sum(own)
        if worst.depth <= max(total, firm) or any(cycle.stated for cycle in self.cycles(nodes)):
            return []
        text = (
            f"the same functions are counted so often, in handlers that may nest, that the sum "
            f"passes the {sum(frames.values()):,} B of all frames together"
        )
        return [Assumption("priority", text, "- {interrupt: HANDLER, priority: PRIORITY}")]

    def of_bound(self, memory: StackMemory, nodes: Sequence[Node]) -> Iterator[Assumption]:
        for finding in _findings(nodes):
            if finding.kind == "dynamic" and finding.size is not None:
                yield self._finding(finding)
        for cycle in self.cycles(nodes):
            yield from self._recursion(cycle)
        yield from self._pairings(memory)
        yield from self._narrowings(nodes)
        if self._bounds.has_interrupts(memory):
            yield from self._priorities()
        yield from self._escaped()

    def cycles(self, nodes: Sequence[Node]) -> list[Cycle]:
        found = (self._bounds.ordinary.cycles.get(node) for node in nodes)
        return list({id(cycle): cycle for cycle in found if cycle}.values())

    def of_fit(
        self, memory: StackMemory, size: int, bound: int, fatal: int | None
    ) -> Iterator[Assumption]:
        """What else must be so for a stack whose bound fits."""
        bounds = self._bounds
        if memory.shared:
            text = (
                "its size is all the room below its top, and that is RAM into which no heap grows"
            )
            yield Assumption("size", text)
        if fatal is None or fatal > size:
            needs = "an unknown amount" if fatal is None else f"up to {fatal:,} B"
            text = f"no panic, failed assertion or fault happens: handling one takes {needs}"
            yield Assumption("fatal", text, self._fatal_line(memory))
        is_for_threads = memory in bounds.memories.all and memory not in bounds.interrupt_stacks
        if is_for_threads:
            for other in bounds.unplaced:
                theirs = bounds.worst(other, bounds.ordinary)
                if not theirs or theirs.depth > bound - bounds.guard(memory):
                    entries = (
                        bounds.program.functions[t.entry].name for t in other.threads if t.entry
                    )
                    entry = quoted(plain_name(next(entries, "FUNCTION")))
                    text = (
                        f"{other.label[1:-1]}, whose stack is not known, is not started on this one"
                    )
                    yield Assumption("entry", text, f"- {{stack: SYMBOL, entry: {entry}}}")

    def other_kernel(self) -> Assumption | None:
        """Code that hands the processor another stack, in a program that is not Zephyr."""
        bounds = self._bounds
        known = {thread.entry for memory in bounds.stacks for thread in memory.threads}
        first = {t.entry for t in bounds.first_stack.threads} if bounds.first_stack else None
        switching = [routine for routine in bounds.routines if routine.switches_stack]
        restoring = [r for r in switching if not r.function.name.endswith("longjmp")]
        if first is None or not restoring or (known > first and not self._unaccounted()):
            return None
        text = (
            f"{self._naming.function(restoring[0])} switches to another stack, so the program has "
            "tasks of a kernel that is not known here, and their stacks are not found"
        )
        return Assumption("kernel", text, "- {stack: SYMBOL, entry: FUNCTION}")

    def _unaccounted(self) -> list[Routine]:
        bounds = self._bounds
        known = {thread.entry for memory in bounds.stacks for thread in memory.threads}
        known.update(h.start for level in bounds.target.levels.values() for h in level.handlers)
        known.update(handler.start for handler in bounds.target.faults)
        banned = (f for f in bounds.knowledge.all("never") if not f.subject)
        known.update(s for fact in banned for n in fact.functions for s in bounds.program.named(n))
        return [bounds.routines.by_start[f] for f in bounds.pointers.unaccounted if f not in known]

    def _escaped(self) -> Iterator[Assumption]:
        if routines := self._unaccounted():
            names = listed([self._naming.function(routine) for routine in routines])
            text = (
                f"nothing outside the program runs {names} on this stack; "
                "the address is taken, but no call in the program can reach it"
            )
            yield Assumption(
                "escaped", text, f"- {{never: [{', '.join(map(symbol_of, routines))}]}}"
            )

    def _pairings(self, memory: StackMemory) -> Iterator[Assumption]:
        subject = quoted(memory.label) if memory.symbol else "SYMBOL"
        for creator in dict.fromkeys(t.guessed_in for t in memory.threads if t.guessed_in):
            text = (
                f"the stack and the entry that {creator} starts a thread with were not followed "
                "together; the entry is one of those listed, which have an entry's signature"
            )
            yield Assumption("entry", text, f"- {{stack: {subject}, entry: FUNCTION}}")
        for creator in dict.fromkeys(t.table_in for t in memory.threads if t.table_in):
            text = f"{creator} takes a thread's stack and its entry from the same row of a table"
            yield Assumption("entry", text, f"- {{stack: {subject}, entry: FUNCTION}}")

    def _narrowings(self, nodes: Sequence[Node]) -> Iterator[Assumption]:
        sites: dict[Reached | None, dict[tuple[Routine, int], None]] = {}
        for node in nodes:
            for address, kind in node.guesses.items():
                sites.setdefault(kind, {})[node.routine, address] = None
        for kind, claim in _NARROWED.items():
            if routines := [routine for routine, _ in sites.get(kind, ())]:
                names = listed([self._naming.function(routine) for routine in routines])
                text = f"calls through pointers that were not followed, in {names}, {claim}"
                settle = f"- {{in: {_one_or_list(map(symbol_of, routines))}, calls: [FUNCTIONS]}}"
                yield Assumption("narrowed", text, settle)

    def _priorities(self) -> Iterator[Assumption]:
        target, by_start = self._bounds.target, self._bounds.routines.by_start
        unknown = (
            h for level in target.levels.values() if not level.is_known for h in level.handlers
        )
        routines = dict.fromkeys(by_start[h.start if h.inner is None else h.inner] for h in unknown)
        if len(target.levels) > 1:
            for routine in routines:
                text = (
                    f"the priority of {self._naming.function(routine)} is not known; it is counted "
                    "once for each of its interrupts, as nesting with every other"
                )
                settle = f"- {{interrupt: {symbol_of(routine)}, priority: PRIORITY}}"
                yield Assumption("priority", text, settle)
        yield from target.assumptions

    def _fatal_line(self, memory: StackMemory) -> str | None:
        """Rules out the calls that leave the ordinary paths."""
        bounds = self._bounds
        worst = bounds.worst(memory, bounds.ordinary)
        exits = (
            edge
            for node in bounds.ordinary.reachable(worst.roots if worst else ())
            for edge in node.edges
        )
        facts = [edge.fatal for edge in exits if edge.fatal]
        names = [quoted(fact.functions[0]) for fact in facts if not fact.subject]
        faults = bounds.target.faults if bounds.has_interrupts(memory) else []
        names += (symbol_of(bounds.routines.by_start[handler.start]) for handler in faults)
        if names:
            return f"- {{never: {_one_or_list(names)}}}"
        return f"- {{in: {facts[0].subject}, never: {facts[0].functions[0]}}}" if facts else None

    def _finding(self, finding: Finding) -> Assumption:
        routine, symbol = finding.routine, symbol_of(finding.routine)
        source = self._naming.source(routine, finding.address) or f"{finding.address:#x}"
        where = f"{self._naming.function(routine)} ({source})"
        if finding.kind == "dynamic":
            size = finding.size
            limit = "with no known limit" if size is None else f"of at most {size:,} B"
            text = f"{where} has a variable-length array or alloca {limit}"
            return Assumption("dynamic", text, f"- {{dynamic: {symbol}, size: BYTES}}")
        text = f"{where} calls code that the ELF does not hold"
        if finding.kind == "unreadable":
            text = f"{where} has instructions that could not be followed"
        return Assumption(finding.kind, text, f"- {{outside: {symbol}, size: BYTES}}")

    def _recursion(self, cycle: Cycle) -> Iterator[Assumption]:
        name = self._naming.function
        for head in cycle.heads:
            if head not in cycle.stated:
                others = [name(member) for member in cycle.members if member is not head]
                through = f", in a cycle with {listed(others)}" if others else ""
                text = f"{name(head)} is recursive{through}; it is counted once"
                settle = f"- {{recursion: {symbol_of(head)}, depth: TIMES}}"
                yield Assumption("recursion", text, settle)


def _one_or_list(names: Iterable[str]) -> str:
    symbols = list(dict.fromkeys(names))
    return symbols[0] if len(symbols) == 1 else f"[{', '.join(symbols)}]"


def _findings(nodes: Sequence[Node]) -> list[Finding]:
    return list(dict.fromkeys(f for node in nodes for f in node.findings if not f.fatal))
