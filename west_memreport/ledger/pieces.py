"""Cutting a section into pieces: first by the map's rows, then each row by its symbols."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from ..base.dataclasses import dataclass
from ..base.patterns import lazy_pattern
from ..readers import elf as elf_format
from ..readers.elf import (
    STB_GLOBAL,
    STB_LOCAL,
    STB_WEAK,
    STT_FILE,
    STT_FUNC,
    STT_NOTYPE,
    STT_OBJECT,
    Symbol,
)
from ..readers.maps.link_map import Row
from ..records.report import Kind
from .kinds import (
    LINKER_OBJECTS,
    MADE_BY_LINKER,
    OF_ONE_SYMBOL,
    VENEER,
    describe,
    kind_of,
    symbol_in,
    without_path,
)
from .link import Link
from .placed import Placed

# Without a map to list the script's symbols, their usual names give them away.
_MARKER = lazy_pattern(
    r".[a-zA-Z0-9]_+(start|end|begin|size|load|limit|top|base|used)_*$|^_*[se](text|data|bss|idata)$"
    r"|^_*end_*$|^__global_pointer",
    re.I,
)
_OF_MANY_OBJECTS = lazy_pattern(r"text|data|bss|noinit|_area$|^\.?(ER_|RW_)", re.I)
_TEXT = re.compile(rb"(?:[\t\n\r\x1b\x20-\x7e]{2,}\0+)+")


@dataclass(slots=True)
class Piece:
    """Bytes with one owner, at their run-time address."""

    address: int
    size: int
    kind: Kind
    row: Row | None = None
    symbol: str | None = None
    aliases: tuple[str, ...] = ()
    what: str | None = None
    """For bytes with no symbol of their own: `strings`, `padding`, ..."""
    of: str | None = None
    """The function that such bytes belong to."""
    file: str | None = None
    """The file name that the symbol table gives for a static symbol."""
    source: str | None = None
    estimated: bool = False
    text: str | None = None


class _Static(NamedTuple):
    """A local symbol, with the file that the symbol table lists it under."""

    name: str
    address: int
    size: int
    type: int
    binding: int
    file: str | None


_Mark = Symbol | _Static


def _kind_with(kind: Kind, mark: _Mark) -> Kind:
    """The kind of a symbol's bytes, in a section of `kind`."""
    if mark.type == STT_FUNC and kind in ("code", "rodata", "data"):
        return "linker" if mark.name.startswith("__") and VENEER.search(mark.name) else "code"
    return "rodata" if kind == "code" and mark.type == STT_OBJECT and mark.size else kind


def padding(address: int, size: int) -> Piece:
    return Piece(address, size, "padding", what="padding")


def is_alignment(address: int, size: int, limit: int = 64) -> bool:
    """Whether aligning what follows explains a gap."""
    end = address + size
    return size < min(end & -end, limit)


