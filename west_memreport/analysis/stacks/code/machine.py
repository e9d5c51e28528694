"""Carries out one function's operations on abstract values, and notes its loads and stores."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable, MutableMapping
from typing import NamedTuple

from ....readers.machine_code import operations as op
from ....readers.machine_code.operations import Instruction
from . import values
from .program import Program
from .slots import FrameSlots, Slots, key_of, merged_slots
from .values import (
    ADDRESS,
    EMPTY,
    LINK,
    LOADED,
    NUMBER,
    OPAQUE,
    PART,
    SLOT,
    STACK,
    UPPER,
    Term,
    Value,
)

PER_INSTRUCTION = 64
"""A load or store is identified by its instruction's address times this, plus its place there."""
RETURN_ADDRESS = Term(LINK, 0)
_GLOBAL_POINTER, _BYTE = 3, 0xFF
_LIMITS = {op.LOAD_BYTE: _BYTE, op.LOAD_HALF: 0xFFFF, op.LOAD_SIGNED: 0}


class Store(NamedTuple):
    address: Value
    value: Value
    is_part: bool
    """It writes a byte or a half."""


class State(list[Value]):
    """The registers, and the slots of the frame."""

    __slots__ = ("slots",)
    slots: Slots

    def copy(self) -> State:
        state = State(self)
        state.slots = self.slots
        return state


def joined(one: State, other: State) -> State:
    if one is not other:
        for register, value in enumerate(other):
            if value is not one[register]:
                one[register] = values.merged(value, one[register], False)
        one.slots = merged_slots(other.slots, one.slots, False)
    return one


