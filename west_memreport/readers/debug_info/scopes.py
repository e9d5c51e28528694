"""Functions and variables: their types, where they are kept, and what was inlined where."""

from __future__ import annotations

from collections.abc import Container
from functools import cached_property
from typing import Literal, NamedTuple

from .lists import EVERYWHERE, locations_of, ranges_of
from .types import VARIADIC, Signature, Type, Types
from .units import (
    ABSENT,
    BLOCK,
    BLOCK_FORMS,
    INLINE,
    LINKAGE_NAME,
    LOCATION,
    OP_STACK_VALUE,
    ORIGIN,
    PARAMETER,
    SUBPROGRAM,
    VARIABLE,
    Abbreviation,
    DebugInfo,
    Unit,
    Values,
    leb,
    reads,
    signed_leb,
)

_INLINED, _CONST_VALUE, _CONVENTION, _FRAME_BASE, _NO_CALL = 0x1D, 0x1C, 0x36, 0x40, 3
_OP_REG, _OP_BREG, _OP_FBREG, _OP_CFA, _OP_ADDR = 0x50, 0x70, 0x91, 0x9C, 0x03
_DECL_FILE, _DECL_LINE, _CALL_FILE, _CALL_LINE = 0x3A, 0x3B, 0x58, 0x59
_OP_UNSIGNED, _OP_SIGNED, _OP_MINUS, _OP_PLUS, _OP_PLUS_CONSTANT = 0x10, 0x11, 0x1C, 0x22, 0x23
_OP_LITERAL = 0x30
_NESTED = frozenset((BLOCK, _INLINED))
_HEAD = frozenset((PARAMETER, VARIADIC))
_LOCAL = _NESTED | {VARIABLE, PARAMETER}


class Location(NamedTuple):
    """Where a variable is while the code from `low` to `high` runs."""

    low: int
    high: int
    kind: Literal["register", "frame", "constant"]
    """Its value is a register's plus `offset`; or it is in memory, `offset` from the frame base;
    or its value is `offset` itself."""
    register: int
    offset: int


class Variable:
    def __init__(self, types: Types, unit: Unit, values: Values, scope: int | None = None) -> None:
        self._types, self._unit, self._values, self._scope = types, unit, values, scope

    @cached_property
    @reads
    def name(self) -> str | None:
        return self._unit.debug.name(self._unit, self._values)

    @cached_property
    @reads
    def type(self) -> Type:
        return self._types.of(self._unit, self._values).defined

    @property
    @reads
    def declaration(self) -> tuple[Unit, int, int]:
        """The unit that describes it, and the numbers of its file in that unit and of its line."""
        unit, values = self._unit.debug.inherited(self._unit, self._values, _DECL_LINE)
        file = unit.debug.inherited(unit, values, _DECL_FILE)[1].get(_DECL_FILE, ABSENT)
        return unit, file[1], values.get(_DECL_LINE, ABSENT)[1]

    @cached_property
    @reads
    def is_constant(self) -> bool:
        return self._types.is_constant(self._unit, self._values)

    @property
    @reads
    def place_in_frame(self) -> tuple[int | None, int] | None:
        """If it stays in one place in the frame: the register, None for the frame base, and the
        offset from it."""
        form, start, end = self._values.get(LOCATION, ABSENT)
        first = self._unit.info[start] if form in BLOCK_FORMS else 0
        if first != _OP_FBREG and not _OP_BREG <= first < _OP_BREG + 32:
            return None
        offset, after = signed_leb(self._unit.info, start + 1)
        return (None if first == _OP_FBREG else first - _OP_BREG, offset) if after == end else None

    @cached_property
    @reads
    def locations(self) -> list[Location]:
        """The simple ones. A variable that is in pieces, or computed, has none there."""
        unit, found = self._unit, list[Location]()
        form, constant, _ = self._values.get(_CONST_VALUE, ABSENT)
        if form and form not in BLOCK_FORMS:
            return [Location(*EVERYWHERE, "constant", 0, constant)]
        for low, high, code in locations_of(unit, self._values):
            first, spans = code[0] if code else 0, [(low, high)]
            if spans == [EVERYWHERE] and self._scope:
                spans = ranges_of(unit, unit.entry(self._scope)[1])
            if _OP_REG <= first < _OP_REG + 32 and len(code) == 1:
                found += (Location(*span, "register", first - _OP_REG, 0) for span in spans)
            elif _OP_BREG <= first < _OP_BREG + 32:
                offset, end = signed_leb(code, 1)
                if (added := _addend(code[end:])) is not None:
                    register, offset = first - _OP_BREG, offset + added
                    found += (Location(*span, "register", register, offset) for span in spans)
            elif first == _OP_FBREG:
                offset, end = signed_leb(code, 1)
                if end == len(code):
                    found.append(Location(low, high, "frame", 0, offset))
            elif first == _OP_ADDR and code[1 + unit.address_size :] == bytes([OP_STACK_VALUE]):
                address = unit.debug.number(code, 1, unit.address_size)
                found.append(Location(low, high, "constant", 0, address))
        return found


