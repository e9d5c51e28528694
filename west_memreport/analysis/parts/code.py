"""A function's bytes, by the inlined function and the line of source that each came from."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from ...ledger.references.literals import thumb_pool
from ...readers.c_source.text import arguments_at
from ...readers.debug_info.outline import Copy, Entry, copies_in
from ...readers.debug_info.shapes import Site
from ...readers.elf import EM_ARM
from ...records.owners import is_own
from ...records.parts import Inlined, Line
from .binaries import Span
from .program import Position, Program

Call = Literal["log", "assert"]

_CALLS = re.compile(
    r"\b(?:(?P<log>LOG_(?:INST_)?(?:HEXDUMP_)?(?:ERR|WRN|INF|DBG)\w*|LOG_PRINTK|LOG_RAW|printk"
    r"|NET_(?:HEXDUMP_)?(?:ERR|WARN|INFO|DBG)|ESP_LOG[EWIDV]|NRF_LOG_(?:ERROR|WARNING|INFO|DEBUG))"
    r"|assert|\w*ASSERT(?:_NO_MSG|_MSG|_INFO|_DBG|_ERR)?)\s*\("
)
_STACK_POINTERS = {EM_ARM: 13, 243: 2, 183: 31, 3: 4, 62: 7, 195: 28}
"""By machine, the register's number in DWARF."""
_ALL_COLUMNS = 1 << 20
_TABLE_BRANCH = b"\xdf\xe8"


class Run(NamedTuple):
    """Bytes of a function that have one origin."""

    start: int
    end: int
    copy: Copy | None
    """The innermost inlined copy."""
    site: Site | None
    column: int

    @property
    def size(self) -> int:
        return self.end - self.start

    def overlap(self, ranges: Iterable[tuple[int, int]]) -> int:
        return sum(max(0, min(self.end, end) - max(self.start, start)) for start, end in ranges)

    def copies(self) -> Iterator[Copy]:
        """From the innermost out."""
        copy = self.copy
        while copy:
            yield copy
            copy = copy.outer

    def sites(self) -> Iterator[tuple[Site | None, int]]:
        """Its own line and column, and then those of each call that brought it here."""
        yield self.site, self.column
        for copy in self.copies():
            yield copy.call, copy.column


class Calls(NamedTuple):
    """The bytes of log calls and of asserts; None if a source file is missing."""

    logging: int | None
    asserts: int | None


