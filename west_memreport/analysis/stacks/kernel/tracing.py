"""The constant arguments of a function's calls, followed up through its callers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from ..code import values
from ..code.routine import Call, Routine
from ..code.routines import Routines
from ..code.values import ADDRESS, LOADED, PARAMETER, STACK, UPPER, Term, Value
from ..pointers.pointers import Pointers
from .knowledge import Part

_LONGEST_CHAIN, _MOST_CHAINS, _MOST_LOADS, _MOST_ORIGINS = 7, 400, 5, 32
_ONLY_NAMING = ("str", "thread", "new_thread")
"""Arguments that only give a stack its name. For these, what a function has put in its frame is
taken to be still there."""
_Chain = tuple[tuple[Routine, Call], ...]
"""A call, then a call of the routine that makes it, and so on."""


class TracedTerm(NamedTuple):
    """A term in the routine where it can be followed no further."""

    routine: Routine
    term: Term
    row: tuple[int, int] | None = None
    """For a word of a constant table that is read with an index: the table, and the row."""

    @property
    def constant(self) -> int | None:
        return values.exact(self.term)

    @property
    def address(self) -> int | None:
        """Where it points, or with an index, starts."""
        return self.term.root + self.term.offset if self.term.kind in (ADDRESS, UPPER) else None


class Use(NamedTuple):
    """One way in which a function is called."""

    routine: Routine
    call: Call
    arguments: tuple[frozenset[TracedTerm], ...]
    is_guessed: bool
    """It is only made if a call that was not followed leads to it."""
    chain: _Chain


class _NeedsCallerError(Exception):
    pass


class Tracer:
    def __init__(self, routines: Routines, pointers: Pointers) -> None:
        self._routines, self._program, self._pointers = routines, routines.program, pointers

    def uses(
        self,
        part: Part,
        ignored: Callable[[Routine], bool] = lambda routine: False,
        suffices: Callable[[TracedTerm], bool] = lambda origin: False,
    ) -> Iterator[Use]:
        """Calls from `ignored` routines are left out, and an origin that `suffices` is followed no
        further."""
        for callee in self._routines.named(part.function):
            getters = [self._getter(callee, part, index) for index in range(len(part.arguments))]
            for routine, call in self._pointers.callers(callee.start):
                if not ignored(routine) and not _relays(routine):
                    arguments = [getter(routine, call) for getter in getters]
                    yield from self._follow(part, routine, call, arguments, suffices)

    def _getter(self, callee: Routine, part: Part, index: int) -> Callable[[Routine, Call], Value]:
        """An optimiser's copy may take a parameter elsewhere, or have it built in."""
        name, parameters = part.arguments[index], self._routines.parameters
        if parameters.is_as_declared(callee):
            return lambda routine, call: routine.argument(call, index)
        for word, variable in parameters.words(callee).items():
            if variable.name == name:
                return lambda routine, call: routine.argument(call, word)
        declared = (p for one in callee.subprograms for p in one.parameters if p.name == name)
        built_in = (at.offset for p in declared for at in p.locations if at.kind == "constant")
        value = frozenset(Term(ADDRESS, constant) for constant in built_in)
        return lambda routine, call: value

    def _follow(
        self,
        part: Part,
        routine: Routine,
        call: Call,
        arguments: list[Value],
        suffices: Callable[[TracedTerm], bool],
    ) -> Iterator[Use]:
        chains: list[_Chain] = [((routine, call),)]
        for chain in chains:
            top = chain[-1][0]
            every = self._pointers.callers(top.start)
            callers = [link for link in every if link not in chain and not _relays(link[0])]
            self._routines.work.spend(8 + len(every), "finding the threads")
            goes_on = bool(callers) and len(chain) < _LONGEST_CHAIN and len(chains) < _MOST_CHAINS
            resolver = partial(_Resolver, self._routines, self._pointers, chain, goes_on, suffices)
            try:
                found = tuple(
                    frozenset(resolver(name in _ONLY_NAMING).resolve(0, value))
                    for name, value in zip(part.arguments, arguments, strict=True)
                )
                yield Use(routine, call, found, self._is_guessed(chain), chain)
            except _NeedsCallerError:
                chains += ((*chain, link) for link in callers)

    def _is_guessed(self, chain: _Chain) -> bool:
        for (callee, _), (routine, call) in pairwise(chain):
            targets = self._pointers.targets.get((routine, call.address))
            if targets and targets.functions.get(callee.start) in ("signature", "any"):
                return True
        return False


