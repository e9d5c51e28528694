"""Types as the source declares them: with typedefs, qualifiers, unions, bit fields and alignment.

`types.py` drops all that to follow pointers quickly. Here it is what matters.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from .types import is_c
from .units import (
    ABSENT,
    BLOCK_FORMS,
    DECLARATION,
    NAME,
    ORIGIN,
    PARAMETER,
    SUBPROGRAM,
    TYPE,
    Unit,
    Values,
    leb,
    reads,
)

Kind = Literal["void", "number", "pointer", "struct", "union", "array", "function", "alias"]

CLASS, STRUCT, UNION, TYPEDEF, ENUMERATION = 0x02, 0x13, 0x17, 0x16, 0x04
_MEMBER, _INHERITANCE, _SUBRANGE, _VARIADIC, _MEMBER_POINTER = 0x0D, 0x1C, 0x21, 0x18, 0x1F
_BYTE_SIZE, _BIT_OFFSET, _BIT_SIZE, _UPPER_BOUND, _ARTIFICIAL = 0x0B, 0x0C, 0x0D, 0x2F, 0x34
_COUNT, _LOCATION, _DECL_FILE, _DECL_LINE, _ENCODING = 0x37, 0x38, 0x3A, 0x3B, 0x3E
_DATA_BIT_OFFSET, _ALIGNMENT, _VECTOR, _LANGUAGE, _ASSEMBLY = 0x6B, 0x88, 0x2107, 0x13, 0x8001
_ACCESS, _PUBLIC, _PRIVATE, _DEFAULTED, _DELETED = 0x32, 1, 3, 0x8B, 0x8A
_COMPLEX, _FLOAT, _OP_PLUS_CONSTANT = 3, 4, 0x23
_CONSTANT_FORMS = (0x05, 0x06, 0x07, 0x0B, 0x0D, 0x0F, 0x21)
_QUALIFIERS = {0x26: "const", 0x35: "volatile", 0x37: "restrict", 0x47: "_Atomic"}
_POINTERS = {0x0F: "*", 0x10: "&", 0x42: "&&", _MEMBER_POINTER: "::*"}
_KEYWORDS = {CLASS: "class", STRUCT: "struct", UNION: "union", ENUMERATION: "enum"}
_KINDS: dict[int, Kind] = {
    0x01: "array", CLASS: "struct", STRUCT: "struct", UNION: "union", 0x15: "function",
    0x3B: "pointer", **dict.fromkeys(_POINTERS, "pointer"),
    **dict.fromkeys((TYPEDEF, *_QUALIFIERS), "alias"),
}  # fmt: skip


class Site(NamedTuple):
    """A line of a file, which has that number in the unit's line table."""

    unit: Unit
    file: int
    line: int


def declared_at(unit: Unit, values: Values) -> Site | None:
    line = unit.debug.inherited(unit, values, _DECL_LINE)[1].get(_DECL_LINE)
    unit, values = unit.debug.inherited(unit, values, _DECL_FILE)
    return Site(unit, values[_DECL_FILE][1], line[1]) if line and _DECL_FILE in values else None


class Field(NamedTuple):
    name: str | None
    shape: Shape
    bit: int | None
    """Where it starts. None for a virtual base, which has no fixed place."""
    bits: int
    """The width of a bit field, and else 0."""
    alignment: int
    """What the source asks for, and else 0."""
    is_base: bool
    is_artificial: bool
    site: Site | None


class Method(NamedTuple):
    name: str
    is_generated: bool
    """By the compiler, also for `= default` and `= delete`."""
    needs_mutable: bool
    """It cannot be called on a `const` object."""