class Machine:
    """`moved_stack` is told the state, the old pointer and the address after each such change."""

    def __init__(
        self, program: Program, frame: FrameSlots, moved_stack: Callable[[State, Value, int], None]
    ) -> None:
        self._moved_stack = moved_stack
        self._program, self._architecture, self._frame = program, program.architecture, frame
        self._has_upper = not program.architecture.code_bit
        self._limits: dict[int, int] = {}
        """The most that each load of a byte or a half can give."""
        self.block = 0
        """The block that is being run."""
        self.loads: MutableMapping[int, Value] = {}
        """The address of each load that is not from a private slot of the frame."""
        self.stores: dict[int, Store] = {}
        """Those that are not to a known slot."""
        self.lost: set[Term] = set()
        """What has gone into arithmetic, or into a register that is not followed."""
        self.trapped: set[Term] = set()
        self.switches_stack = False
        self.constants: set[int] = set()
        """Every address that the code forms."""
        self.amounts: dict[int, int | None] = {}
        """Where an amount that is not constant is taken off the stack pointer, and its limit."""

    def replica(self) -> Machine:
        """One for running a block again, which leaves what is noted here as it is."""
        other = Machine(self._program, self._frame, lambda state, pointer, address: None)
        other._limits, other.loads = self._limits, ChainMap({}, self.loads)
        return other

    def on_entry(self) -> State:
        architecture = self._architecture
        state = State([EMPTY] * architecture.registers)
        state.slots = {}
        for index, register in enumerate(architecture.arguments):
            state[register] = values.single(values.PARAMETER, index)
        state[architecture.link] = frozenset((RETURN_ADDRESS,))
        state[architecture.stack] = values.single(STACK, 0)
        if self._has_upper:
            state[0] = values.number(0)
            if (pointer := self._program.address_of("__global_pointer$")) is not None:
                state[_GLOBAL_POINTER] = values.single(UPPER, 0, pointer)
        return state

    def run(self, instructions: Iterable[Instruction], state: State) -> tuple[State, State]:
        """The states after some instructions: if the last was carried out, and if it was not.
        Within one of Thumb's IT blocks, the two cases are kept apart."""
        other, sense = None, 0
        for one in instructions:
            if other is not None and (not one.conditional or not one.sense):
                state, other = joined(state, other), None
            if one.conditional and (one.operations or one.sense):
                if other is None:
                    other = state.copy()
                elif one.sense != sense:
                    state, other = other, state
                sense = one.sense
            if one.operations:
                pointer = state[self._architecture.stack]
                self.execute(one, state)
                if state[self._architecture.stack] is not pointer:
                    self._moved_stack(state, pointer, one.address)
        return state, state if other is None else other

    def execute(self, instruction: Instruction, state: State) -> None:
        identity = instruction.address * PER_INSTRUCTION - 1
        for code, register, first, second in instruction.operations:
            identity += 1
            result: Value | None
            if code == op.ADD:
                result = state[first]
                if second or (self._has_upper and register == first):
                    result = self._shifted(self._as_number(result), second, self.constants)
            elif code == op.LOAD:
                result = self._load(state, self._shifted(state[first], second), identity)
            elif code == op.STORE:
                is_pushed = second < 0 and state[first] is state[self._architecture.stack]
                makes_room = is_pushed and register in self._architecture.arguments
                if not makes_room or self._frame.keeps_arguments:
                    address = self._shifted(state[first], second)
                    self._store(state, address, state[register], identity)
                continue
            elif code == op.NUMBER:
                result = values.number(first)
            elif code == op.LITERAL:
                word = self._program.word(first)
                result = None if word is None else self._constant(word, self.constants)
            elif code in _LIMITS:
                self._limits[identity] = _LIMITS[code]
                result = self._load_part(state, self._shifted(state[first], second), identity)
            elif code == op.STORE_PART:
                address = self._shifted(state[first], second)
                self._store_part(state, address, state[register], identity)
                continue
            elif code in op.WITHOUT_RESULT:
                self._hand_over(code, state[register])
                continue
            elif code == op.SMALL:
                result = values.at_most(first)
            elif code == op.CONSTANT:
                result = self._constant(first, self.constants)
            elif code in (op.SUM, op.DIFFERENCE):
                result = self._add(code, state, register, first, second, instruction.address)
            else:
                result = self._compute(code, state, register, first, second)
            if result is None:
                result = values.single(OPAQUE, instruction.address)
            state[register] = result

    def lose(self, value: Iterable[Term]) -> None:
        for term in value:
            if term.kind and term not in self.lost:
                self.lost.add(term)
                if term.kind == STACK:
                    self._frame.expose((term,))

    def _hand_over(self, code: int, value: Value) -> None:
        if code == op.TRAP:
            self.trapped |= value
            self._frame.expose(value)
        else:
            self.switches_stack |= code == op.SWITCH
            self.lose(value)

    def _as_number(self, value: Value) -> Value:
        """A byte that is counted with, or used as an index, is no piece of an address."""
        if self._limits:
            for term in value:
                if term.kind == PART:
                    parts = [one for one in value if one.kind == PART]
                    limits = (values.at_most(self._limits[one.root]) for one in parts)
                    return value.difference(parts).union(*limits)
        return value

    def _load(self, state: State, address: Value, identity: int) -> Value:
        result, elsewhere = EMPTY, []
        for term in address:
            kind, root, offset, stride = term
            if kind == STACK and not root and not stride:
                stored = self._read_slot(state, offset)
                result = result | stored if result else stored
                if RETURN_ADDRESS not in stored and self._frame.is_exposed(offset):
                    result |= {Term(SLOT, offset & ~3), Term(SLOT, offset + 3 & ~3)}
                continue
            if kind == STACK:
                self._frame.expose_words(address)
            elif kind == ADDRESS and not stride and (word := self._program.fixed(root + offset)):
                result |= {Term(ADDRESS, word)}
                continue
            elsewhere.append(term)
        if not elsewhere and address:
            return result
        self.loads[identity] = address if len(elsewhere) == len(address) else frozenset(elsewhere)
        return result | {Term(LOADED, identity)}

    def _read_slot(self, state: State, offset: int) -> Value:
        self._frame.readers.setdefault(offset & ~3, set()).add(self.block)
        if offset & 3:  # A word of a packed structure lies in two slots.
            return self._read_slot(state, offset & ~3) | self._read_slot(state, (offset | 3) + 1)
        return self._frame.read(state.slots, offset)

    def _load_part(self, state: State, address: Value, identity: int) -> Value:
        elsewhere = []
        for term in address:
            if term.kind == STACK and not term.root and not term.stride:
                stored = self._read_slot(state, term.offset & ~3)
                if not self._frame.is_exposed(term.offset):
                    self.lose(stored)
                    continue
            elif term.kind == STACK:
                self._frame.expose(address)
            elsewhere.append(term)
        if not elsewhere and address:
            return values.at_most(self._limits[identity])
        self.loads[identity] = frozenset(elsewhere)
        return values.single(PART, identity)

    def _store(self, state: State, address: Value, value: Value, identity: int) -> None:
        elsewhere = []
        for term in address:
            if term.kind == STACK and not term.stride:
                key = key_of(term)
                if key & 3:
                    self._add_to_slot(state, key & ~3, value)
                    self._add_to_slot(state, (key | 3) + 1, value)
                else:
                    kept = state.slots.get(key, EMPTY) if len(address) > 1 else EMPTY
                    if value or key in state.slots:
                        state.slots = {**state.slots, key: kept | value}
                    if value and not term.root:
                        self._frame.write(key, value)
                if not term.root:
                    continue
            elsewhere.append(term)
        if elsewhere or not address:
            self._frame.expose(value)
            self._frame.expose_words(elsewhere)
            self.stores[identity] = Store(frozenset(elsewhere), value, False)

    def _add_to_slot(self, state: State, key: int, value: Value) -> None:
        state.slots = {**state.slots, key: state.slots.get(key, EMPTY) | value}
        self._frame.write(key, value)

    def _store_part(self, state: State, address: Value, value: Value, identity: int) -> None:
        elsewhere = []
        for term in address:
            if term.kind == STACK and not term.root and not term.stride:
                # The slot is no longer a number that we know, but it carries what is put in.
                pieces = frozenset(one for one in value if one.kind)
                self._add_to_slot(state, term.offset & ~3, pieces | values.at_most(0))
            else:
                elsewhere.append(term)
        if elsewhere or not address:
            self._frame.expose((*value, *elsewhere))
            self.stores[identity] = Store(frozenset(elsewhere), value, True)

    def _constant(self, value: int, formed: set[int] | None) -> Value:
        value &= 0xFFFFFFFF
        if not value or not self._program.section_at(value):
            return values.number(value)
        if formed is not None:
            formed.add(value)
        return values.single(ADDRESS, value)

    def _shifted(self, value: Value, amount: int, formed: set[int] | None = None) -> Value:
        """On RISC-V this is how a constant gets its lower part."""
        if not self._has_upper or not any(term.kind == UPPER for term in value):
            return values.shifted(value, amount)
        terms: set[Term] = set()
        for term in value:
            if term.kind == UPPER:
                whole = self._constant(term.offset + amount, formed)
                terms |= {one._replace(stride=term.stride) for one in whole}
            else:
                terms |= values.shifted(frozenset((term,)), amount)
        return frozenset(terms)

    def _add(
        self, code: int, state: State, register: int, first: int, second: int, address: int
    ) -> Value | None:
        one, other = self._as_number(state[first]), self._as_number(state[second])
        stack, lowest = self._architecture.stack, self._program.lowest_sure_address
        amount, result = values.only(other), None
        if code == op.SUM:
            if register == stack and first == stack and amount is None:
                return self._allocate(one, None, address)
            result = self._case(one | other) or values.added(one, other, lowest) or None
        elif amount is not None and all(term.kind == NUMBER for term in other):
            return values.shifted(one, -amount)
        elif one and one <= state[stack] and not any(term.kind == STACK for term in other):
            return self._allocate(one, values.limit_of(other), address)
        elif amount is not None and one and all(term.kind == STACK for term in one):
            return values.shifted(one, -amount)
        elif all(term.kind == NUMBER for term in other):
            result = values.added(one, values.scaled(other, -1), lowest) or None
        elif [term.kind for term in one] == [values.PARAMETER]:
            self.lose(other)  # A loop may take its counter's start off a pointer, and add it again.
            return frozenset(term._replace(stride=1) for term in one) | values.UNKNOWN
        elif all(term.kind == NUMBER for term in one):
            self.lose(other)
            return values.at_most(0)
        if result is None:
            self.lose(one | other)
            # A loop over what a parameter points to is still one, whatever its index is made of.
            walked = [term for term in one | other if term.kind == values.PARAMETER and term.stride]
            if code == op.SUM and len(walked) == 1:
                return values.UNKNOWN | {walked[0]._replace(stride=1)}
        return result

    def _case(self, operands: Value) -> Value | None:
        """A table's address plus one of its entries is how RISC-V finds a switch's case."""
        tables = {term.root for term in operands if term.kind == ADDRESS}
        if len(tables) != 1:
            return None
        sources = (at for term in operands if term.kind == LOADED for at in self.loads[term.root])
        if {(at.kind, at.root, at.stride) for at in sources} != {(ADDRESS, *tables, 4)}:
            return None
        return values.single(ADDRESS, tables.pop(), 0, 4)

    def _allocate(self, stack: Value, limit: int | None, address: int) -> Value:
        """The stack pointer less an amount that is not constant. In a loop there is no limit."""
        again = any(term.root == address for term in stack)
        self.amounts[address] = None if again else limit
        return frozenset(Term(STACK, address, term.offset) for term in stack if term.kind == STACK)

    def _compute(
        self, code: int, state: State, register: int, first: int, second: int
    ) -> Value | None:
        if code == op.SCALE:
            return self._scaled(state[first], second)
        if code == op.PRODUCT:
            for one, other in ((first, second), (second, first)):
                if (factor := values.only(state[other])) is not None:
                    return self._scaled(state[one], factor)
            self.lose(state[first] | state[second])
            return values.at_most(0)
        if code == op.MASK:
            return self._masked(state[first], second)
        if code == op.SET_BIT:
            value = self._as_number(state[first])
            pointers = frozenset(term for term in value if term.kind)
            return pointers if pointers == value else pointers | values.at_most(0)
        if code == op.SHIFT:
            self.lose(state[first])
            value = self._as_number(state[first])
            if (known := values.only(value)) is not None:
                return values.number((known & 0xFFFFFFFF) >> second)
            return values.at_most((values.limit_of(value) or 0) >> second)
        if code == op.UPPER:
            return values.single(UPPER, 0, first)
        if code == op.TOP:
            lows = [values.exact(term) for term in state[register]]
            wholes = [first << 16 | low & 0xFFFF for low in lows if low is not None]
            found = EMPTY.union(*(self._constant(whole, self.constants) for whole in wholes))
            return found if lows and None not in lows else None
        return state[first] | state[second] if code == op.EITHER else None

    def _scaled(self, value: Value, factor: int) -> Value:
        number = self._as_number(value)
        self.lose(value if abs(factor) > _BYTE else number)
        return values.scaled(number, factor)

    def _masked(self, value: Value, mask: int) -> Value | None:
        if mask in (_BYTE, 0xFFFF) and all(
            term.kind == PART and 0 < self._limits[term.root] <= mask for term in value
        ):
            return value or values.at_most(mask)
        result = values.masked(self._as_number(value), mask)
        if result is None or mask >= _BYTE:
            self.lose(value)
        return result
