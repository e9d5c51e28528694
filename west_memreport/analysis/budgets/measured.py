"""The rule on how much of a stack, a heap or a pool must have stayed free in measured runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from ...base.errors import did_you_mean
from ...readers.budget_file import Limit, Rule
from ...records.budgets import UNMEASURED
from ...records.profile import Profile
from ..stacks.measured import why_incomplete
from .limits import Verdict, undecided
from .stacks import is_called
from .subjects import Found, NoMatchError, Row, Subject


class _Measured(NamedTuple):
    name: str
    is_meant: bool
    size: int | None
    peak: int | None
    most_seen: int | None
    """The peak is at least this."""
    why_unknown: str
    remark: str = ""


def measured_rows(rule: Rule, limit: Limit, subjects: Sequence[Subject]) -> Found:
    kind = "stack" if rule.stack else "heap" if rule.heap else "pool"
    pattern = rule.stack or rule.heap or rule.pool or ""
    rows: list[Row] = []
    names: list[str] = []
    for subject in subjects:
        if not (profile := subject.find_profile()):
            # Firmware has to be built before it can be measured.
            rows.append(
                (
                    subject,
                    Verdict("not_applicable" if subject.in_build else "not_checked", UNMEASURED),
                )
            )
            continue
        found = list(_KINDS[kind](pattern, profile, subject))
        if not found:
            rows.append((subject, undecided(f"no {kind} of it has been measured")))
        rows += ((subject, _verdict(one, limit, kind)) for one in found if one.is_meant)
        names += (one.name for one in found)
    if rows:
        return rows, None
    hint = did_you_mean(pattern, names) or f"; they are {', '.join(dict.fromkeys(names))}"
    return [], NoMatchError(f"no {kind} matches {pattern!r}{hint}")


def _matches(pattern: str, *names: str | None) -> bool:
    return any(
        name and (name == pattern or fnmatchcase(name.lower(), pattern.lower())) for name in names
    )


def _stacks(pattern: str, profile: Profile, subject: Subject) -> Iterator[_Measured]:
    """Those of the analysis count even if no run has shown them."""
    stacks = subject.find_stacks() if subject.find_stacks else subject.image.stacks
    marks = [usage for usage in profile.usage if usage.kind == "stack"]
    if not stacks or isinstance(stacks, str):
        stacks = ()
    meant, incomplete = set(), {usage: usage.incomplete for usage in marks}
    for stack in stacks:
        start = stack.address or 0
        own = [u for u in marks if start <= (u.address or 0) < start + (stack.size or 0)]
        incomplete |= {usage: why_incomplete(usage, stack) for usage in own}
        if is_called(pattern, stack):
            meant.update(own)
        if not own:
            yield _Measured(
                stack.name, is_called(pattern, stack), None, None, None, "no run showed it"
            )
    for usage in marks:
        thread = usage.name.partition(" (")[0]  # Stacks that share a name have more after it.
        is_meant = usage in meant or _matches(pattern, usage.name, thread, usage.symbol)
        remark = ", since it was painted" if usage.painted else ""
        remark = ", and it has overflowed" if usage.overflowed else remark
        used = usage.used and usage.used + usage.overflowed  # It needed more than it had.
        why = usage.unknown or incomplete[usage] or "the run gave no mark"
        mark = None if incomplete[usage] else used
        yield _Measured(usage.name, is_meant, usage.reserved, mark, used, why, remark)


def _heaps(pattern: str, profile: Profile, subject: Subject) -> Iterator[_Measured]:
    peaks = [usage for usage in profile.usage if usage.kind == "heap"]
    for heap in profile.heaps:
        own = [
            u for u in peaks if u.address == heap.address or (u.symbol and u.symbol == heap.memory)
        ]
        peaks = [usage for usage in peaks if usage not in own]
        peak = max((usage.used for usage in own if usage.used is not None), default=None)
        seen = max(peak or 0, heap.most_seen or 0)
        incomplete = next((usage.incomplete for usage in own if usage.incomplete), None)
        room = None if heap.used is None or heap.free is None else heap.used + heap.free
        is_meant = _matches(
            pattern, heap.symbol, heap.name, heap.memory, *(usage.name for usage in own)
        )
        why = heap.unknown or incomplete or "that needs CONFIG_SYS_HEAP_RUNTIME_STATS=y"
        name = heap.name or heap.symbol
        yield _Measured(name, is_meant, room, None if incomplete else peak, seen, why)
    for usage in peaks:
        is_meant = _matches(pattern, usage.name, usage.symbol)
        yield _Measured(usage.name, is_meant, usage.reserved, usage.used, None, "the run gave none")


def _pools(pattern: str, profile: Profile, subject: Subject) -> Iterator[_Measured]:
    for pool in profile.pools:
        why = "that needs CONFIG_MEM_SLAB_TRACE_MAX_UTILIZATION=y"
        reasons = {"slab": why, "msgq": "a message queue keeps none"}
        why = pool.unknown or reasons.get(pool.kind, "a snapshot gave none")
        peak = None if pool.unknown else pool.peak
        yield _Measured(
            pool.symbol, _matches(pattern, pool.symbol), pool.count, peak, pool.most_seen, why
        )


_KINDS = {"stack": _stacks, "heap": _heaps, "pool": _pools}


def _verdict(one: _Measured, limit: Limit, kind: str) -> Verdict:
    """Any use that was seen can break the rule, and only a peak can keep it."""
    unit, seen = "" if kind == "pool" else " B", max(one.peak or 0, one.most_seen or 0)
    if one.size:
        margin, free = limit.bytes_of(one.size) or 0, one.size - seen
        message = f"{one.name} used {min(seen, one.size):,} of {one.size:,}{unit}{one.remark}"
        if seen and free < margin:
            short = f"; that is {margin - free:,}{unit} short of the margin" * (free >= 0)
            return Verdict("failed", message + short, max(free, 0), margin)
        if one.peak is not None:
            return Verdict("passed" if free >= margin else "failed", message, free, margin)
    figure = "mark" if kind == "stack" else "peak"
    return undecided(f"the {figure} of {one.name} is not known: {one.why_unknown}")
