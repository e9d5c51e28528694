"""The instructions of an object file's sections, with what their relocations refer to."""

from __future__ import annotations

from functools import cache, cached_property
from typing import NamedTuple

from ...ledger.references.graph import ReferenceGraph, SectionNode
from ...readers.elf import EM_ARM, STT_FUNC, STT_SECTION, Elf, Symbol
from ...readers.machine_code import operations as op
from ...readers.machine_code.mapping import code_between, data_in, mapping_of
from ...readers.machine_code.operations import Instruction
from ...readers.machine_code.riscv import RISCV
from ...readers.machine_code.text import can_disassemble
from ...readers.machine_code.thumb import THUMB

_AUIPC = 0x17


class Callee(NamedTuple):
    node: SectionNode
    offset: int
    name: str


class Signature(NamedTuple):
    """The most registers that a function's declaration can take."""

    argument_words: int | None
    """None if it takes any number."""
    result_words: int
    """0 if the result can be no address."""


def can_follow(elf: Elf) -> bool:
    return can_disassemble(elf) and not elf.is_64_bit


class ObjectCode:
    """The code of one link. `sample` is any of its object files."""

    def __init__(self, graph: ReferenceGraph, sample: Elf) -> None:
        self.graph = graph
        self.architecture = THUMB if sample.machine == EM_ARM else RISCV
        self.mapping = cache(mapping_of)
        self.routine = cache(lambda node: Routine(self, node))

    def relocations(self, node: SectionNode) -> dict[int, Symbol]:
        """By offset. The graph leaves out a section's references to itself."""
        if not (node.member and node.section and node.member in self.graph.relocations):
            return {}
        found = self.graph.relocations[node.member].of(node.section.number)
        return {offset: node.member.symbols[index] for offset, index in found}

    def refers_to_itself(self, node: SectionNode) -> bool:
        number = node.section.number if node.section else None
        return any(symbol.section == number for symbol in self.relocations(node).values())


class Routine:
    """A section of code. Addresses are offsets in it."""

    def __init__(self, code: ObjectCode, node: SectionNode) -> None:
        self._code, self.node = code, node
        self._number = node.section.number if node.section else -1
        self._content = node.member.content(node.section) if node.member and node.section else b""
        self._symbols = code.relocations(node)
        self.targets = {offset: target for offset, target, _ in node.uses}
        mapping = code.mapping(node.member).get(self._number, []) if node.member else []
        self._data = data_in(mapping, 0, len(self._content))
        self.catches = any(
            "extab" in n.name or "except_table" in n.name
            for n in node.edges
            if n.section and n.section.size
        )

    @cached_property
    def instructions(self) -> dict[int, Instruction]:
        decode = self._code.architecture.decode
        return {
            instruction.address: instruction
            for start, end in code_between(self._data, len(self._content))
            for instruction in decode(self._content[start:end], start)
        }

    @cached_property
    def entries(self) -> list[Callee]:
        symbols = self.node.member.symbols if self.node.member else ()
        own = (s for s in symbols if s.section == self._number and s.type == STT_FUNC)
        return list({s.address: Callee(self.node, s.address, s.name) for s in own}.values())

    @cached_property
    def labels(self) -> list[int]:
        """Where a jump through a table of addresses can go."""
        member, found = self.node.member, set()
        for node in (self.node, *self.node.edges):
            if member and node.section and node.member is member:
                addends = self._code.graph.relocations[member].addends(node.section.number)
                for offset, symbol in self._code.relocations(node).items():
                    if symbol.section == self._number:
                        found.add(symbol.address + addends.get(offset, 0) & ~1)
        return sorted(found & self.instructions.keys() - {entry.offset for entry in self.entries})

    def table_after(self, instruction: Instruction) -> list[int]:
        """The targets of `tbb` or `tbh`. One that is not known is -1, where no code is."""
        start, width = instruction.address + instruction.size, instruction.target
        end = next((end for first, end in self._data if first == start), None)
        if end is None:
            return [-1]
        entries = (self._content[at : at + width] for at in range(start, end, width))
        targets = {start + 2 * int.from_bytes(entry, "little") for entry in entries}
        # The table ends with padding, and constants may follow it.
        return sorted(targets & self.instructions.keys())

    def _relocation_of(self, instruction: Instruction) -> int:
        """RISC-V's far call has it on the first of its two instructions."""
        before = instruction.address - 4
        is_far = self._code.architecture is RISCV and instruction.address not in self._symbols
        is_far = is_far and before in self.instructions and self._content[before] & 0x7F == _AUIPC
        return before if is_far else instruction.address

    def local_target(self, jump: Instruction) -> int | None:
        symbol = self._symbols.get(self._relocation_of(jump))
        if not symbol:
            return jump.target
        is_local = symbol.section == self._number and symbol.type != STT_SECTION
        return symbol.address if is_local else None

    def callee_of(self, call: Instruction) -> tuple[int, Callee | None]:
        """The offset of the call's relocation, and where it goes if that is known."""
        offset = self._relocation_of(call)
        if call.flow not in (op.CALL, op.JUMP):
            return offset, None
        if (local := self.local_target(call)) is not None:
            return offset, next((e for e in self.entries if e.offset == local), None)
        if not (target := self.targets.get(offset)) or not target.member:
            return offset, None
        name = self._symbols[offset].name
        number = target.section.number if target.section else None
        named = (s for s in target.member.symbols if s.name == name and s.section == number)
        symbol = next(named, None) if name else None
        return offset, Callee(target, symbol.address, name) if symbol else None

    @cached_property
    def clobbered(self) -> frozenset[int]:
        """The registers that a caller cannot count on. Too few is the safe side."""
        machine, written = self._code.architecture, set()
        if len(self.entries) != 1:
            return frozenset()
        for instruction in self.instructions.values():
            written |= {o[1] for o in instruction.operations if o[0] not in op.WITHOUT_RESULT}
            if instruction.flow in (op.CALL, op.JUMP):
                target = self.targets.get(self._relocation_of(instruction))
                if target and target.member is not self.node.member:
                    return machine.scratch
            elif instruction.flow == op.CALL_REGISTER:
                return machine.scratch
        return frozenset(written) & machine.scratch