class Shape:
    """An `alias` is a typedef or a qualifier."""

    def __init__(self, shapes: Shapes, unit: Unit, position: int) -> None:
        self._shapes, self.unit = shapes, unit
        form, values, after = unit.entry(position)
        self._tag, self._values = form.tag, values
        self._children = after if form.has_children else None
        self.kind: Kind = _KINDS.get(form.tag, "number" if _BYTE_SIZE in values else "void")
        self.name = unit.string(values, NAME)
        self.qualifier = _QUALIFIERS.get(form.tag)
        self.asked_alignment = values.get(_ALIGNMENT, ABSENT)[1]
        self.is_float = values.get(_ENCODING, ABSENT)[1] == _FLOAT
        self.is_complex = values.get(_ENCODING, ABSENT)[1] == _COMPLEX
        self.is_vector = _VECTOR in values
        self.declared_only = DECLARATION in values

    def _walk(self, *tags: int) -> Iterator[tuple[int, Values]]:
        if self._children is not None:
            for _, position, row in self.unit.walk(self._children, frozenset(tags), frozenset()):
                yield row.tag, self.unit.entry(position)[1]

    @cached_property
    @reads
    def site(self) -> Site | None:
        return declared_at(self.unit, self._values)

    @cached_property
    def target(self) -> Shape:
        """What an alias stands for or a pointer points to, an array's element, or a result."""
        return self._shapes.of(self.unit, self._values)

    @cached_property
    @reads
    def plain(self) -> Shape:
        """Without aliases, and as defined if this unit only declares it."""
        if self.kind == "alias":
            return self.target.plain
        return self._shapes.definition_of(self) if self.declared_only else self

    @cached_property
    @reads
    def element(self) -> Shape:
        """Without aliases and arrays."""
        return self.plain.target.element if self.plain.kind == "array" else self.plain

    @cached_property
    @reads
    def is_volatile(self) -> bool:
        through = self.kind in ("alias", "array")
        return self.qualifier in ("volatile", "_Atomic") or (through and self.target.is_volatile)

    @cached_property
    @reads
    def is_const(self) -> bool:
        """A reference cannot be set either."""
        through = self.kind in ("alias", "array")
        is_fixed = self.qualifier == "const" or self.spelling.endswith("&")
        return is_fixed or (through and self.target.is_const)

    @cached_property
    @reads
    def lengths(self) -> list[int | None]:
        """Of each dimension of an array; None for one that is not constant."""
        lengths: list[int | None] = []
        for _, values in self._walk(_SUBRANGE):
            form, value, _ = values.get(_COUNT) or values.get(_UPPER_BOUND, ABSENT)
            length = value + (_COUNT not in values)
            lengths.append(length % (1 << 32) if form in _CONSTANT_FORMS else None)
        return lengths or [None]

    @cached_property
    @reads
    def count(self) -> int:
        """How many of `element` it holds."""
        if self.plain.kind != "array":
            return 1
        count = self.plain.target.count
        for length in self.plain.lengths:
            count *= length or 0
        return count

    @cached_property
    @reads
    def size(self) -> int:
        """0 where it is not known."""
        if self.plain is not self:
            return self.plain.size
        if self.kind == "array":
            return self.count * self.element.size
        if self.kind != "pointer":
            return self._values.get(_BYTE_SIZE, ABSENT)[1]
        is_method = self._tag == _MEMBER_POINTER and self.target.kind == "function"
        return self._values.get(_BYTE_SIZE, (0, self.unit.address_size * (1 + is_method)))[1]

    @cached_property
    @reads
    def fields(self) -> list[Field]:
        """Base classes and members, without the static ones."""
        fields = []
        for tag, values in self._walk(_MEMBER, _INHERITANCE):
            if DECLARATION not in values:
                shape = self._shapes.of(self.unit, values)
                name, bits = self.unit.string(values, NAME), values.get(_BIT_SIZE, ABSENT)[1]
                asked, site = values.get(_ALIGNMENT, ABSENT)[1], declared_at(self.unit, values)
                bit, is_base = self._bit_of(values, shape), tag == _INHERITANCE
                fields.append(
                    Field(name, shape, bit, bits, asked, is_base, _ARTIFICIAL in values, site)
                )
        return fields

    @cached_property
    @reads
    def methods(self) -> list[Method]:
        methods = []
        for values, after in self._functions():
            first = (
                next(self.unit.walk(after, frozenset((PARAMETER,)), frozenset()), None)
                if after
                else None
            )
            this = self.unit.entry(first[1])[1] if first else {}
            pointer = self._shapes.of(self.unit, this).plain if _ARTIFICIAL in this else None
            is_generated = any(mark in values for mark in (_ARTIFICIAL, _DEFAULTED, _DELETED))
            name = self.unit.string(values, NAME) or ""
            methods.append(
                Method(name, is_generated, bool(pointer and not pointer.target.is_const))
            )
        return methods

    def _functions(self) -> Iterator[tuple[Values, int | None]]:
        """Each with the position of its children."""
        if self._children is not None:
            for _, at, row in self.unit.walk(self._children, frozenset((SUBPROGRAM,)), frozenset()):
                _, values, after = self.unit.entry(at)
                yield values, after if row.has_children else None

    @cached_property
    @reads
    def has_private_data(self) -> bool:
        """Or protected data."""
        usual = (0, _PRIVATE if self._tag == CLASS and self.unit.version > 2 else _PUBLIC)
        members = (values for _, values in self._walk(_MEMBER) if DECLARATION not in values)
        return any(values.get(_ACCESS, usual)[1] != _PUBLIC for values in members)

    def _bit_of(self, values: Values, shape: Shape) -> int | None:
        if _DATA_BIT_OFFSET in values:
            return values[_DATA_BIT_OFFSET][1]
        form, offset, _ = values.get(_LOCATION, ABSENT)
        if form in BLOCK_FORMS:
            if self.unit.info[offset] != _OP_PLUS_CONSTANT:
                return None
            offset = leb(self.unit.info, offset + 1)[0]
        if _BIT_OFFSET not in values:
            return 8 * offset
        # Before DWARF 5 a bit field is counted from the top of its word, and can start above it.
        from_top = (values[_BIT_OFFSET][1] + (1 << 31)) % (1 << 32) - (1 << 31)
        if self.unit.debug.order == "big":
            return 8 * offset + from_top
        word = values.get(_BYTE_SIZE, (0, shape.size))[1]
        return 8 * (offset + word) - from_top - values[_BIT_SIZE][1]

    @cached_property
    @reads
    def spelling(self) -> str:
        """Much as in a cast."""
        if self._tag in _KEYWORDS:
            if self.name and not is_c(self.unit):
                return self.name
            return f"{_KEYWORDS[self._tag]} {self.name or '{...}'}"
        if self.qualifier:
            inner = self.target.spelling
            if self.target.kind == "pointer":
                return f"{inner}{self.qualifier}"
            return inner if inner.startswith(f"{self.qualifier} ") else f"{self.qualifier} {inner}"
        if self._tag in _POINTERS:
            inner = self.target.spelling
            return inner + " " * (not inner.endswith("*")) + _POINTERS[self._tag]
        if self.kind == "array":
            bounds = "".join(f"[{'' if n is None else n}]" for n in self.lengths)
            return self.target.spelling + bounds
        return "function" if self.kind == "function" else self.name or "void"


