"""How many of a variable's bytes each member of its structures takes, and where it is declared."""

from __future__ import annotations

from typing import NamedTuple

from .units import ABSENT, BLOCK_FORMS, TYPE, Unit, Values

DECL_FILE, DECL_LINE = 0x3A, 0x3B
_BYTE_SIZE, _OFFSET = 0x0B, 0x38
_ARRAY, _MEMBER, _STRUCTURES = 0x01, 0x0D, (0x02, 0x13)
_WRAPPERS = (_ARRAY, 0x16, 0x26, 0x35, 0x47)  # typedef, const, volatile, atomic
_MEMBERS, _MAX_DEPTH, _SMALLEST = frozenset((_MEMBER,)), 6, 16
_MAX_ELEMENTS = 16


class DeclaredMember(NamedTuple):
    start: int
    end: int
    """In the structure. Padding goes with the member before it."""
    file: int
    line: int


class Layouts:
    """The structures of one unit."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._known: dict[int, tuple[int, list[DeclaredMember]]] = {}

    def of(self, values: Values, depth: int = 0) -> tuple[int, list[DeclaredMember]]:
        """The size and members of an entry's structure, or of its array's elements. Members of
        members are included, for each element if they are in an array."""
        unit = self._unit
        for _ in range(12):
            if TYPE not in values or depth > _MAX_DEPTH:
                break
            position = unit.reference(values[TYPE])
            if position in self._known:
                return self._known[position]
            if not unit.start < position < unit.end:
                break
            row, values, after = unit.entry(position)
            if row.tag in _STRUCTURES and row.has_children:
                size = values.get(_BYTE_SIZE, ABSENT)[1]
                self._known[position] = size, self._members(after, size, depth)
                return self._known[position]
            if row.tag not in _WRAPPERS:
                break
        return 0, []

    def _members(self, position: int, size: int, depth: int) -> list[DeclaredMember]:
        unit = self._unit
        entries = (unit.entry(at)[1] for _, at, _ in unit.walk(position, _MEMBERS, frozenset()))
        placed = [v for v in entries if _OFFSET in v and v[_OFFSET][0] not in BLOCK_FORMS]
        offsets = [values[_OFFSET][1] for values in placed]
        members = []
        for values, start, end in zip(placed, offsets, [*offsets[1:], size], strict=False):
            if DECL_FILE in values and DECL_LINE in values and start < end <= size:
                members.append(
                    DeclaredMember(start, end, values[DECL_FILE][1], values[DECL_LINE][1])
                )
                step, inner = self.of(values, depth + 1) if end - start >= _SMALLEST else (0, [])
                for first in range(start, end - step + 1, step)[:_MAX_ELEMENTS] if step else ():
                    members += [DeclaredMember(first + a, first + b, *at) for a, b, *at in inner]
        return members
