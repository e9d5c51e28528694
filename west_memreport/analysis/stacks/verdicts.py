"""A stack's worst case as a record: its two figures, its path, and the verdict."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ...base.sizes import round_up
from ...records.stacks import Assumption, NextStep, Stack, Verdict
from .advice import Sizing, next_step
from .assumptions import Assumptions
from .code.program import plain_name
from .graph import Node
from .kernel.memories import StackMemory
from .naming import Naming


def name_of(memory: StackMemory, demangled: Callable[[str], str]) -> str:
    symbol = plain_name(memory.symbol.name) if memory.symbol else memory.label
    return memory.name or demangled(symbol) + memory.label.removeprefix(symbol)


def without_bound(name: str, memory: StackMemory, cause: Assumption, step: str) -> Stack:
    symbol, lines = memory.symbol.name if memory.symbol else None, filter(None, [cause.settle])
    return Stack(
        *(name, symbol, memory.size, None, None, None, None, "unknown"),
        assumptions=(cause,),
        address=memory.address,
        next_step=NextStep(step, tuple(lines)),
    )


class Verdicts:
    """`sizing` tells what sets the size of a stack with a name."""

    def __init__(self, naming: Naming, sizing: Callable[[str, StackMemory, bool], Sizing]) -> None:
        self._bounds, self._naming, self._sizing = naming.bounds, naming, sizing
        self._assumptions = Assumptions(naming.bounds, naming)

    def stacks(self) -> Iterator[Stack]:
        yield from map(self._stack, self._bounds.stacks)
        if cause := self._assumptions.other_kernel():
            tasks = StackMemory("(tasks of another kernel)", None, None, None)
            yield without_bound(tasks.label, tasks, cause, "name each task's stack and entry")

    def _stack(self, memory: StackMemory) -> Stack:
        bounds, name = self._bounds, name_of(memory, self._naming.symbol)
        worst, firm = bounds.worst(memory, bounds.ordinary), bounds.worst(memory, bounds.firm)
        if memory.threads and all(thread.guessed_in for thread in memory.threads):
            firm = None
        nodes = bounds.ordinary.reachable(worst.roots if worst else ())
        gaps = list(self._assumptions.gaps(memory, nodes))
        bound = worst.depth if worst and not gaps else None
        if worst and firm and firm.depth > worst.depth:  # A cycle's functions are counted once.
            worst = firm._replace(roots=worst.roots)
            bound = bound and firm.depth
        if worst and bound and bound > (memory.size or 0):
            gaps += self._assumptions.beyond_all_frames(worst, nodes, firm.depth if firm else 0)
            bound = None if gaps else bound
        assumed = list(self._assumptions.of_bound(memory, nodes)) if worst else []
        fatal = self._fatal_bound(memory, bound) if bound is not None else None
        if memory.size and bound is not None and bound <= memory.size:
            assumed += self._assumptions.of_fit(memory, memory.size, bound, fatal)
        verdict = _verdict(memory.size, firm.depth if firm else 0, bound, bool(assumed))
        sizing = self._sizing(name, memory, verdict != "holds on these assumptions")
        functions = bounds.program.functions
        entries = (functions[t.entry].name for t in memory.threads if t.entry is not None)
        shows_firm = verdict == "can overflow" and worst and firm and firm.depth < worst.depth
        reserved = 0 if memory is bounds.privileged else bounds.overheads.reserved
        stack = Stack(
            name=name,
            symbol=memory.symbol.name if memory.symbol else None,
            size=memory.size,
            option=sizing.option,
            bound=bound,
            measured=None,
            suggested=None if bound is None else round_up(bound - reserved, 16),
            verdict=verdict,
            path=self._naming.path(worst),
            assumptions=tuple(dict.fromkeys((*gaps, *assumed))),
            address=memory.address,
            entries=tuple(dict.fromkeys(self._naming.symbol(plain_name(e)) for e in entries)),
            guard=bounds.guard(memory),
            fatal_bound=fatal,
            stated=self._stated(memory, nodes),
            sentinel=bounds.overheads.sentinel,
            firm=firm.depth if firm else None,
            firm_path=self._naming.path(firm) if shows_firm else (),
            may_restart=len(memory.threads) > 1 or any(t.may_repeat for t in memory.threads),
            threads=tuple(sorted({thread.control for thread in memory.threads if thread.control})),
        )
        return replace(stack, next_step=next_step(stack, sizing, worst, self._naming))

    def _stated(self, memory: StackMemory, nodes: Sequence[Node]) -> tuple[str, ...]:
        bounds = self._bounds
        origins = {fact.origin for node in nodes for fact in node.stated}
        origins |= {thread.stated for thread in memory.threads}
        heads = (head for cycle in self._assumptions.cycles(nodes) for head in cycle.stated)
        origins |= {fact.origin for head in heads if (fact := bounds.rounds.get(head.start))}
        if bounds.has_interrupts(memory):
            origins |= bounds.target.stated
        return tuple(sorted(origin for origin in origins if origin))

    def _fatal_bound(self, memory: StackMemory, bound: int) -> int | None:
        worst = self._bounds.worst(memory, self._bounds.fatal)
        nodes = self._bounds.fatal.reachable(worst.roots if worst else ())
        unknown = any(finding.size is None for node in nodes for finding in node.findings)
        return None if unknown or not worst else max(worst.depth, bound)


def _verdict(size: int | None, firm: int, bound: int | None, is_assumed: bool) -> Verdict:
    if size is not None and firm > size:
        return "can overflow"
    if size is None or bound is None or bound > size:
        return "unknown"
    return "holds on these assumptions" if is_assumed else "holds"
