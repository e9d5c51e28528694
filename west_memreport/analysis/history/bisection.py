"""Finding a commit that added so many bytes, with few builds."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from itertools import pairwise

Span = tuple[int, int]


def find_growth(
    count: int,
    used: Callable[[int], Mapping[str, int]],
    least: int | None,
    known: Collection[int] = (),
) -> Span | None:
    """Two commits with a growth of `least` between them, and no other that has figures.

    `used` gives a commit's figure for each image, and nothing if it does not build. It costs no
    build for those that are `known`. A span that grew enough is halved first. A later saving can
    hide a growth in any other, so None comes only after every commit was measured.
    """

    def growth(span: Span) -> int:
        old, new = map(used, span)
        # An image that is new has grown from nothing, unless one was only renamed.
        names = new.keys() if old.keys() <= new.keys() else new.keys() & old.keys()
        return max((new[name] - old.get(name, 0) for name in names), default=0)

    def by_growth(ends: list[int]) -> list[Span]:
        spans = reversed(list(pairwise(ends)))
        return sorted(spans, key=growth)

    first = next(filter(used, range(count)), None)
    last = next(filter(used, reversed(range(count))), None)
    if first is None or last is None:
        return None
    promising = by_growth(sorted({first, last, *filter(used, known)}))
    others: list[Span] = []
    while promising or others:
        is_promising = bool(promising)
        low, high = span = promising.pop() if promising else others.pop(0)
        has_grown = growth(span) >= (least or 1)
        if is_promising and not has_grown:
            others.append(span)
            continue
        between = sorted(range(low + 1, high), key=lambda index: abs(2 * index - low - high))
        middle = next(filter(used, between), None)
        if middle is not None:
            promising += by_growth([low, middle, high])
        elif has_grown:
            return span
    return None
