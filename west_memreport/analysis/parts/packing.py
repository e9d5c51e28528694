"""How a compiler lays a structure out.

Debug information does not say that a structure is packed, nor list its bit fields that have no
name. So a structure counts as understood only if these rules give exactly the layout that it has.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from ...readers.debug_info.shapes import Field, Shape
from .classes import is_fixed
from .virtual_bases import end_of_data, fields_of, virtual_bases

_WORD_ALIGNED_MACHINES = (3, 93, 195)  # x86 and ARC align a 64-bit number to four bytes.
_LARGEST_MASK = 1 << 20


class Extent(NamedTuple):
    size: int
    alignment: int


Sized = tuple[Field, Extent]


def rounded_up(value: int, step: int) -> int:
    return -(-value // step) * step


def place(bit: int, field: Field, extent: Extent) -> tuple[int, int]:
    """The bits at which a member starts and ends, if the one before ends at `bit`."""
    step = 8 * extent.alignment
    if not field.bits:
        start = rounded_up(bit, step)
        return start, start + 8 * extent.size
    start = bit if bit % step + field.bits <= 8 * extent.size else rounded_up(bit, step)
    return start, start + field.bits


class Packing:
    """The rules of one machine."""

    def __init__(self, machine: int) -> None:
        self._widest = 4 if machine in _WORD_ALIGNED_MACHINES else 16
        self.alignment = cache(self._alignment)
        self.padding = cache(self._padding)
        self.obstacle = cache(self._obstacle)
        self._used = cache(self._used_bytes)

    def _alignment(self, shape: Shape) -> int:
        if shape.asked_alignment:
            return shape.asked_alignment
        if shape.kind == "alias" or (shape.kind == "array" and not shape.is_vector):
            return self.alignment(shape.target)
        shape = shape.plain
        if shape.kind not in ("struct", "union"):
            size = shape.unit.address_size if shape.kind == "pointer" else shape.size
            size >>= shape.is_complex
            return min(size & -size or 1, self._widest)
        # A packed structure has the largest alignment that its layout allows.
        alignment = self._natural_alignment(shape)
        placed = [(f.bit or 0, self.extent_of(f).alignment) for f in shape.fields if not f.bits]
        while shape.size % alignment or any(bit % (8 * min(alignment, a)) for bit, a in placed):
            alignment //= 2
        return alignment

    def _natural_alignment(self, shape: Shape) -> int:
        return max((self.extent_of(field).alignment for field in shape.fields), default=1)

    def extent_of(self, field: Field) -> Extent:
        return Extent(field.shape.size, max(field.alignment, self.alignment(field.shape)))

    def fields_of(self, shape: Shape, *, as_base: bool) -> list[Field]:
        return fields_of(shape, self.alignment, as_base=as_base)

    def is_packed(self, shape: Shape) -> bool:
        return self.alignment(shape) < self._natural_alignment(shape)

    def _padding(self, shape: Shape) -> int:
        """The bytes that no member uses, at any depth."""
        element = shape.element
        if not element.fields:
            return 0
        if element.size <= _LARGEST_MASK:
            return shape.count * (element.size - self._used(element).bit_count())
        used = [f.shape.size - self.padding(f.shape) for f in element.fields]
        return shape.count * max(0, element.size - (max if element.kind == "union" else sum)(used))

    def _used_bytes(self, shape: Shape, as_base: bool = False) -> int:
        """A bit for each byte that some member uses."""
        element, whole = shape.element, (1 << shape.size) - 1
        if element is not shape:
            if not self.padding(element):
                return whole
            used, width = self._used(element), element.size
            while width < shape.size:
                used, width = used | used << width, 2 * width
            return used & whole
        if not shape.fields:
            return 0 if as_base else whole
        used = 0
        for field in self.fields_of(shape, as_base=as_base):
            if field.bit is None:
                used |= -1 << end_of_data(shape)
            elif field.bits:
                used |= (1 << rounded_up(field.bit + field.bits, 8) // 8) - (1 << field.bit // 8)
            else:
                used |= self._used(field.shape, field.is_base) << field.bit // 8
        return used & whole

    def start_of_members(self, shape: Shape) -> int:
        """The bit after the bases and the pointer to virtual functions. C++ puts members in a
        base's tail padding, and an empty base takes no room."""
        ends = [(f.bit or 0) + 8 * f.shape.size for f in shape.fields if is_fixed(f)]
        first = next((f.bit or 0 for f in shape.fields if not is_fixed(f)), 8 * shape.size)
        return min(max(ends, default=0), first)

    def _obstacle(self, shape: Shape) -> str | None:
        """Why a structure's layout cannot be worked out for other members."""
        if virtual_bases(shape):
            return "it has a virtual base"
        if self.is_packed(shape):
            return "it is packed"
        bit, is_as_placed = self.start_of_members(shape), True
        for field in (field for field in shape.fields if not is_fixed(field)):
            start, bit = place(bit, field, self.extent_of(field))
            is_as_placed &= start == field.bit
        if not is_as_placed or rounded_up(bit, 8 * self.alignment(shape)) != 8 * shape.size:
            return "its members are not where the usual rules of alignment put them"
        return None
