"""Whether anything can write to a variable, from the machine code of the object files.

Every instruction that takes the variable's address is found by its relocation. The address is then
followed through registers, stack slots, calls and returns, along every path. The answer is "no"
only if it is used for nothing but loads. Wherever it goes out of sight, as into memory or into a
peripheral's register for DMA, the answer is unknown.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from ...ledger.references.graph import UNCOLLECTED, SectionNode
from ...ledger.references.image_graph import ImageGraph
from ...readers.elf import SHF_EXECINSTR
from ...readers.machine_code import operations as op
from ...readers.machine_code.operations import Instruction, Operation
from .object_code import Callee, ObjectCode, Routine, Signature

_MOST_STEPS, _DEEPEST = 100_000, 24
_MOST_STEPS_PAST_STORES = 20_000
"""A store ends no such search, and the report of every overflow waits for it."""
_WRITE_ONLY_THE_FIRST = re.compile(
    r"(__aeabi_)?mem(cpy|move|set|clr)[48]?|strn?(cpy|cat)|v?sn?print[fk]"
    r"|__(mem(cpy|move|set)|strn?(cpy|cat)|sn?printf)_chk"
)
_WRITE_NOTHING = re.compile(
    r"memcmp|strn?(case)?cmp|strn?len|print[fk]|puts|__aeabi_c?[dfilu]\w+|__[a-z]+[sd][fi]\d?"
)
IS_CALLED = "calls its address"
_COPIES = (op.ADD, op.SCALE, op.MASK, op.SHIFT, op.SET_BIT)
_JOINS = (op.SUM, op.DIFFERENCE, op.PRODUCT, op.EITHER)
_LOADS = (op.LOAD, op.LOAD_BYTE, op.LOAD_HALF, op.LOAD_SIGNED)
_MAKE_ADDRESSES = (op.NUMBER, op.CONSTANT, op.UPPER, op.TOP, op.ADD)


class Doubt(Exception):
    """What may write to the variable. `words` has `{}` for the name of `node`."""

    def __init__(self, words: str, node: SectionNode) -> None:
        self.words, self.node = words, node


class _State(NamedTuple):
    holders: frozenset[int]
    """The registers that point into the variable."""
    slots: frozenset[int]
    """The stack's words that do, by their offset from the stack pointer at entry."""
    frame: frozenset[tuple[int, int]]
    """The registers that point into the stack, each with its offset."""
    is_exposed: bool
    """Something else may know the address of a slot."""
    sense: int = 0
    """Within a run of conditional instructions, the sense of those that this path carries out."""


def doubt_about(
    variable: SectionNode,
    linked: ImageGraph,
    signature_of: Callable[[Callee], Signature | None],
    *,
    may_store: bool = False,
) -> Doubt | None:
    """None if nothing can write to a variable that has a section to itself. With `may_store`, it
    is None if nothing but the CPU's own loads and stores can reach it."""
    try:
        _Search(variable, linked, signature_of, may_store).run()
    except Doubt as doubt:
        return doubt
    return None


