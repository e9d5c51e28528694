"""Which compile unit each address came from, by DWARF 2 to 5.

pyelftools supplies the sections, decompressed and relocated. The entries are walked here, skipping
types by their sibling links and decoding a few attributes only, which is some thirty times faster.
"""

from __future__ import annotations

import io
import re
import struct
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from .elf import EM_ARM, Elf

_SIBLING, _LOCATION, _NAME, _LOW_PC, _HIGH_PC, _COMP_DIR = 0x01, 0x02, 0x03, 0x11, 0x12, 0x1B
_ORIGIN, _SPECIFICATION, _STR_BASE, _ADDR_BASE, _LINKAGE_NAME = 0x31, 0x47, 0x72, 0x73, 0x6E
_SUBPROGRAM, _VARIABLE, _NAMESPACE, _BLOCK, _MODULE = 0x2E, 0x34, 0x39, 0x0B, 0x1E
_ADDR, _STRING, _STRP, _REF_ADDR, _INDIRECT, _LINE_STRP, _IMPLICIT = 1, 8, 14, 16, 22, 31, 33
_FIXED = {
    0x05: 2, 0x06: 4, 0x07: 8, 0x0B: 1, 0x0C: 1, 0x11: 1, 0x12: 2, 0x13: 4, 0x14: 8, 0x19: 0,
    0x1C: 4, 0x1E: 16, 0x20: 8, 0x21: 0, 0x24: 8, 0x25: 1, 0x26: 2, 0x27: 3, 0x28: 4, 0x29: 1,
    0x2A: 2, 0x2B: 3, 0x2C: 4,
}  # fmt: skip
_OFFSET_FORMS = (0x0E, 0x10, 0x17, 0x1D, 0x1F, 0x1F20, 0x1F21)
_LEB_FORMS = frozenset((0x0D, 0x0F, 0x15, 0x1A, 0x1B, 0x22, 0x23, 0x1F01, 0x1F02))
_BLOCK_FORMS = {0x03: 2, 0x04: 4, 0x09: 0, 0x0A: 1, 0x18: 0}  # bytes of length; 0 is LEB128
_STRX = (0x1A, 0x25, 0x26, 0x27, 0x28)
_ADDRX = (0x1B, 0x29, 0x2A, 0x2B, 0x2C)
_OP_ADDR, _OP_ADDRX = 0x03, 0xA1
_LTO_UNIT = "<artificial>"
_DAMAGE = (LookupError, ValueError, struct.error)

_Values = dict[int, tuple[int, int]]
"""Form and value by attribute. For a string or a block, the value is its position."""


@dataclass
class DebugSources:
    """Compile units' paths by address. A path is (compile directory, name)."""

    units: list[tuple[str, str]] = field(default_factory=list)
    symbols: dict[int, list[tuple[str | None, int]]] = field(default_factory=dict)
    """The name and unit of each function or variable at an address. The name is read only at
    address 0, where the linker also leaves the entries of everything that it discarded."""
    ranges: list[tuple[int, int, int]] = field(default_factory=list)
    """Start, end and unit of code, sorted."""
    damaged: bool = False

    def unit_at(self, address: int, symbol: str | None) -> tuple[str, str] | None:
        for name, unit in self.symbols.get(address, ()):
            if address or name == symbol:
                return self.units[unit]
        before = bisect_right(self.ranges, (address, 1 << 64, 0))
        if before and address < self.ranges[before - 1][1]:
            return self.units[self.ranges[before - 1][2]]
        return None


def read_debug_sources(elf: Elf, *, lto_only: bool = False) -> DebugSources:
    """With `lto_only`, GCC's link-time units alone are walked, if there are any."""
    sources = DebugSources()
    if not (elf.section(".debug_info") or elf.section(".zdebug_info")):
        return sources
    from elftools.elf.elffile import ELFFile

    try:
        dwarf = ELFFile(io.BytesIO(elf.data)).get_dwarf_info()
        sections = {
            name: part.stream.getvalue() if (part := getattr(dwarf, f"debug_{name}_sec")) else b""
            for name in ("info", "abbrev", "str", "line_str", "str_offsets", "addr", "aranges")
        }
    except Exception:  # pyelftools lets many kinds of error out of a damaged file.
        sources.damaged = True
        return sources
    _Reader(sections, elf, sources).read(lto_only)
    return sources


def _leb(data: bytes, position: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 140, 7):
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
    raise ValueError("endless number")


@dataclass(slots=True)
class _Abbreviation:
    tag: int
    has_children: bool
    attributes: list[tuple[int, int]]
    size: int | None
    """Of all its attributes, if that is fixed."""


