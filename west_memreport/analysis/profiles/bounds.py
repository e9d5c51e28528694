"""The one rule for a stack's suggested size: never below its bound, and without a bound never below
its present size. A run shows only the paths that it took."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from ...base.sizes import round_up
from ...records.notice import Notice
from ...records.profile import Profile, Usage
from ...records.stacks import Stack
from ..stacks.measured import size_with_margin, why_incomplete
from .merging import lower_bound
from .sizing import by_peak_alone, distinct_names, only_growth

MARK_ABOVE_BOUND = "mark-above-bound"
_LARGEST_FRAMES, _STEP = 3, 64
_NO_BUILD = "these results are tied to no build"
_NOTE = (
    "A stack's bound is the most that any path of the code can need. "
    "To see that path in full, and what the bound assumes, run: memreport stack --thread NAME"
)


def with_bounds(
    profile: Profile, stacks: Sequence[Stack] | None, notices: Sequence[Notice] = ()
) -> Profile:
    """`stacks` have this profile's marks already. `notices` are those of finding them. What an
    earlier call added is replaced, since the bounds change with the stated facts."""
    why_none = next((n.message for n in notices if n.code == "no-stacks"), _NO_BUILD)
    why_none = why_none.removeprefix("the stacks are not known: ")

    def bounded(usage: Usage) -> Usage:
        if usage.kind == "heap" and not usage.measured_only:  # A stored profile can lack it.
            return by_peak_alone(usage)
        if usage.kind != "stack":
            return usage
        alone = None if usage.incomplete else usage.measured_only or usage.suggested
        usage = replace(usage, suggested=None, measured_only=alone, bound=None, path=())
        return _unknown(usage, why_none) if stacks is None else _bounded(usage, stacks)

    usage = _named_apart([bounded(one) for one in profile.usage])
    alarms = (replace(n, image=None) for n in notices if n.code == MARK_ABOVE_BOUND)
    others = (notice for notice in profile.warnings if notice.code != MARK_ABOVE_BOUND)
    notes = tuple(dict.fromkeys((_NOTE, *profile.notes))) if stacks else profile.notes
    return replace(profile, usage=usage, warnings=(*alarms, *others), notes=notes)


def _named_apart(usage: Sequence[Usage]) -> tuple[Usage, ...]:
    names = distinct_names([(u.name, u.symbol, u.address) for u in usage if u.kind == "stack"])
    return tuple(replace(u, name=next(names)) if u.kind == "stack" else u for u in usage)


def _unknown(usage: Usage, why: str) -> Usage:
    return _only_growth(usage, f"the bound is unknown, so more may be needed: {why}")


def _only_growth(usage: Usage, caution: str) -> Usage:
    """Without a bound, nothing shows that a smaller stack would do."""
    suggested = only_growth(usage.measured_only, usage.reserved)
    return replace(usage, suggested=suggested, caution=caution)


def _bounded(usage: Usage, stacks: Sequence[Stack]) -> Usage:
    own = [stack for stack in stacks if usage.symbol and stack.symbol == usage.symbol]
    own = [stack for stack in stacks if _holds(stack, usage.address)] or own
    if not own:
        return _unknown(usage, "the analysis did not find this stack")
    # Where the element of an array cannot be told, the worst of them counts.
    stack = max(own, key=lambda stack: (stack.bound is None, stack.known_depth))
    if why := why_incomplete(usage, stack):
        usage = lower_bound(usage, why)
    reason = stack.assumptions[0] if stack.assumptions else None
    if reason and reason.kind == "measured":
        return _only_growth(usage, f"THE RUN WENT ABOVE THE BOUND: {reason.text}")
    alone, depth = usage.measured_only, stack.known_depth
    if stack.bound is None:
        usage = _unknown(usage, reason.text if reason else "see memreport stack")
        if alone is None or depth <= max(alone, (stack.measured or 0) + stack.guard):
            return usage
        suggested = usage.suggested and round_up(depth, _STEP)
        caution = f"{usage.caution}; {_untaken(usage, stack, depth)}"
        return replace(usage, suggested=suggested, path=stack.path, caution=caution)
    usage = replace(usage, bound=stack.bound, caution=None)
    if not usage.used:
        return usage
    suggested = size_with_margin(stack)
    if suggested is None:
        suggested = max(alone or 0, usage.reserved, round_up(stack.bound, _STEP))
    elif suggested > usage.reserved:  # A stack that holds need not grow for a margin.
        suggested = max(usage.reserved, stack.suggested or stack.bound)
    cautions = [_reservations(stack, suggested)]
    if alone and alone < (stack.suggested or stack.bound):
        usage = replace(usage, path=stack.path)
        cautions.insert(0, _untaken(usage, stack, stack.bound))
    return replace(usage, suggested=suggested, caution="; ".join(filter(None, cautions)) or None)


def _holds(stack: Stack, address: int | None) -> bool:
    if address is None or stack.address is None or stack.size is None:
        return False
    return 0 <= address - stack.address < stack.size


def _reservations(stack: Stack, size: int) -> str | None:
    """What a size that covers the bound still leaves open."""
    assumed = [one.text for one in stack.assumptions if one.kind not in ("fatal", "size")]
    notes = []
    if assumed:
        more = f" (and {len(assumed) - 1} more)" if len(assumed) > 1 else ""
        notes.append(f"the bound rests on an assumption: {assumed[0]}{more}")
    if stack.fatal_bound is None or stack.fatal_bound > size:
        amount = f"up to {stack.fatal_bound:,} B" if stack.fatal_bound else "an unknown amount"
        notes.append(f"handling a fatal error takes {amount}")
    return "; ".join(notes) or None


def _untaken(usage: Usage, stack: Stack, depth: int) -> str:
    since = " since it was painted" if usage.painted else ""
    return f"a path that this run did not take{since} needs {depth:,} B: {_outline(stack)}"


def _outline(stack: Stack) -> str:
    """The entry, the largest frames and the last call of the deepest path."""
    steps = [step for step in stack.path if step.reached != "added"]
    largest = sorted(range(len(steps)), key=lambda n: -steps[n].frame)[:_LARGEST_FRAMES]
    entry = next((n for n, step in enumerate(steps) if step.function in stack.entries), 0)
    shown = {entry, *largest, len(steps) - 1}
    names = (
        f"{step.function} ({step.frame:,} B)" if n in shown else "..."
        for n, step in enumerate(steps)
        if n >= min(shown)
    )
    return " > ".join(name for name, _ in groupby(names))
