"""C and C++ types, without their typedefs and qualifiers. Each is decoded when first asked for."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from .units import (
    ABSENT,
    BLOCK_FORMS,
    DECLARATION,
    NAME,
    NAMESPACE,
    ORIGIN,
    PARAMETER,
    SPECIFICATION,
    TYPE,
    DebugInfo,
    Unit,
    Values,
    leb,
    reads,
)

Kind = Literal["void", "number", "pointer", "struct", "array", "function"]

_ARRAY, _CLASS, _MEMBER, _STRUCT, _UNION, _INHERITANCE = 0x01, 0x02, 0x0D, 0x13, 0x17, 0x1C
_SUBRANGE, _CONST, VARIADIC = 0x21, 0x26, 0x18
_BYTE_SIZE, _BIT_SIZE, _PROTOTYPED, _UPPER_BOUND, _COUNT = 0x0B, 0x0D, 0x27, 0x2F, 0x37
_MEMBER_LOCATION, _DECL_LINE, _ENCODING, _LANGUAGE = 0x38, 0x3B, 0x3E, 0x13
_TRANSPARENT = (0x16, _CONST, 0x35, 0x37, 0x47)  # typedef, const, volatile, restrict, atomic
_KINDS: dict[int, Kind] = {
    _ARRAY: "array", _CLASS: "struct", _STRUCT: "struct", _UNION: "struct", 0x0F: "pointer",
    0x10: "pointer", 0x42: "pointer", 0x15: "function", 0x2E: "function",
}  # fmt: skip
_CONSTANT_FORMS = (0x05, 0x06, 0x07, 0x0B, 0x0D, 0x0F, 0x21)
_C_LANGUAGES = (0x01, 0x02, 0x0C, 0x1D, 0x2C)
_NOTHING: frozenset[int] = frozenset()
_STRUCTS = frozenset((_CLASS, _STRUCT, _UNION))


class Member(NamedTuple):
    name: str | None
    offset: int
    type: Type
    is_base: bool
    """A base class."""


class Signature(NamedTuple):
    result: Type
    parameters: tuple[Type, ...] | None
    """None if the function has no prototype."""
    variadic: bool


class Type:
    """A union counts as a struct whose members all start at 0."""

    def __init__(self, types: Types, unit: Unit, position: int) -> None:
        self._types, self._unit = types, unit
        form, self._values, after = unit.entry(position)
        self._children = after if form.has_children else None
        self.kind: Kind = _KINDS.get(form.tag, "number" if _BYTE_SIZE in self._values else "void")
        self.name = unit.string(self._values, NAME)
        encoding = self._values.get(_ENCODING, ABSENT)[1]
        self.is_float = encoding in (3, 4)
        self.declared_only = self.kind == "struct" and DECLARATION in self._values
        self.line = self._values.get(_DECL_LINE, ABSENT)[1]

    def _walk(self, *tags: int) -> Iterator[tuple[int, Values]]:
        if self._children is not None:
            for _, position, row in self._unit.walk(self._children, frozenset(tags), _NOTHING):
                yield row.tag, self._unit.entry(position)[1]

    @cached_property
    @reads
    def target(self) -> Type:
        """What a pointer points to, an array's element, or a function's result."""
        return self._types.of(self._unit, self._values)

    @cached_property
    @reads
    def size(self) -> int:
        """0 where it is not known, as for an array without a length."""
        if self.kind == "array":
            return self.lengths[0] * self.row_size
        default = self._unit.address_size if self.kind == "pointer" else 0
        return self._values.get(_BYTE_SIZE, (0, default))[1]

    @cached_property
    @reads
    def lengths(self) -> list[int]:
        """Of each dimension of an array; 0 for one that is not constant."""
        lengths = []
        for _, values in self._walk(_SUBRANGE):
            form, value, _ = values.get(_COUNT) or values.get(_UPPER_BOUND, ABSENT)
            length = value + (_COUNT not in values) if form in _CONSTANT_FORMS else 0
            lengths.append(length if 0 <= length < 1 << 31 else 0)
        return lengths or [0]

    @property
    def row_size(self) -> int:
        """The size of an array's element in its first dimension."""
        size = self.target.size
        for length in self.lengths[1:]:
            size *= length
        return size

    @cached_property
    @reads
    def members(self) -> list[Member]:
        """Without bit fields and static members."""
        members, unit = [], self._unit
        for tag, values in self._walk(_MEMBER, _INHERITANCE):
            if _BIT_SIZE in values or DECLARATION in values:
                continue
            form, offset, _ = values.get(_MEMBER_LOCATION, ABSENT)
            if form in BLOCK_FORMS:  # DWARF 2 adds a constant; a virtual base has no fixed place.
                offset = leb(unit.info, offset + 1)[0] if unit.info[offset] == 0x23 else -1
            kind = self._types.of(unit, values).defined
            members.append(Member(unit.string(values, NAME), offset, kind, tag == _INHERITANCE))
        return members

    @cached_property
    @reads
    def signature(self) -> Signature:
        found = list(self._walk(PARAMETER, VARIADIC))
        parameters = tuple(self._types.of(self._unit, v) for tag, v in found if tag == PARAMETER)
        prototyped = _PROTOTYPED in self._values or not is_c(self._unit)
        return Signature(
            self.target, parameters if prototyped else None, len(found) > len(parameters)
        )

    @cached_property
    def defined(self) -> Type:
        """The definition of a struct that its own unit only declares, if there is one."""
        return self._types.definition(self) if self.declared_only else self

    @cached_property
    def is_function_pointer(self) -> bool:
        return self.kind == "pointer" and self.target.kind == "function"

    @cached_property
    def label(self) -> str:
        """A struct's name, the same in every unit. One without a name is known by its members."""
        return self.name or "{" + ", ".join(member.name or "" for member in self.members) + "}"