class Code:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._copies_in = cache(copies_in)
        self.name_of = cache(self._name_of)
        self._calls_in = cache(self._find_calls)
        self._call_at = cache(self._find_call_at)

    def _name_of(self, function: Entry) -> str:
        symbol = function.symbol
        if symbol and symbol.startswith(("_Z", "_R")):
            return self._program.demangled(symbol)
        return function.name or symbol or "(unnamed)"

    def copies_within(self, span: Span) -> list[Copy]:
        entry = self._program.entry_of(span)
        return self._copies_in(entry) if entry else []

    def runs(self, span: Span, *, with_lines: bool = True) -> list[Run]:
        """They cover the function, with offsets from its start."""
        program, size = self._program, span.size
        unit = program.line_unit_of(span)
        owners: list[Copy | None] = [None] * size
        for copy in self.copies_within(span):
            for low, high in copy.ranges:
                start, end = max(0, low - span.address), min(size, high - span.address)
                owners[start : max(start, end)] = [copy] * (end - start)
        origins: list[tuple[Site | None, int]] = [(None, 0)] * size
        if unit and with_lines:
            rows = program.outline(unit).lines.sequence_at(span.address, span.address)
            first = max(0, bisect_right(rows, span.address, key=lambda row: row.address) - 1)
            for row, following in pairwise(rows[first:]):
                start = max(0, row.address - span.address)
                end = min(size, following.address - span.address)
                if start >= size:
                    break
                if end > start:
                    origin = (Site(unit, row.file, row.line), row.column)
                    origins[start:end] = [origin] * (end - start)
        runs, start = [], 0
        for (copy_there, (site, column)), same in groupby(zip(owners, origins, strict=True)):
            end = start + sum(1 for _ in same)
            runs.append(Run(start, end, copy_there, site, column))
            start = end
        return runs

    def inlined(
        self, runs: Iterable[Run], within: Sequence[Copy] = ()
    ) -> tuple[int, list[Inlined]]:
        """The bytes of the function itself, and what is inlined into it. With `within`, the
        function is those copies."""
        sizes, own, tops = Counter[str](), Counter[str | None](), set(within)
        calls: dict[str, set[object]] = defaultdict(set)
        for run in runs:
            names = []
            for copy in run.copies():
                if copy in tops:
                    break
                names.append(self.name_of(copy.function))
                calls[names[-1]].add(call_of(copy))
            own[names[0] if names else None] += run.size
            sizes.update(dict.fromkeys(names, run.size))
        found = [Inlined(name, size, own[name], len(calls[name])) for name, size in sizes.items()]
        return own[None], sorted(found, key=lambda one: (-one.size, one.function))

    def position_of(self, run: Run, home: str | None) -> Position | None:
        """The innermost line that is in the application or in the function's file `home`."""
        position = None
        for site, _ in run.sites():
            position = self._program.position(site) or position
            if position and (position.source == home or is_own(position.source)):
                break
        return position

    def lines(self, parts: Iterable[tuple[Span, Sequence[Run]]], home: str | None) -> list[Line]:
        """In the order of the source."""
        sizes, literals = Counter[Position | None](), Counter[Position | None]()
        calls: dict[Position | None, Call | None] = {}
        for span, runs in parts:
            constants = constants_in(span)
            for run in runs:
                position = self.position_of(run, home)
                sizes[position] += run.size
                literals[position] += run.overlap(constants)
                calls[position] = calls.get(position) or self._call_of(run)
        order = sorted(sizes, key=lambda p: (not p, p and (p.source != home, p.source, p.line)))
        return [Line(p and str(p), sizes[p], literals[p], calls[p]) for p in order]

    def calls(self, parts: Iterable[tuple[Span, Sequence[Run]]]) -> Calls:
        sizes, program = Counter[Call | None](), self._program
        for span, runs in parts:
            positions = {program.position(site) for run in runs for site, _ in run.sites()}
            paths = {position.path for position in positions if position}
            if not paths or not all(map(program.tree.read, paths)):
                return Calls(None, None)
            kinds: dict[int, Call | None] = {}
            for run in runs:
                kinds |= dict.fromkeys(range(run.start, run.end), self._call_of(run))
            # A constant lies after some other line, and belongs to the code that loads it.
            for word, loads in pool_of(span).items():
                users = {kinds.get(load) for load in loads}
                if word in kinds:
                    kinds |= dict.fromkeys(
                        range(word, word + 4), None if len(users) > 1 else users.pop()
                    )
            sizes.update(kinds.values())
        return Calls(sizes["log"], sizes["assert"])

    def _call_of(self, run: Run) -> Call | None:
        """The outermost counts, so that the message of an assert is no logging."""
        found = [self._call_at(site, column) for site, column in run.sites()]
        return next(filter(None, reversed(found)), None)

    def _find_call_at(self, site: Site | None, column: int) -> Call | None:
        if not (position := self._program.position(site)):
            return None
        for first, last, kind in self._calls_in(position.path).get(position.line, ()):
            if not column or first <= column <= last:
                return kind
        return None

    def _find_calls(self, path: str) -> dict[int, list[tuple[int, int, Call]]]:
        """By line, the columns that log calls and asserts take."""
        file = self._program.file(path)
        found: dict[int, list[tuple[int, int, Call]]] = defaultdict(list)
        for call in _CALLS.finditer(file.code):
            end = call.end() + len(",".join(arguments_at(file.code, call.end())))
            first, last = file.line_at(call.start()), file.line_at(end)
            for line in range(first, last + 1):
                left = call.start() - file.line_starts[line] + 1
                right = end - file.line_starts[line] + 1 if line == last else _ALL_COLUMNS
                found[line].append((left, right, "log" if call["log"] else "assert"))
        return found

    def frame(self, span: Span) -> int | None:
        """None where a frame pointer takes over, since the stack can then grow unrecorded."""
        frames = span.binary.frames
        frame = frames.of(span.address) if frames else None
        pointer = _STACK_POINTERS.get(span.binary.elf.machine)
        if not frame or any(register != pointer for _, register, _ in frame.rows):
            return None
        return max(offset for _, _, offset in frame.rows)


def pool_of(span: Span) -> dict[int, list[int]]:
    """The offset of each constant that Thumb code loads, with those of its loads."""
    elf, skew = span.binary.elf, span.address % 4
    if elf.machine != EM_ARM or elf.byte_order != "<":
        return {}
    pool = thumb_pool(bytes(skew) + span.content)
    return {word - skew: [load - skew for load in loads] for word, loads in pool.items()}


def constants_in(span: Span) -> list[tuple[int, int]]:
    """A function's data, without the tables that follow Thumb's `tbb` and `tbh`."""
    content = span.content
    return [
        (start, end) for start, end in span.data if content[start - 4 : start - 2] != _TABLE_BRANCH
    ]


def call_of(copy: Copy) -> tuple[object, ...]:
    """Tells a function's calls apart. A compiler may describe one call's code in several pieces."""
    return (copy.call, copy.column, *(call_of(copy.outer) if copy.outer else ()))
