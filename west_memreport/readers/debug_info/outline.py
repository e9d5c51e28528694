"""What one compile unit defines, and the copies of inlined functions within its functions."""

from __future__ import annotations

import re
import sys
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from .lines import LineTable
from .lists import ranges_of
from .shapes import CLASS, STRUCT, TYPEDEF, UNION, Site, declared_at
from .types import is_c
from .units import (
    ABSENT,
    BLOCK,
    DECLARATION,
    FIXED_LOCATION,
    LINKAGE_NAME,
    LOW_PC,
    MODULE,
    NAME,
    NAMESPACE,
    ORIGIN,
    RANGES,
    SUBPROGRAM,
    VARIABLE,
    DebugInfo,
    Unit,
    reads,
)

_INLINED, _CALL_COLUMN, _CALL_FILE, _CALL_LINE, _STRING_OFFSETS = 0x1D, 0x57, 0x58, 0x59, 0x72
_FEW = 24
_AGGREGATES = frozenset((CLASS, STRUCT, UNION))
TYPES, FUNCTIONS, VARIABLES = (
    _AGGREGATES | {TYPEDEF},
    frozenset((SUBPROGRAM,)),
    frozenset((VARIABLE,)),
)
_WANTED = TYPES | FUNCTIONS | VARIABLES
_SCOPES = frozenset((SUBPROGRAM, NAMESPACE, BLOCK, MODULE))
_NESTED = frozenset((BLOCK, _INLINED))


class Entry(NamedTuple):
    """A function or a variable."""

    unit: Unit
    position: int

    @property
    @reads
    def name(self) -> str | None:
        return self.unit.debug.name(self.unit, self.unit.entry(self.position)[1])

    @property
    @reads
    def symbol(self) -> str | None:
        """What it is or would be linked as, if that is not its name."""
        values = self.unit.entry(self.position)[1]
        unit, values = self.unit.debug.inherited(self.unit, values, LINKAGE_NAME)
        return unit.string(values, LINKAGE_NAME)

    @property
    @reads
    def site(self) -> Site | None:
        return declared_at(self.unit, self.unit.entry(self.position)[1])


@dataclass(eq=False, slots=True)
class Copy:
    """A function's code, where it was inlined."""

    function: Entry
    call: Site | None
    column: int
    outer: Copy | None
    """The copy that it lies in."""
    ranges: list[tuple[int, int]]


@reads
def copies_in(function: Entry) -> list[Copy]:
    """Outer ones come before those within them."""
    unit = function.unit
    form, _, after = unit.entry(function.position)
    if not form.has_children:
        return []
    copies: list[Copy] = []
    around: list[Copy | None] = [None]
    for depth, position, row in unit.walk(after, _NESTED, _NESTED):
        del around[depth + 1 :]
        if row.tag == BLOCK or ORIGIN not in row.names:
            around.append(around[-1])
            continue
        values = unit.entry(position)[1]
        origin, call = unit.reference(values[ORIGIN]), None
        if _CALL_FILE in values and _CALL_LINE in values:
            call = Site(unit, values[_CALL_FILE][1], values[_CALL_LINE][1])
        inlined = Entry(unit.debug.unit_of(origin), origin)
        column = values.get(_CALL_COLUMN, ABSENT)[1]
        copies.append(Copy(inlined, call, column, around[-1], ranges_of(unit, values)))
        around.append(copies[-1])
    return copies


class Contents(NamedTuple):
    functions: dict[int, list[Entry]]
    """By the start of each of their parts. The linker leaves all that it discards at address 0."""
    variables: dict[int, list[Entry]]
    types: list[int]
    """The positions of the structures, unions and typedefs."""