class _Unit:
    def __init__(self, reader: _Reader, start: int) -> None:
        self.reader, self.start = reader, start
        self.info, number = reader.sections["info"], reader.number
        length, position, self.offset_size = reader.length(self.info, start)
        self.end = min(position + length, len(self.info))
        version = number(self.info, position, 2)
        if not 2 <= version <= 5:
            raise ValueError("unknown DWARF version")
        if version == 5:
            kind, self.address_size = self.info[position + 2 : position + 4]
            self._next_abbreviation = number(self.info, position + 4, self.offset_size)
            extra = {2: 8 + self.offset_size, 6: 8 + self.offset_size, 4: 8, 5: 8}.get(kind, 0)
            position += 4 + self.offset_size + extra
        else:
            self._next_abbreviation = number(self.info, position + 2, self.offset_size)
            self.address_size = self.info[position + 2 + self.offset_size]
            position += 3 + self.offset_size
        self.sizes = _FIXED | dict.fromkeys(_OFFSET_FORMS, self.offset_size)
        self.sizes[_ADDR] = self.address_size
        if version == 2:
            self.sizes[_REF_ADDR] = self.address_size
        self._abbreviations: dict[int, _Abbreviation] = {}
        self.top: _Values = {}
        self.top, self.first_child = self.entry(position)
        self.path = (self.string(self.top, _COMP_DIR) or "", self.string(self.top, _NAME) or "")

    def abbreviation(self, code: int) -> _Abbreviation:
        """Reads the table only as far as it is needed."""
        data = self.reader.sections["abbrev"]
        while code not in self._abbreviations:
            found, position = _leb(data, self._next_abbreviation)
            if not found:
                raise ValueError("unknown abbreviation")
            tag, position = _leb(data, position)
            has_children = bool(data[position])
            position += 1
            attributes = []
            while True:
                attribute, form = data[position : position + 2]
                if attribute | form < 0x80:
                    position += 2
                else:
                    attribute, position = _leb(data, position)
                    form, position = _leb(data, position)
                if not attribute:
                    break
                if form == _IMPLICIT:
                    position = _leb(data, position)[1]
                attributes.append((attribute, form))
            sizes = [self.sizes.get(form, -1) for _, form in attributes]
            size = None if -1 in sizes else sum(sizes)
            self._abbreviations[found] = _Abbreviation(tag, has_children, attributes, size)
            self._next_abbreviation = position
        return self._abbreviations[code]

    def entry(self, position: int) -> tuple[_Values, int]:
        code, position = _leb(self.info, position)
        return self.values(self.abbreviation(code), position)

    def values(self, abbreviation: _Abbreviation, position: int) -> tuple[_Values, int]:
        info, sizes, order = self.info, self.sizes, self.reader.order
        values = {}
        for attribute, form in abbreviation.attributes:
            if form == _INDIRECT:
                form, position = _leb(info, position)
            size = sizes.get(form)
            if size is not None:
                value = int.from_bytes(info[position : position + size], order)
                position += size
            elif form in _LEB_FORMS:
                value, position = _leb(info, position)
            elif form == _STRING:
                value, position = position, info.index(0, position) + 1
            else:
                if width := _BLOCK_FORMS[form]:
                    size, value = self.reader.number(info, position, width), position + width
                else:
                    size, value = _leb(info, position)
                position = value + size
                if not size:
                    continue
            values[attribute] = (form, value)
        return values, position

    def definitions(self) -> Iterator[tuple[int, _Values]]:
        """The address and attributes of each function and static variable."""
        info, position, known = self.info, self.first_child, self._abbreviations
        while position < self.end:
            code = info[position]
            if code < 0x80:
                position += 1
            else:
                code, position = _leb(info, position)
            if not code:
                continue
            abbreviation = known.get(code) or self.abbreviation(code)
            tag = abbreviation.tag
            wanted = tag in (_SUBPROGRAM, _VARIABLE)
            if not wanted and not abbreviation.has_children and abbreviation.size is not None:
                position += abbreviation.size
                continue
            values, position = self.values(abbreviation, position)
            if wanted:
                if (address := self.address(values)) is not None:
                    yield address, values
            elif _SIBLING in values and tag not in (_NAMESPACE, _BLOCK, _MODULE):
                position = max(position, self.reference(values[_SIBLING]))

    def reference(self, value: tuple[int, int]) -> int:
        return value[1] if value[0] == _REF_ADDR else self.start + value[1]

    def _indexed(self, section: str, base: int, index: int, size: int) -> int:
        start = self.top.get(base, (0, 8))[1] + index * size
        return self.reader.number(self.reader.sections[section], start, size)

    def address(self, values: _Values) -> int | None:
        if _LOW_PC in values:
            form, value = values[_LOW_PC]
            if form in _ADDRX:
                value = self._indexed("addr", _ADDR_BASE, value, self.address_size)
            return value & self.reader.code_mask
        form, start = values.get(_LOCATION, (0, 0))
        if form not in _BLOCK_FORMS:
            return None
        if self.info[start] == _OP_ADDR:
            value = self.reader.number(self.info, start + 1, self.address_size)
            after = start + 1 + self.address_size
        elif self.info[start] == _OP_ADDRX:
            index, after = _leb(self.info, start + 1)
            value = self._indexed("addr", _ADDR_BASE, index, self.address_size)
        else:
            return None
        # DW_OP_stack_value: a local pointer whose value is that address, not a variable there.
        return None if self.info[after : after + 1] == b"\x9f" else value

    def string(self, values: _Values, attribute: int) -> str | None:
        form, start = values.get(attribute, (0, 0))
        if form in _STRX:
            form, start = _STRP, self._indexed("str_offsets", _STR_BASE, start, self.offset_size)
        section = {_STRING: "info", _STRP: "str", _LINE_STRP: "line_str"}.get(form)
        if section is None:
            return None
        data = self.reader.sections[section]
        return data[start : data.index(0, start)].decode("utf-8", "replace")