class _Search:
    def __init__(
        self,
        variable: SectionNode,
        linked: ImageGraph,
        signature_of: Callable[[Callee], Signature | None],
        may_store: bool,
    ) -> None:
        assert variable.member
        self.may_store = may_store
        self.most_steps = _MOST_STEPS_PAST_STORES if may_store else _MOST_STEPS
        self.variable, self._linked = variable, linked
        self.code = ObjectCode(linked.graph, variable.member)
        self.signature_of = cache(signature_of)
        self.sources = {variable}
        """The variable, and the functions that return its address."""
        self.explained: set[tuple[SectionNode, int]] = set()
        """The relocations whose use was seen."""
        self.steps = 0
        self._results: dict[object, frozenset[int] | None] = {}

    def run(self) -> None:
        if self.code.refers_to_itself(self.variable):
            raise Doubt("{} holds a pointer to itself", self.variable)
        known = 0
        while known < len(self.sources):
            known, self._results = len(self.sources), {}
            for user in self._users():
                if not (user.section and user.section.flags & SHF_EXECINSTR):
                    raise Doubt("{} holds a pointer that leads to it", user)
                for callee in self.code.routine(user).entries:
                    if self.result_of(callee, frozenset(), frozenset()):
                        self.sources.add(user)
        for source in self.sources:
            if source.root not in (None, UNCOLLECTED):
                raise Doubt("the linker keeps {} for code that is not seen", source)
        for user in self._users():
            for offset, target, _ in user.uses:
                if target in self.sources and (user, offset) not in self.explained:
                    raise Doubt("its use in {} could not be followed", user)

    def _users(self) -> list[SectionNode]:
        referrers = self._linked.collector.referrers
        users = {user for source in self.sources for user in referrers.get(source, ())}
        users = {user for user in users if not user.name.startswith(".ARM.exidx")}
        return sorted(users, key=lambda node: (node.object, node.name))

    def result_of(
        self, callee: Callee, holders: frozenset[int], slots: frozenset[int]
    ) -> frozenset[int]:
        """The registers in which a function can return the variable's address."""
        key = (callee, holders, slots)
        if key not in self._results:
            if sum(result is None for result in self._results.values()) > _DEEPEST:
                raise Doubt("it is passed on too far beyond {}", callee.node)
            self._results[key] = None
            self._results[key] = _Walk(self, self.code.routine(callee.node)).run(
                callee, holders, slots
            )
        returned = self._results[key]
        registers = self.code.architecture.arguments[:2]
        if returned is None:  # It is recursive, so assume the worst.
            returned = frozenset(registers)
        if returned.intersection(registers) and (signature := self.signature_of(callee)):
            registers = registers[: signature.result_words]
        return returned.intersection(registers)