class Cutter:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._script_symbols = link.map.script_symbols if link.map else None
        self._marks = self._by_section(link.elf.named_symbols) if link.elf else {}
        self._object_marks: dict[int, dict[int, list[_Mark]]] = {}

    def _by_section(self, symbols: Iterable[Symbol]) -> dict[int, list[_Mark]]:
        marks: dict[int, list[_Mark]] = defaultdict(list)
        file = None
        for symbol in symbols:
            name, _, size, kind, binding, section = symbol
            if kind == STT_FILE:
                file = name.replace("\\", "/").rpartition("/")[2] or None  # IAR gives a path.
            if section <= 0 or kind in (STT_FILE, elf_format.STT_SECTION) or not name:
                continue
            if not size:
                if name.startswith(("$", ".L")):
                    continue
                if self._script_symbols is None:
                    if kind == STT_NOTYPE and _MARKER.search(name):
                        continue
                elif name in self._script_symbols:
                    continue
            elif name.startswith(".L"):
                continue
            marks[section].append(_Static(*symbol[:5], file) if binding == STB_LOCAL else symbol)
        for group in marks.values():
            group.sort(key=attrgetter("address"))
        return marks

    def cut(self, section: Placed) -> list[Piece]:
        """Pieces that tile the section."""
        elf = self._link.elf
        marks = self._marks.get(section.elf.number, []) if section.elf else []
        if elf and elf.relocatable:
            marks = [m._replace(address=m.address + section.address) for m in marks]
        if not self._link.map and _OF_MANY_OBJECTS.search(section.name):
            # Only a map's row would tell an empty object from one whose author gave it no size.
            marks = [mark for mark in marks if mark.size or mark.type != STT_OBJECT]
        addresses = [mark.address for mark in marks]
        content = elf.content(section.elf) if elf and section.elf else None
        rows = section.rows
        if not self._link.map or not any(row.size for row in rows):
            if self._link.map and not marks and is_alignment(section.address, section.size, 8):
                return [padding(section.address, section.size)]
            if self._link.map and not section.stored:
                return [Piece(section.address, section.size, "reserved", what="reserved")]
            rows = [Row("input", _dotted(section.name), section.address, section.size)]
        pieces: list[Piece] = []
        kinds: dict[str, Kind] = {}
        cursor, end = section.address, section.address + section.size
        for row in rows:
            if not row.size:
                continue
            if row.address > cursor:
                pieces.append(self._between(cursor, row.address - cursor))
            cursor = row.address + row.size
            if row.role == "fill":
                pieces.append(padding(row.address, row.size))
            elif row.role == "reserved":
                name = row.name or None
                pieces.append(Piece(row.address, row.size, "reserved", what="reserved", of=name))
            elif row.role == "word":
                pieces.append(Piece(row.address, row.size, "linker", what="linker data"))
            else:
                if self._marks and section.elf:
                    first = bisect_left(addresses, row.address)
                    inside = marks[first : bisect_left(addresses, cursor, first)]
                else:
                    inside = self._marks_without_elf(row)
                if len(inside) == 1 and (piece := _whole(row, inside[0], section, kinds)):
                    pieces.append(piece)
                    continue
                found = None if elf or describe(row.name) else self._link.input_section(row)
                alignment = found[1].alignment if found else None
                pieces += _RowCutter(row, section, content, alignment).cut(inside)
        if cursor < end:
            pieces.append(self._between(cursor, end - cursor))
        return pieces

    def _between(self, address: int, size: int) -> Piece:
        # lld lists no fill rows.
        if is_alignment(address, size, 1 << 32):
            return padding(address, size)
        return Piece(address, size, "unknown", what="unlisted")

    def _marks_without_elf(self, row: Row) -> list[_Mark]:
        """After a failed link the object files still have the static names and the sizes."""
        found = self._link.input_section(row) if describe(row.name) is None else None
        if found:
            member, section = found
            if id(member) not in self._object_marks:
                self._object_marks[id(member)] = self._by_section(member.symbols)
            own = self._object_marks[id(member)].get(section.number, [])
            # Relaxation shortens a section, and then only a lone symbol's place is still known.
            lost = section.size - row.size
            if not lost or (own and own[0].address == own[-1].address):
                return [m._replace(address=row.address + max(0, m.address - lost)) for m in own]
        end = row.address + row.size
        thumb = ~1 if row.name.startswith(".text") and row.address % 2 == 0 else ~0
        shown = sorted(
            (address & thumb if address == row.address + 1 else address, name)
            for address, name in row.symbols
            if row.address <= address < end and not name.startswith(("$", ".L"))
        )
        marks: list[_Mark] = [Symbol(name, a, 0, STT_OBJECT, STB_GLOBAL, 0) for a, name in shown]
        named = symbol_in(row.name) if describe(row.name) is None else None
        if named and named.startswith(("_Z", "_R")):  # The map shows these demangled.
            marks = [mark for mark in marks if mark.address != row.address]
        if named and not any(mark.address == row.address for mark in marks):
            marks.insert(0, Symbol(named, row.address, 0, STT_OBJECT, STB_LOCAL, 0))
        return marks


def _whole(row: Row, mark: _Mark, section: Placed, kinds: dict[str, Kind]) -> Piece | None:
    """A fast path for the usual row, which one symbol fills; None for any other. `kinds` caches
    the kind for each prefix of a section's name, such as `.text.`."""
    usual = OF_ONE_SYMBOL.match(row.name)
    name, address, size, _, _, _ = mark
    if not usual or address != row.address or size != row.size or row.object in LINKER_OBJECTS:
        return None
    kind = kinds.get(usual[1]) or kinds.setdefault(usual[1], kind_of(row, section))
    piece = Piece(address, size, _kind_with(kind, mark), row, name)
    if type(mark) is _Static:
        piece.file = mark.file
    return piece


