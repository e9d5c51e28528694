"""Where in the sources each byte of an object file came from.

Object files are read, and not the ELF, because a failed link leaves them too, and because their
offsets are those of their relocations.
"""

from __future__ import annotations

import posixpath
import struct
from bisect import bisect_right
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import compress, pairwise
from typing import NamedTuple

from ..elf import EM_ARM, SHT_REL, SHT_RELA, Elf, ElfSection
from .lines import LineTable
from .lists import ranges_of
from .members import DECL_FILE, DECL_LINE, Layouts
from .units import (
    ABSENT,
    BLOCK,
    DAMAGE,
    FIXED_LOCATION,
    LOW_PC,
    NAMESPACE,
    RANGES,
    SUBPROGRAM,
    TYPE,
    VARIABLE,
    Abbreviation,
    DebugInfo,
    Unit,
    Values,
)

_INLINED, _CALL_COLUMN, _CALL_FILE, _CALL_LINE = 0x1D, 0x57, 0x58, 0x59
_WANTED = frozenset((SUBPROGRAM, BLOCK, _INLINED, VARIABLE))
_ENTERED = frozenset((NAMESPACE,))
_LARGE = 24
_ABBREVIATIONS: dict[tuple[bytes, int, int, int], Abbreviation] = {}
"""By their bytes. One compiler writes much the same ones into every object."""
_READ = ("info", "abbrev", "str", "line_str", "str_offsets", "addr", "line", "ranges", "rnglists")
_SHF_COMPRESSED, _EM_RISCV, _FIRST_ADDRESS, _TOP_ENTRY = 0x800, 243, 1 << 24, 128
_ABSOLUTE: dict[int, dict[int, int]] = {
    # By machine, the width of each relocation that stores an address.
    2: {3: 4, 23: 4},  # SPARC
    3: {1: 4},  # x86
    EM_ARM: {2: 4},
    62: {1: 8, 10: 4},  # x86-64
    94: {1: 4},  # Xtensa
    183: {257: 8, 258: 4},  # AArch64
    195: {4: 4},  # ARCv2
    _EM_RISCV: {1: 4, 2: 8, 54: 1, 55: 2, 56: 4},
}
_RISCV_SUMS = {33 + n: (1 << n % 4, 1 if n < 4 else -1) for n in range(8)}
"""The width and sign of each relocation that adds or subtracts an address."""
_RISCV_SET_LEB, _RISCV_SUBTRACT_LEB = 60, 61


class SourceSite(NamedTuple):
    path: str
    line: int
    column: int
    """0 if the compiler gave none."""


class StaticSite(NamedTuple):
    """A variable with a fixed address."""

    section: int
    offset: int
    site: SourceSite
    stride: int
    """The size of its structure, or of each in its array; 0 if it is small, or has none."""
    members: list[tuple[str, int, int, int]]
    """The file and line of each member of that structure, and where it starts and ends."""


class ObjectSites:
    """The sites of those of an object's sections that are `kept`."""

    def __init__(self, elf: Elf, kept: Collection[int]) -> None:
        self.code: list[tuple[str, int, int, int, int, int]] = []
        """File, line, column, section, start and end. Inlined code is listed under its own line,
        and again under each call that brought it there."""
        self.entries: dict[int, SourceSite] = {}
        """The line on which each section of code starts."""
        self.statics: list[StaticSite] = []
        self.files: dict[Unit, list[str]] = {}
        self._sections, self._numbers = elf.sections, sorted(kept)
        self._starts = [_FIRST_ADDRESS]
        for number in self._numbers:
            self._starts.append((self._starts[-1] + elf.sections[number].size + 8) & ~3)
        # What was not kept stays at 0, far below all that was.
        bases = dict(zip(self._numbers, self._starts, strict=False))
        try:
            if can_relocate(elf):
                for unit in RelocatedInfo(elf, bases).units:
                    self._read(unit)
        except (*DAMAGE, RecursionError):
            self.code, self.entries, self.statics = [], {}, []

    def _place(self, address: int) -> tuple[int, int] | None:
        """The section at an address, and where it starts."""
        index = bisect_right(self._starts, address) - 1
        inside = 0 <= index < len(self._numbers)
        return (self._numbers[index], self._starts[index]) if inside else None

    def _read(self, unit: Unit) -> None:
        table = LineTable(unit, _FIRST_ADDRESS)
        files = self.files[unit] = [_absolute(unit.path[0], name) for name in table.files]
        for rows in table.sequences:
            if place := self._place(rows[0].address):
                section, base = place
                self.entries.setdefault(section, SourceSite(files[rows[0].file], *rows[0][2:]))
                self.code += [
                    (files[file], line, column, section, start - base, following[0] - base)
                    for (start, file, line, column), following in pairwise(rows)
                    if following[0] > start
                ]
        self._read_scope(unit, unit.first_child, Layouts(unit))

    def _read_scope(self, unit: Unit, start: int, layouts: Layouts) -> None:
        """Most entries are the variables of macros whose code was left out, in blocks that have
        no addresses."""
        for _, position, row in unit.walk(start, _WANTED, _ENTERED):
            if row.tag == VARIABLE:
                if FIXED_LOCATION in row.names:
                    self._read_static(unit, unit.entry(position)[1], layouts)
            elif LOW_PC in row.names or RANGES in row.names:
                _, values, inside = unit.entry(position)
                if (
                    LOW_PC in values
                    and RANGES not in values
                    and not self._place(unit.address(values) or 0)
                ):
                    continue
                if row.tag == _INLINED:
                    self._read_call(unit, values)
                if row.has_children:
                    self._read_scope(unit, inside, layouts)

    def _read_call(self, unit: Unit, values: Values) -> None:
        if _CALL_FILE in values and _CALL_LINE in values:
            path, line = self.files[unit][values[_CALL_FILE][1]], values[_CALL_LINE][1]
            column = values.get(_CALL_COLUMN, ABSENT)[1]
            for low, high in ranges_of(unit, values):
                if high > low and (place := self._place(low)):
                    section, base = place
                    self.code.append((path, line, column, section, low - base, high - base))

    def _read_static(self, unit: Unit, values: Values, layouts: Layouts) -> None:
        address = unit.address(values)
        if not address or not (place := self._place(address)):
            return
        file, line, typed = (
            unit.debug.inherited(unit, values, attribute)[1]
            for attribute in (DECL_FILE, DECL_LINE, TYPE)
        )
        if DECL_FILE in file and DECL_LINE in line:
            files, section = self.files[unit], self._sections[place[0]]
            size, members = layouts.of(typed) if section.size >= _LARGE else (0, [])
            site = SourceSite(files[file[DECL_FILE][1]], line[DECL_LINE][1], 0)
            parts = [(files[m.file], m.line, m.start, m.end) for m in members]
            self.statics.append(StaticSite(section.number, address - place[1], site, size, parts))