def _addend(code: bytes) -> int | None:
    """The constant that the rest of an expression adds, if that is all that it does to a value."""
    total = at = 0
    while at < len(code) - 1:
        if code[at] == _OP_PLUS_CONSTANT:
            amount, at = leb(code, at + 1)
            total += amount
            continue
        if _OP_LITERAL <= code[at] < _OP_LITERAL + 32:
            amount, at = code[at] - _OP_LITERAL, at + 1
        elif code[at] in (_OP_UNSIGNED, _OP_SIGNED):
            amount, at = (leb if code[at] == _OP_UNSIGNED else signed_leb)(code, at + 1)
        else:
            return None
        if code[at] not in (_OP_PLUS, _OP_MINUS):
            return None
        total, at = total + (amount if code[at] == _OP_PLUS else -amount), at + 1
    return total if code[at:] == bytes([OP_STACK_VALUE]) else None


class Inlined(NamedTuple):
    name: str
    ranges: list[tuple[int, int]]

    def covers(self, address: int) -> bool:
        return any(low <= address < high for low, high in self.ranges)


class Subprogram:
    def __init__(self, types: Types, unit: Unit, position: int, values: Values) -> None:
        self._types, self.unit, self._position, self._values = types, unit, position, values

    @cached_property
    @reads
    def name(self) -> str | None:
        return self.unit.debug.name(self.unit, self._values)

    @cached_property
    @reads
    def start(self) -> int:
        return self.unit.address(self._values) or 0

    @property
    def follows_abi(self) -> bool:
        """False if clang says that it changed how the function is called."""
        return self._values.get(_CONVENTION, ABSENT)[1] != _NO_CALL

    @cached_property
    @reads
    def frame_register(self) -> int | None:
        """The register that is the frame base; None if that is the caller's stack pointer."""
        form, start, _ = self._values.get(_FRAME_BASE, ABSENT)
        first = self.unit.info[start] if form in BLOCK_FORMS else _OP_CFA
        if first == 0x90:
            return leb(self.unit.info, start + 1)[0]
        return first - _OP_REG if _OP_REG <= first < _OP_REG + 32 else None

    @cached_property
    def _head(self) -> list[tuple[int, Abbreviation]]:
        form, _, after = self.unit.entry(self._position)
        entries = self.unit.walk(after, _HEAD, frozenset()) if form.has_children else ()
        return [(position, row) for _, position, row in entries]

    @cached_property
    def _body(self) -> list[tuple[int, int, Abbreviation]]:
        form, _, after = self.unit.entry(self._position)
        return list(self.unit.walk(after, _LOCAL, _NESTED)) if form.has_children else []

    def _variable(self, position: int, scope: int | None = None) -> Variable:
        return Variable(self._types, self.unit, self.unit.entry(position)[1], scope)

    @cached_property
    @reads
    def parameters(self) -> list[Variable]:
        return [self._variable(position) for position, row in self._head if row.tag == PARAMETER]

    @property
    @reads
    def result(self) -> Type:
        return self._types.of(self.unit, self._values)

    @cached_property
    @reads
    def signature(self) -> Signature:
        """As in the source, whatever the optimiser has made of it."""
        if ORIGIN in self._values:
            position = self.unit.reference(self._values[ORIGIN])
            unit = self.unit.debug.unit_of(position)
            if position != self._position:
                return Subprogram(self._types, unit, position, unit.entry(position)[1]).signature
        variadic = any(row.tag == VARIADIC for _, row in self._head)
        return Signature(self.result, tuple(p.type for p in self.parameters), variadic)

    @reads
    def variables(self, having: int | None = LOCATION) -> list[Variable]:
        """Parameters and locals, those of inlined functions included: by default those with a
        location, and with FIXED_LOCATION those that stay in one place."""
        scopes, found = [self._position], []
        for depth, position, row in self._body:
            del scopes[depth + 1 :]
            if row.tag in _NESTED:
                scopes.append(position)
            elif having is None or having in row.names:
                found.append(self._variable(position, scopes[-1]))
        return found

    @reads
    def outermost_call(self, address: int) -> tuple[int, int] | None:
        """If an instruction was inlined: the numbers of the file and the line, in this function
        itself, of the call that brought it here."""
        for values in self._inlined:
            if _CALL_LINE in values and Inlined("", ranges_of(self.unit, values)).covers(address):
                return values.get(_CALL_FILE, ABSENT)[1], values[_CALL_LINE][1]
        return None

    @cached_property
    def _inlined(self) -> list[Values]:
        return [self.unit.entry(at)[1] for _, at, row in self._body if row.tag == _INLINED]

    @cached_property
    @reads
    def source_units(self) -> list[Unit]:
        """The units that describe its types. Under LTO those are not its own."""
        unit = self.unit
        origins = (values[ORIGIN] for values in (self._values, *self._inlined) if ORIGIN in values)
        found = (unit.debug.unit_of(unit.reference(origin)) for origin in origins)
        return list(dict.fromkeys((unit, *found)))

    @reads
    def inlined(self, names: Container[str]) -> list[Inlined]:
        """The inlined copies of some functions. Outer ones come before those within them."""
        named = ((self.unit.debug.name(self.unit, values), values) for values in self._inlined)
        return [Inlined(n, ranges_of(self.unit, values)) for n, values in named if n and n in names]


class Definitions:
    """The functions and static variables of an ELF, by address."""

    @reads
    def __init__(self, debug: DebugInfo) -> None:
        self.types = Types(debug)
        self.functions: dict[int, list[Subprogram]] = {}
        """Several where the linker folded identical ones, and at address 0, where it leaves all
        that it discarded."""
        self.variables: dict[int, list[Variable]] = {}
        self.unplaced: dict[str, list[Subprogram]] = {}
        """Functions that have no one address, by symbol."""
        self.inlined: dict[str, set[Unit]] = {}
        """The units that inline each function. GCC does not tell under LTO."""
        for unit in debug.units:
            for address, position, tag, values in unit.definitions():
                if tag != SUBPROGRAM:
                    variable = Variable(self.types, unit, values)
                    self.variables.setdefault(address or 0, []).append(variable)
                    continue
                function = Subprogram(self.types, unit, position, values)
                if address is not None:
                    self.functions.setdefault(address, []).append(function)
                elif INLINE in values:
                    self.inlined.setdefault(function.name or "", set()).add(unit)
                elif name := unit.string(values, LINKAGE_NAME) or function.name:
                    self.unplaced.setdefault(name, []).append(function)
