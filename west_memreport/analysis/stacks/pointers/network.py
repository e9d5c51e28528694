"""Turns each function's parameters, results, loads, stores and calls into holders and edges.

A holder is made only when something asks for its content, so a register that merely happens to
hold a pointer at a call takes it nowhere.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ..code import values
from ..code.routine import Call, Routine
from ..code.routines import Routines
from ..code.values import (
    ADDRESS,
    LINK,
    LOADED,
    NUMBER,
    PARAMETER,
    PART,
    RESULT,
    SLOT,
    STACK,
    UNKNOWN,
    UPPER,
    Term,
    Value,
)
from . import marks
from .blocks import ANY_LENGTH, Pointer
from .flow import NOTHING, Holder, Moved, Operand
from .members import DATA, UNTYPED, Members, Narrowing, Site, holds_stack, is_plain_data
from .memory import CellMemory
from .receivers import Receivers
from .transfers import Lifting, Local, Transfer, Transfers, substituted
from .ways import ways_from

_COPIES = re.compile(r"(__aeabi_|__wrap_(__aeabi_)?|__)?mem(cpy|move)[48]?(_chk)?")
_FILLS = re.compile(r"(__aeabi_|__wrap_(__aeabi_)?|__)?mem(set|clr)[48]?(_chk)?")
_PRINTS = re.compile(r"print|log|assert|panic|fatal|shell_")
_ANYTHING = Operand(marks.ANYTHING)


class Load(NamedTuple):
    holder: Holder
    narrowing: Narrowing | None
    """None for a byte or a half."""


class Network:
    """`handed` tells, by function, the parameters that the kernel takes to another stack, and the
    holder that each goes to. `entered` functions are called by the hardware or the kernel."""

    def __init__(
        self,
        routines: Routines,
        members: Members,
        stacks: Sequence[range],
        handed: Mapping[int, Mapping[int, Holder | None]],
        entered: Collection[int],
    ) -> None:
        self._routines, self._program, self._handed = routines, routines.program, handed
        self.members = members
        self.memory = CellMemory(self._program, routines.work, self.members, stacks, self.operand)
        self.flow, self.entered = self.memory.flow, set(entered)
        self.receivers = Receivers(self.memory)
        self._transfers = Transfers(
            routines, self.memory, self.operand, self.address, self._lifting
        )
        self.callers = {start: list(calls) for start, calls in routines.callers.items()}
        """Direct or not."""
        self._parameters: dict[int, dict[int, Holder]] = {}
        self._results: dict[tuple[int, int], Holder] = {}
        self._outcomes: dict[tuple[Routine, int], Holder] = {}
        self._targets: dict[tuple[Routine, int], list[Routine]] = {}
        self._loads: dict[tuple[Routine, int], Load] = {}
        self._operands: dict[tuple[Routine, Term], Operand] = {}
        self._printed_from: dict[Routine, int] = {}
        self._guessed: set[tuple[Routine, int, Routine]] = set()
        self._given_up: set[tuple[Routine, int, int]] = set()
        self._taken: set[int] = set()
        self._copies, self._fills = (self._matching(pattern) for pattern in (_COPIES, _FILLS))

    def _matching(self, pattern: re.Pattern[str]) -> set[int]:
        names = (name for name in self._program.symbols if "mem" in name)
        return {s for name in names if pattern.fullmatch(name) for s in self._program.named(name)}

    def add_routines(self, taken: set[int], follows_traps: bool) -> None:
        """`taken` are the functions whose address is taken."""
        self._taken = taken
        for routine in self._routines:
            if routine.start in self._copies or routine.start in self._fills:
                continue
            for address, value, is_part in routine.stores.values():
                self._add_store(routine, address, value, is_part)
            lost = routine.lost | routine.trapped if follows_traps else routine.lost
            self.lose(routine, frozenset(term for term in lost if term.kind))
            words = (term for term in routine.lost if term.kind in (ADDRESS, *values.SYMBOLIC))
            self.memory.disguised += (self._term(routine, term) for term in words)
            for call in routine.calls.values():
                if call.target in self._routines.by_start:
                    self._add_special(routine, call, call.target)
                elif call.target is not None:
                    self.leave(routine, call)

    def lose(self, routine: Routine, value: Value) -> None:
        if value:
            self.flow.feed(self.operand(routine, value), self.memory.lost)

    def leave(self, routine: Routine, call: Call) -> None:
        """For a call of code that the ELF does not hold."""
        for value in call.arguments:
            self.lose(routine, value)
        for index in (0, 1):
            self.flow.add(self._outcome(routine, call.address + index), marks.ANYTHING)

    def enter(self, routine: Routine) -> None:
        """For a function that turns out to be a thread's entry."""
        self.entered.add(routine.start)
        for holder in self._parameters.get(routine.start, {}).values():
            self.flow.add(holder, marks.ANYTHING)

    def is_cut(self, routine: Routine, index: int) -> bool:
        """Whether a parameter is not followed into its function."""
        return index in self._handed.get(routine.start, ()) or self._is_only_printed(routine, index)

    def add_target(self, routine: Routine, call: Call, callee: Routine, is_guess: bool) -> None:
        """For a function that an indirect call turns out to reach."""
        if is_guess:
            self._guessed.add((routine, call.address, callee))
        self.callers.setdefault(callee.start, []).append((routine, call))
        self._targets.setdefault((routine, call.address), []).append(callee)
        for index, holder in tuple(self._parameters.get(callee.start, {}).items()):
            self._pass(routine, call, callee, index, holder)
        for index in (0, 1):
            if outcome := self._outcomes.get((routine, call.address + index)):
                self.flow.feed(self._returned(routine, call, callee, index), outcome)
        self._add_special(routine, call, callee.start)

    def _add_special(self, routine: Routine, call: Call, callee: int) -> None:
        if callee in self._copies:
            target, source, length = (Local(routine, value) for value in call.arguments[:3])
            self._transfers.add(Transfer(target, source, length, None), routine)
        if callee in self._handed and routine.start not in self._handed:
            for index, holder in self._handed[callee].items():
                if holder and (value := routine.argument(call, index)):
                    self.flow.feed(self.operand(routine, value), holder)

    def operand(self, routine: Routine, value: Value) -> Operand:
        if len(value) == 1:
            return self._term(routine, next(iter(value)))
        bits, pointers, sources = 0, list[Pointer](), list[Moved]()
        for term in value or UNKNOWN:
            one = self._term(routine, term)
            bits |= one.bits
            pointers += one.pointers
            sources += one.sources
        return Operand(bits, tuple(pointers), tuple(sources))

    def address(self, routine: Routine, value: Value) -> Operand:
        """A small number is no null pointer if it is all that an access has to go by."""
        operand = self.operand(routine, value)
        if any(term.kind == RESULT and term.root & 1 for term in value):
            # The compiler may know that the call left this register alone.
            operand = operand._replace(bits=operand.bits | marks.OPEN)
        is_number = all(term.kind == NUMBER for term in value)
        return Operand(marks.OPEN) if is_number and operand == NOTHING else operand

    def _term(self, routine: Routine, term: Term) -> Operand:
        if (found := self._operands.get((routine, term))) is None:
            found = self._operands[routine, term] = self._evaluate(routine, term)
        return found

    def _evaluate(self, routine: Routine, term: Term) -> Operand:
        kind, root, offset, stride = term
        if kind == LOADED:
            holder = self.load(routine, root).holder
        elif kind == PART:  # It is on its own, so whatever it is a piece of is lost.
            self.flow.connect(self.load(routine, root, is_part=True).holder, self.memory.lost)
            return _ANYTHING
        elif kind == PARAMETER:
            holder = self.parameter(routine, root)
        elif kind == RESULT:
            holder = self._outcome(routine, root)
        elif kind in (ADDRESS, UPPER):
            found = self.memory.constant(self._program.anchor(root, offset, stride), stride)
            if (function := self._program.pointee(root)) is None or not (offset or stride):
                return found
            return found._replace(bits=found.bits | self.members.marks.function(function))
        elif kind == NUMBER and not stride:
            is_outside = not self._program.section_at(offset & 0xFFFFFFFF)
            return self.memory.constant(offset & 0xFFFFFFFF) if is_outside else NOTHING
        elif kind == STACK and not root and (block := self.memory.blocks.in_frame(routine, offset)):
            return Operand(0, (Pointer(block, offset, stride),))
        elif kind == SLOT:
            holder = self._slot(routine, root)
        elif kind == STACK:
            return Operand(marks.OPEN)
        else:
            return Operand(marks.RETURN) if kind == LINK else _ANYTHING
        return Operand(0, (), (Moved(holder, offset, stride),))

    def _slot(self, routine: Routine, offset: int) -> Holder:
        """A word may lie across the start or the end of an object."""
        holder = Holder()
        for block in self.memory.blocks.of_frame(routine):
            if block.start - 4 < offset < block.end:
                cell = self.memory.cell(block, block.cell_of(offset))
                self.flow.connect(cell if routine.returns_twice else cell.written, holder)
        return holder

    def parameter(self, routine: Routine, index: int) -> Holder:
        holders = self._parameters.setdefault(routine.start, {})
        if index not in holders:
            holder = holders[index] = Holder()
            kind = self._routines.parameters.types(routine).get(index)
            if kind and is_plain_data(kind):
                holder.narrow = self._as_data if kind.kind == "pointer" else self._as_number
                holder.room *= kind.kind == "pointer"
            self.flow.soon(partial(self._fill_parameter, routine, index, holders[index]))
        return holders[index]

    def _as_data(self, bits: int) -> int:
        return self.memory.narrowed(DATA, bits)

    def _as_number(self, bits: int) -> int:
        return self._as_data(bits) & ~marks.OUTSIDE | marks.OPEN * bool(bits & marks.OUTSIDE)

    def _fill_parameter(self, routine: Routine, index: int, holder: Holder) -> None:
        callers = self.callers.get(routine.start, ())
        if routine.start in self.entered or not (callers or routine.start in self._taken):
            self.flow.add(holder, marks.ANYTHING)
        if self.is_cut(routine, index):
            self.flow.add(holder, marks.ANYTHING)
            return
        for caller, call in tuple(callers):
            self._pass(caller, call, routine, index, holder)

    def _is_only_printed(self, routine: Routine, index: int) -> bool:
        """What follows a format string. Whatever is left in the registers would count too."""
        if routine not in self._printed_from:
            registers, frame = len(self._program.architecture.arguments), routine.frame
            lists = [at for at in frame.exposed if -4 * registers < at <= 0]
            prints = routine.is_variadic and lists and _PRINTS.search(routine.function.name)
            self._printed_from[routine] = registers + min(lists) // 4 if prints else ANY_LENGTH
        return index >= self._printed_from[routine]

    def _pass(
        self, routine: Routine, call: Call, callee: Routine, index: int, holder: Holder
    ) -> None:
        if routine.start not in self._copies and not self.is_cut(callee, index):
            self._routines.work.spend(1, "following pointers")
            value = routine.argument(call, index)
            if value and self._is_unfit(routine, call, callee, index):
                self.flow.add(holder, marks.ANYTHING)
                if (routine, call.address, index) not in self._given_up:
                    self._given_up.add((routine, call.address, index))
                    self.lose(routine, value)
            elif call.target is None and (ways := ways_from(routine, value, call.pointer)):
                self.receivers.add(self.operand(routine, value), ways, callee.start, holder)
            elif value:
                self.flow.feed(operand := self.operand(routine, value), holder)
                if holder.narrow and call.target is not None:
                    self.memory.disguised.append(operand)
            elif call.target is not None and index < len(call.arguments) and not callee.is_variadic:
                self.flow.add(holder, marks.ANYTHING)

    def _is_unfit(self, routine: Routine, call: Call, callee: Routine, index: int) -> bool:
        """Most functions that a guess stands for are never called with these arguments, and would
        take them for something else. So they are not followed, unless they are callbacks."""
        if call.target is not None or (routine, call.address, callee) not in self._guessed:
            return False
        kind = self._routines.parameters.types(callee).get(index)
        return not (kind and (kind.is_function_pointer or holds_stack(kind)))

    def _outcome(self, routine: Routine, root: int) -> Holder:
        """Of one word of a call's result."""
        if not (holder := self._outcomes.get((routine, root))):
            holder = self._outcomes[routine, root] = Holder()
            self.flow.soon(partial(self._fill_outcome, routine, root, holder))
        return holder

    def _fill_outcome(self, routine: Routine, root: int, holder: Holder) -> None:
        call = routine.calls.get(root & ~1)
        if call is None:  # A subroutine within the function.
            return self.flow.add(holder, marks.ANYTHING)
        direct = self._routines.by_start.get(call.target) if call.target is not None else None
        for callee in [direct] if direct else tuple(self._targets.get((routine, call.address), ())):
            self.flow.feed(self._returned(routine, call, callee, root & 1), holder)

    def _returned(self, routine: Routine, call: Call, callee: Routine, index: int) -> Operand:
        """A parameter that comes back is this call's own argument."""
        if callee.start in self._copies or callee.start in self._fills:
            return self.operand(routine, call.arguments[0]) if not index else NOTHING
        if callee.subprograms and all(one.result.size <= 4 * index for one in callee.subprograms):
            return NOTHING  # What is left in the register is no result.
        if not (holder := self._results.get((callee.start, index))):
            holder = self._results[callee.start, index] = Holder()
            if rest := frozenset(t for t in callee.results[index] if t.kind != PARAMETER):
                self.flow.feed(self.operand(callee, rest), holder)
        passed = frozenset(term for term in callee.results[index] if term.kind == PARAMETER)
        own = substituted(passed, routine, call)
        operand = self.operand(routine, own) if own else NOTHING
        return operand._replace(sources=(*operand.sources, Moved(holder)))

    def load(self, routine: Routine, identity: int, is_part: bool = False) -> Load:
        if not (load := self._loads.get((routine, identity))):
            narrowing = None
            if not is_part:
                call = routine.called_loads.get(identity)
                narrowing = self.members.of_load(routine, identity, call)
            load = self._loads[routine, identity] = Load(Holder(), narrowing)
            load.holder.narrow = partial(self.memory.narrowed, narrowing or UNTYPED)
            self.flow.soon(partial(self._fill_load, routine, identity, load))
        return load

    def _fill_load(self, routine: Routine, identity: int, load: Load) -> None:
        address = self.address(routine, routine.loads[identity])
        site = Site(routine, routine.loads[identity]) if load.narrowing else None
        self.memory.read(address, 4 if load.narrowing else 1, load.holder, site)

    def _lifting(self, routine: Routine) -> Lifting:
        is_printer = self._is_only_printed(routine, 3)
        if routine.start in self._handed or routine.start in self.entered or is_printer:
            return "here"
        return "both" if routine.start in self._taken else "callers"

    def _add_store(self, routine: Routine, address: Value, value: Value, is_part: bool) -> None:
        value = frozenset(_stepping(routine, address, term) for term in value)
        if is_part:
            # A byte that is computed may be a piece of an address that was lost.
            copied = [term for term in value if term.kind == PART]
            rest = frozenset(t for t in value if t.kind != PART and (t.kind or t.stride))
            operand = self.operand(routine, rest) if rest else NOTHING
            sources = (Moved(self.load(routine, t.root, is_part=True).holder) for t in copied)
            operand = operand._replace(sources=(*operand.sources, *sources))
            if operand != NOTHING:
                self.memory.write(self.address(routine, address), 1, operand, None)
        elif not value or not all(map(values.is_null, value)):
            local = (Local(routine, address), Local(routine, value))
            self._transfers.add(Transfer(*local, None, Site(routine, address)), routine)


def _stepping(routine: Routine, address: Value, term: Term) -> Term:
    """A pointer that is moved on and stored back gets a stride at once."""
    if term.kind == LOADED and term.offset and not term.stride:
        return (
            term._replace(stride=abs(term.offset)) if routine.loads[term.root] == address else term
        )
    return term
