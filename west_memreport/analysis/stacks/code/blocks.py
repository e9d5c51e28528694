"""A function's instructions as basic blocks, and what can be told of it without running it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ....readers.machine_code import operations as op
from ....readers.machine_code.operations import Instruction
from .program import Function, Program

_SPLICED = ("OUTLINED_FUNCTION", "__riscv_save_")
"""Pieces of their callers that the compiler moved out. They keep no calling convention."""
_RETURNING_TWICE = ("setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp")
_CASE_HELPERS = {"uqi": 1, "sqi": -1, "uhi": 2, "shi": -2, "si": -4}
_CASE_PREFIX = "__gnu_thumb1_case_"


class Outline(NamedTuple):
    """What a call does, as far as its caller's instructions depend on it."""

    returns: bool
    changes: frozenset[int]
    """GCC leaves values in the scratch registers that it knows a function not to change."""
    has_remainder: bool = False
    """Arm's division of 64 bits returns four words."""


class Code:
    """`final` names functions that return as far as their code goes, but are taken not to."""

    def __init__(self, program: Program, final: Iterable[str] = ()) -> None:
        self.program = program
        ends = Outline(False, program.architecture.scratch)
        self._outlines = {start: ends for name in final for start in program.named(name)}
        self._instructions: dict[int, list[Instruction]] = {}
        self._spliced = self._starting(_SPLICED)
        self._case_helpers = self._starting((_CASE_PREFIX,))
        self.spliced_calls: dict[int, int] = {}
        """For each indirect call that was moved out, where its instruction really is."""
        self.returning_twice = {start for name in _RETURNING_TWICE for start in program.named(name)}
        self.any_call = Outline(True, program.architecture.scratch)

    def _starting(self, prefixes: tuple[str, ...]) -> dict[int, str]:
        names = (name for name in self.program.symbols if name.startswith(prefixes))
        return {start: name for name in names for start in self.program.named(name)}

    def is_spliced(self, function: Function) -> bool:
        return function.start in self._spliced

    def instructions(self, function: Function) -> list[Instruction]:
        if not self._spliced:
            return self.program.code(function)
        if function.start not in self._instructions:
            self._instructions[function.start] = list(
                map(self._splice, self.program.code(function))
            )
        return self._instructions[function.start]

    def _splice(self, call: Instruction) -> Instruction:
        if call.flow not in (op.CALL, op.JUMP) or call.target not in self._spliced:
            return call
        operations: list[op.Operation] = []
        address = call.target
        for _ in range(200):
            function = self.program.function_at(address)
            code = self.program.code(function) if function else []
            step = next((one for one in code if one.address == address), None)
            if not step or step.conditional or call.conditional:
                break
            operations += step.operations
            if step.flow == op.JUMP_REGISTER:
                self.spliced_calls[call.address] = step.address
            whole = step._replace(
                address=call.address,
                size=call.size,
                operations=tuple(operations),
                test=None,
                sense=0,
            )
            if step.flow == op.NEXT:
                address += step.size
            elif step.flow == op.JUMP and step.target not in self.program.functions:
                address = step.target
            elif step.flow in (op.CALL, op.CALL_REGISTER, op.TABLE, op.UNKNOWN):
                break
            elif call.flow == op.JUMP:
                return whole
            elif step.flow == op.JUMP:
                return whole._replace(flow=op.CALL)
            else:
                goes_back = self._is_link(step) or step.flow == op.RETURN
                return whole._replace(flow=op.NEXT if goes_back else op.CALL_REGISTER)
        return call

    def is_return(self, jump: Instruction) -> bool:
        return jump.flow == op.JUMP_REGISTER and self._is_link(jump)

    def _is_link(self, jump: Instruction) -> bool:
        architecture = self.program.architecture
        if architecture.code_bit:
            return jump.target == architecture.link
        return jump.operations[0][2] in (architecture.link, 5)  # t0 is RISC-V's other link.

    def blocks(self, function: Function, entry: int) -> dict[int, list[Instruction]]:
        """By start. Every instruction is in one, whether it can be reached or not."""
        code = self.instructions(function)
        starts = {entry}
        for instruction in (one for one in code if one.flow):
            if instruction.flow in (op.JUMP, op.CALL):
                starts.add(instruction.target)
            if instruction.flow == op.TABLE or instruction.target in self._case_helpers:
                starts.update(self.table(function, instruction))
        blocks: dict[int, list[Instruction]] = {}
        block: list[Instruction] = []
        expected = -1
        for instruction in code:
            address = instruction.address
            if address != expected or address in starts:
                block = blocks[address] = []
            block.append(instruction)
            expected = -1 if instruction.flow else address + instruction.size
        return blocks

    def table(self, function: Function, jump: Instruction) -> list[int]:
        """The targets of a switch whose table follows the instruction."""
        if jump.flow == op.TABLE:
            width = jump.target
        elif jump.flow == op.CALL and jump.target in self._case_helpers:
            width = _CASE_HELPERS[self._case_helpers[jump.target].removeprefix(_CASE_PREFIX)]
        else:
            return []
        after = jump.address + jump.size
        base = after + 3 & ~3 if width == -4 else after
        spans = self.program.spans(jump.address, function.end)
        end = next((end for start, end, is_data in spans if is_data and start <= base), base)
        data, size = self.program.elf.read(base, end - base), abs(width)
        entries = (data[at : at + size] for at in range(0, len(data) - size + 1, size))
        offsets = (int.from_bytes(entry, "little", signed=width < 0) for entry in entries)
        targets = {base + offset * (1 if width == -4 else 2) for offset in offsets}
        return sorted(
            t for t in targets if function.start <= t < function.end and not base <= t < end
        )

    def stored_table(self, function: Function, start: int) -> Iterator[int]:
        """The targets of a switch whose table holds addresses, or distances from the table."""
        bit = self.program.architecture.code_bit
        first = self.program.word(start) or 0
        base = 0 if function.start < first < function.end else start
        address = start
        while (word := self.program.word(address)) is not None:
            target = (base + word & 0xFFFFFFFF) & ~bit
            if not function.start < target < function.end:
                return
            yield target
            address += 4

    def outline(self, start: int, depth: int = 0) -> Outline:
        if known := self._outlines.get(start):
            return known
        function = self.program.function_at(start)
        if not function or depth > 100:
            return self.any_call
        self._outlines[start] = self.any_call
        code, scratch = self.instructions(function), self.program.architecture.scratch
        returns = not code or self.runs_on(code)
        changes = {o[1] for one in code for o in one.operations if o[0] not in op.WITHOUT_RESULT}
        for one in code:
            if not one.flow or one.flow in (op.TABLE, op.STOP):
                continue
            if one.flow in (op.JUMP, op.CALL) and function.start <= one.target < function.end:
                continue
            if one.flow == op.JUMP:
                returns = returns or self.outline(one.target, depth + 1).returns
            else:
                returns = returns or one.flow not in (op.CALL, op.CALL_REGISTER)
            if one.flow in (op.JUMP, op.CALL):
                if not changes >= scratch:
                    changes |= self.outline(one.target, depth + 1).changes
            elif one.flow != op.RETURN and not (
                one.flow == op.JUMP_REGISTER and self._is_link(one)
            ):
                changes |= scratch
        changes.add(self.program.architecture.link)
        # Compilers rely on the thread pointer's routine to change only its result.
        is_helper = function.name.startswith("__aeabi_") and function.name != "__aeabi_read_tp"
        if is_helper or self.runs_on(code):
            changes |= scratch
        divides = function.name.endswith("ldivmod")
        self._outlines[start] = Outline(returns, frozenset(changes & scratch), divides)
        return self._outlines[start]

    @staticmethod
    def runs_on(code: list[Instruction]) -> bool:
        """Whether the last instruction leads into whatever comes next. Padding does not count."""
        last = next((one for one in reversed(code) if one.operations or one.flow), None)
        return not last or last.conditional or last.flow == op.NEXT
