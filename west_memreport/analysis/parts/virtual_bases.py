"""Where a class's virtual bases lie, which debug information gives only as a run-time look-up."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ...readers.debug_info.shapes import Field, Shape


def virtual_bases(shape: Shape) -> list[Field]:
    """Its own and those of its bases, each once, in the order in which they are laid out."""
    return list({field.shape.plain: field for field in _inherited(shape)}.values())


def _inherited(shape: Shape) -> Iterator[Field]:
    for base in (field for field in shape.plain.fields if field.is_base):
        if base.bit is None:
            yield base
        yield from _inherited(base.shape)


def fields_of(shape: Shape, alignment: Callable[[Shape], int], *, as_base: bool) -> list[Field]:
    """Only a whole object has virtual bases, and they follow all else. If their places are not
    settled, one field without a place stands for them all."""
    own = [field for field in shape.fields if field.bit is not None]
    if as_base or not (bases := virtual_bases(shape)):
        return own
    # Whether a base lends the padding at its end is not always known, so either may be so.
    tight, loose = (_placed(shape, bases, alignment, lends) for lends in (True, False))
    is_ambiguous = tight and loose and tight != loose
    return own + ([bases[0]] if is_ambiguous else tight or loose or [bases[0]])


def _placed(
    shape: Shape, bases: list[Field], alignment: Callable[[Shape], int], lends: bool
) -> list[Field]:
    """None of them unless they end where the class does."""
    end, placed = end_of_data(shape, lends=lends), []
    for base in bases:
        plain = base.shape.plain
        # One without data of its own can share its place with something else.
        has_data = any(not (field.is_base or field.is_artificial) for field in plain.fields)
        if not has_data or virtual_bases(plain):
            return []
        start = end + -end % alignment(plain)
        placed.append(base._replace(bit=8 * start))
        end = start + (end_of_data(plain, lends=True) if lends else plain.size)
    return placed if end + -end % alignment(shape) == shape.size else []


def end_of_data(shape: Shape, *, lends: bool = True) -> int:
    """In bytes, without virtual bases."""
    ends = [0]
    for field in (field for field in shape.plain.fields if field.bit is not None):
        size = field.shape.size
        if field.is_base and (lends or virtual_bases(field.shape)):
            size = end_of_data(field.shape, lends=lends)
        ends.append(-(-((field.bit or 0) + (field.bits or 8 * size)) // 8))
    return max(ends)
