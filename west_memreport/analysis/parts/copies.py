"""Every place where a function was inlined."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from ...readers.debug_info.outline import Copy, Entry
from ...records.parts import InlinedCopy
from .binaries import Span
from .code import Code, Run, call_of
from .program import Position, Program


@dataclass(eq=False)
class InlinedFunction:
    name: str
    position: Position | None
    entry: Entry
    hosts: dict[Span, list[Copy]] = field(default_factory=dict)
    """Its copies in each linked function."""


def inlined_in(
    program: Program, code: Code, hosts: Iterable[Span], wanted: Callable[[Entry], bool]
) -> list[InlinedFunction]:
    """The wanted functions that have code in some linked functions."""
    found: dict[tuple[str, Position | None], InlinedFunction] = {}
    for host in hosts:
        for copy in code.copies_within(host):
            has_code = any(
                max(low, host.address) < min(high, host.address + host.size)
                for low, high in copy.ranges
            )
            if has_code and wanted(copy.function):
                key = code.name_of(copy.function), program.position(copy.function.site)
                if key not in found:
                    found[key] = InlinedFunction(*key, copy.function)
                found[key].hosts.setdefault(host, []).append(copy)
    return list(found.values())


def runs_of(
    code: Code, function: InlinedFunction, *, with_lines: bool = True
) -> list[tuple[Span, list[Run]]]:
    """Its bytes in each linked function, with what is inlined into it."""
    return [
        (host, [run for run in runs if not own.isdisjoint(run.copies())])
        for host, copies in function.hosts.items()
        for own, runs in [(set(copies), code.runs(host, with_lines=with_lines))]
    ]


def places_of(
    program: Program,
    function: InlinedFunction,
    parts: Iterable[tuple[Span, list[Run]]],
) -> list[InlinedCopy]:
    """One for each call, the largest first. A copy within another counts for the outer one."""
    places: list[InlinedCopy] = []
    for host, runs in parts:
        sizes, own = Counter[tuple[object, ...]](), set(function.hosts[host])
        lines = {}
        for run in runs:
            outermost = [copy for copy in run.copies() if copy in own][-1]
            sizes[call_of(outermost)] += run.size
            lines[call_of(outermost)] = program.where(outermost.call)
        places += (InlinedCopy(host.item.name, lines[call], n) for call, n in sizes.items())
    return sorted(places, key=lambda place: (-place.size, place.within, place.source or ""))