class _Reader:
    def __init__(self, sections: dict[str, bytes], elf: Elf, sources: DebugSources) -> None:
        self.sections, self.sources = sections, sources
        self.order: Literal["little", "big"] = "little" if elf.byte_order == "<" else "big"
        self.code_mask = ~1 if elf.machine == EM_ARM else ~0
        self.units: list[_Unit] = []
        self.starts: list[int] = []

    def number(self, data: bytes, position: int, size: int) -> int:
        if position + size > len(data):
            raise ValueError("past the end")
        return int.from_bytes(data[position : position + size], self.order)

    def length(self, data: bytes, position: int) -> tuple[int, int, int]:
        """A unit's length, where its content starts, and the size of its offsets."""
        length = self.number(data, position, 4)
        if length == 0xFFFFFFFF:
            return self.number(data, position + 4, 8), position + 12, 8
        return length, position + 4, 4

    def read(self, lto_only: bool) -> None:
        try:
            position = 0
            while position < len(self.sections["info"]):
                self.units.append(_Unit(self, position))
                position = self.units[-1].end
        except _DAMAGE:
            self.sources.damaged = True
        self.starts = [unit.start for unit in self.units]
        self.sources.units = [unit.path for unit in self.units]
        lto_units = [unit for unit in self.units if unit.path[1].endswith(_LTO_UNIT)]
        for unit in (lto_only and lto_units) or self.units:
            try:
                self._add_definitions(unit)
            except _DAMAGE:
                self.sources.damaged = True
        try:
            self._add_ranges()
        except _DAMAGE:
            self.sources.damaged = True
        self.sources.ranges.sort()

    def _unit_index(self, offset: int) -> int:
        return bisect_right(self.starts, offset) - 1

    def _add_definitions(self, unit: _Unit) -> None:
        for address, values in unit.definitions():
            home = unit
            for _ in range(8):  # A link-time entry points, perhaps by way of others, to its source.
                link = values.get(_ORIGIN) or values.get(_SPECIFICATION)
                if not link or (address and not home.path[1].endswith(_LTO_UNIT)):
                    break
                offset = home.reference(link)
                home = self.units[self._unit_index(offset)]
                if not address or home.path[1].endswith(_LTO_UNIT):
                    values = home.entry(offset)[0]
            if _is_source(home.path[1]):
                name = None
                if not address:
                    name = home.string(values, _LINKAGE_NAME) or home.string(values, _NAME) or ""
                entry = (name, self._unit_index(home.start))
                self.sources.symbols.setdefault(address, []).append(entry)

    def _add_ranges(self) -> None:
        ranges = []
        for index, unit in enumerate(self.units):
            if _HIGH_PC in unit.top and (low := unit.address(unit.top)) is not None:
                form, high = unit.top[_HIGH_PC]
                ranges.append((low, high if form == _ADDR else low + high, index))
        data, start = self.sections["aranges"], 0
        while start < len(data):
            length, position, offset_size = self.length(data, start)
            index = self._unit_index(self.number(data, position + 2, offset_size))
            size = data[position + 2 + offset_size] or 4
            first = position + 4 + offset_size
            first += (start - first) % (2 * size)
            start = position + length
            for at in range(first, start - 2 * size + 1, 2 * size):
                low = self.number(data, at, size)
                ranges.append((low, low + self.number(data, at + size, size), index))
        # Discarded code is left at address 0.
        self.sources.ranges += (
            r for r in ranges if r[0] > 1 and r[2] >= 0 and _is_source(self.units[r[2]].path[1])
        )


def _is_source(name: str) -> bool:
    return bool(name) and not re.search(r"<\w+>$", name)
