"""Whether memory belongs to an ELF.

Equal code proves which firmware the target holds. A dump seldom has the code, and a target that was
flashed and not started still has the RAM of the firmware before. So RAM is checked by itself too,
through pointers whose values the ELF tells. Another build moves things a little, so there a pointer
is *shifted*: near its place, but at the start of nothing. Damage leaves it anywhere.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Literal

from ...readers.elf import EM_ARM, SHF_EXECINSTR, SHF_WRITE, Elf
from ...readers.memory_dumps import Part
from .inventory import Inventory, sections_in_memory
from .memory import Struct, TargetMemory, UnknownError

_Evidence = Literal["agrees", "shifted", "broken"]
_NEAR, _SMALL_NUMBERS, _MOST_POINTERS, _PIECE, _LARGEST_GAP = 1 << 16, 0x400, 256, 1 << 12, 1 << 12


class ForeignMemoryError(Exception):
    """The message is the evidence that the memory is not this firmware's."""


def code_of(elf: Elf) -> list[Part]:
    """The bytes that stay as they were flashed."""
    # Signing and some flash tools fill in a header or a checksum at the start.
    stored = [s for s in sections_in_memory(elf) if s.has_content and s.name != "rom_start"]
    fixed = [section for section in stored if not section.flags & SHF_WRITE]
    chosen = [section for section in fixed if section.load_address == section.address] or fixed
    parts = [Part(section.address, elf.content(section)) for section in chosen]
    # The first values of variables count where they follow the code, and so are in flash too.
    for section in sorted(stored, key=lambda section: section.load_address):
        gaps = (section.load_address - part.address - len(part.content) for part in parts)
        follows = any(0 <= gap < _LARGEST_GAP for gap in gaps)
        if follows and section.load_address != section.address and section not in chosen:
            parts.append(Part(section.load_address, elf.content(section)))
    return parts


def has_code(memory: TargetMemory, code: Sequence[Part]) -> bool:
    """False if not all of it can be read. Raises ForeignMemoryError where it differs."""
    is_whole = bool(code)
    for address, content in code:
        for start in range(0, len(content), _PIECE):
            expected = content[start : start + _PIECE]
            try:
                found = memory.read(address + start, len(expected))
            except UnknownError:
                is_whole = False
                continue
            if found != expected:
                at = next(n for n, byte in enumerate(found) if byte != expected[n])
                raise ForeignMemoryError(f"the code differs at {address + start + at:#x}")
    return is_whole