class _Void(Shape):
    def __init__(self) -> None:
        self.kind, self.name, self.qualifier, self.site = "void", None, None, None
        self.is_float = self.is_complex = self.is_vector = self.declared_only = False
        self.size, self.asked_alignment, self.spelling, self.fields = 0, 0, "void", []
        self.methods = []


VOID = _Void()


class Prototype(NamedTuple):
    result: Shape
    parameters: list[Shape]
    variadic: bool


class Shapes:
    """`definition_of` finds a class that its own unit only declares, or gives that back."""

    def __init__(self, definition_of: Callable[[Shape], Shape]) -> None:
        self.definition_of = definition_of
        self._known: dict[tuple[Unit, int], Shape] = {}

    @reads
    def at(self, unit: Unit, position: int) -> Shape:
        if (unit, position) not in self._known:
            self._known[unit, position] = Shape(self, unit, position)
        return self._known[unit, position]

    @reads
    def of(self, unit: Unit, values: Values) -> Shape:
        """The type that an entry has."""
        unit, values = unit.debug.inherited(unit, values, TYPE)
        if TYPE not in values:
            return VOID
        position = unit.reference(values[TYPE])
        return self.at(unit.debug.unit_of(position), position)

    @reads
    def prototype(self, unit: Unit, position: int) -> Prototype | None:
        """Of the function that is described at a position. None if it is in assembly."""
        if unit.top.get(_LANGUAGE, ABSENT)[1] == _ASSEMBLY:
            return None
        form, values, after = unit.entry(position)
        if ORIGIN in values:  # An instance may leave out parameters.
            origin = unit.reference(values[ORIGIN])
            return self.prototype(unit.debug.unit_of(origin), origin)
        tags = frozenset((PARAMETER, _VARIADIC))
        found = list(unit.walk(after, tags, frozenset())) if form.has_children else []
        named = [self.of(unit, unit.entry(at)[1]) for _, at, row in found if row.tag == PARAMETER]
        return Prototype(self.of(unit, values), named, len(named) < len(found))
