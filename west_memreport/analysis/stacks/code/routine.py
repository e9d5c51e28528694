"""Runs one function on abstract values, to learn its frame, its calls, its loads and its stores.

Registers and the slots of the frame are followed from block to block until nothing changes.
"""

from __future__ import annotations

import heapq
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ....readers.debug_info.scopes import Location
from ....readers.machine_code import operations as op
from ....readers.machine_code.operations import Instruction, Test
from . import values
from .blocks import Code
from .branches import Branches, decide
from .machine import RETURN_ADDRESS, Machine, State, joined
from .order import Order, registers_used
from .program import Function
from .slots import FrameSlots, Slots, key_of, merged_slots
from .values import (
    ADDRESS,
    EMPTY,
    LOADED,
    NUMBER,
    OPAQUE,
    RESULT,
    SLOT,
    STACK,
    UNKNOWN,
    UPPER,
    Term,
    Value,
)

_MOST_VISITS = 200
_MOVES = (op.ADD, op.NUMBER, op.LITERAL, op.LOAD, op.LOAD_BYTE)


@dataclass(slots=True, eq=False)
class Call:
    address: int
    depth: int
    """How much of the stack the caller holds. At a tail call that is usually nothing."""
    target: int | None
    pointer: Value
    """What is called, if there is no `target`."""
    arguments: tuple[Value, ...]
    stack: Value
    slots: Slots
    tail: bool
    block: int


