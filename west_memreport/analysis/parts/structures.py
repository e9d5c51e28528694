"""The type of each variable, and what holds a type."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

from ...readers.debug_info.shapes import Field, Shape
from ...records.parts import Holder
from .binaries import Span
from .names import source_name
from .packing import Packing, rounded_up
from .program import Position, Program
from .resizing import Resizer

POOL_PREFIXES: dict[str, Literal["queue", "slab"]] = {
    "_k_fifo_buf_": "queue",
    "_k_mem_slab_buf_": "slab",
}
"""What Zephyr's macros put before the name of a queue or a slab, to name its memory."""

Identity = tuple[str | None, int, Position | None]


@dataclass(frozen=True)
class Variable:
    """A variable as `count` things of one type. The bytes of a queue are its messages."""

    span: Span
    declared: Shape
    element: Shape
    count: int
    stride: int
    pool: Literal["queue", "slab", "buffer"] | None = None

    @property
    def is_extended(self) -> bool:
        """Whether an initialiser has made it larger than its type, as for a flexible array."""
        return self.count == 1 and self.span.item.size > self.stride

    def size_after(self, resizer: Resizer) -> int:
        if self.is_extended:  # Compilers differ in how much room they give it.
            return self.span.item.size
        size = resizer.extent(self.element).size
        if self.pool == "slab":
            size = rounded_up(size, self.element.unit.address_size)
        return self.span.item.size - self.count * (self.stride - size)


def without_pool_prefix(name: str) -> str:
    for prefix in POOL_PREFIXES:
        name = name.removeprefix(prefix)
    return name


def label_of(field: Field) -> str:
    if field.name or field.is_base or not field.shape.plain.fields:
        return field.name or field.shape.spelling
    return f"({field.shape.plain.kind} with {label_of(field.shape.plain.fields[0])})"


class Structures:
    def __init__(self, program: Program) -> None:
        self._program = program
        self.packing = Packing(program.binaries[0].elf.machine if program.binaries else 0)
        self._variables: dict[tuple[str, int], Variable | None] = {}
        self._own_within = cache(self._find_own_within)

    def identity(self, shape: Shape) -> Identity:
        """Every unit describes a header's types again."""
        return shape.name, shape.size, self._program.position(shape.site)

    def name_of(self, shape: Shape) -> str:
        """For a structure without a name, that of its typedef."""
        if not shape.name:
            for _, position in self._program.outline(shape.unit).type_names:
                alias = self._program.shapes.at(shape.unit, position)
                if alias.kind == "alias" and alias.target is shape:
                    return alias.spelling
        return shape.spelling

    # Variables.

    def variable(self, span: Span) -> Variable | None:
        """None if the debug information does not describe it."""
        key = (span.item.region, span.item.address)
        if key not in self._variables:
            entry = self._program.entry_of(span) if span.item.kind != "code" else None
            found = None
            if entry and (shape := self._program.shape_of(entry)).element.kind != "void":
                element = shape.element
                # An array's first declaration may have had no length.
                count = shape.count or span.item.size // (element.size or 1)
                found = Variable(span, shape, element, count, element.size)
                found = self._as_pool(found) or found
            self._variables[key] = found
        return self._variables[key]

    def _as_pool(self, plain: Variable) -> Variable | None:
        program, item = self._program, plain.span.item
        entry, name = program.entry_of(plain.span), source_name(item)
        pool = next((kind for p, kind in POOL_PREFIXES.items() if name.startswith(p)), None)
        is_bytes = plain.stride == 1 and plain.count > 1 and item.kind == "bss"
        if not (entry and is_bytes and (pool or program.declares(entry.site))):
            return None
        position = program.position(entry.site)
        spelt = program.definitions(position.path).element_type(name) if position else None
        if not spelt or not entry.site:
            return None
        wanted = spelt.rpartition(" ")[2].rpartition("::")[2]
        units = [entry.site.unit, *(unit for _, unit in program.units_naming(wanted))]
        for shape in program.types_in(units, wanted):
            stride = rounded_up(shape.size, entry.unit.address_size if pool == "slab" else 1)
            if shape.plain.fields and stride and item.size % stride == 0:
                count = item.size // stride
                return Variable(
                    plain.span, plain.declared, shape.plain, count, stride, pool or "buffer"
                )
        return None

    # What holds a type.

    def variables_holding(self, shape: Shape) -> list[Variable]:
        program = self._program
        name = shape.name or self.name_of(shape)
        units = [] if "{" in name else program.units_naming(name.partition("<")[0])
        spans = (
            span
            for binary, unit in units
            for span in program.placed_in(binary, program.outline(unit).contents.variables)
        )
        # A compiler may leave out a type that a file uses only in `sizeof`, and some have no name.
        own = (span for span in program.own_spans if span.item.kind != "code")
        unique = {(s.item.region, s.item.address): s for s in (*spans, *own)}
        variables = filter(None, map(self.variable, unique.values()))
        return [v for v in variables if any(self._ways(v.element, self.identity(shape)))]

    def holders(self, shape: Shape) -> list[tuple[Variable, Holder]]:
        found = []
        for variable in self.variables_holding(shape):
            item, is_array = variable.span.item, variable.declared.plain.kind == "array"
            entry = self._program.entry_of(variable.span)
            source = self._program.where(entry.site) if entry else None
            name = without_pool_prefix(item.name)
            for way, count in self._ways(variable.element, self.identity(shape)):
                count *= variable.count
                holder = Holder(
                    name + "[]" * is_array + way,
                    variable.pool or ("member" if way else "array" if is_array else "variable"),
                    source,
                    item.region,
                    count,
                    count * shape.size,
                    count * self.packing.padding(shape),
                )
                found.append((variable, holder))
        return sorted(found, key=lambda pair: (-pair[1].size, pair[1].name))

    def _ways(self, shape: Shape, wanted: Identity) -> Iterator[tuple[str, int]]:
        """Each way through members to a type, with how many of it lie there."""
        if shape.size < wanted[1] or not shape.fields:
            return
        if (shape.name, shape.size) == wanted[:2] and self.identity(shape) == wanted:
            yield "", 1
            return
        ways = [
            [
                (step + way, count * field.shape.count)
                for way, count in self._ways(field.shape.element, wanted)
            ]
            for field in shape.fields
            if field.shape.count
            for step in [f".{field.name}" * bool(field.name) + "[]" * _is_array(field)]
        ]
        if shape.kind == "union":  # Its members share their bytes.
            ways = [max(ways, key=lambda found: sum(count for _, count in found), default=[])]
        for found in ways:
            yield from found

    def own_within(self, shape: Shape) -> list[Shape]:
        """The application's structures that a type is or holds."""
        return self._own_within(shape.element)

    def _find_own_within(self, shape: Shape) -> list[Shape]:
        inner = (found for field in shape.fields for found in self.own_within(field.shape))
        is_own = shape.kind == "struct" and shape.fields and self._program.declares(shape.site)
        return list(dict.fromkeys((*([shape] if is_own else ()), *inner)))


def _is_array(field: Field) -> bool:
    return field.shape.plain.kind == "array"
