"""The rule on how much of a stack must stay free in the worst case."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase

from ...base.errors import did_you_mean
from ...readers.budget_file import Limit
from ...records.stacks import Stack
from .limits import Verdict, undecided
from .subjects import Found, NoMatchError, Row, Subject

_MOST_NAMED = 3
_NOT_SAVED = "the input has no stacks; check the build directory, or a report made with --stacks"


def stack_rows(pattern: str, limit: Limit, subjects: Sequence[Subject]) -> Found:
    rows: list[Row] = []
    names: list[str] = []
    for subject in subjects:
        stacks = subject.find_stacks() if subject.find_stacks else subject.image.stacks
        if stacks is None or isinstance(stacks, str):
            rows.append((subject, undecided(stacks or _NOT_SAVED)))
        elif not stacks and len(subjects) > 1 and pattern == "*":
            rows.append((subject, undecided("no stack was found in it")))
        else:
            rows += [(subject, _verdict(s, limit)) for s in stacks if is_called(pattern, s)]
            names += (stack.name for stack in stacks)
    if rows:
        return rows, None
    known = ", ".join(dict.fromkeys(names))
    hint = f"; the stacks are {known}" if known else "; none was found, so name one under `stacks:`"
    return [], NoMatchError(f"no stack matches {pattern!r}{did_you_mean(pattern, names) or hint}")


def is_called(pattern: str, stack: Stack) -> bool:
    """An element of an array has brackets in its name, so a name is also taken as it stands."""
    names = (stack.name, stack.symbol or stack.name, *stack.entries)
    return pattern in names or any(fnmatchcase(name.lower(), pattern.lower()) for name in names)


def _verdict(stack: Stack, limit: Limit) -> Verdict:
    """Only a firm path or a measurement can break the rule, and only a bound can keep it."""
    if stack.size is None:
        return undecided(f"the size of {stack.name} is not known")
    margin = limit.bytes_of(stack.size) or 0
    # The reports of 0.1.0 have no next step, and one figure only.
    firm = (stack.firm or 0) if stack.next_step else stack.known_depth
    least = max(firm, stack.measured + stack.guard if stack.measured else 0)
    least = max(least, stack.size + 1) if stack.overflowed else least
    if stack.size - least < margin:
        amount = f"{least:,} B" + " or more" * (least != stack.bound)
        advice = f"; {stack.option} sets its size" if stack.option else ""
        short = f"{margin - stack.size + least:,} B short" + " of the margin" * bool(margin)
        message = f"{stack.name} needs {amount} of {stack.size:,} B, {short}{advice}"
        return Verdict("failed", message, stack.size - least, margin)
    if stack.bound is None:
        return undecided(f"the bound of {stack.name} is not known: {_assumptions(stack)}")
    free = stack.size - stack.bound
    if free < margin:
        return undecided(
            f"{stack.name} needs from {least:,} B to {stack.bound:,} B of {stack.size:,} B: "
            "the rest is on paths with guessed calls or recursion, which `memreport stack` shows"
        )
    message = (
        f"{stack.name} needs {stack.bound:,} B of {stack.size:,} B, {free - margin:,} B to spare"
    )
    message += " beyond the margin" * bool(margin)
    if stack.assumptions:
        message += f", on these assumptions: {_assumptions(stack)}"
    if stack.stated:
        message += f"; it relies on {', '.join(stack.stated)}"
    return Verdict("passed", message, free, margin)


def _assumptions(stack: Stack) -> str:
    texts = [assumption.text for assumption in stack.assumptions[:_MOST_NAMED]]
    if more := len(stack.assumptions) - len(texts):
        texts.append(f"and {more} more, which `memreport stack` lists")
    return "; ".join(texts) or "see `memreport stack`"