def can_relocate(elf: Elf) -> bool:
    """Whether an object has debug information that `RelocatedInfo` can read."""
    return elf.machine in _ABSOLUTE and bool(elf.section(".debug_line"))


@lru_cache(4096)
def _absolute(folder: str, name: str) -> str:
    name = name.replace("\\", "/")
    if not name.startswith("/") and name[1:2] != ":":
        name = posixpath.join(folder.replace("\\", "/"), name)
    return posixpath.normpath(name) if "/." in name else name


class RelocatedInfo(DebugInfo):
    """An object's debug sections, as if each of its sections had been given the address in
    `bases`. Most relocations only name strings, so the entries' names and the call frames are
    right only if it is read `whole`."""

    def __init__(self, elf: Elf, bases: dict[int, int], *, whole: bool = False) -> None:
        self._bases, self._whole = bases, whole
        super().__init__(elf)

    def _read_sections(self, elf: Elf) -> None:
        self.abbreviations = _ABBREVIATIONS
        tables = {s.info: s for s in elf.sections if s.type in (SHT_REL, SHT_RELA)}
        strings = None if self._whole else elf.section(".debug_str")
        wanted = (*_READ, "frame") if self._whole else _READ
        bases = self._bases
        addresses = [symbol.address + bases.get(symbol.section, 0) for symbol in elf.symbols]
        for section in elf.sections:
            name = section.name[7:] if section.name.startswith(".debug_") else ""
            if name not in wanted or self.sections[name] or section.flags & _SHF_COMPRESSED:
                continue
            data = bytearray(elf.content(section))
            if table := tables.get(section.number):
                skipped = strings.number if strings and name == "info" else None
                self._relocate(elf, data, _needed(elf, table, addresses, skipped), addresses)
            self.sections[name] = bytes(data)

    def _relocate(
        self, elf: Elf, data: bytearray, rows: Iterator[tuple[int, ...]], addresses: list[int]
    ) -> None:
        shift, widths, order = 32 if elf.is_64_bit else 8, _ABSOLUTE[elf.machine], self.order
        is_riscv, pending = elf.machine == _EM_RISCV, 0
        word = struct.Struct(elf.byte_order + "I")
        for row in rows:
            if len(row) == 2 and widths.get(row[1] & 0xFF) == 4:  # Nearly all, on Arm.
                value = word.unpack_from(data, row[0])[0] + addresses[row[1] >> shift]
                word.pack_into(data, row[0], value & 0xFFFFFFFF)
                continue
            at, info, *addend = row
            kind, value = info & (1 << shift) - 1, addresses[info >> shift] + sum(addend)
            if width := widths.get(kind, 0):
                value += 0 if addend else int.from_bytes(data[at : at + width], order)
            elif is_riscv and kind in _RISCV_SUMS:
                width, sign = _RISCV_SUMS[kind]
                value = int.from_bytes(data[at : at + width], order) + sign * value
            elif is_riscv and kind == _RISCV_SET_LEB:
                pending = value
            elif is_riscv and kind == _RISCV_SUBTRACT_LEB:
                _write_leb(data, at, pending - value)
            if width and at + width <= len(data):
                data[at : at + width] = (value % (1 << 8 * width)).to_bytes(width, order)


def _needed(
    elf: Elf, table: ElfSection, addresses: list[int], skipped: int | None
) -> Iterator[tuple[int, ...]]:
    """The relocations that change anything. Those into the section `skipped` are left out, but
    for the unit's own name and folder."""
    word, shift = ("Q", 32) if elf.is_64_bit else ("I", 8)
    fields = 3 if table.type == SHT_RELA else 2
    count = table.size // struct.calcsize(word * fields) * fields
    words = struct.unpack_from(f"{elf.byte_order}{count}{word}", elf.data, table.offset)
    infos = words[1::fields]
    if fields == 2:
        wanted = {info for info in set(infos) if addresses[info >> shift]}
        return compress(zip(words[::2], infos, strict=True), map(wanted.__contains__, infos))
    symbols, rows = elf.symbols, zip(words[::3], infos, words[2::3], strict=True)
    return (r for r in rows if r[0] < _TOP_ENTRY or symbols[r[1] >> shift].section != skipped)


def _write_leb(data: bytearray, at: int, value: int) -> None:
    """In as many bytes as the number that is there."""
    while data[at] & 0x80:
        data[at], at, value = 0x80 | value & 0x7F, at + 1, value >> 7
    data[at] = value & 0x7F
