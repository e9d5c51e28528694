"""The order in which to visit a function's blocks, and the registers that matter on entering each.

Neither changes what is found. They keep a function from being gone over more often than it must.
"""

from __future__ import annotations

from functools import cache

from ....readers.machine_code import operations as op
from ....readers.machine_code.operations import Instruction, Operation
from .blocks import Code
from .program import Function

_ALL = -1
_READS_FIRST = (
    *(op.ADD, op.SCALE, op.MASK, op.SHIFT, op.SET_BIT),
    *(op.LOAD, op.LOAD_BYTE, op.LOAD_HALF, op.LOAD_SIGNED, op.STORE, op.STORE_PART),
)
_READS_BOTH = (op.SUM, op.DIFFERENCE, op.PRODUCT, op.EITHER)


class Order:
    def __init__(
        self, code: Code, function: Function, entry: int, blocks: dict[int, list[Instruction]]
    ) -> None:
        self._code, self._function, self._blocks = code, function, blocks
        architecture = code.program.architecture
        self._count = architecture.registers - 2
        self._always = 1 << architecture.stack
        self._passed = sum(1 << register for register in architecture.arguments)
        successors = {start: self._successors(block[-1]) for start, block in blocks.items()}
        finished = _postorder(entry, successors)
        self._ranks = {start: -index for index, start in enumerate(finished)}
        self._live = self._liveness(finished, successors) if len(blocks) > 2 else {}

    def rank(self, start: int) -> int:
        """Only an edge that closes a loop fails to lead to a higher rank."""
        return self._ranks.get(start, start)

    def is_branched_to(self, start: int) -> bool:
        """Whether branches and calls lead to a block, whatever their conditions."""
        return start in self._ranks

    def live(self, start: int) -> tuple[int, ...]:
        return _registers(self._live.get(start, _ALL) | self._always, self._count)

    def _successors(self, last: Instruction) -> list[int]:
        found = [last.target] if last.flow in (op.JUMP, op.CALL) else []
        if last.conditional or last.flow in (op.NEXT, op.CALL, op.CALL_REGISTER, op.UNKNOWN):
            found.append(last.address + last.size)
        if last.flow in (op.TABLE, op.CALL):
            found += self._code.table(self._function, last)
        return [start for start in found if start in self._blocks]

    def _liveness(self, finished: list[int], successors: dict[int, list[int]]) -> dict[int, int]:
        effects = [
            (start, *self._effect(self._blocks[start]), successors[start]) for start in finished
        ]
        live = dict.fromkeys(finished, 0)
        changed = True
        while changed:
            changed = False
            for start, read, written, following in effects:
                after = 0
                for successor in following:
                    after |= live[successor]
                if (before := read | after & ~written) != live[start]:
                    live[start], changed = before, True
        return live

    def _effect(self, block: list[Instruction]) -> tuple[int, int]:
        """The registers that a block reads before it writes them, and those that it writes."""
        architecture, last = self._code.program.architecture, block[-1]
        read = written = 0
        if last.flow == op.RETURN or (
            last.flow == op.JUMP_REGISTER and last.target == architecture.link
        ):
            read = 3 << architecture.arguments[0] | 1 << architecture.link
        elif last.flow == op.JUMP_REGISTER:
            read = _ALL
        elif last.flow == op.CALL_REGISTER:
            read = self._passed | 1 << last.target
        elif last.flow == op.CALL:
            read = self._passed | 1 << architecture.static_chain
        elif last.flow in (op.JUMP, op.NEXT):
            following = last.target if last.flow == op.JUMP else last.address + last.size
            read = 0 if following in self._blocks else self._passed | 1 << architecture.link
        if last.test:
            read |= 1 << last.test.left | 1 << (last.test.right or 0)
        for instruction in reversed(block):
            if instruction.operations:
                reads, writes = registers_used(instruction.operations)
                writes = 0 if instruction.conditional else writes
                read, written = read & ~writes | reads, written | writes
        return read, 0 if last.conditional and last.operations else written


@cache
def registers_used(operations: tuple[Operation, ...]) -> tuple[int, int]:
    """As masks: those that are read before they are written, and those that are written."""
    read = written = 0
    for code, register, first, second in operations:
        reads = 1 << register if code in op.WITHOUT_RESULT or code == op.TOP else 0
        if code in _READS_FIRST:
            reads |= 1 << first
        elif code in _READS_BOTH:
            reads |= 1 << first | 1 << second
        read |= reads & ~written
        written |= 0 if code in op.WITHOUT_RESULT else 1 << register
    return read, written


@cache
def _registers(mask: int, count: int) -> tuple[int, ...]:
    return tuple(register for register in range(count) if mask >> register & 1)


def _postorder(entry: int, successors: dict[int, list[int]]) -> list[int]:
    finished, seen = [], {entry}
    stack = [(entry, iter(successors[entry]))] if entry in successors else []
    while stack:
        following = next((start for start in stack[-1][1] if start not in seen), None)
        if following is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(following)
            stack.append((following, iter(successors[following])))
    return finished
