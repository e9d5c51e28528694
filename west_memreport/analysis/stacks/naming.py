"""Functions, lines and paths, as the report names them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...records.stacks import Frame, Reached
from .bounds import Added, Bounds, Worst
from .code.program import plain_name
from .code.routine import Routine
from .depth import Path

_MOST_NAMED = 4


class Naming(NamedTuple):
    bounds: Bounds
    symbol: Callable[[str], str]
    """A symbol as it is in the source."""
    file: Callable[[str, str], str]
    """A file, from its path and its compile directory."""

    def function(self, routine: Routine) -> str:
        return self.symbol(plain_name(routine.function.name))

    def line(self, place: tuple[str, str, int] | None) -> str | None:
        return f"{self.file(place[1], place[0])}:{place[2]}" if place else None

    def source(self, routine: Routine, address: int) -> str | None:
        return self.line(self.bounds.routines.sources.own_line(routine, address))

    def path(self, worst: Worst | None) -> tuple[Frame, ...]:
        frames: list[Frame] = []
        if worst:
            for part in worst.parts:
                if isinstance(part, Added):
                    frames.append(Frame(f"({part.what})", part.size, None, "added"))
                else:
                    frames += self._frames(part)
        return tuple(frames)

    def _frames(self, path: Path) -> Iterator[Frame]:
        reached: Reached = "call"
        for step in path.steps():
            held = step.depth - (step.rest.depth if step.rest else 0)
            if step.node is None:
                head = step.rest and step.rest.node and step.rest.node.routine
                is_stated = head and head.start in self.bounds.rounds
                what = f"further rounds of {self.function(head)}" if head and is_stated else None
                yield Frame(f"({what or 'the other functions of a cycle'})", held, None, "added")
                continue
            routine = step.node.routine
            source = self.source(routine, step.edge.address if step.edge else routine.start)
            yield Frame(self.function(routine), held, source, reached)
            reached = step.edge.reached if step.edge else "call"


def listed(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def quoted(name: str) -> str:
    """For a line of YAML."""
    return name if name.replace("_", "").isalnum() else f'"{name}"'


def symbol_of(routine: Routine) -> str:
    return quoted(plain_name(routine.function.name))
