"""Sets what a run measured beside each stack's bound."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...base.sizes import round_up
from ...records.notice import Notice
from ...records.profile import Usage
from ...records.stacks import Assumption, NextStep, Stack

_STEP = 64


def most_needed(stack: Stack) -> int | None:
    """The most of its memory that a stack which holds can need, on the way to a fatal error too."""
    if not stack.verdict.startswith("holds") or stack.bound is None or stack.size is None:
        return None
    return max(stack.bound, stack.fatal_bound or 0, (stack.measured or 0) + stack.guard)


def size_with_margin(stack: Stack) -> int | None:
    """The size to declare for a stack that holds. The margin is an eighth, or a quarter if the
    bound rests on assumptions."""
    if (need := most_needed(stack)) is None or stack.bound is None:
        return None
    # `suggested` leaves out what the kernel adds to a declared size.
    least = (stack.suggested or stack.bound) + need - stack.bound
    is_assumed = any(assumption.kind != "fatal" for assumption in stack.assumptions)
    return round_up(least + max(_STEP, least // (4 if is_assumed else 8)), _STEP)


def why_incomplete(mark: Usage, stack: Stack) -> str | None:
    """Why a mark is only a lower bound. The kernel paints a stack anew for each thread on it."""
    if stack.may_restart and mark.used is not None and not (mark.painted or mark.overflowed):
        return (
            "it can be started more than once, and each start erases the mark; "
            "hold it to its bound, or use --paint without CONFIG_INIT_STACKS"
        )
    return mark.incomplete


def with_measured(
    stacks: Sequence[Stack], usage: Sequence[Usage], *, crashed: bool = False
) -> tuple[tuple[Stack, ...], list[Notice]]:
    """A run that went deeper than the bound shows the bound to be wrong, so it is withdrawn. After
    a crash it is only in doubt: the mark may be the handler's, or that of an overflow."""
    found, notices = [], []
    for stack in stacks:
        own = _usage_of(stack, usage)
        marks = (max(0, one.used - stack.sentinel) for one in own if one.used is not None)
        overflowed = any(one.overflowed for one in own)
        stack = replace(stack, measured=max(marks, default=None), overflowed=overflowed)
        needed = (stack.measured or 0) + stack.guard
        if stack.bound is not None and needed > stack.bound:
            expected = stack.bound - stack.guard
            text = f"a run used {stack.measured:,} B, where at most {expected:,} B were expected"
            advice = "Do not size it by the analysis: an assumption or a stated fact does not hold"
            state = "IS WRONG"
            if crashed and needed <= (stack.fatal_bound or needed):
                state, text = "IS IN DOUBT", f"{text}, but it crashed"
                advice = "Handling the crash may explain that; a run without one would settle it"
            message = f"THE BOUND OF STACK {stack.name} {state}: {text}. {advice}"
            notices.append(Notice("mark-above-bound", message))
            step = NextStep(f"give it more than the {needed} B that the run needed")
            assumptions = (Assumption("measured", text), *stack.assumptions)
            stack = replace(
                stack,
                bound=None,
                suggested=None,
                fatal_bound=None,
                assumptions=assumptions,
                next_step=step,
            )
            stack = stack if stack.verdict == "can overflow" else replace(stack, verdict="unknown")
        is_full = stack.measured and stack.size and needed >= stack.size
        if overflowed or (is_full and stack.verdict == "unknown"):
            stack = replace(stack, verdict="can overflow")
        found.append(stack)
    return tuple(found), notices


def _usage_of(stack: Stack, usage: Sequence[Usage]) -> list[Usage]:
    """The rows that are about `stack`. The address tells an array's elements apart."""
    start = stack.address or 0
    addresses = range(start, start + (stack.size or 0))
    own = [
        one
        for one in usage
        if one.kind == "stack" and one.address is not None and one.address in addresses
    ]
    return [one for one in own if one.symbol == stack.symbol]