class _Walk:
    """Every path through one function."""

    def __init__(self, search: _Search, routine: Routine) -> None:
        self._search, self._routine, self._node = search, routine, routine.node
        self._machine = search.code.architecture
        self._returned: set[int] = set()

    def run(self, callee: Callee, holders: frozenset[int], slots: frozenset[int]) -> frozenset[int]:
        if self._routine.catches:
            raise Doubt("{} handles exceptions, which were not followed", self._node)
        start = _State(holders, slots, frozenset({(self._machine.stack, 0)}), False)
        waiting = [(callee.offset, start)]
        seen = set(waiting)
        while waiting:
            offset, state = waiting.pop()
            self._search.steps += 1
            instruction = self._routine.instructions.get(offset)
            if not instruction or self._search.steps > self._search.most_steps:
                raise Doubt("the code of {} could not be followed", self._node)
            for step in self._successors(instruction, state):
                if step not in seen:
                    seen.add(step)
                    waiting.append(step)
        return frozenset(self._returned)

    def _successors(self, instruction: Instruction, state: _State) -> Iterator[tuple[int, _State]]:
        routine, flow = self._routine, instruction.flow
        following = instruction.address + instruction.size
        sense = instruction.sense if instruction.conditional else 0
        if instruction.conditional and not (sense and state.sense == sense):
            yield following, state._replace(sense=-sense)
        if sense and state.sense == -sense:
            return
        state = self._after(instruction, state)._replace(sense=sense)
        if flow == op.NEXT:
            # A nop can lie between a call that never returns and the constants.
            if following in routine.instructions or instruction.operations:
                yield following, state
        elif flow == op.TABLE:
            yield from ((target, state) for target in routine.table_after(instruction))
        elif flow == op.RETURN or (flow, instruction.target) == (
            op.JUMP_REGISTER,
            self._machine.link,
        ):
            self._returned |= state.holders
        elif flow == op.JUMP and (local := routine.local_target(instruction)) is not None:
            yield local, state
        elif flow in (op.CALL, op.CALL_REGISTER):
            state = self._call(instruction, state)
            if following in routine.instructions:
                yield following, state
        elif flow in (op.JUMP, op.JUMP_REGISTER):
            if flow == op.JUMP_REGISTER:  # It is a `switch`, a call or a return.
                yield from ((label, state) for label in routine.labels)
                self._returned |= state.holders
            self._returned |= self._call(instruction, state).holders
        elif flow == op.UNKNOWN:
            raise Doubt("{} has an instruction that is not known", self._node)

    def _after(self, instruction: Instruction, state: _State) -> _State:
        holders, slots, frame = set(state.holders), set(state.slots), dict(state.frame)
        is_exposed = state.is_exposed
        for operation in instruction.operations:
            code, register, first, second = operation
            if code in op.WITHOUT_RESULT:
                self._put_away(operation, holders, slots, frame)
                is_exposed |= register in frame
                self._names_variable(instruction.address)
                continue
            sources = (first,) if code in _COPIES else (first, second) if code in _JOINS else ()
            holds = any(source in holders for source in sources)
            if code == op.DIFFERENCE and first in holders and second in holders:
                holds = False
            elif code in _LOADS:
                holds = first in frame and frame[first] + second & ~3 in slots
            elif code == op.LITERAL:
                holds = self._names_variable(first)
            elif code == op.TOP:
                holds = register in holders
            holds |= self._names_variable(instruction.address) and code in _MAKE_ADDRESSES
            (holders.add if holds else holders.discard)(register)
            if code == op.ADD and first in frame:
                frame[register] = frame[first] + second
            else:
                is_exposed |= any(source in frame for source in sources)
                frame.pop(register, None)
        for temporary in (self._machine.registers - 2, self._machine.registers - 1):
            holders.discard(temporary)
            frame.pop(temporary, None)
        if self._machine.stack in frame:
            slots = {slot for slot in slots if slot >= frame[self._machine.stack]}
        return self._checked(
            _State(frozenset(holders), frozenset(slots), frozenset(frame.items()), is_exposed)
        )

    def _put_away(
        self, operation: Operation, holders: set[int], slots: set[int], frame: dict[int, int]
    ) -> None:
        code, register, base, offset = operation
        is_store = code in (op.STORE, op.STORE_PART)
        if is_store and base in holders and not self._search.may_store:
            raise Doubt("{} has a store to it", self._node)
        if code == op.STORE and base in frame:
            (slots.add if register in holders else slots.discard)(frame[base] + offset)
        elif register in holders:
            what = (
                "stores its address"
                if is_store
                else "uses its address in a way that was not followed"
            )
            raise Doubt(f"{{}} {what}", self._node)

    def _checked(self, state: _State) -> _State:
        if state.slots and state.is_exposed:
            raise Doubt("{} keeps its address on a stack that other code can see", self._node)
        return state

    def _names_variable(self, offset: int) -> bool:
        if self._routine.targets.get(offset) is not self._search.variable:
            return False
        self._search.explained.add((self._node, offset))
        return True

    def _call(self, instruction: Instruction, state: _State) -> _State:
        machine, search, frame = self._machine, self._search, dict(state.frame)
        state = state._replace(
            is_exposed=state.is_exposed or any(r in frame for r in machine.arguments)
        )
        self._checked(state)
        offset, callee = self._routine.callee_of(instruction)
        if callee and callee.name.startswith(
            ("__gnu_thumb1_case", "__riscv_save", "__riscv_restore")
        ):
            raise Doubt("the code of {} could not be followed", self._node)
        is_indirect = instruction.flow in (op.CALL_REGISTER, op.JUMP_REGISTER)
        is_direct = self._routine.targets.get(offset) is search.variable
        if search.may_store and (instruction.target in state.holders if is_indirect else is_direct):
            raise Doubt(f"{{}} {IS_CALLED}", self._node)
        search.explained.update([(self._node, offset)] if callee else ())
        passed = state.holders.intersection((*machine.arguments, machine.static_chain))
        slots = frozenset(slot - frame.get(machine.stack, 0) for slot in state.slots)
        kept = state.holders - machine.scratch
        if not callee:
            if passed or slots:
                raise Doubt(
                    "{} may pass it to a function that it calls through a pointer", self._node
                )
        elif _WRITE_ONLY_THE_FIRST.fullmatch(callee.name):
            if machine.arguments[0] in passed:
                if not search.may_store:
                    raise Doubt(f"{{}} has {callee.name} write to it", self._node)
                kept |= {machine.arguments[0]}  # Most of them return their destination.
        elif not _WRITE_NOTHING.fullmatch(callee.name):
            if (passed or slots) and (signature := search.signature_of(callee)):
                words = signature.argument_words
                if words is not None and words <= len(machine.arguments):
                    passed, slots = passed - set(machine.arguments[words:]), frozenset()
            if passed or slots or callee.node in search.sources or callee.node is self._node:
                kept |= search.result_of(callee, passed, slots)
        if callee and callee.node.member is self._node.member:
            # GCC leaves values in the registers that a function of the same file does not touch.
            kept |= state.holders - search.code.routine(callee.node).clobbered
        in_frame = frozenset((r, at) for r, at in state.frame if r not in machine.arguments)
        return state._replace(holders=kept, frame=in_frame)