class Identity:
    """The checks of RAM."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._code_bit = int(inventory.elf.machine == EM_ARM)

    def require_start(self, memory: TargetMemory) -> None:
        """Before the kernel has started, its stacks may not even be painted."""
        if "z_idle_threads" not in self._inventory.symbols:
            return
        for one in self._inventory.objects["z_kernel"]:
            with contextlib.suppress(UnknownError):
                if not Struct(memory, one.address, one.type)["cpus.idle_thread"]:
                    raise ForeignMemoryError("the kernel is not set up")

    def agreeing_pointers(self, memory: TargetMemory, *, thorough: bool = True) -> int:
        """How many agree with the ELF. Raises ForeignMemoryError if too many do not."""
        fixed = Counter(self._evidence(self._fixed_pointers(memory)))
        usual = Counter(self._evidence(self._usual_pointers(memory)))
        loose = Counter(self._loose_evidence(memory)) if thorough else Counter[_Evidence]()
        known, every = fixed + usual, fixed + usual + loose
        # One that the firmware may change is allowed to look shifted, if others agree.
        is_shifted = usual["shifted"] + loose["shifted"] > min(1, usual["agrees"] + loose["agrees"])
        if is_shifted or fixed["shifted"] > known["broken"] or 2 * known["agrees"] < known.total():
            wrong = every.total() - every["agrees"]
            raise ForeignMemoryError(f"{wrong} of {every.total()} known pointers in RAM are wrong")
        return every["agrees"]

    def placed_pointers(self, memory: TargetMemory) -> int:
        """How many of the kernel's objects' pointers have just the value that the ELF tells."""
        pointers = (*self._fixed_pointers(memory), *self._usual_pointers(memory))
        return sum(found == expected for found, expected in pointers)

    def _evidence(self, pointers: Iterable[tuple[int, int]]) -> Iterator[_Evidence]:
        for found, expected in pointers:
            if found == expected:
                yield "agrees"
            else:
                yield "shifted" if found and abs(found - expected) < _NEAR else "broken"

    def _fixed_pointers(self, memory: TargetMemory) -> Iterator[tuple[int, int]]:
        """What each is and should be, of those that nothing changes."""
        symbols = self._inventory.symbols
        yield from self._initialised(memory, "net_buf_pool", "__bufs")
        yield from self._initialised(memory, "net_buf_pool", "alloc")
        yield from self._stack_end(memory, "z_main_thread", "z_main_stack")
        idle, interrupts = symbols.get("z_idle_threads"), symbols.get("z_interrupt_stacks")
        for one in self._inventory.objects["z_kernel"]:
            with contextlib.suppress(UnknownError):
                cpus = Struct(memory, one.address, one.type).member("cpus")
                if idle and interrupts and cpus["idle_thread"]:
                    yield cpus["idle_thread"], idle.address
                    count = cpus.kind.lengths[0] or 1
                    yield cpus["irq_stack"], interrupts.address + interrupts.size // count

    def _usual_pointers(self, memory: TargetMemory) -> Iterator[tuple[int, int]]:
        """Those that change only if an object is set up again, with another variable's memory or
        with a block of a heap."""
        inventory = self._inventory
        pointers = list(self._initialised(memory, "sys_heap", "init_mem"))
        heaps = {inventory.object_at(first) for _, first in pointers} - {None}
        pointers += self._initialised(memory, "k_mem_slab", "buffer")
        pointers += self._initialised(memory, "k_msgq", "buffer_start")
        for one in inventory.objects["k_thread"]:
            if (name := one.name.removeprefix("_k_thread_obj_")) != one.name:
                pointers += self._stack_end(memory, one.name, f"_k_thread_stack_{name}")
        for found, first in pointers:
            is_moved = found in self._starts or inventory.object_at(found) in heaps
            if found == first or not is_moved:
                yield found, first

    def _initialised(
        self, memory: TargetMemory, kind: str, member: str
    ) -> Iterator[tuple[int, int]]:
        for one in self._inventory.objects[kind]:
            with contextlib.suppress(UnknownError):
                if first := Struct(self._inventory.initial, one.address, one.type)[member]:
                    yield Struct(memory, one.address, one.type)[member], first

    def _stack_end(self, memory: TargetMemory, name: str, symbol: str) -> Iterator[tuple[int, int]]:
        stack = self._inventory.symbols.get(symbol)
        for one in self._inventory.objects["k_thread"]:
            with contextlib.suppress(UnknownError):
                thread = Struct(memory, one.address, one.type)
                if stack and one.name == name and (start := thread["stack_info.start"]):
                    yield start + thread["stack_info.size"], stack.address + stack.size

    def _loose_evidence(self, memory: TargetMemory) -> Iterator[_Evidence]:
        """Of the pointers to functions and constants, which the firmware may change."""
        inventory = self._inventory
        for address, first, is_function in self._loose_pointers:
            try:
                value = memory.number(address, inventory.pointer_size)
            except UnknownError:
                continue
            section = inventory.section_at(value) if value >= _SMALL_NUMBERS else None
            if not section or section.flags & SHF_WRITE:
                continue
            if is_function:
                is_start = value - self._code_bit in self._starts
            else:  # A string has no symbol, and follows the end of another.
                is_start = value in self._starts or inventory.elf.read(value - 1, 1) == b"\0"
            if value == first or (is_function and is_start):
                yield "agrees"
            elif not is_start and (not is_function or section.flags & SHF_EXECINSTR):
                yield "shifted"

    @cached_property
    def _loose_pointers(self) -> list[tuple[int, int, bool]]:
        """The address and first value of each, and whether it is to a function."""
        inventory, found = self._inventory, []
        for address, kind in inventory.pointers:
            first = int.from_bytes(
                inventory.elf.read(address, inventory.pointer_size), inventory.order
            )
            section = inventory.section_at(first) if first >= _SMALL_NUMBERS else None
            if kind.is_function_pointer or (section and not section.flags & SHF_WRITE):
                found.append((address, first, kind.is_function_pointer))
        return found[:: len(found) // _MOST_POINTERS + 1]

    @cached_property
    def _starts(self) -> set[int]:
        return {s.address for s in self._inventory.elf.named_symbols if s.section > 0}
