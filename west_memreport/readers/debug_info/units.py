"""The compile units of `.debug_info`, and their entries.

pyelftools supplies the sections, decompressed and relocated. The entries are walked here, skipping
types by their sibling links and decoding a few attributes only, which is some thirty times faster.
"""

from __future__ import annotations

import io
import struct
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import wraps
from typing import Literal, ParamSpec, TypeVar

from ..elf import EM_ARM, Elf

SIBLING, LOCATION, NAME, LOW_PC, HIGH_PC, COMP_DIR = 0x01, 0x02, 0x03, 0x11, 0x12, 0x1B
ORIGIN, SPECIFICATION, TYPE, RANGES, LINKAGE_NAME = 0x31, 0x47, 0x49, 0x55, 0x6E
SUBPROGRAM, VARIABLE, NAMESPACE, BLOCK, MODULE, PARAMETER = 0x2E, 0x34, 0x39, 0x0B, 0x1E, 0x05
_STR_BASE, _ADDR_BASE = 0x72, 0x73
ADDR, _STRING, _STRP, _REF_ADDR, _INDIRECT, _LINE_STRP, _IMPLICIT = 1, 8, 14, 16, 22, 31, 33
_SDATA, INLINE, DECLARATION, _NEVER = 0x0D, 0x20, 0x3C, 1 << 30
FIXED_LOCATION = -1
"""Among an abbreviation's names if its location is one expression, and not a list."""
_FIXED = {
    0x05: 2, 0x06: 4, 0x07: 8, 0x0B: 1, 0x0C: 1, 0x11: 1, 0x12: 2, 0x13: 4, 0x14: 8, 0x19: 0,
    0x1C: 4, 0x1E: 16, 0x20: 8, 0x21: 0, 0x24: 8, 0x25: 1, 0x26: 2, 0x27: 3, 0x28: 4, 0x29: 1,
    0x2A: 2, 0x2B: 3, 0x2C: 4,
}  # fmt: skip
_OFFSET_FORMS = (0x0E, 0x10, 0x17, 0x1D, 0x1F, 0x1F20, 0x1F21)
_LEB_FORMS = frozenset((0x0F, 0x15, 0x1A, 0x1B, 0x22, 0x23, 0x1F01, 0x1F02))
BLOCK_FORMS = {0x03: 2, 0x04: 4, 0x09: 0, 0x0A: 1, 0x18: 0}  # bytes of length; 0 is LEB128
_STRX = (0x1A, 0x25, 0x26, 0x27, 0x28)
_ADDRX = (0x1B, 0x29, 0x2A, 0x2B, 0x2C)
_OP_ADDR, _OP_ADDRX, OP_STACK_VALUE = 0x03, 0xA1, 0x9F
_SECTIONS = (
    *("info", "abbrev", "str", "line_str", "str_offsets", "addr", "aranges", "line", "frame"),
    *("loc", "loclists", "ranges", "rnglists"),
)
DAMAGE = (LookupError, ValueError, struct.error)
"""What reading damaged debug information raises."""
_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class DamagedDebugInfoError(ValueError):
    """The debug information is at fault, and not the code that asked for it."""


