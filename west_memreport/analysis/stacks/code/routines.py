"""Every function of a program, run once, and who calls whom directly."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..work import Work
from . import values
from .blocks import Code
from .parameters import Parameters
from .program import Program
from .routine import Call, Routine
from .sources import Sources


class Routines:
    def __init__(self, program: Program, work: Work, final: Iterable[str] = ()) -> None:
        self.program, self.work = program, work
        self.by_start: dict[int, Routine] = {}
        self.callers: dict[int, list[tuple[Routine, Call]]] = {}
        self.code = code = Code(program, final)
        pending = [start for start, one in program.functions.items() if not code.is_spliced(one)]
        for start in pending:
            function = program.function_at(start)
            if function and start not in self.by_start:
                routine = self.by_start[start] = Routine(code, function, start)
                work.spend(4 * routine.steps, "reading the functions")
                for call in routine.calls.values():
                    if call.target is not None:
                        self.callers.setdefault(call.target, []).append((routine, call))
                        pending.append(call.target)
        self.parameters = Parameters(program)
        self.sources = Sources()

    def add_restart(self, routine: Routine, target: int) -> None:
        """For a function that passes its arguments on to another, on an emptied stack."""
        count = len(self.program.architecture.arguments)
        arguments = tuple(values.single(values.PARAMETER, index) for index in range(count))
        start, stack = routine.start, values.single(values.STACK, 0)
        call = Call(start, 0, target, values.EMPTY, arguments, stack, {}, True, start)
        routine.calls.setdefault(start, call)
        self.callers.setdefault(target, []).append((routine, call))

    def __iter__(self) -> Iterator[Routine]:
        return iter(self.by_start.values())

    def named(self, name: str) -> list[Routine]:
        return [
            self.by_start[start] for start in self.program.named(name) if start in self.by_start
        ]
