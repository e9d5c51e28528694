"""ELF executables and object files, of either class and byte order.

The tables are unpacked in bulk: pyelftools takes thirty times as long over a symbol table, and a
report may read hundreds of object files.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from ..base.dataclasses import dataclass
from ..base.errors import InputError
from ..base.files import read_bytes

MAGIC = b"\x7fELF"
MAX_SECTIONS = 1_000_000
MAX_SYMBOLS = 5_000_000
_MAX_NAME = 1 << 14

SHT_SYMTAB, SHT_RELA, SHT_NOBITS, SHT_REL, SHT_SYMTAB_SHNDX = 2, 4, 8, 9, 18
SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR, SHF_MERGE, SHF_STRINGS, SHF_TLS = 1, 2, 4, 0x10, 0x20, 0x400
STT_NOTYPE, STT_OBJECT, STT_FUNC, STT_SECTION, STT_FILE, STT_COMMON, STT_TLS = range(7)
STB_LOCAL, STB_GLOBAL, STB_WEAK = range(3)
# Negative here, because with extended numbering 0xFFF1 can be a real section's index.
SHN_ABS, SHN_COMMON = -0xFFF1, -0xFFF2
EM_ARM = 40
_ET_REL, _PT_LOAD, _PT_TLS, _SHN_LORESERVE, _SHN_XINDEX = 1, 1, 7, 0xFF00, 0xFFFF
_SIGNATURES = (
    (b"IAR ELF Linker", "IAR ILINK"),
    (b"Tool: armlink", "armlink"),
    (b"ARM Linker, ", "armlink"),
)


class ElfSection(NamedTuple):
    number: int
    name: str
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int
    load_address: int

    @property
    def allocated(self) -> bool:
        return bool(self.flags & SHF_ALLOC)

    @property
    def has_content(self) -> bool:
        return self.type != SHT_NOBITS


class Symbol(NamedTuple):
    name: str
    address: int
    """Without the Thumb bit. In an object file, the offset in its section."""
    size: int
    type: int
    binding: int
    section: int


# These take a tuple, and skip the Python function that a named tuple's constructor is.
_section, _symbol = partial(tuple.__new__, ElfSection), partial(tuple.__new__, Symbol)
# Two in three symbols of an object file only mark a section's start, alike in every file.
_shared_symbol = lru_cache(maxsize=1 << 14)(_symbol)


@dataclass(frozen=True)
class Segment:
    type: int
    offset: int
    address: int
    load_address: int
    file_size: int
    size: int
    flags: int


def _load_address(loads: list[Segment], offset: int, run_address: int) -> int:
    """Where the byte at an offset of the file is stored; where it runs, if no segment holds it."""
    for segment in loads:
        if segment.offset <= offset < segment.offset + segment.file_size:
            return segment.load_address + offset - segment.offset
    return run_address


class Elf:
    """A parsed ELF. Anything damaged in it is an InputError that names `path`."""

    def __init__(self, data: bytes, path: Path) -> None:
        self.data, self.path = data, path
        if data[:4] != MAGIC:
            raise InputError(path, "is not an ELF file" if data else "is empty")
        if len(data) < 6 or data[4] not in (1, 2) or data[5] not in (1, 2):
            raise InputError(path, "has a cut-off or damaged ELF header")
        self.is_64_bit = data[4] == 2
        self.byte_order = "<" if data[5] == 1 else ">"
        layout = "HHIQQQIHHHHHH" if self.is_64_bit else "HHIIIIIHHHHHH"
        header = next(self.table(layout, 16, 1, "header"))
        self.relocatable: bool = header[0] == _ET_REL
        self.machine: int = header[1]
        self.entry: int = header[3]
        self.segments = self._read_segments(header[4], header[9])
        self.sections = self._read_sections(header[5], header[11], header[12])

    def table(self, layout: str, offset: int, count: int, what: str) -> Iterator[tuple[int, ...]]:
        """`count` records of a struct layout, in the file's byte order."""
        record = struct.Struct(self.byte_order + layout)
        end = offset + count * record.size
        if count and end > len(self.data):
            raise InputError(self.path, f"is cut off or damaged: its ELF {what} ends past the file")
        return record.iter_unpack(memoryview(self.data)[offset:end])

    def _read_segments(self, offset: int, count: int) -> list[Segment]:
        if self.is_64_bit:
            rows = self.table("IIQQQQQQ", offset, count, "segment table")
            return [Segment(r[0], r[2], r[3], r[4], r[5], r[6], r[1]) for r in rows]
        return [Segment(*r[:7]) for r in self.table("8I", offset, count, "segment table")]

    def _read_sections(self, offset: int, count: int, names_index: int) -> list[ElfSection]:
        if not offset:
            return []
        layout = "IIQQQQIIQQ" if self.is_64_bit else "10I"
        first = next(self.table(layout, offset, 1, "section table"))
        count = count or first[5]
        if count > MAX_SECTIONS:
            raise InputError(self.path, f"has more than the limit of {MAX_SECTIONS:,} sections")
        rows = list(self.table(layout, offset, count, "section table"))
        names_index = first[6] if names_index == _SHN_XINDEX else names_index
        if names_index >= count:
            raise InputError(self.path, "is damaged: it has no table of section names")
        names = map(self._strings(*rows[names_index][4:6]), map(itemgetter(0), rows))
        loads = [segment for segment in self.segments if segment.type == _PT_LOAD][:1024]
        sections = []
        for number, (name, row) in enumerate(zip(names, rows, strict=True)):
            _, kind, flags, load, start, size, _, _, _, _ = row
            if kind != SHT_NOBITS and number and size:
                if start + size > len(self.data):
                    cause = f"is cut off or damaged: section {name} ends past the file"
                    raise InputError(self.path, cause)
                if loads and flags & SHF_ALLOC:
                    load = _load_address(loads, start, load)
            sections.append(_section((number, name, *row[1:], load)))
        return sections

    def _strings(self, offset: int, size: int) -> Callable[[int], str]:
        """A function from an offset in this string table to the string there."""
        text = self.data[offset : offset + size].decode("latin-1")
        find = text.find

        def string_at(start: int) -> str:
            end = find("\0", start, start + _MAX_NAME)
            name = text[start : end if end >= 0 else start + 256]
            return name if name.isascii() else name.encode("latin-1").decode("utf-8", "replace")

        return string_at

    @cached_property
    def symbols(self) -> list[Symbol]:
        """The whole symbol table in order, so that a relocation's index finds its symbol."""
        return self._read_symbols(whole=True)

    @cached_property
    def named_symbols(self) -> list[Symbol]:
        """Without the marks of code and data, such as `$t`, which can be half of the table."""
        return self._read_symbols(whole=False)

    def _read_symbols(self, *, whole: bool) -> list[Symbol]:
        table = next((s for s in self.sections if s.type == SHT_SYMTAB), None)
        if table is None:
            return []
        count = table.size // (24 if self.is_64_bit else 16)
        if count > MAX_SYMBOLS:
            raise InputError(self.path, f"has more than the limit of {MAX_SYMBOLS:,} symbols")
        if table.link >= len(self.sections):
            raise InputError(self.path, "is damaged: its symbols have no names")
        strings = self.sections[table.link]
        name_at = self._strings(strings.offset, strings.size)
        rows = self.table("IBBHQQ" if self.is_64_bit else "IIIBBH", table.offset, count, "symbols")
        if self.is_64_bit:
            rows = map(itemgetter(0, 4, 5, 1, 2, 3), rows)
        extended = next((s for s in self.sections if s.type == SHT_SYMTAB_SHNDX), None)
        indices = list(self.table("I", extended.offset, count, "symbols")) if extended else []
        tls = next((segment.address for segment in self.segments if segment.type == _PT_TLS), 0)
        thumb = self.machine == EM_ARM
        symbols: list[Symbol] = []
        marks: set[int] = set()
        for number, (start, value, size, info, _, section) in enumerate(rows):
            if start in marks and not (size or info):
                continue
            name, kind = name_at(start), info & 15
            if section >= _SHN_LORESERVE:
                far = section == _SHN_XINDEX and indices
                section = indices[number][0] if far else -section
            if kind == STT_FUNC and thumb:
                value &= ~1
            elif kind == STT_TLS:
                value += tls
            fields = (name, value, size, kind, info >> 4, section)
            if size or name[:1] not in ("", "$"):
                symbols.append(_symbol(fields))
            elif whole or info or not name:
                symbols.append(_shared_symbol(fields) if self.relocatable else _symbol(fields))
            else:
                marks.add(start)
        return symbols

    @cached_property
    def foreign_linker(self) -> str | None:
        """The linker, if it is one that takes none of GCC's flags. Each signs `.comment`."""
        comment = self.section(".comment")
        text = self.content(comment) if comment else b""
        return next((linker for sign, linker in _SIGNATURES if sign in text), None)

    def section(self, name: str) -> ElfSection | None:
        return next((section for section in self.sections if section.name == name), None)

    def content(self, section: ElfSection) -> bytes:
        """A section's bytes; none for one that takes no room in the file."""
        if not section.has_content:
            return b""
        return self.data[section.offset : section.offset + section.size]

    def read(self, address: int, size: int) -> bytes:
        """The bytes at a run-time address, up to the end of their section."""
        for section in self.sections:
            inside = address - section.address
            if section.allocated and section.has_content and 0 <= inside < section.size:
                start = section.offset + inside
                return self.data[start : start + min(size, section.size - inside)]
        return b""


def read_elf(path: Path) -> Elf:
    return Elf(read_bytes(path), path)
