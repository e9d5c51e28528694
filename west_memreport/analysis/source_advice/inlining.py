"""What one function and its calls would take, in the place of its inlined copies."""

from __future__ import annotations

from collections import Counter, defaultdict
from statistics import median_low

from ...readers.elf import EM_ARM
from ...records.advice import Advice
from ..parts.binaries import Span
from ..parts.code import Run, call_of, constants_in, pool_of
from ..parts.copies import InlinedFunction, runs_of
from ..parts.matches import Parts
from ..parts.program import Position

_SMALLEST_COPY, _LEAST_SAVING = 32, 64
_CALL, _ARGUMENT, _ENTRY_AND_RETURN, _WORD = 4, 1, 4, 4
"""Bytes of code. Most of what works an argument out is there already."""
_FIRST_CALL_ON_ARM, _FIRST_CALL_ELSEWHERE = 2, 10
"""What a function that had no frame needs to keep its return address."""
_Place = tuple[Position | None, int]
"""A line and a column."""


def inlining_advice(parts: Parts, function: InlinedFunction) -> Advice | None:
    program, entry = parts.program, function.entry
    hosts = runs_of(parts.code, function)
    copies = [copy for host, runs in hosts for copy in _by_line(parts, function, host, runs)]
    sizes = [copy.total() for copy in copies]
    regions = {region for host, _ in hosts for region in program.sizes_of(host.item, 1)}
    # Code that runs from RAM may inline it so as to call nothing in flash.
    if len(sizes) < 2 or max(sizes) < _SMALLEST_COPY or len(regions) > 1:
        return None
    constants = [_constants(host, runs) for host, runs in hosts]
    prototype = program.shapes.prototype(entry.unit, entry.position)
    added = len(sizes) * (_CALL + _ARGUMENT * (len(prototype.parameters) if prototype else 0))
    for host in (host for host, _ in hosts if parts.code.frame(host) == 0):
        added += _FIRST_CALL_ON_ARM if host.binary.elf.machine == EM_ARM else _FIRST_CALL_ELSEWHERE
    if not _is_linked(parts, function):
        added += max(*sizes, _whole_body(copies)) + max(constants) + _ENTRY_AND_RETURN
    if (saved := sum(sizes) + sum(constants) - added) < _LEAST_SAVING:
        return None
    whole = sum(run.size for _, runs in hosts for run in runs)
    how = "Declare it `__attribute__((noinline))`, without `inline` or `always_inline`"
    if len({host.item.source for host, _ in hosts}) > 1:
        how += ", and define it in one source file"
    return Advice(
        f"{function.name} is inlined {len(sizes):,} times, in {whole:,} B",
        f"{how}. Each use then takes a call.",
        {regions.pop(): saved},
        function.position and str(function.position),
        "inlining",
        function.name,
    )


def _by_line(
    parts: Parts, function: InlinedFunction, host: Span, runs: list[Run]
) -> list[Counter[_Place]]:
    """The instructions of each copy in a host. The constants of the whole host can follow a copy,
    and are then described as its own."""
    own, constants = set(function.hosts[host]), constants_in(host)
    copies: dict[object, Counter[_Place]] = defaultdict(Counter)
    for run in runs:
        outermost = [copy for copy in run.copies() if copy in own][-1]
        place = parts.program.position(run.site), run.column
        copies[call_of(outermost)][place] += run.size - run.overlap(constants)
    return list(copies.values())


def _whole_body(copies: list[Counter[_Place]]) -> int:
    """With a constant argument a copy has only some of the statements, and the function all."""
    lines = {line for copy in copies for line in copy}
    return sum(median_low(copy[line] for copy in copies if line in copy) for line in lines)


def _constants(host: Span, runs: list[Run]) -> int:
    """Those that only the copies load."""
    return _WORD * sum(
        all(any(run.start <= load < run.end for run in runs) for load in loads)
        for loads in pool_of(host).values()
    )


def _is_linked(parts: Parts, function: InlinedFunction) -> bool:
    """Whether the image also has it as a function."""
    program = parts.program
    spans = map(program.span_of, parts.lookup.symbols(function.entry.symbol or function.name))
    whole = (span for span in spans if span and "." not in (span.item.symbol or ""))
    entries = filter(None, map(program.entry_of, whole))
    return any(program.position(entry.site) == function.position for entry in entries)
