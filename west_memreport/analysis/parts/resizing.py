"""The size that a type would have with its members in another order, or narrower."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import permutations

from ...readers.debug_info.shapes import Field, Shape
from .classes import is_empty, is_fixed, lends_its_tail
from .packing import Extent, Packing, Sized, place, rounded_up

_MOST_PERMUTED = 6
_Block = list[Sized]
"""A member, or a run of bit fields, which moves as one."""


def _end_of(members: Sequence[Sized], bit: int) -> int:
    for field, extent in members:
        bit = place(bit, field, extent)[1]
    return bit


def _is_flexible(field: Field) -> bool:
    """Before C99, and often since, an array that goes on past the end has a length of 0 or 1."""
    shape = field.shape.plain
    if shape.kind == "array":
        return shape.lengths[0] in (None, 0, 1)
    return shape.kind == "struct" and bool(shape.fields) and _is_flexible(shape.fields[-1])


def _blocks(members: Sequence[Sized]) -> list[_Block]:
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
        block = min(waiting, key=lambda block: place(bit, *block[0])[0])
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

    def _members(self, shape: Shape) -> list[Sized]:
        inner = ((field, self.extent(field.shape)) for field in shape.fields)
        return [(f, Extent(e.size, max(f.alignment, e.alignment))) for f, e in inner]

    def _start(self, shape: Shape) -> int:
        """The bit after the bases and the pointer to virtual functions."""
        bit = 0
        fixed = [(f, e) for f, e in self._members(shape) if is_fixed(f) and not is_empty(f.shape)]
        for field, extent in sorted(fixed, key=lambda member: member[0].bit or 0):
            start, bit = place(bit, field, extent)
            if field.is_base and lends_its_tail(field, shape):
                bit = start + self._end_of_data(field.shape.plain)
        return bit

    def _end_of_data(self, shape: Shape) -> int:
        if self._packing.obstacle(shape):
            return 8 * shape.size
        return rounded_up(_end_of(self.arranged(shape), self._start(shape)), 8)

    def arranged(self, shape: Shape) -> list[Sized]:
        """A structure's own members. The first stays first, because a pointer to it may be cast to
        one to the whole, and that costs nothing. A flexible array stays last."""
        members = [(f, extent) for f, extent in self._members(shape) if not is_fixed(f)]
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
