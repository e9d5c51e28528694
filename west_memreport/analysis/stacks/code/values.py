"""What a register may hold: a set of terms, each of which says where a value came from."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from math import gcd
from typing import NamedTuple

NUMBER = 0  # No root. With a stride, an unknown number; its `root` is then its upper limit, or 0.
ADDRESS = 1  # `root` is an address in the program.
STACK = 2  # The stack pointer on entry. `root` is 0, or where a dynamic amount was taken off it.
PARAMETER = 3  # `root` counts the words of the arguments.
LOADED = 4  # `root` identifies the load.
RESULT = 5  # `root` is the address of the call, plus 1 for the second word of its result.
OPAQUE = 6  # Nothing is known. `root` is the address of the instruction.
LINK = 7  # The address to return to.
UPPER = 8  # The upper part of a constant, in `offset`.
PART = 9  # A byte or a half that the load `root` read. Copied as it is, it may carry an address.
SLOT = 10  # What other code has put in the word of the frame at `root`.

SYMBOLIC = (PARAMETER, LOADED, RESULT, SLOT)
"""What these stand for is only known from other functions."""


class Term(NamedTuple):
    """Its root plus `offset` plus any multiple of `stride`, which is how an index is remembered."""

    kind: int
    root: int
    offset: int = 0
    stride: int = 0


Value = frozenset[Term]

EMPTY: Value = frozenset()
UNKNOWN: Value = frozenset((Term(OPAQUE, 0),))
_MOST_OFFSETS, _MOST_SUMMANDS, _MOST_TERMS = 8, 3, 16
_NULL_PAGE, _LARGEST_ALIGNMENT = 0x1000, 64
_NUMBERS = (NUMBER, 0)


def single(kind: int, root: int, offset: int = 0, stride: int = 0) -> Value:
    return frozenset((Term(kind, root, offset, stride),))


@lru_cache(4096)
def number(value: int) -> Value:
    return single(NUMBER, 0, (value + (1 << 31)) % (1 << 32) - (1 << 31))


@lru_cache(4096)
def at_most(limit: int) -> Value:
    """A number that is not known. A limit of 0 means that there is none."""
    return single(NUMBER, limit, 0, 1)


def exact(term: Term) -> int | None:
    """The term's number or address, if it is one."""
    kind, root, offset, stride = term
    if stride or kind not in (NUMBER, ADDRESS, UPPER):
        return None
    return root + offset


def only(value: Value) -> int | None:
    """The value's number or address, if it has just one."""
    return exact(next(iter(value))) if len(value) == 1 else None


def is_null(term: Term) -> bool:
    """A null pointer, or an error code where a pointer could have been."""
    return term.kind == NUMBER and not term.stride and -_NULL_PAGE < term.offset < _NULL_PAGE


def shifted(value: Value, amount: int) -> Value:
    if not amount:
        return value
    if len(value) == 1:  # By far the most common case.
        ((kind, root, offset, stride),) = value
        if kind or not stride:
            return frozenset((Term(kind, root, offset + amount, stride),))
    return frozenset(
        Term(kind, root, offset + amount, stride)
        if kind or not stride
        else _unknown(root and root + amount, offset + amount, stride)
        for kind, root, offset, stride in value
    )


def _unknown(limit: int, offset: int, stride: int) -> Term:
    """Compilers fold an array's offset into its index, so a small offset is kept."""
    offset = offset if abs(offset) < 1 << 16 else offset % stride
    return Term(NUMBER, limit if 0 < limit < 1 << 24 else 0, offset, stride)


def limit_of(value: Iterable[Term]) -> int | None:
    """The most that a value can be, if it is known not to be negative."""
    limits = []
    for term in value:
        limit = term.root or None if term.kind == NUMBER and term.stride else exact(term)
        if limit is None or limit < 0:
            return None
        limits.append(limit)
    return max(limits, default=None)


def scaled(value: Value, factor: int) -> Value:
    if (known := only(value)) is not None:
        return number(known * factor)
    if not factor:
        return number(0)
    limit = (limit_of(value) or 0) * factor
    offsets = {term.offset for term in value}
    offset = offsets.pop() * factor if len(offsets) == 1 else 0
    if len(value) == 1 and (term := next(iter(value))).kind == NUMBER:
        return frozenset((_unknown(limit, offset, abs(term.stride * factor)),))
    return frozenset((_unknown(limit, offset, abs(factor)),))


