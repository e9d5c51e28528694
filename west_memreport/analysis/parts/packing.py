"""How a compiler lays a structure out, and what it would make of another order of the members.

Debug information does not say that a structure is packed, nor list its bit fields that have no
name. So a structure counts as understood only if these rules give exactly the layout that it has.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import permutations
from typing import NamedTuple

from ...readers.debug_info.shapes import Field, Shape
from .virtual_bases import end_of_data, fields_of, virtual_bases

_WORD_ALIGNED_MACHINES = (3, 93, 195)  # x86 and ARC align a 64-bit number to four bytes.
_MOST_PERMUTED, _LARGEST_MASK = 6, 1 << 20


class Extent(NamedTuple):
    size: int
    alignment: int


_Sized = tuple[Field, Extent]
_Block = list[_Sized]
"""A member, or a run of bit fields, which moves as one."""


def rounded_up(value: int, step: int) -> int:
    return -(-value // step) * step


def _place(bit: int, field: Field, extent: Extent) -> tuple[int, int]:
    """The bits at which a member starts and ends, if the one before ends at `bit`."""
    step = 8 * extent.alignment
    if not field.bits:
        start = rounded_up(bit, step)
        return start, start + 8 * extent.size
    start = bit if bit % step + field.bits <= 8 * extent.size else rounded_up(bit, step)
    return start, start + field.bits


def _end_of(members: Sequence[_Sized], bit: int) -> int:
    for field, extent in members:
        bit = _place(bit, field, extent)[1]
    return bit


def _is_flexible(field: Field) -> bool:
    """Before C99, and often since, an array that goes on past the end has a length of 0 or 1."""
    shape = field.shape.plain
    if shape.kind == "array":
        return shape.lengths[0] in (None, 0, 1)
    return shape.kind == "struct" and bool(shape.fields) and _is_flexible(shape.fields[-1])


def _is_fixed(field: Field) -> bool:
    return field.is_base or field.is_artificial


def is_empty(shape: Shape) -> bool:
    """Such a class takes no room as a base."""
    plain = shape.plain
    return plain.kind == "struct" and all(f.is_base and is_empty(f.shape) for f in plain.fields)


def lends_its_tail(base: Field, derived: Shape) -> bool:
    """Whether what follows a base class can lie in the padding at its end. C++ allows that unless
    the base is plain data, as in C."""
    start, end = base.bit or 0, (base.bit or 0) + 8 * base.shape.size
    is_seen = any(start < (field.bit or 0) < end for field in derived.fields)
    return is_seen or _is_more_than_data(base.shape.plain)


def _is_more_than_data(shape: Shape) -> bool:
    if not shape.fields:
        return False
    inner = (_is_fixed(f) or _is_more_than_data(f.shape.element) for f in shape.fields)
    return shape.has_private_data or any(inner) or has_own_construction(shape)


def has_own_construction(shape: Shape) -> bool:
    """Whether the source gives a class a constructor, a destructor or an assignment."""
    name = (shape.name or "").partition("<")[0]
    written = (method.name.partition("<")[0] for method in shape.methods if not method.is_generated)
    return not {name, f"~{name}", "operator="}.isdisjoint(written)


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
        ends = [(f.bit or 0) + 8 * f.shape.size for f in shape.fields if _is_fixed(f)]
        first = next((f.bit or 0 for f in shape.fields if not _is_fixed(f)), 8 * shape.size)
        return min(max(ends, default=0), first)

    def _obstacle(self, shape: Shape) -> str | None:
        """Why a structure's layout cannot be worked out for other members."""
        if virtual_bases(shape):
            return "it has a virtual base"
        if self.is_packed(shape):
            return "it is packed"
        bit, is_as_placed = self.start_of_members(shape), True
        for field in (field for field in shape.fields if not _is_fixed(field)):
            start, bit = _place(bit, field, self.extent_of(field))
            is_as_placed &= start == field.bit
        if not is_as_placed or rounded_up(bit, 8 * self.alignment(shape)) != 8 * shape.size:
            return "its members are not where the usual rules of alignment put them"
        return None


def _blocks(members: Sequence[_Sized]) -> list[_Block]:
    blocks: list[_Block] = []
    for field, extent in members:
        if field.bits and blocks and blocks[-1][-1][0].bits:
            blocks[-1].append((field, extent))
        else:
            blocks.append([(field, extent)])
    return blocks


