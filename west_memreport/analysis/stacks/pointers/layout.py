"""What an object's type says of its words: which lie in one buffer, and which an index reaches."""

from __future__ import annotations

from ....readers.debug_info.types import Member, Type

_DEEPEST, _MOST_ELEMENTS, _ENDLESS = 16, 64, 1 << 24
_WALKS = (1, 2, 4, 8, 16)
"""The steps of a loop that copies."""


def _holding(kind: Type, offset: int) -> list[Member]:
    """Several in a union. An array without a length goes on to the end of the object."""
    return [
        member
        for member in kind.members
        if 0 <= member.offset <= offset
        and offset - member.offset < (member.type.size or _ENDLESS * (member.type.kind == "array"))
    ]


def buffer_around(kind: Type, offset: int, depth: int = 0) -> range | None:
    """The array of bytes or halves that holds an offset."""
    if depth > _DEEPEST:
        return None
    if kind.kind == "array" and (step := kind.target.defined.size):
        if step < 4:
            return range(kind.size or _ENDLESS)
        start = offset - offset % step
        inner = buffer_around(kind.target.defined, offset - start, depth + 1)
        return inner and range(start + inner.start, start + min(inner.stop, step))
    if kind.kind == "struct":
        for member in _holding(kind, offset):
            if inner := buffer_around(member.type, offset - member.offset, depth + 1):
                return range(member.offset + inner.start, member.offset + inner.stop)
    return None


def indexed(kind: Type, offset: int, stride: int, depth: int = 0) -> list[range] | None:
    """The parts of an object that an index can reach from an offset. As in C, it stays in its
    array. None if there is no array, so that it may reach all of the object."""
    if depth > _DEEPEST:
        return None
    if kind.kind == "array" and (step := kind.target.defined.size):
        size = kind.size or _ENDLESS
        is_inner = stride % step and size <= step * _MOST_ELEMENTS
        inner = indexed(kind.target.defined, offset % step, stride, depth + 1) if is_inner else None
        if inner is None:
            return [range(size)]
        return [range(at + r.start, at + r.stop) for at in range(0, size, step) for r in inner]
    # At the start of a structure, a loop may as well be going over all of it.
    may_walk = not offset and stride in _WALKS
    members = _holding(kind, offset) if kind.kind == "struct" and not may_walk else []
    found: list[range] = []
    for member in members:
        inner = indexed(member.type, offset - member.offset, stride, depth + 1)
        if inner is None:
            return None
        found += (range(member.offset + r.start, member.offset + r.stop) for r in inner)
    # With `i - 1` folded into the offset, an index into one array seems to start in another.
    if found and stride >= 4:
        for member in kind.members:
            if member.type.kind == "array" and member.type.target.defined.size == stride:
                found.append(range(member.offset, member.offset + (member.type.size or _ENDLESS)))
    return found or None


def has_word_at(kind: Type, offset: int, depth: int = 0) -> bool:
    if kind.kind == "array" and (step := kind.target.defined.size) and depth < _DEEPEST:
        return has_word_at(kind.target.defined, offset % step, depth + 1)
    if kind.kind == "struct" and depth < _DEEPEST:
        members = _holding(kind, offset)
        return any(has_word_at(m.type, offset - m.offset, depth + 1) for m in members)
    return not 0 < kind.size < 4 and offset % 4 == 0 and not kind.is_float


def copied(kind: Type, offset: int, depth: int = 0) -> range:
    """What a copy of unknown length that starts at an offset can cover: the largest object that
    starts there, or else the array that it starts in."""
    if not offset or depth > _DEEPEST:
        return range(kind.size or _ENDLESS)
    if kind.kind == "array" and (step := kind.target.defined.size) and offset % step:
        start = offset - offset % step
        inner = copied(kind.target.defined, offset - start, depth + 1)
        if kind.target.defined.kind == "struct":
            return range(start + inner.start, start + inner.stop)
    found = [
        range(member.offset + inner.start, member.offset + inner.stop)
        for member in (_holding(kind, offset) if kind.kind == "struct" else ())
        if (inner := copied(member.type, offset - member.offset, depth + 1))
    ]
    return max(found, key=len, default=range(kind.size or _ENDLESS))


def reached(kind: Type, offset: int, stride: int, length: int) -> list[range] | None:
    """The parts that an access with an index can reach; None for all. In `array[i - 1]` the offset
    lies just before the array, so the one that follows counts too."""
    if not 0 <= offset < (kind.size or _ENDLESS):
        return None
    is_bytewise = stride < 4 and length < 4
    if is_bytewise and offset % 4 == 3 and not buffer_around(kind, offset):
        offset += 1
    if is_bytewise and offset == stride:  # The loop's counter may be one step ahead.
        offset = 0
    found = indexed(kind, offset, stride) or ([copied(kind, offset)] if is_bytewise else None)
    if found and is_bytewise and not any(offset + 1 in part for part in found):
        found.append(copied(kind, offset + 1))
    return found