class Outline:
    """Each part is read when it is first asked for."""

    def __init__(self, unit: Unit) -> None:
        self.unit = unit

    @cached_property
    @reads
    def contents(self) -> Contents:
        unit, found = self.unit, Contents({}, {}, [])
        # Only C++ defines functions and named types within a class.
        scopes = _SCOPES if is_c(unit) else _SCOPES | _AGGREGATES
        for _, position, row in unit.walk(unit.first_child, _WANTED, scopes):
            if row.tag == VARIABLE:
                if FIXED_LOCATION in row.names:
                    address = unit.address(unit.entry(position)[1])
                    if address is not None:
                        found.variables.setdefault(address, []).append(Entry(unit, position))
            elif row.tag != SUBPROGRAM:
                if DECLARATION not in row.names:
                    found.types.append(position)
            elif LOW_PC in row.names or RANGES in row.names:
                for low, _ in ranges_of(unit, unit.entry(position)[1]):
                    found.functions.setdefault(low, []).append(Entry(unit, position))
        return found

    @cached_property
    @reads
    def type_names(self) -> list[tuple[str, int]]:
        """The name and position of each type that has a name."""
        unit = self.unit
        named = ((unit.string(unit.entry(at)[1], NAME), at) for at in self.contents.types)
        return [(name, position) for name, position in named if name]

    @cached_property
    def lines(self) -> LineTable:
        return LineTable(self.unit)

    @cached_property
    def files(self) -> list[str]:
        return LineTable(self.unit, files_only=True).files


class Uses(NamedTuple):
    by_unit: dict[int, list[int]]
    """Positions in `.debug_info`, by the index of their unit."""
    is_a_string: bool
    """`.debug_str` has the name."""


@reads
def uses_of(debug: DebugInfo, name: str) -> Uses:
    """Where a name may be used, or that of a template's instance.

    Searching the bytes for references to the name is far quicker than walking every entry.
    """
    word, strings = re.escape(name.encode()), debug.sections["str"]
    # The linker stores a string that is the end of another only as that.
    starts = [match.start() for match in re.finditer(word + b"[\0<]", strings)]
    whole = [start for start in starts if not start or not strings[start - 1]]
    is_stored_alone = any(not strings[start + len(name.encode())] for start in whole)
    stored = whole if is_stored_alone else starts
    offsets = [start.to_bytes(4, debug.order) for start in stored]
    if len(offsets) > _FEW:
        offsets = _occurring(offsets, debug.sections["info"])
    patterns = [word + b"[\0<]", *map(re.escape, offsets)]
    uses: dict[int, list[int]] = defaultdict(list)
    for pattern in patterns:
        for match in re.finditer(pattern, debug.sections["info"]):
            uses[debug.unit_index(match.start())].append(match.start())
    return Uses(uses, bool(starts))


@reads
def units_naming(debug: DebugInfo, uses: Uses, tags: frozenset[int]) -> list[Unit]:
    """The units that may have an entry of some kinds with that name. One that refers to its strings
    through a table cannot be searched."""
    return [
        unit
        for index, unit in enumerate(debug.units)
        if (uses.is_a_string and _STRING_OFFSETS in unit.top)
        or unit.offset_size > 4
        or (index in uses.by_unit and _may_be_named_at(unit, uses.by_unit[index], tags))
    ]


def _may_be_named_at(unit: Unit, uses: list[int], tags: frozenset[int]) -> bool:
    """Whether one of some positions can be the name of such an entry, and not of a member or a
    parameter. The entry's number then stands a fixed distance before it."""
    numbers: dict[int, set[int]] = defaultdict(set)
    for code, row in unit.every_abbreviation().items():
        if row.tag in tags and NAME in row.names:
            before = takewhile(lambda attribute: attribute[0] != NAME, row.attributes)
            sizes = [unit.sizes.get(form, -1) for _, form, _ in before]
            if -1 in sizes or code >> 14:
                return True
            numbers[sum(sizes) + 1].add(code >> 7 or code)  # The last byte of the number.
    return any(unit.info[at - back] in codes for back, codes in numbers.items() for at in uses)


def _occurring(words: list[bytes], data: bytes) -> list[bytes]:
    """Those of many four-byte words that some data has, at any alignment."""
    wanted = {int.from_bytes(word, sys.byteorder): word for word in words}
    views = (memoryview(data)[skip : skip + (len(data) - skip) // 4 * 4] for skip in range(4))
    found = (number for view in views for number in set(wanted).intersection(view.cast("I")))
    return [wanted[number] for number in set(found)]
