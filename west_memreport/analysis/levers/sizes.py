"""Levers that lower the size of stacks which are above their bound."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...readers.kconfig import config_int
from ...records.levers import Harm
from ...records.stacks import Stack
from ..stacks.measured import most_needed, size_with_margin
from .candidate import Candidate, proposal


def _by_option(stacks: Iterable[Stack]) -> dict[str, list[Stack]]:
    groups = defaultdict(list)
    for stack in stacks:
        if stack.option:
            groups[stack.option].append(stack)
    return groups


def stack_levers(stacks: Sequence[Stack], config: Mapping[str, str]) -> Iterator[Candidate]:
    """One for each option whose stacks all have a bound, with a margin above the deepest.

    The margin is an eighth, or a quarter if the bound rests on assumptions. No margin covers a
    false assumption, so such a lever is left to the user.
    """
    for option, group in _by_option(stacks).items():
        needs = [need for stack in group if (need := most_needed(stack)) is not None]
        if len(needs) < len(group) or not (value := config_int(config, option)):
            continue
        assumed = {a.text for stack in group for a in stack.assumptions if a.kind != "fatal"}
        size = max(size_with_margin(stack) or 0 for stack in group)
        if size >= value:
            continue
        loses = f"Nothing: at most {max(needs):,} B of this stack can be needed."
        if assumed:
            bound = max(stack.bound or 0 for stack in group)
            if_fatal = f" ({max(needs):,} B if fatal)" if max(needs) > bound else ""
            loses = (
                f"Spare stack above a bound of {bound:,} B{if_fatal}, which rests on assumptions "
                "that `memreport stack` lists. If one is false, the stack can overflow."
            )
        harm: Harm = "feature" if assumed else "nothing"
        found = proposal({option: str(size)}, harm, loses, 4, automatic=not assumed)
        found.accepted = frozenset([option])
        found.stack, found.guess = True, {"RAM": (value - size) * len(group)}
        yield found


def unproven(candidates: Iterable[Candidate], stacks: Sequence[Stack]) -> list[Candidate]:
    """The stack levers whose stacks are not shown to hold in a build that has them."""
    groups = _by_option(stacks)

    def holds(option: str) -> bool:
        group = groups.get(option, ())
        return bool(group) and all(0 < (most_needed(s) or 0) <= (s.size or 0) for s in group)

    return [c for c in candidates if c.stack and not all(map(holds, c.lever.settings))]