class Routine:
    """A function as entered at `start`, which hand-written code may do in its middle."""

    def __init__(self, code: Code, function: Function, start: int) -> None:
        program = code.program
        self._code, self._architecture = code, program.architecture
        self.function, self.start, self.subprograms = function, start, program.subprograms(start)
        self._rules = program.frames.of(start) if program.frames else None
        self.frame = FrameSlots(self._architecture, self.subprograms, self._rules, self._queue)
        self._machine = machine = Machine(program, self.frame, self._moved_stack)
        self.loads, self.stores, self.constants = machine.loads, machine.stores, machine.constants
        self.lost, self.trapped = machine.lost, machine.trapped
        self.calls: dict[int, Call] = {}
        self.switches: dict[int, set[int]] = {}
        """The cases of each jump through a register or a table that stays in the function."""
        self.returns: set[int] = set()
        """The jumps through a register that go back to the caller."""
        self.results = [EMPTY, EMPTY]
        """The two words in which it can return something."""
        self.branches = Branches(start)
        self.steps = 0
        self.returns_twice = False
        """It calls `setjmp`, after which a slot may hold whatever is stored in it later."""
        self.dynamic: dict[int, int | None] = {}
        """Where it takes an amount off the stack that is not constant, with the most that is."""
        self.unreadable: set[int] = set()
        self.new_stack: int | None = None
        """The last constant that it sets the stack pointer to."""
        self._states: dict[int, State] = {}
        self._pending: list[tuple[int, int]] = []
        self._has_pruned = False
        self._queued: set[int] = set()
        self._blocks = code.blocks(function, start)
        self._order = Order(code, function, start, self._blocks)
        if start in self._blocks:
            self._run()
        else:
            self.unreadable.add(start)

    @property
    def switches_stack(self) -> bool:
        """Whether it sets up the stack pointer for other code, as a kernel does."""
        return self._machine.switches_stack

    @cached_property
    def is_variadic(self) -> bool:
        """Whether it puts its last register of arguments next to those on the stack."""
        last = Term(values.PARAMETER, len(self._architecture.arguments) - 1)
        return last in self.frame.stored.get(-4, EMPTY)

    @cached_property
    def called_loads(self) -> dict[int, int]:
        """The loads whose values are called, each with the address of a call."""
        calls = self.calls.values()
        return {t.root: call.address for call in calls for t in call.pointer if t.kind == LOADED}

    def argument(self, call: Call, index: int) -> Value:
        """A word of a call's arguments, from a register or from the stack."""
        if index < len(call.arguments):
            return call.arguments[index]
        offset = 4 * (index - len(call.arguments))
        keys = [key for term in call.stack if (key := key_of(term) + offset) < 0 or call.tail]
        filled = (Term(SLOT, key) for key in keys if self.frame.is_exposed(key))
        return EMPTY.union(filled, *(self.frame.read(call.slots, key) for key in keys))

    def has_stacked_arguments(self, call: Call) -> bool:
        """A word at the top of the stack that the function reads back is its own."""
        keys = [key_of(term) for term in call.stack]
        return call.tail or any(
            self.frame.is_exposed(key) or (key in call.slots and key not in self.frame.readers)
            for key in keys
        )

    def arguments_set_up(self, call: Call) -> int:
        """How many words of arguments a call has at the least: a register that is written just
        before it, and not read, can be for nothing else."""
        unread, registers = set[int](), self._architecture.arguments
        for one in self._blocks.get(call.block, ()):
            reads, writes = registers_used(one.operations)
            if not one.operations and not one.flow:  # A comparison reads what we do not see.
                unread.clear()
            unread = {register for register in unread if not reads >> register & 1}
            # Of several words that are loaded together, some may not be needed.
            is_plain = len(one.operations) <= 3 and all(
                operation[0] in _MOVES for operation in one.operations
            )
            unread.update(r for r in registers if is_plain and writes >> r & 1)
            if one.address == call.address:
                unread.discard(one.target)
                break
        return max((registers.index(register) + 1 for register in unread), default=0)

    def value_at(self, location: Location) -> Value:
        """What a variable holds where a range of its locations starts."""
        if location.kind == "constant":
            return values.single(ADDRESS, location.offset)
        if location.kind == "frame":
            base, stored = self.frame.base, self.frame.stored
            return EMPTY if base is None else self.frame.read(stored, base + location.offset)
        starts = self._block_starts
        start = starts[max(0, bisect_right(starts, location.low) - 1)] if starts else -1
        if start not in self._states or location.register >= self._architecture.registers - 2:
            return EMPTY
        state, live = self._states[start].copy(), self._order.live(start)
        state[:] = (value if at in live else EMPTY for at, value in enumerate(state))
        block = self._blocks[start]
        before = [one for one in block if one.address < location.low]
        if len(before) == len(block) or block[len(before)].address != location.low:
            return EMPTY
        state = joined(*self._machine.replica().run(before, state))
        return values.shifted(state[location.register], location.offset)

    @cached_property
    def _block_starts(self) -> list[int]:
        return sorted(self._blocks)

    def _run(self) -> None:
        self._enter(self.start, self._machine.on_entry())
        visits: dict[int, int] = {}
        while self._pending:
            start = heapq.heappop(self._pending)[1]
            self._queued.discard(start)
            visits[start] = visits.get(start, 0) + 1
            if visits[start] > _MOST_VISITS:
                self.unreadable.add(start)
            else:
                self._visit(start, self._states[start].copy(), follow=True)
        self.frame.include_unread()
        if self._rules:
            self._visit_the_rest()
            stack = self._architecture.stack
            sizes = (size for _, register, size in self._rules.rows if register == stack)
            self.frame.size = max(self.frame.size, *sizes, 0)

    def _visit_the_rest(self) -> None:
        """Compiled code that no branch leads to is reached some other way, as a `catch` is."""
        for start in [start for start in self._blocks if start not in self._states]:
            is_ruled_out = self._has_pruned and self._order.is_branched_to(start)
            if self._blocks[start][-1].flow in (op.CALL, op.CALL_REGISTER) and not is_ruled_out:
                self.branches.add_entry(start)
                state = State([UNKNOWN] * self._architecture.registers)
                state.slots = dict(self.frame.stored)
                depth = self._described(start) or self.frame.size
                state[self._architecture.stack] = values.single(STACK, 0, -depth)
                self._visit(start, state, follow=False)

    def _queue(self, start: int) -> None:
        if start not in self._queued and start in self._states:
            self._queued.add(start)
            heapq.heappush(self._pending, (self._order.rank(start), start))

    def _enter(self, start: int, state: State) -> None:
        old = self._states.get(start)
        if old is None:
            self._states[start] = state.copy()
            return self._queue(start)
        looping = self._order.rank(start) <= self._order.rank(self._machine.block)
        if (slots := merged_slots(old.slots, state.slots, looping)) is not old.slots:
            old.slots = slots
            self._queue(start)
        for register in self._order.live(start):
            value, kept = state[register], old[register]
            if value is not kept and not value <= kept:
                old[register] = values.merged(kept, value, looping)
                if old[register] is not kept:
                    self._queue(start)

    def _described(self, address: int) -> int | None:
        """The depth that the call frame information gives, unless it uses a frame pointer."""
        register, size = self._rules.rule_at(address) if self._rules else (None, 0)
        return size if register == self._architecture.stack else None

    def _depth(self, state: State, address: int) -> int:
        """The stack in use, without any dynamic amount."""
        depth = 0
        for kind, _, offset, stride in state[self._architecture.stack]:
            if kind == STACK:
                depth = max(depth, -offset)
                if stride and not self.dynamic and self._described(address) is None:
                    self.dynamic[address] = None  # The stack grows in a loop.
        return depth

    def _visit(self, start: int, state: State, follow: bool) -> None:
        block, self._machine.block = self._blocks[start], start
        self.steps += len(block)
        last, (state, passing) = block[-1], self._machine.run(block, state)
        if not last.flow:
            state = joined(state, passing)
        if last.test and last.test.since >= start:
            return self._branch(last, last.test, state, follow)
        if last.conditional and last.flow:
            self.branches.skippable.add(start)
            self._go(last, last.address + last.size, passing, follow)
        if last.flow == op.JUMP:
            return self._go(last, last.target, state, follow)
        for target in self._leave(last, state):
            self._go(last, target, state, follow)

    def _branch(self, last: Instruction, test: Test, state: State, follow: bool) -> None:
        """A loop over a list that the linker left empty compares two equal addresses."""
        left = state[test.left]
        right = values.number(test.number) if test.right is None else state[test.right]
        taken = None
        if all(term.kind == ADDRESS for term in left | right):
            taken = decide(test.relation, values.only(left), values.only(right))
            self._has_pruned |= taken is not None
        if taken is not False:
            self._go(last, last.target, state, follow)
        if taken is not True:
            self._go(last, last.address + last.size, state, follow)
        self.branches.note(self._machine.block, test.relation, left, right, last)

    def _moved_stack(self, state: State, before: Value, address: int) -> None:
        stack = self._architecture.stack
        state[stack] = self._as_stack(state[stack], before, address)
        self.frame.size = max(self.frame.size, self._depth(state, address))

    def _as_stack(self, pointer: Value, before: Value, address: int) -> Value:
        """What a new value of the stack pointer means."""
        own, amounts = frozenset(t for t in pointer if t.kind == STACK), self._machine.amounts
        if own:
            self.dynamic.update((root, amounts[root]) for _, root, _, _ in own if root in amounts)
            return own
        computed = (t for t in pointer if t.kind in (NUMBER, OPAQUE) and values.exact(t) is None)
        if any(computed) and self.subprograms:
            self.dynamic[address] = None
            return before
        self.new_stack = values.only(pointer) or self.new_stack
        self._machine.switches_stack |= any(term.kind == LOADED for term in pointer)
        # RISC-V forms another stack's address in two steps, in the stack pointer itself.
        stack, block = self._architecture.stack, self._blocks[self._machine.block]
        following = next((one.operations for one in block if one.address > address), ())
        completed = any(operation[:3] == (op.ADD, stack, stack) for operation in following)
        if completed and any(term.kind == UPPER for term in pointer):
            return pointer
        return values.single(STACK, address)

    def _go(self, origin: Instruction, target: int, state: State, follow: bool) -> None:
        if target in self._blocks:
            self.branches.add(self._machine.block, target)
            if follow:
                self._enter(target, state)
        elif (origin.flow == op.JUMP and target == origin.target) or target == self._runs_into:
            self._record(origin, state, target, tail=True)

    @cached_property
    def _runs_into(self) -> int | None:
        """Hand-written code may go on into the function that follows it."""
        end, program = self.function.end, self._code.program
        hand_written = not self.subprograms or not self._rules
        runs_on = hand_written and self._code.runs_on(self._code.instructions(self.function))
        return end if runs_on and end in program.functions else None

    def _leave(self, last: Instruction, state: State) -> Iterator[int]:
        """Where control goes when a block's last instruction is carried out."""
        flow = last.flow
        if flow in (op.NEXT, op.UNKNOWN):
            self.unreadable.update([last.address] if flow == op.UNKNOWN else [])
            yield last.address + last.size
        elif flow == op.RETURN:
            self._return(state)
        elif flow == op.JUMP_REGISTER:
            yield from self._jump(last, state)
        elif cases := self._code.table(self.function, last):
            if flow == op.CALL:
                self._record(last, state, last.target)
            else:
                self.switches[last.address] = set(cases)
            yield from cases
        elif flow == op.TABLE:
            self.unreadable.add(last.address)
        elif flow != op.STOP:
            yield from self._call(last, state)

    def _return(self, state: State) -> None:
        self.branches.returning.add(self._machine.block)
        for index, register in enumerate(self._architecture.arguments[:2]):
            self.results[index] |= state[register]

    def _call(self, call: Instruction, state: State) -> Iterator[int]:
        direct, after = call.flow == op.CALL, call.address + call.size
        if direct and call.target in self._blocks and call.target != self.start:
            yield call.target  # A far jump on v6-M, or a hand-written subroutine.
            if self._rules and self.subprograms:
                return
        else:
            self._record(call, state, call.target if direct else None)
        if direct and call.target in self._code.returning_twice:
            self.frame.expose_all()
            self.returns_twice = True
        chain = state[self._architecture.static_chain]
        if direct and chain and self._code.program.is_nested(call.target):
            self._machine.lose(chain)
        outline = self._code.outline(call.target) if direct else self._code.any_call
        for register in outline.changes:
            state[register] = EMPTY
        if direct and outline.has_remainder:
            state[2] = state[3] = values.at_most(0)
        for index, register in enumerate(self._architecture.arguments[:2]):
            if register in outline.changes:
                state[register] = values.single(RESULT, call.address + index)
        # Code that follows a call that never comes back belongs to another path.
        if outline.returns and self._described(after) == self._described(call.address):
            yield after

    def _jump(self, jump: Instruction, state: State) -> Iterator[int]:
        """A jump through a register is a return, a switch or a tail call."""
        pointer = state[jump.target]
        addresses = [term for term in pointer if term.kind == ADDRESS]
        through_link = jump.target == self._architecture.link and not addresses
        if RETURN_ADDRESS in pointer or through_link or self._code.is_spliced(self.function):
            self.returns.add(jump.address)
            return self._return(state)
        loaded_from = (
            at for term in pointer if term.kind == LOADED for at in self.loads[term.root]
        )
        tables = [term for term in addresses if term.stride] or loaded_from
        # A constant that was taken off the index is in the offset too.
        starts = {at for t in tables if t.kind == ADDRESS for at in (t.root, t.root + t.offset)}
        cases = {case for start in starts for case in self._code.stored_table(self.function, start)}
        inside = [
            t.root + t.offset
            for t in addresses
            if self.start < t.root + t.offset < self.function.end
        ]
        if inside and len(inside) == len(pointer) and not cases:
            cases = {start for start in self._blocks if start >= min(inside) & ~1}
        if not cases:
            self._record(jump, state, None, tail=True)
            if self._rules and self._depth(state, jump.address):  # The frame is still in use.
                cases = set(self._blocks) - {self.start}
        if cases:
            self.switches.setdefault(jump.address, set()).update(cases)
        for case in sorted(cases):
            self._split(case)
            yield case

    def _split(self, address: int) -> None:
        """Starts a block at a switch's case that the code before it runs into."""
        start = max((at for at in self._blocks if at <= address), default=address)
        block = self._blocks.get(start, [])
        if rest := [one for one in block if one.address >= address and start != address]:
            self._blocks[start], self._blocks[rest[0].address] = block[: -len(rest)], rest
            self._queue(start)
            self.branches.forget_tests()

    def _record(
        self, at: Instruction, state: State, target: int | None, tail: bool = False
    ) -> None:
        depth, stack = self._depth(state, at.address), state[self._architecture.stack]
        arguments = tuple([state[register] for register in self._architecture.arguments])
        self.frame.expose([term for value in arguments for term in value if term.kind == STACK])
        if tail:
            for index in (0, 1):
                self.results[index] |= {Term(RESULT, at.address + index)}
        else:
            depth = max(depth, self._described(at.address) or 0)
            for term in stack:  # Any of the slots at the bottom of the frame may be an argument.
                offset = key_of(term)
                while offset in state.slots:
                    self.frame.expose(state.slots[offset])
                    offset += 4
        self.frame.ends.add(-depth)
        pointer = state[at.target] if target is None else EMPTY
        block = self._machine.block
        self.calls[at.address] = Call(
            at.address, depth, target, pointer, arguments, stack, state.slots, tail, block
        )