def reads(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Marks what decodes debug information for a caller outside this package."""

    @wraps(function)
    def guarded(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        try:
            return function(*args, **kwargs)
        except (*DAMAGE, RecursionError, OverflowError) as error:
            raise DamagedDebugInfoError(str(error)) from error

    return guarded


Values = dict[int, tuple[int, int, int]]
"""Form, value and end by attribute. For a string or a block, the value is its position."""
ABSENT = (0, 0, 0)


def leb(data: bytes, position: int) -> tuple[int, int]:
    """An unsigned LEB128 number, and the position after it."""
    value = 0
    for shift in range(0, 140, 7):
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
    raise ValueError("endless number")


def signed_leb(data: bytes, position: int) -> tuple[int, int]:
    value, end = leb(data, position)
    return value - (1 << 7 * (end - position)) if data[end - 1] & 0x40 else value, end


def text_at(data: bytes, start: int) -> str:
    return data[start : data.index(0, start)].decode("utf-8", "replace")


@dataclass(slots=True)
class Abbreviation:
    tag: int
    has_children: bool
    attributes: list[tuple[int, int, int]]
    """Attribute, form, and the value if the abbreviation itself holds it."""
    names: frozenset[int] = frozenset()
    """Its attributes, for a quick look."""
    skips: tuple[tuple[int, int], ...] = ()
    """How to pass over it: each attribute of varying size, as the bytes before it and its form."""
    rest: int = 0
    """The bytes after the last of those."""
    ends_in_sibling: bool = False


class Unit:
    def __init__(self, debug: DebugInfo, start: int) -> None:
        self.debug, self.start = debug, start
        self.info, number = debug.sections["info"], debug.number
        length, position, self.offset_size = debug.length(self.info, start)
        self.end = min(position + length, len(self.info))
        self.version = number(self.info, position, 2)
        if not 2 <= self.version <= 5:
            raise ValueError("unknown DWARF version")
        if self.version == 5:
            kind, self.address_size = self.info[position + 2 : position + 4]
            self._next_abbreviation = number(self.info, position + 4, self.offset_size)
            extra = {2: 8 + self.offset_size, 6: 8 + self.offset_size, 4: 8, 5: 8}.get(kind, 0)
            position += 4 + self.offset_size + extra
        else:
            self._next_abbreviation = number(self.info, position + 2, self.offset_size)
            self.address_size = self.info[position + 2 + self.offset_size]
            position += 3 + self.offset_size
        self.sizes = _FIXED | dict.fromkeys(_OFFSET_FORMS, self.offset_size)
        self.sizes[ADDR] = self.address_size
        if self.version == 2:
            self.sizes[_REF_ADDR] = self.address_size
        self.abbreviations: dict[int, Abbreviation] = {}
        self.top: Values = {}
        self.top, self.first_child = self.entry(position)[1:]
        self.path = (self.string(self.top, COMP_DIR) or "", self.string(self.top, NAME) or "")

    @property
    def is_link_time(self) -> bool:
        """One of GCC's LTO units, whose entries point to those of the real source files."""
        return self.path[1].endswith("<artificial>")

    def abbreviation(self, code: int) -> Abbreviation:
        """Reads the table only as far as it is needed. Units repeat one another's rows."""
        data, shared = self.debug.sections["abbrev"], self.debug.abbreviations
        while code not in self.abbreviations:
            found, start = leb(data, self._next_abbreviation)
            if not found:
                raise ValueError("unknown abbreviation")
            end = data.find(b"\0\0", start + 2) + 2
            key = (data[start:end], self.offset_size, self.sizes[_REF_ADDR], self.address_size)
            if not (row := shared.get(key)):
                row, after = self._read_abbreviation(data, start)
                if after == end:
                    shared[key] = row
                end = after
            self.abbreviations[found], self._next_abbreviation = row, end
        return self.abbreviations[code]

    def every_abbreviation(self) -> dict[int, Abbreviation]:
        while code := leb(self.debug.sections["abbrev"], self._next_abbreviation)[0]:
            if code in self.abbreviations:
                raise ValueError("repeated abbreviation")
            self.abbreviation(code)
        return self.abbreviations

    def _read_abbreviation(self, data: bytes, position: int) -> tuple[Abbreviation, int]:
        tag, position = leb(data, position)
        has_children, position = bool(data[position]), position + 1
        attributes, skips, rest = [], [], 0
        while True:
            attribute, position = leb(data, position)
            form, position = leb(data, position)
            if not attribute:
                break
            constant, position = signed_leb(data, position) if form == _IMPLICIT else (0, position)
            attributes.append((attribute, form, constant))
            if form in self.sizes:
                rest += self.sizes[form]
            else:
                skips.append((rest, form))
                rest = 0
        names = {attribute for attribute, _, _ in attributes}
        if any(attribute == LOCATION and form in BLOCK_FORMS for attribute, form, _ in attributes):
            names.add(FIXED_LOCATION)
        last = attributes[-1:] == [(SIBLING, 0x13, 0)]
        row = Abbreviation(
            tag, has_children, attributes, frozenset(names), tuple(skips), rest, last
        )
        return row, position

    def entry(self, position: int) -> tuple[Abbreviation, Values, int]:
        """The entry at a position, and the position after its attributes."""
        code, position = leb(self.info, position)
        abbreviation = self.abbreviations.get(code) or self.abbreviation(code)
        return abbreviation, *self.values(abbreviation, position)

    def values(
        self, abbreviation: Abbreviation, position: int, data: bytes = b""
    ) -> tuple[Values, int]:
        """`data` is the section that holds them, if that is not `.debug_info`."""
        info, sizes, order = data or self.info, self.sizes, self.debug.order
        values = {}
        for attribute, form, value in abbreviation.attributes:
            if form == _INDIRECT:
                form, position = leb(info, position)
            size = sizes.get(form)
            if size == 1:
                value = info[position]
                position += 1
            elif size is not None:
                value += int.from_bytes(info[position : position + size], order)
                position += size
            elif form in _LEB_FORMS:
                value, position = leb(info, position)
            elif form == _SDATA:
                value, position = signed_leb(info, position)
            elif form == _STRING:
                value, position = position, info.index(0, position) + 1
            else:
                if width := BLOCK_FORMS[form]:
                    size, value = self.debug.number(info, position, width), position + width
                else:
                    size, value = leb(info, position)
                position = value + size
                if not size:
                    continue
            values[attribute] = (form, value, position)
        return values, position

    def walk(
        self, position: int, wanted: frozenset[int], entered: frozenset[int]
    ) -> Iterator[tuple[int, int, Abbreviation]]:
        """The depth, position and form of the wanted entries among the siblings that start at
        `position`, and within those whose tags are `entered`, unless they only declare."""
        info, known, order, end = self.info, self.abbreviations, self.debug.order, self.end
        depth, skipping = 0, _NEVER
        while position < end:
            start, code = position, info[position]
            position += 1
            if not code:
                depth -= 1
                if depth < 0:
                    return
                if depth == skipping:
                    skipping = _NEVER
                continue
            if code > 0x7F:
                code, position = leb(info, start)
            row = known.get(code) or self.abbreviation(code)
            for before, form in row.skips:
                position += before
                if form == _STRING:
                    position = info.index(0, position) + 1
                elif form == 0x18 and info[position] < 0x80:
                    position += info[position] + 1
                else:
                    position = self.values(Abbreviation(0, False, [(0, form, 0)]), position)[1]
            position += row.rest
            if row.tag in wanted and skipping == _NEVER:
                yield depth, start, row
            if not row.has_children:
                continue
            if skipping != _NEVER or row.tag not in entered or DECLARATION in row.names:
                if row.ends_in_sibling:
                    sibling = self.start + int.from_bytes(info[position - 4 : position], order)
                    position = max(position, sibling)
                    continue
                skipping = min(skipping, depth)
            depth += 1

    def definitions(self) -> Iterator[tuple[int | None, int, int, Values]]:
        """The address, position, tag and attributes of each function and static variable. A
        function has no address if it is inlined, or the same as another."""
        for _, position, row in self.walk(self.first_child, _DEFINED, _DEFINING):
            if LOW_PC in row.names or FIXED_LOCATION in row.names:
                values = self.entry(position)[1]
                if (address := self.address(values)) is not None:
                    yield address, position, row.tag, values
            elif row.tag == SUBPROGRAM and DECLARATION not in row.names:
                yield None, position, row.tag, self.entry(position)[1]

    def reference(self, value: tuple[int, int, int]) -> int:
        return value[1] if value[0] == _REF_ADDR else self.start + value[1]

    def indexed(self, section: str, base: int, index: int, size: int) -> int:
        """An entry of one of DWARF 5's tables, whose start the unit's attribute `base` gives."""
        start = self.top.get(base, (0, 8))[1] + index * size
        return self.debug.number(self.debug.sections[section], start, size)

    def indexed_address(self, index: int) -> int:
        return self.indexed("addr", _ADDR_BASE, index, self.address_size)

    def address(self, values: Values) -> int | None:
        if LOW_PC in values:
            form, value, _ = values[LOW_PC]
            return (self.indexed_address(value) if form in _ADDRX else value) & self.debug.code_mask
        form, start, end = values.get(LOCATION, ABSENT)
        if form not in BLOCK_FORMS:
            return None
        if self.info[start] == _OP_ADDR:
            value = self.debug.number(self.info, start + 1, self.address_size)
            after = start + 1 + self.address_size
        elif self.info[start] == _OP_ADDRX:
            index, after = leb(self.info, start + 1)
            value = self.indexed_address(index)
        else:
            return None
        if after < end and self.info[after] == 0x23:  # clang's merged variables: plus a constant.
            offset, after = leb(self.info, after + 1)
            value += offset
        # DW_OP_stack_value: a local pointer whose value is that address, not a variable there.
        return None if after < end and self.info[after] == OP_STACK_VALUE else value

    def string(self, values: Values, attribute: int, data: bytes = b"") -> str | None:
        form, start, _ = values.get(attribute, ABSENT)
        if form == _STRING:
            return text_at(data or self.info, start)
        if form in _STRX:
            form, start = _STRP, self.indexed("str_offsets", _STR_BASE, start, self.offset_size)
        section = _STRING_SECTIONS.get(form)
        return text_at(self.debug.sections[section], start) if section else None


_STRING_SECTIONS = {_STRP: "str", _LINE_STRP: "line_str"}
_DEFINED = frozenset((SUBPROGRAM, VARIABLE))
_DEFINING = frozenset((SUBPROGRAM, NAMESPACE, BLOCK, MODULE))


class DebugInfo:
    """An ELF's debug sections. One that is missing is empty."""

    def __init__(self, elf: Elf) -> None:
        self.order: Literal["little", "big"] = "little" if elf.byte_order == "<" else "big"
        self.code_mask = ~1 if elf.machine == EM_ARM else ~0
        self.sections = dict.fromkeys(_SECTIONS, b"")
        self.units: list[Unit] = []
        self.abbreviations: dict[tuple[bytes, int, int, int], Abbreviation] = {}
        self._names: dict[int, str | None] = {}
        self.damaged = False
        if any(section.name.startswith((".debug_", ".zdebug_")) for section in elf.sections):
            self._read_sections(elf)
        try:
            position = 0
            while position < len(self.sections["info"]):
                self.units.append(Unit(self, position))
                position = self.units[-1].end
        except DAMAGE:
            self.damaged = True
        self._starts = [unit.start for unit in self.units]

    def _read_sections(self, elf: Elf) -> None:
        from elftools.elf.elffile import ELFFile

        try:
            dwarf = ELFFile(io.BytesIO(elf.data)).get_dwarf_info()
            for name in _SECTIONS:
                if part := getattr(dwarf, f"debug_{name}_sec"):
                    self.sections[name] = part.stream.getvalue()
        except Exception:  # pyelftools lets many kinds of error out of a damaged file.
            self.damaged = True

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

    def unit_index(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1

    def unit_of(self, offset: int) -> Unit:
        return self.units[self.unit_index(offset)]

    def inherited(self, unit: Unit, values: Values, attribute: int) -> tuple[Unit, Values]:
        """The entry that holds an attribute: this one, or one that it is an instance of."""
        for _ in range(8):
            link = values.get(ORIGIN) or values.get(SPECIFICATION)
            if attribute in values or not link:
                break
            offset = unit.reference(link)
            unit = self.unit_of(offset)
            values = unit.entry(offset)[1]
        return unit, values

    def name(self, unit: Unit, values: Values) -> str | None:
        if NAME in values or ORIGIN not in values:
            unit, values = self.inherited(unit, values, NAME)
            return unit.string(values, NAME)
        origin = unit.reference(values[ORIGIN])
        if origin not in self._names:
            unit, values = self.inherited(unit, values, NAME)
            self._names[origin] = unit.string(values, NAME)
        return self._names[origin]