def _dotted(name: str) -> str:
    return name if name.startswith((".", "(")) else f".{name}"


class _RowCutter:
    """`alignment` is the input section's. It is given where there is no content to look at."""

    def __init__(
        self, row: Row, section: Placed, content: bytes | None, alignment: int | None
    ) -> None:
        self.alignment = alignment
        self.row, self.section, self.content = row, section, content
        self.kind = kind_of(row, section)
        self.owner = None if MADE_BY_LINKER.match(row.name) else row

    def cut(self, marks: list[_Mark]) -> Iterator[Piece]:
        row = self.row
        cursor, end = row.address, row.address + row.size
        if not marks or describe(row.name) in ("strings", "constants"):
            yield from self._unnamed(cursor, row.size, whole=True)
            return
        inside = (mark for mark in marks if mark.address < end)
        groups = [list(group) for _, group in groupby(inside, key=lambda mark: mark.address)]
        open_ended: Piece | None = None  # an unsized symbol, which runs up to the next
        last: Piece | None = None
        for group in groups:
            address = group[0].address
            size = group[0].size if len(group) == 1 else max(mark.size for mark in group)
            is_label = all(m.type == STT_NOTYPE and m.binding == STB_LOCAL for m in group)
            if address < cursor and address + size <= cursor:
                if last and size:
                    last.aliases += tuple(mark.name for mark in group if mark.size)
                continue
            if open_ended:
                if is_label and not size:
                    continue
                open_ended.size = address - open_ended.address
            elif address > cursor:
                yield from self._unnamed(cursor, address - cursor)
            start = max(address, cursor)
            if start == end:
                continue
            cursor = min(address + size, end) if size else start
            last = self._named(start, cursor - start, group)
            open_ended = None if size else last
            yield last
        if open_ended:
            open_ended.size = end - open_ended.address
        elif cursor < end:
            yield from self._unnamed(cursor, end - cursor)

    def _named(self, address: int, size: int, group: list[_Mark]) -> Piece:
        if len(group) > 1:
            named = symbol_in(self.row.name)
            group = sorted(
                (m for m in group if m.size or m.type != STT_NOTYPE or not size),
                key=lambda m: (
                    -m.size, m.name != named, m.binding == STB_LOCAL, m.binding == STB_WEAK, m.name
                ),
            )  # fmt: skip
        main = group[0]
        kind, file = _kind_with(self.kind, main), main.file if type(main) is _Static else None
        aliases = tuple(dict.fromkeys(m.name for m in group[1:] if m.name != main.name))
        return Piece(address, size, kind, self.owner, main.name, aliases, file=file)

    def _unnamed(self, address: int, size: int, *, whole: bool = False) -> Iterator[Piece]:
        row, kind = self.row, self.kind
        start = address - self.section.address
        data = self.content[start : start + size] if self.content else b""
        if not whole:
            # Code is padded with no-ops, and an input section's end to its own alignment.
            blank = not data.strip(b"\0") or (kind == "code" and size < 4)
            if kind == "code" and self.alignment and size >= max(self.alignment, 4):
                blank = False  # A pool of literals after hand-written code.
            if blank and is_alignment(address, size):
                yield Piece(address, size, "padding", self.owner, what="padding")
                return
        what = describe(row.name)
        if what is None and kind in ("rodata", "code") and size > 2 and _is_text(data):
            kind, what = "string", "strings"
            # Zeros after the last terminator only align what follows.
            text_size = min(size, len(data.rstrip(b"\0")) + 1)
            if text_size < size and not row.object:
                yield Piece(address, text_size, kind, self.owner, what=what)
                yield padding(address + text_size, size - text_size)
                return
        elif what is None and not row.object:
            kind = "unknown" if kind != "linker" else kind
        named = symbol_in(row.name)
        if what is None and named:
            what = "switch table" if kind == "rodata" and whole else "rest"
        yield Piece(address, size, kind, self.owner, what=what or without_path(row.name), of=named)


def _is_text(data: bytes) -> bool:
    return (
        bool(data)
        and sum(m.end() - m.start() for m in _TEXT.finditer(data[:4096])) * 10
        >= (min(len(data), 4096) * 9)
        and data.count(0) * 3 <= len(data)
    )
