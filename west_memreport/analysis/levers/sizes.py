"""Levers that lower the size of stacks, and of the system heap, which are above their bound."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...readers.kconfig import config_int
from ...records.levers import Harm
from ...records.stacks import HeapNeed, Stack
from ..source_advice.wording import few
from ..stacks.measured import most_needed, size_with_margin
from .candidate import Candidate, proposal

HEAP = "CONFIG_HEAP_MEM_POOL_SIZE"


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
        found.accepted, found.may_be_spare = frozenset([option]), bool(assumed)
        found.stack, found.guess = True, {"RAM": (value - size) * len(group)}
        yield found


def heap_lever(need: HeapNeed, config: Mapping[str, str]) -> Candidate | None:
    """Zephyr does not go below what its subsystems ask for."""
    if need.size is None:
        return None
    asked = (name for name in config if name.startswith("CONFIG_HEAP_MEM_POOL_ADD_SIZE_"))
    size = max(need.size, sum(config_int(config, name) or 0 for name in asked))
    if size >= (value := config_int(config, HEAP) or 0):
        return None
    loses = (
        f"Room in the system heap that this code cannot use: it holds at most {need.most_held:,} B "
        f"at once, in {few(need.functions)}. Raise it again if you add an allocation."
    )
    if not need.functions:
        loses = "The system heap, from which nothing in this firmware allocates."
    found = proposal({HEAP: str(size)}, "nothing", loses, 4, loss="unused")
    found.accepted, found.guess = frozenset([HEAP]), {"RAM": value - size}
    return found


def unproven(candidates: Iterable[Candidate], stacks: Sequence[Stack]) -> list[Candidate]:
    """The stack levers whose stacks are not shown to hold in a build that has them."""
    groups = _by_option(stacks)

    def holds(option: str) -> bool:
        group = groups.get(option, ())
        return bool(group) and all(0 < (most_needed(s) or 0) <= (s.size or 0) for s in group)

    return [c for c in candidates if c.stack and not all(map(holds, c.lever.settings))]