def is_c(unit: Unit) -> bool:
    return unit.top.get(_LANGUAGE, ABSENT)[1] in _C_LANGUAGES


class _Void(Type):
    def __init__(self) -> None:
        self.kind, self.name, self.is_float, self.declared_only = "void", None, False, False
        self.size, self.target = 0, self


VOID = _Void()


class Types:
    def __init__(self, debug: DebugInfo) -> None:
        self._debug = debug
        self._by_position: dict[int, Type] = {}
        self._by_origin: dict[int, Type] = {}
        self._structs: dict[tuple[str, int, int], Type] = {}
        self._in_unit: dict[int, list[Type]] = {}

    def of(self, unit: Unit, values: Values) -> Type:
        """The type that an entry has."""
        if TYPE not in values:
            link = values.get(ORIGIN) or values.get(SPECIFICATION)
            origin = unit.reference(link) if link else 0
            if origin not in self._by_origin:
                unit, values = self._debug.inherited(unit, values, TYPE)
                self._by_origin[origin] = self.of(unit, values) if TYPE in values else VOID
            return self._by_origin[origin]
        position = unit.reference(values[TYPE])
        return self._by_position.get(position) or self._read(position)

    def is_constant(self, unit: Unit, values: Values) -> bool:
        """Whether a variable is declared `const`, and not `volatile`."""
        unit, values = self._debug.inherited(unit, values, TYPE)
        tags: list[int] = []
        while TYPE in values and len(tags) < 16:
            position = unit.reference(values[TYPE])
            unit = self._debug.unit_of(position)
            form, values, _ = unit.entry(position)
            if form.tag not in (*_TRANSPARENT, _ARRAY):
                break
            tags.append(form.tag)
        return _CONST in tags and 0x35 not in tags

    def _read(self, start: int) -> Type:
        position = start
        for _ in range(64):
            unit = self._debug.unit_of(position)
            form, values, _ = unit.entry(position)
            if form.tag not in _TRANSPARENT:
                found = self._shared(Type(self, unit, position))
                break
            position = unit.reference(values[TYPE]) if TYPE in values else 0
            if known := self._by_position.get(position) if position else VOID:
                found = known
                break
        else:
            raise ValueError("endless typedef")
        self._by_position[start] = self._by_position[position] = found
        return found

    def _shared(self, found: Type) -> Type:
        """Every unit describes a header's structs again. One description serves for all."""
        if found.kind != "struct" or not found.name or found.declared_only:
            return found
        return self._structs.setdefault((found.name, found.size, found.line), found)

    @reads
    def structs(self, unit: Unit) -> list[Type]:
        """The structs that a unit defines."""
        if unit.start not in self._in_unit:
            entries = unit.walk(unit.first_child, _STRUCTS, frozenset((NAMESPACE,)))
            found = (self._by_position.get(at) or self._read(at) for _, at, _ in entries)
            self._in_unit[unit.start] = [kind for kind in found if not kind.declared_only]
        return self._in_unit[unit.start]

    @reads
    def definition(self, declared: Type) -> Type:
        # A C++ compiler describes a class with virtual functions in one unit only. In C, a unit
        # that reaches into a struct has its definition.
        units = (unit for unit in self._debug.units if not is_c(unit))
        found = (kind for unit in units for kind in self.structs(unit))
        return next((kind for kind in found if kind.name == declared.name), declared)
