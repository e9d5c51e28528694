"""What a caller tells a callee about the pointers that it will call through, and its constants."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..code import values
from ..code.routine import Call, Routine
from ..code.routines import Routines
from ..code.values import LOADED, NUMBER, PARAMETER, STACK, Term, Value
from . import marks
from .blocks import Pointer
from .flow import NOTHING
from .members import Site
from .pointers import Pointers, Targets

_MOST_LOADS, _MOST_POINTERS, _MOST_NESTED = 5, 8, 3
_LARGEST_NUMBER, _OTHER = 256, 0x7FF1_2345
_NONE = Targets({}, False, False)


class Known(NamedTuple):
    """All that a value can be. With a pointer into a frame come the bindings of its function."""

    bits: int
    pointers: frozenset[tuple[Pointer, Bindings]]


Bindings = tuple[tuple[int, Known | int], ...]
"""By the word of the arguments. An integer is the number that it is."""


class Contexts:
    def __init__(self, routines: Routines, pointers: Pointers) -> None:
        self._routines, self._pointers, self._memory = routines, pointers, pointers.memory
        self._relevant: dict[int, set[int]] = {}
        """The parameters that decide the target of some indirect call."""
        self._deciding: dict[int, dict[int, set[int | None]]] = {}
        """Those that decide whether some call is made."""
        self._known: dict[tuple[Routine, Bindings, Term], Known] = {}
        self._find_relevant()
        self._find_deciding()

    def _find_relevant(self) -> None:
        pending: list[tuple[Routine, int]] = []

        def note(routine: Routine, value: Value) -> None:
            known = self._relevant.setdefault(routine.start, set())
            for index in set(self._parameters(routine, value)) - known:
                known.add(index)
                pending.append((routine, index))

        for (routine, address), targets in self._pointers.targets.items():
            if targets.functions:
                note(routine, routine.calls[address].pointer)
        for callee, index in pending:
            for routine, call in self._pointers.callers(callee.start):
                self._routines.work.spend(2, "following pointers")
                note(routine, routine.argument(call, index))

    def _find_deciding(self) -> None:
        pending = [
            (routine, index, numbers)
            for routine in self._routines
            if routine.calls
            for index, numbers in routine.branches.parameters.items()
        ]
        for routine, index, numbers in pending:
            known = self._deciding.setdefault(routine.start, {}).setdefault(index, set())
            if not numbers <= known:
                known |= numbers
                for caller, call in self._routines.callers.get(routine.start, ()):
                    passed = caller.argument(call, index)
                    pending += ((caller, t.root, numbers) for t in passed if t.kind == PARAMETER)

    def _parameters(self, routine: Routine, value: Value) -> Iterator[int]:
        """Those that a value comes from, also by way of loads and of a structure in the frame."""
        terms, seen = list(value), set(value)
        for term in terms:
            more: Value = values.EMPTY
            if term.kind == PARAMETER:
                yield term.root
            elif term.kind == LOADED:
                more = routine.loads[term.root]
            elif term.kind == STACK and not term.root and term.offset in routine.frame.exposed:
                low, high, _ = routine.frame.exposed[term.offset]
                more = more.union(
                    *(v for at, v in routine.frame.stored.items() if low <= at < high)
                )
            terms += more - seen
            seen |= more

    def calls(self, routine: Routine, bindings: Bindings) -> list[Call]:
        """Those that a function can make with these arguments."""
        numbers = (index for index, known in bindings if isinstance(known, int))
        if routine.branches.parameters.keys().isdisjoint(numbers):
            return list(routine.calls.values())

        def known(value: Value) -> int | None:
            (term,) = value
            number = _number(bindings, values.single(term.kind, term.root))
            return (
                values.only(value)
                if term.kind != PARAMETER or number is None
                else number + term.offset
            )

        blocks = routine.branches.reachable(known)
        return [call for call in routine.calls.values() if call.block in blocks]

    def bind(self, routine: Routine, bindings: Bindings, call: Call, target: int) -> Bindings:
        found: dict[int, Known | int] = {}
        callee, network = self._routines.by_start[target], self._pointers.network
        for index, tested in self._deciding.get(target, {}).items():
            number = _number(bindings, routine.argument(call, index))
            if number is None or (number == _OTHER and call.target is None):
                continue
            if None not in tested:  # All numbers that it is not tested for are alike.
                is_tested = number & 0xFFFFFFFF in tested or _OTHER in tested
                found[index] = number if is_tested else _OTHER
            elif abs(number) < _LARGEST_NUMBER:
                found[index] = number
        for index in self._relevant.get(target, set()) - found.keys():
            if (value := routine.argument(call, index)) and not network.is_cut(callee, index):
                known = self._evaluate(routine, bindings, value, 0)
                if self._tells(known) and not self._is_all(callee, index, known):
                    found[index] = known
        return tuple(sorted(found.items()))

    def constants(self, words: Sequence[int | None]) -> Bindings:
        """For a thread or a handler that is started with arguments that are known."""
        found = []
        for index, word in enumerate(words):
            if word:
                operand = self._memory.constant(word & 0xFFFFFFFF)
                known = Known(operand.bits, frozenset((one, ()) for one in operand.pointers))
                found += [(index, known)] if operand != NOTHING and self._tells(known) else []
        return tuple(found)

    def _tells(self, known: Known) -> bool:
        """Whether a context is worth having. Open memory holds the same for every caller."""
        if known.bits & (marks.ANYTHING | marks.UNSEEN | marks.OPEN):
            return False
        functions = self._pointers.marks.functions
        return len(known.pointers) <= _MOST_POINTERS and all(
            pointer.block.is_constant
            or not pointer.block.is_open
            or self._memory.functions_in(pointer.block) & functions
            for pointer, _ in known.pointers
        )

    def _is_all(self, callee: Routine, index: int, known: Known) -> bool:
        """Whether the parameter can be nothing else anyway."""
        whole = self._pointers.network.parameter(callee, index)
        is_plain = not any(bindings for _, bindings in known.pointers)
        return is_plain and (whole.bits, whole.pointers) == (
            known.bits,
            {p for p, _ in known.pointers},
        )

    def targets(self, routine: Routine, bindings: Bindings, call: Call) -> Targets:
        everywhere = self._pointers.targets.get((routine, call.address), _NONE)
        if not bindings or not call.pointer or everywhere is _NONE:
            return everywhere
        known = self._evaluate(routine, bindings, call.pointer, 0)
        if any(pointer.block.owner for pointer, _ in known.pointers):  # Perhaps a trampoline.
            return everywhere
        return self._pointers.resolve(routine, call, known.bits)

    def _evaluate(self, routine: Routine, bindings: Bindings, value: Value, loads: int) -> Known:
        bits, pointers = 0, frozenset[tuple[Pointer, Bindings]]()
        for term in value or values.UNKNOWN:
            if not (known := self._known.get((routine, bindings, term))):
                self._routines.work.spend(4, "following pointers")
                known = self._known[routine, bindings, term] = self._term(
                    routine, bindings, term, loads
                )
            bits, pointers = bits | known.bits, pointers | known.pointers
        return Known(bits, pointers)

    def _term(self, routine: Routine, bindings: Bindings, term: Term, loads: int) -> Known:
        known: Known | int | None = None
        if term.kind == PARAMETER:
            known = next((bound for index, bound in bindings if index == term.root), None)
        elif term.kind == LOADED and bindings and loads < _MOST_LOADS:
            known = self._load(routine, bindings, term.root, loads + 1)
        if known == 0 and not term.offset:
            term = Term(NUMBER, 0)
        elif isinstance(known, Known):
            move = self._memory.blocks.moved
            moved = ((move(p, term.offset, term.stride), own) for p, own in known.pointers)
            return Known(known.bits, frozenset((p, own) for p, own in moved if p))
        whole = self._pointers.content(routine, frozenset((term,)))
        own = self._for_frame(routine, bindings) if term.kind == STACK else ()
        return Known(whole.bits, frozenset((pointer, own) for pointer in whole.pointers))

    def _for_frame(self, routine: Routine, bindings: Bindings) -> Bindings:
        """Those of a function's bindings that it puts into its frame."""
        exposed = frozenset(Term(STACK, 0, offset) for offset in routine.frame.exposed)
        stored = set(self._parameters(routine, exposed)) if bindings else set()
        kept = tuple((i, k) for i, k in bindings if i in stored and not isinstance(k, int))
        return kept if _nesting(kept) < _MOST_NESTED else ()

    def _load(self, routine: Routine, bindings: Bindings, load: int, loads: int) -> Known | None:
        if any(term.kind == NUMBER and not values.is_null(term) for term in routine.loads[load]):
            return None
        address = self._evaluate(routine, bindings, routine.loads[load], loads)
        whole = self._pointers.network.load(routine, load).holder
        bits, pointers = 0, set[tuple[Pointer, Bindings]]()
        if address.bits & self._pointers.marks.unknown:
            bits = marks.UNSEEN
        for pointer, theirs in address.pointers:
            cells = self._memory.reach(pointer, 4)
            self._memory.flow.run()
            if cells is None:
                return None
            for cell in cells:
                if self._memory.is_misread(cell, Site(routine, routine.loads[load])):
                    bits |= marks.ANYTHING
                    continue
                owner = cell.block.owner
                holder = cell.written if owner and theirs else cell
                bits |= holder.bits
                pointers.update((one, ()) for one in holder.pointers)
                if owner and theirs and cell.own:
                    own = self._evaluate(owner, theirs, cell.own, loads)
                    bits |= own.bits
                    pointers |= own.pointers
        assert whole.narrow
        return Known(whole.narrow(bits), frozenset(pointers))


def _nesting(bindings: Bindings) -> int:
    inner = (own for _, k in bindings if not isinstance(k, int) for _, own in k.pointers if own)
    return 1 + max(map(_nesting, inner), default=0)


def _number(bindings: Bindings, value: Value) -> int | None:
    """The one number that a value is."""
    if len(value) != 1 or (term := next(iter(value))).stride:
        return None
    if term.kind == PARAMETER:
        known = next((bound for index, bound in bindings if index == term.root), None)
        return known if isinstance(known, int) and not term.offset else None
    return term.offset if term.kind == NUMBER else None