def masked(value: Value, mask: int) -> Value | None:
    """None if the result may be some other pointer."""
    is_pointer = bool(value) and all(term.kind for term in value)
    if mask in (-1, -2) and is_pointer:  # A pointer's Thumb bit.
        return value
    if (known := only(value)) is not None and not is_pointer:
        return number(known & mask)
    if value and mask < 0 and all(term.kind == STACK for term in value):
        return shifted(value, min(0, mask + 4))  # Aligning the stack takes at most this much.
    if -_LARGEST_ALIGNMENT <= mask < 0 and is_pointer and known is None:
        return frozenset(t._replace(offset=t.offset & ~3, stride=gcd(t.stride, 4)) for t in value)
    if mask < 0 and any(term.kind for term in value):
        return None
    limits = [limit for limit in (limit_of(value), mask) if limit and limit > 0]
    return frozenset((_unknown(min(limits, default=0), 0, mask & -mask or 1),))


def added(first: Value, second: Value, lowest_address: int) -> Value | None:
    """Where there is no telling which of two terms is the pointer, either may be. A constant below
    `lowest_address` may be a number that only looks like an address. None if that gets too many."""
    terms = set()
    for one in first:
        for other in second:
            base, index = (
                (other, one) if _WEIGHTS[other.kind] > _WEIGHTS[one.kind] else (one, other)
            )
            if base.kind == STACK and (amount := exact(index)) is not None:
                index = next(iter(number(amount)))
            elif index.kind != NUMBER:
                is_fixed = base.kind in (ADDRESS, UPPER)
                if base.kind != STACK and not (
                    is_fixed and base.root + base.offset >= lowest_address
                ):
                    if len(first) + len(second) > _MOST_SUMMANDS:
                        return None
                    terms.add(
                        index._replace(offset=index.offset + base.offset * (not is_fixed), stride=1)
                    )
                index = Term(NUMBER, 0, index.offset if index.kind in SYMBOLIC else 0, 1)
            offset, stride = base.offset + index.offset, gcd(base.stride, index.stride)
            if base.kind == NUMBER and stride:
                limits = limit_of([base]), limit_of([index])
                total = 0 if limits[0] is None or limits[1] is None else limits[0] + limits[1]
                terms.add(_unknown(total, offset, stride))
            else:
                terms.add(Term(base.kind, base.root, offset, stride))
    return frozenset(terms) if len(terms) <= _MOST_TERMS else None


_WEIGHTS = {NUMBER: 0, ADDRESS: 2, UPPER: 2, STACK: 3} | dict.fromkeys(
    (*SYMBOLIC, OPAQUE, LINK, PART), 1
)


def merged(old: Value, new: Value, looping: bool) -> Value:
    """Both. Numbers become one term. In a loop so do the terms of one root, which keeps the offset
    that it came in with and gains a stride, so that a pointer that moves on soon settles.
    The result is `old` itself if nothing is new."""
    return _widened(old, new, looping) or old


def _family(term: Term) -> tuple[int, int]:
    return (term.kind, term.root) if term.kind else _NUMBERS


@lru_cache(maxsize=1 << 14)
def _widened(old: Value, new: Value, looping: bool) -> Value | None:
    fresh = new - old
    groups: dict[tuple[int, int], list[Term]] = {_family(term): [] for term in fresh}
    related = []
    for term in old:
        if (group := groups.get(_family(term))) is not None:
            group.append(term)
            related.append(term)
    if not related and len(groups) == len(fresh):
        return old | fresh if fresh else None
    for term in sorted(fresh):
        kin = groups[_family(term)]
        joined = _joined(term, kin, looping) if kin and term.kind != UPPER else None
        kin[:] = [*kin, term] if joined is None else joined
    terms = {term for kin in groups.values() for term in kin}
    return None if terms == set(related) else old.difference(related).union(terms)


def _joined(term: Term, kin: list[Term], looping: bool) -> list[Term] | None:
    """What takes the place of a term and those of its root; None if they all stay."""
    kind, root, offset, stride = term
    if kind and any(t.stride and not gcd(stride, offset - t.offset) % t.stride for t in kin):
        return kin
    if kind and not looping and len(kin) <= _MOST_OFFSETS:
        return None
    for other in kin:
        stride = gcd(stride, other.stride, other.offset - offset)
    least = min(other.offset for other in kin)
    if kind:
        return [Term(kind, root, least, stride)]
    limit = limit_of((*kin, term)) or 0
    return [_unknown(0 if looping and limit != kin[0].root else limit, least, stride or 1)]
