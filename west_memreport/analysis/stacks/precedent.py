"""What another build of the same sources shows of its indirect calls and its interrupts.

LTO hides most of what narrows a guess, and the calls that set priorities. It changes neither what a
line of source can call nor those priorities.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from .code.program import plain_name
from .code.routine import Routine
from .code.routines import Routines

_Line = tuple[str, int]


def _line_of(routines: Routines, routine: Routine, address: int) -> _Line | None:
    """By the file's name alone, since each build has its own copy of a generated file."""
    place = routines.sources.line(routine, address)
    return (place[1].replace("\\", "/").rpartition("/")[2], place[2]) if place else None


def _name_at(routines: Routines, start: int) -> str:
    return plain_name(routines.by_start[start].function.name)


class Precedent(NamedTuple):
    reached: Mapping[_Line, set[str]]
    taken: frozenset[str]
    """The functions whose address that build takes. It says nothing of any other."""
    priorities: Mapping[int, Hashable]
    """By interrupt."""

    @classmethod
    def of(
        cls,
        routines: Routines,
        targets: Mapping[tuple[Routine, int], Iterable[int]],
        taken: Iterable[int],
        priorities: Mapping[int, Hashable],
    ) -> Precedent:
        reached: dict[_Line, set[str]] = defaultdict(set)
        for (routine, address), functions in targets.items():
            if line := _line_of(routines, routine, address):
                reached[line].update(_name_at(routines, start) for start in functions)
        known = (start for start in taken if start in routines.by_start)
        names = frozenset(_name_at(routines, start) for start in known)
        return cls(dict(reached), names, priorities)

    def ruled_out(
        self, routines: Routines, routine: Routine, address: int, guessed: Iterable[int]
    ) -> list[int]:
        line = _line_of(routines, routine, address)
        if line is None or line not in self.reached:
            return []
        named = ((start, _name_at(routines, start)) for start in guessed)
        return [at for at, name in named if name in self.taken and name not in self.reached[line]]
