"""The next step for a stack: a size to set, or the calls to rule out."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...base.sizes import round_up
from ...records.stacks import NextStep, Stack
from .bounds import Worst
from .depth import Depths, Path
from .graph import GUESSED, Edge, Node
from .measured import size_with_margin
from .naming import Naming, symbol_of

_MOST_CUTS, _WORTH_SAVING = 3, 256


class Sizing(NamedTuple):
    """What sets a stack's size."""

    option: str | None
    value: int | None
    has_prompt: bool
    declaration: str | None
    """`file:line`."""

    def set_to(self, size: int) -> str:
        if self.option and self.has_prompt:
            now = f" (now {self.value})" if self.value else ""
            return f"set {self.option}={size}{now}"
        if self.option:
            return (
                f"{self.option} has no prompt, so prj.conf cannot set it; "
                f"give it a default of {size} in the application's Kconfig"
            )
        where = f"at {self.declaration}" if self.declaration else "where it is reserved"
        return f"make its size {size} {where}"


def next_step(stack: Stack, sizing: Sizing, worst: Worst | None, naming: Naming) -> NextStep:
    if stack.verdict == "can overflow" and stack.bound is None:
        least = round_up(stack.firm or 0, 16)
        return NextStep(f"{sizing.set_to(least)} at the least, and settle the rest", _lines(stack))
    if stack.bound is None:
        return NextStep(f"settle this: {stack.assumptions[0].text}", _lines(stack))
    if stack.size is None or stack.suggested is None:
        return NextStep(f"its size is not known; see that it has {stack.bound} B")
    if stack.verdict == "holds":
        smaller = size_with_margin(stack) or stack.size
        is_worth_saving = (sizing.value or stack.size - stack.guard) - smaller >= _WORTH_SAVING
        if is_worth_saving and (sizing.option or sizing.declaration):
            return NextStep(f"nothing is needed; to save RAM, {sizing.set_to(smaller)}")
        return NextStep("nothing is needed")
    if stack.verdict.startswith("holds"):
        return NextStep("check the assumptions, or measure a run with `memreport snapshot`")
    resize = sizing.set_to(stack.suggested)
    cuts = list(_cuts(worst, naming.bounds.ordinary, naming)) if worst else []
    if stack.verdict == "can overflow" and stack.firm == stack.bound:
        return NextStep(resize)
    if stack.verdict == "can overflow":
        firm = round_up(stack.suggested - stack.bound + (stack.firm or 0), 16)
        return NextStep(f"{resize}; the firm path alone needs {firm}")
    if cuts:
        return NextStep(f"{resize}, or rule out these calls if they cannot happen", tuple(cuts))
    lines = tuple(a.settle for a in stack.assumptions if a.settle and a.kind != "narrowed")
    return NextStep(f"{resize}, or settle its assumptions" if lines else resize, lines[:_MOST_CUTS])


def _lines(stack: Stack) -> tuple[str, ...]:
    gaps = ("entry", "dynamic", "outside", "unreadable", "kernel", "priority")
    return tuple(a.settle for a in stack.assumptions if a.settle and a.kind in gaps)[:_MOST_CUTS]


def _cuts(worst: Worst, depths: Depths, naming: Naming) -> Iterator[str]:
    """The guessed calls of the deepest path that lead farthest beyond their caller's other calls.
    What one saves is an estimate: another path may be nearly as deep."""
    found: dict[tuple[str, str], int] = {}
    for step in (s for part in worst.parts if isinstance(part, Path) for s in part.steps()):
        if step.node and step.edge and _is_doubtful(step.node, step.edge, depths):
            callee = step.edge.node.routine
            others = (
                edge.depth + depths.paths[edge.node].depth
                for edge in step.node.edges
                if not edge.fatal and edge.node.routine is not callee
            )
            rest = max((depth for depth in others if depth <= step.depth), default=step.node.frame)
            call = (symbol_of(step.node.routine), symbol_of(callee))
            found[call] = found.get(call, 0) + step.depth - rest  # Handlers that nest repeat it.
    for (caller, name), saving in sorted(found.items(), key=lambda one: -one[1])[:_MOST_CUTS]:
        yield f"- {{in: {caller}, never: {name}}}" + f"  # up to {saving} B" * (saving > 0)


def _is_doubtful(node: Node, edge: Edge, depths: Depths) -> bool:
    """A direct call is never offered: it is made whenever its line is reached."""
    is_in_cycle = node in depths.cycles and depths.cycles[node] is depths.cycles.get(edge.node)
    return edge.reached in GUESSED or (edge.reached == "pointer" and is_in_cycle)
