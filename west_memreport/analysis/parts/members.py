"""The members of a variable or a type, with the holes between them."""

from __future__ import annotations

from ...base.dataclasses import replace
from ...readers.debug_info.shapes import Field, Shape
from ...readers.kconfig import config_int
from ...records.parts import Member
from .names import source_name
from .packing import Packing, rounded_up
from .program import Program
from .structures import Variable
from .virtual_bases import end_of_data, virtual_bases

_MAX_DEPTH = 12
_PRODUCER = 0x25


class Members:
    def __init__(self, program: Program, packing: Packing) -> None:
        self._program, self._packing = program, packing

    def of_type(self, shape: Shape) -> tuple[Member, ...]:
        return self._within(shape, 0, 0, None)

    def of_variable(self, variable: Variable) -> tuple[tuple[Member, ...], int]:
        """Those of its first element, and the padding of all its elements."""
        element, size = variable.element, variable.span.item.size
        members = self.of_type(element)
        padding = self._packing.padding(element) + variable.stride - element.size
        if variable.count != 1 or not members:
            return members, variable.count * padding
        array = _flexible_in(element, members)
        if array and (length := _data_length(variable, array)):
            members = _filled(members, length, size)
            return members, padding + size - element.size - length
        if variable.is_extended:
            rest = Member("(past its type)", variable.stride, size - variable.stride, "char[]")
            return (*members, rest), padding
        return members, padding

    def _within(self, shape: Shape, start: int, depth: int, room: int | None) -> tuple[Member, ...]:
        """Of a structure or a union that lies at `start`. `room` is what it takes as a base."""
        if depth > _MAX_DEPTH or not shape.fields:
            return ()
        fields = self._packing.fields_of(shape, as_base=room is not None)
        # An empty base shares its place with what follows it.
        fields.sort(key=lambda field: (field.bit is None, field.bit, bool(_reach_of(field))))
        starts = [end_of_data(shape) if f.bit is None else f.bit // 8 for f in fields]
        starts.append(shape.size if room is None else room)
        members, reached = [], 0
        for field, offset, following in zip(fields, starts, starts[1:], strict=False):
            if field.bit is None:
                names = ", ".join(base.shape.spelling for base in virtual_bases(shape))
                members.append(Member(names, None, following - offset, "virtual base classes"))
                continue
            end = offset + _reach_of(field)
            if shape.kind == "union":
                size, hole = end, 0
            else:
                # In C++, the next member can lie in a base's padding.
                end = end if field.bits else min(end, following)
                size, reached = max(0, end - max(offset, reached)), max(end, reached)
                hole = max(0, following - reached)
            members.append(self._member(field, start + offset, size, hole, depth))
        return tuple(members)

    def _member(self, field: Field, offset: int, size: int, hole: int, depth: int) -> Member:
        shape, is_array = field.shape, field.shape.plain.kind == "array"
        position = self._program.position(field.site) if is_array else None
        options: list[str] = []
        if position and field.name and self._program.tree.config:
            options = self._program.definitions(position.path).of_member(field.name, position.line)
        return Member(
            name=shape.spelling if field.is_base else field.name,
            offset=offset,
            size=size,
            type="base class" if field.is_base else shape.spelling,
            hole=hole,
            count=shape.count if is_array else None,
            bits=field.bits or None,
            first_bit=(field.bit or 0) % 8 if field.bits else None,
            options=self._numeric(options),
            members=self._within(shape.element, offset, depth + 1, size if field.is_base else None),
        )

    def options_of(self, variable: Variable) -> tuple[str, ...]:
        program = self._program
        entry = program.entry_of(variable.span)
        position = program.position(entry.site) if entry and program.tree.config else None
        if not position:
            return ()
        name = source_name(variable.span.item)
        return self._numeric(program.definitions(position.path).of(name).options)

    def _numeric(self, options: list[str]) -> tuple[str, ...]:
        config = self._program.tree.config
        return tuple(name for name in options if config_int(config, name) is not None)


def _reach_of(field: Field) -> int:
    """The bytes that it reaches into, from the one in which it starts."""
    if field.bits:
        return rounded_up((field.bit or 0) % 8 + field.bits, 8) // 8
    if field.is_base and (virtual_bases(field.shape) or not end_of_data(field.shape)):
        return end_of_data(field.shape)
    return field.shape.size


def _flexible_in(shape: Shape, members: tuple[Member, ...]) -> Member | None:
    """The array without a length that ends a structure."""
    if shape.kind != "struct" or not members:
        return None
    last = members[-1]
    if last.count is None:
        return _flexible_in(shape.fields[-1].shape.plain, last.members)
    return last if last.count == 0 else None


def _data_length(variable: Variable, array: Member) -> int:
    """What an initialiser gave a flexible array. No debug information says, but GCC adds just that
    to the size of the type, and with another compiler all the rest is counted."""
    span, unit, start = variable.span, variable.element.unit, array.offset or 0
    added, data = span.item.size - variable.element.size, span.content[start:]
    is_gcc = (unit.string(unit.top, _PRODUCER) or "").startswith("GNU")
    if is_gcc and added >= 0 and not any(data[added:]):
        return added
    return span.item.size - start if added > 0 or any(data) else 0


def _filled(members: tuple[Member, ...], length: int, end: int) -> tuple[Member, ...]:
    """With `length` bytes in the flexible array, in a variable that ends at `end`."""
    *others, last = members
    room = end - (last.offset or 0)
    if last.count == 0:
        return (*others, replace(last, size=length, hole=room - length, count=None, members=()))
    return (*others, replace(last, size=room, hole=0, members=_filled(last.members, length, end)))
