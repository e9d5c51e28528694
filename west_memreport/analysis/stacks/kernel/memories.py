"""The memory that a program has set aside for stacks."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ....readers.debug_info.types import Type
from ....readers.elf import SHF_WRITE, Symbol
from ..code.program import Program, plain_name
from ..pointers.members import STACK_ELEMENTS


class Role(NamedTuple):
    """What the kernel's dispatchers, such as a work queue's loop, call on one stack."""

    spared: frozenset[int] = frozenset()
    """Never: the handlers of other queues, and the init functions of the other phase."""
    seen: frozenset[int] = frozenset()
    """For sure, so that a call of one of these is no guess."""


ANY_ROLE = Role()
_SMALLEST, _FARTHEST = 64, 1 << 24
_NAMED_AS_STACK = re.compile(r"(^|_)stacks?(_|$|\d)")


@dataclass(eq=False)
class Thread:
    """Something that is started on a stack."""

    entry: int | None
    usable: int | None = None
    """The size that the kernel is told."""
    control: int | None = None
    """The address of its `struct k_thread`."""
    argument: int | None = None
    role: Role = ANY_ROLE
    stated: str | None = None
    may_repeat: bool = False
    """The call that starts it may be made again."""
    guessed_in: str | None = None
    """The function that starts it, if this entry is only guessed to go with this stack."""
    table_in: str | None = None
    """That function, if it is taken to read both from one row of a table."""


@dataclass(eq=False)
class StackMemory:
    """One stack. Each element of an array of stacks is one."""

    label: str
    symbol: Symbol | None
    address: int | None
    size: int | None
    siblings: list[StackMemory] = field(default_factory=list)
    """The elements of its array, with itself."""
    name: str | None = None
    shared: bool = False
    """Its size is all the room that there is, which a heap may use too."""
    threads: list[Thread] = field(default_factory=list)


class Memories:
    """`regions` gives the linker's, where they are known."""

    def __init__(self, program: Program, regions: Callable[[], Sequence[range]]) -> None:
        self._program, self._regions = program, regions
        self.all: list[StackMemory] = []
        for symbol in program.objects:
            static = program.static_at(symbol.address) if symbol.size >= _SMALLEST else None
            if static and static.variable:
                self._add_typed(symbol, static.variable.type)
            elif static and self._looks_like_stack(symbol):
                self._add(symbol, "", symbol.address, symbol.size, 1)

    def _looks_like_stack(self, symbol: Symbol) -> bool:
        """Without debug information, a name is all that there is to go by."""
        empty = not self._program.elf.sections[symbol.section].has_content
        return empty and bool(_NAMED_AS_STACK.search(plain_name(symbol.name)))

    def _add_typed(self, symbol: Symbol, kind: Type) -> None:
        for suffix, offset, size, count in _stacks_in(kind, symbol.size, 0):
            self._add(symbol, suffix, symbol.address + offset, size, count)

    def _add(
        self, symbol: Symbol, suffix: str, start: int, size: int, count: int
    ) -> list[StackMemory]:
        label, siblings = plain_name(symbol.name) + suffix, list[StackMemory]()
        for index in range(count):
            name = f"{label}[{index}]" if count > 1 else label
            siblings.append(StackMemory(name, symbol, start + index * size, size, siblings))
        self.all += siblings
        return siblings

    def at(self, address: int, stride: int = 0, size: int | None = None) -> list[StackMemory]:
        """The stacks that a pointer may be to. Memory of another type that a thread is started on
        becomes one."""
        for memory in self.all:
            if memory.address is not None and 0 <= address - memory.address < (memory.size or 0):
                if not stride:
                    return [memory]
                same = [
                    m
                    for m in self.all
                    if m.symbol == memory.symbol
                    and m.label.rpartition(".")[2] == memory.label.rpartition(".")[2]
                ]
                return memory.siblings if len(memory.siblings) > 1 else same
        symbol = self._program.object_at(address)
        if not symbol:
            return []
        room = symbol.address + symbol.size - address
        size = size if size and 0 < size <= room else room
        suffix = f"+{address - symbol.address}" if address != symbol.address else ""
        return self._add(symbol, suffix, address, size, room // size if stride else 1)

    @property
    def ranges(self) -> list[range]:
        return [range(m.address, m.address + m.size) for m in self.all if m.address and m.size]

    def is_stack(self, address: int) -> bool:
        return any(address in span for span in self.ranges)

    def below(self, top: int | None) -> StackMemory:
        """The stack that grows down from an address: a variable, a section of its own, or else
        all the room down to the program's data."""
        if top and (found := self._program.object_at(top - 1)):
            return self.at(found.address)[-1]
        sections = [
            s for s in self._program.elf.sections if s.allocated and top and s.address < top
        ]
        last = max(sections, key=lambda section: (section.address, section.size), default=None)
        start = None
        bank = next((r for r in self._regions() if top and r.start < top <= r.stop), None)
        if top and bank and (not last or last.address < bank.start):
            start = bank.start
        elif top and last and last.flags & SHF_WRITE and top - last.address < _FARTHEST:
            end = last.address + last.size
            start = last.address if "stack" in last.name.lower() else end if end < top else None
        self.all.append(StackMemory("main", None, start, top - start if top and start else None))
        self.all[-1].shared = (
            not last
            or "stack" not in last.name.lower()
            or "heap" in last.name.lower()
            or start != last.address
        )
        return self.all[-1]

    def named(self, name: str) -> list[StackMemory]:
        """By symbol, by `symbol[index]`, or by the thread's name."""
        found = [
            m for m in self.all if name in (m.label, m.name, m.symbol and plain_name(m.symbol.name))
        ]
        symbols = [
            symbol
            for symbol in self._program.symbols.get(name, ())
            if symbol in self._program.objects
        ]
        if found or not symbols:
            return found
        static = self._program.static_at(symbols[0].address)
        kind = static.variable.type if static and static.variable else None
        rows = kind.lengths[0] if kind and kind.kind == "array" and len(kind.lengths) > 1 else 1
        return self._add(
            symbols[0], "", symbols[0].address, symbols[0].size // (rows or 1), rows or 1
        )


def _stacks_in(kind: Type, size: int, depth: int) -> Iterator[tuple[str, int, int, int]]:
    """The name, offset, size and number of each array of stacks in an object."""
    if size < _SMALLEST or depth > 8:
        return
    if kind.kind == "struct":
        for member in kind.members:
            for suffix, offset, each, count in _stacks_in(member.type, member.type.size, depth + 1):
                yield f".{member.name}{suffix}", member.offset + offset, each, count
    elif kind.kind == "array" and kind.target.name in STACK_ELEMENTS:
        each = kind.lengths[-1] if len(kind.lengths) > 1 and kind.lengths[-1] else size
        yield "", 0, each, size // each
    elif kind.kind == "array" and (step := kind.target.size):
        inside = list(_stacks_in(kind.target, step, depth + 1))
        for index in range(size // step if inside else 0):
            for suffix, offset, each, count in inside:
                yield f"[{index}]{suffix}", index * step + offset, each, count