def _relays(routine: Routine) -> bool:
    """The kernel's side of a system call. Its caller also calls directly, in supervisor mode."""
    return routine.function.name.startswith(("z_mrsh_", "z_vrfy_"))


class _Resolver:
    def __init__(
        self,
        routines: Routines,
        pointers: Pointers,
        chain: _Chain,
        goes_on: bool,
        suffices: Callable[[TracedTerm], bool],
        keeps_slots: bool,
    ) -> None:
        self._keeps_slots = keeps_slots
        self._routines, self._pointers, self._chain = routines, pointers, chain
        self._goes_on, self._suffices = goes_on, suffices
        self._arguments: dict[tuple[int, int, int], list[TracedTerm]] = {}
        self._levels = {routine: level for level, (routine, _) in reversed(list(enumerate(chain)))}

    def resolve(self, level: int, value: Value, loads: int = 0) -> Iterator[TracedTerm]:
        routine = self._chain[level][0]
        for term in value or values.UNKNOWN:
            if term.kind == values.SLOT and len(value) > 1 and self._keeps_slots:
                continue
            kind, root, offset, stride = term
            found = None
            if kind not in (PARAMETER, LOADED) or (
                not loads and self._suffices(TracedTerm(routine, term))
            ):
                pass
            elif kind == PARAMETER:
                found = self._argument(level, root, loads)
            elif loads < _MOST_LOADS:
                found = self._loaded(level, routine.loads[root], loads + 1)
            if found is None:
                yield TracedTerm(routine, term)
            for origin in found or ():
                its = origin.term
                moved = its._replace(offset=its.offset + offset, stride=stride or its.stride)
                yield origin._replace(term=moved)

    def _argument(self, level: int, index: int, loads: int) -> list[TracedTerm] | None:
        if level + 1 == len(self._chain):
            if self._goes_on:
                raise _NeedsCallerError
            return None
        if (key := (level, index, loads)) not in self._arguments:
            routine, call = self._chain[level + 1]
            found = set(self.resolve(level + 1, routine.argument(call, index), loads))
            self._arguments[key] = _few(found)
        return self._arguments[key]

    def _loaded(self, level: int, address: Value, loads: int) -> list[TracedTerm] | None:
        program, found = self._routines.program, list[TracedTerm]()
        for origin in self.resolve(level, address, loads):
            kind, root, offset, stride = origin.term
            if kind == STACK and not root and not stride:
                home = self._levels[origin.routine]
                held = self._chain[home][1].slots.get(offset)
                if not held or not self._keeps_slots:
                    return None
                found += self.resolve(home, held, loads)
            elif origin.address is not None and not stride and program.is_constant(origin.address):
                found.append(
                    TracedTerm(origin.routine, Term(ADDRESS, program.word(origin.address) or 0))
                )
            elif column := self._column(origin):
                found += column
            elif origin.constant != 0:
                return None
        return found or None

    def _column(self, address: TracedTerm) -> list[TracedTerm]:
        """One word of each row of a constant table."""
        program, (_, root, _, stride) = self._routines.program, address.term
        table = program.object_at(address.address) if address.address and stride >= 4 else None
        if not table or table != program.object_at(root) or not program.is_constant(table.address):
            return []
        rows, rest = divmod(table.size, stride)
        if rest or not 1 < rows <= _MOST_ORIGINS or self._pointers.memory.blocks.list_at(root):
            return []
        first = table.address + ((address.address or 0) - table.address) % stride
        words = (program.word(first + row * stride) or 0 for row in range(rows))
        return [
            TracedTerm(address.routine, Term(ADDRESS, word), (table.address, row))
            for row, word in enumerate(words)
        ]


def _few(origins: set[TracedTerm]) -> list[TracedTerm]:
    """Many offsets from one root become an index."""
    if len(origins) > _MOST_ORIGINS:
        first: dict[tuple[Routine, int, int], TracedTerm] = {}
        counts = Counter((routine, term.kind, term.root) for routine, term, _ in origins)
        for routine, term, _ in sorted(origins, key=lambda origin: origin.term):
            key = (routine, term.kind, term.root)
            first.setdefault(
                key, TracedTerm(routine, term._replace(stride=1) if counts[key] > 1 else term)
            )
        return list(first.values())
    return list(origins)


def constant_of(origins: frozenset[TracedTerm]) -> int | None:
    """The one number or address that an argument is."""
    found = {origin.constant for origin in origins}
    return found.pop() if len(found) == 1 else None