def _orders(blocks: list[_Block], start: int) -> Iterator[Sequence[_Block]]:
    """The present order, and then those that may be smaller."""

    def alignment(block: _Block) -> int:
        return 1 if block[0][0].bits else block[0][1].alignment

    yield blocks
    falling = sorted(blocks, key=lambda block: -alignment(block))
    yield falling
    waiting, filling, bit = list(falling), [], start
    while waiting:  # At each step, whatever leaves the smallest hole.
        block = min(waiting, key=lambda block: _place(bit, *block[0])[0])
        waiting.remove(block)
        filling.append(block)
        bit = _end_of(block, bit)
    yield filling
    # What needs less alignment than the start has, falling, and then the rest, rising, leaves
    # one hole at most where each size is a multiple of its alignment.
    below = [block for block in falling if start % (8 * alignment(block)) == 0]
    yield below + sorted((block for block in blocks if block not in below), key=alignment)
    if len(blocks) <= _MOST_PERMUTED:
        yield from permutations(blocks)


class Resizer:
    """The sizes that types would have after a change: with the structures that `reorders` picks
    in their smallest order, and with `narrows`, with `float` for `double`."""

    def __init__(
        self, packing: Packing, reorders: Callable[[Shape], bool], *, narrows: bool = False
    ) -> None:
        self._packing, self._reorders, self._narrows = packing, reorders, narrows
        self.extent = cache(self._extent)

    def _extent(self, shape: Shape) -> Extent:
        present = Extent(shape.size, self._packing.alignment(shape))
        if shape.kind in ("alias", "array"):
            inner = self.extent(shape.target)
            size = inner.size * shape.size // shape.target.size if shape.size else 0
            return Extent(size, shape.asked_alignment or inner.alignment)
        shape = shape.plain
        if shape.is_float and shape.size == 8 and self._narrows:
            return Extent(4, 4)
        members = self._members(shape)
        is_same = all(extent == self._packing.extent_of(field) for field, extent in members)
        # A base can keep its size and yet end its data sooner.
        bases = (field.shape.plain for field in shape.fields if field.is_base)
        is_same = is_same and not any(map(self._changes, bases))
        if is_same and not (shape.kind == "struct" and self._reorders(shape)):
            return present
        alignment = max([shape.asked_alignment or 1, *(e.alignment for _, e in members)])
        if shape.kind == "union":
            return Extent(rounded_up(max(e.size for _, e in members), alignment), alignment)
        if self._packing.obstacle(shape):
            return present
        end = _end_of(self.arranged(shape), self._start(shape))
        return Extent(rounded_up(end, 8 * alignment) // 8 or shape.size, alignment)

    def _changes(self, shape: Shape) -> bool:
        inner = (field.shape.element for field in shape.fields)
        is_reordered = shape.kind == "struct" and self._reorders(shape)
        return is_reordered or (shape.is_float and self._narrows) or any(map(self._changes, inner))

    def _members(self, shape: Shape) -> list[_Sized]:
        inner = ((field, self.extent(field.shape)) for field in shape.fields)
        return [(f, Extent(e.size, max(f.alignment, e.alignment))) for f, e in inner]

    def _start(self, shape: Shape) -> int:
        """The bit after the bases and the pointer to virtual functions."""
        bit = 0
        fixed = [(f, e) for f, e in self._members(shape) if _is_fixed(f) and not is_empty(f.shape)]
        for field, extent in sorted(fixed, key=lambda member: member[0].bit or 0):
            start, bit = _place(bit, field, extent)
            if field.is_base and lends_its_tail(field, shape):
                bit = start + self._end_of_data(field.shape.plain)
        return bit

    def _end_of_data(self, shape: Shape) -> int:
        if self._packing.obstacle(shape):
            return 8 * shape.size
        return rounded_up(_end_of(self.arranged(shape), self._start(shape)), 8)

    def arranged(self, shape: Shape) -> list[_Sized]:
        """A structure's own members. The first stays first, because a pointer to it may be cast to
        one to the whole, and that costs nothing. A flexible array stays last."""
        members = [(f, extent) for f, extent in self._members(shape) if not _is_fixed(f)]
        if not members or not self._reorders(shape):
            return members
        blocks, start = _blocks(members), self._start(shape)
        head = blocks.pop(0) if start == 0 else []
        tail = blocks.pop() if blocks and _is_flexible(blocks[-1][0][0]) else []
        step = 8 * max(
            [shape.asked_alignment or 1, *(e.alignment for _, e in self._members(shape))]
        )
        least = rounded_up(start + sum(f.bits or 8 * e.size for f, e in members), step)
        best, smallest = members, rounded_up(_end_of(members, start), step)
        for order in _orders(blocks, _end_of(head, start)):
            if smallest <= least:
                break
            trial = [*head, *(member for block in order for member in block), *tail]
            if (size := rounded_up(_end_of(trial, start), step)) < smallest:
                best, smallest = trial, size
        return best
