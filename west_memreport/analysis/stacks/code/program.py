"""A linked program: its functions, its instructions, and the words of its data."""

from __future__ import annotations

import re
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from ....base.errors import InputError
from ....readers import elf as elf_format
from ....readers.debug_info.frames import CallFrames
from ....readers.debug_info.scopes import Definitions, Subprogram, Variable
from ....readers.debug_info.units import DebugInfo
from ....readers.elf import Elf, Symbol
from ....readers.machine_code.operations import Architecture, Instruction

_EM_RISCV = 243
_MACHINES = {
    3: "x86", 62: "x86-64", 8: "MIPS", 2: "SPARC", 18: "SPARC", 93: "ARC", 195: "ARC", 94: "Xtensa",
    183: "AArch64", 173: "RX", 113: "Nios II", _EM_RISCV: "RISC-V 64", elf_format.EM_ARM: "Arm",
}  # fmt: skip
_SMALL_NUMBERS = 1 << 20
_NEVER_TAKEN = ("__aeabi_", "OUTLINED_FUNCTION", "__riscv_save_")
_NOT_DATA = (".ARM.ex", ".eh_frame", ".gcc_except_table")
_SUFFIX = re.compile(r"(?<!\.)\.(?!\.)")
"""Rust's symbols have `..` for `::`."""


class UnsupportedError(InputError):
    """An ELF that is whole, but whose stacks cannot be analysed."""


class Function(NamedTuple):
    start: int
    end: int
    name: str


class Static(NamedTuple):
    """A variable, or a symbol without debug information."""

    start: int
    end: int
    variable: Variable | None

    @property
    def size(self) -> int:
        return self.end - self.start


def plain_name(symbol: str) -> str:
    """Without what the optimiser appends, as in `parse.constprop.0`."""
    return (_SUFFIX.split(symbol, 1)[0] or symbol) if "." in symbol else symbol


def architecture_of(elf: Elf) -> Architecture:
    def refusal(what: str) -> UnsupportedError:
        known = "stacks can be analysed for Cortex-M (Thumb) and RISC-V 32 only"
        return UnsupportedError(elf.path, f"is built for {what}; {known}")

    if elf.relocatable:
        raise InputError(elf.path, "is an object file, not a linked program")
    if elf.machine not in (elf_format.EM_ARM, _EM_RISCV) or elf.is_64_bit:
        raise refusal(_MACHINES.get(elf.machine, f"ELF machine {elf.machine}"))
    if elf.byte_order != "<":
        raise refusal("a big-endian processor")
    if not any(symbol.type == elf_format.STT_FUNC for symbol in elf.symbols):
        raise UnsupportedError(elf.path, "has no symbols; name the ELF that was not stripped")
    if elf.machine == _EM_RISCV:
        from ....readers.machine_code.riscv import RISCV

        attributes = elf.section(".riscv.attributes")
        if attributes and any(name in elf.content(attributes) for name in (b"_zcmp", b"_zcmt")):
            raise refusal("RISC-V with the Zcmp or Zcmt extension, which capstone cannot read")
        return RISCV
    from ....readers.machine_code.thumb import THUMB

    kinds = {symbol.name[:2] for symbol in elf.symbols}
    if "$a" in kinds:
        raise refusal("a processor that runs Arm (A32) code")
    if "$t" not in kinds:
        raise UnsupportedError(elf.path, "has no local symbols; name the ELF that was not stripped")
    return THUMB


class Program:
    """Without `debug`, it is read from its symbols and instructions alone."""

    def __init__(self, elf: Elf, debug: DebugInfo | None) -> None:
        self.elf, self.architecture = elf, architecture_of(elf)
        self.definitions = Definitions(debug) if debug and debug.units else None
        self.frames = CallFrames(debug) if debug else None
        self._sections = sorted(
            (
                s
                for s in elf.sections
                if s.allocated and s.size and not s.flags & elf_format.SHF_TLS
            ),
            key=lambda section: section.address,
        )
        self._section_starts = [section.address for section in self._sections]
        self.symbols: dict[str, list[Symbol]] = {}
        """By plain name."""
        marks: dict[int, bool] = {}
        for symbol in elf.symbols:
            if symbol.name[:1] == "$":
                if (
                    0 < symbol.section < len(elf.sections)
                    and elf.sections[symbol.section].allocated
                ):
                    marks[symbol.address] = (
                        marks.get(symbol.address, True) and symbol.name[1:2] == "d"
                    )
            elif symbol.name and symbol.section and symbol.type != elf_format.STT_FILE:
                self.symbols.setdefault(plain_name(symbol.name), []).append(symbol)
        self._marks = sorted(marks)
        self._is_data = [marks[address] for address in self._marks]
        self.objects = sorted(
            (
                s
                for s in elf.symbols
                if s.type == elf_format.STT_OBJECT and s.size and s.section > 0
            ),
            key=lambda symbol: (symbol.address, symbol.size),
        )
        self._object_starts = [symbol.address for symbol in self.objects]
        self.functions = self._find_functions()
        self._starts = list(self.functions)
        self._named: dict[str, list[int]] = {}
        self._code: dict[int, list[Instruction]] = {}

    def _find_functions(self) -> dict[int, Function]:
        best: dict[int, Symbol] = {}
        for symbol in (s for found in self.symbols.values() for s in found if self._is_code(s)):
            rival = best.get(symbol.address)
            if not rival or _rank(symbol) > _rank(rival):
                best[symbol.address] = symbol
        functions: dict[int, Function] = {}
        starts, covered = sorted(best), 0
        for start, following in zip(starts, [*starts[1:], 1 << 32], strict=True):
            symbol = best[start]
            if symbol.type != elf_format.STT_FUNC and start < covered:
                continue
            section = self.elf.sections[symbol.section]
            end = start + symbol.size if symbol.size else max(following, covered)
            after = bisect_right(self._object_starts, start)
            if not symbol.size and after < len(self.objects):
                end = min(end, self._object_starts[after])
            functions[start] = Function(
                start, min(end, section.address + section.size), symbol.name
            )
            covered = max(covered, start + symbol.size)
        return functions

    def _is_code(self, symbol: Symbol) -> bool:
        """Hand-written functions often have neither a type nor a size."""
        if not 0 < symbol.section < len(self.elf.sections):
            return False
        section = self.elf.sections[symbol.section]
        if not section.has_content or not 0 <= symbol.address - section.address < section.size:
            return False
        if symbol.type == elf_format.STT_FUNC:
            return True
        if symbol.type != elf_format.STT_NOTYPE or not section.flags & elf_format.SHF_EXECINSTR:
            return False
        mark = bisect_right(self._marks, symbol.address) - 1
        return (
            (symbol.binding != elf_format.STB_LOCAL or symbol.address == self.elf.entry)
            and mark >= 0
            and not self._is_data[mark]
            and symbol.address % 2 == 0
            and not self.object_at(symbol.address)
        )

    def function_at(self, address: int) -> Function | None:
        """The function that holds an address."""
        if found := self.functions.get(address):
            return found
        before = bisect_right(self._starts, address)
        nearby = (
            self.functions[start] for start in reversed(self._starts[max(0, before - 8) : before])
        )
        return next((function for function in nearby if address < function.end), None)

    def pointee(self, pointer: int) -> int | None:
        """The function that a word points to."""
        start = pointer - self.architecture.code_bit
        function = self.functions.get(start) if pointer else None
        if not function:
            return None
        # A small number may look like the address of one of the compiler's own routines,
        # which only the linker's veneers call through a pointer.
        is_number = start < self.lowest_sure_address and function.name.startswith(_NEVER_TAKEN)
        return None if is_number and f"__{function.name}_veneer" not in self.symbols else start

    def is_nested(self, start: int) -> bool:
        """GCC numbers the symbol of a function that is defined within another."""
        function = self.functions.get(start)
        return bool(function and function.name.partition(".")[2].isdigit())

    def named(self, name: str) -> list[int]:
        """The functions of a name, with the optimiser's copies of them."""
        if name not in self._named:
            # Under LTO, a system call's wrapper may be what is left of its implementation.
            symbols = self.symbols.get(name) or self.symbols.get(name.removeprefix("z_impl_"), [])
            found = {symbol.address for symbol in symbols}
            self._named[name] = sorted(found & self.functions.keys() if found else ())
        return self._named[name]

    @property
    def config(self) -> dict[str, str]:
        """The Kconfig values that Zephyr leaves in an ELF as symbols. There, y is 1."""
        found = {n: s[0].address for n, s in self.symbols.items() if n.startswith("CONFIG_")}
        return {name: "y" if value == 1 else str(value) for name, value in found.items()}

    def has(self, name: str) -> bool:
        """Whether there is such a function, or an item in Zephyr's iterable section of the name."""
        first, last = (self.address_of(f"_{name}_list_{end}") for end in ("start", "end"))
        return bool(self.named(name)) or first != last

    @cached_property
    def lowest_sure_address(self) -> int:
        """Where flash starts at 0, a constant in it may as well be a size or an offset."""
        return _SMALL_NUMBERS if self.section_at(0x100) else 0

    def address_of(self, name: str) -> int | None:
        return next((symbol.address for symbol in self.symbols.get(name, ())), None)

    def subprograms(self, start: int) -> list[Subprogram]:
        function = self.functions.get(start)
        if not self.definitions or not function:
            return []
        found = self.definitions.functions.get(start, [])
        if start == 0:
            return [one for one in found if one.name == plain_name(function.name)]
        return found or self.definitions.unplaced.get(function.name, [])

    def code(self, function: Function) -> list[Instruction]:
        """Its instructions, without the data between them."""
        if function.start not in self._code:
            decode, read = self.architecture.decode, self.elf.read
            self._code[function.start] = [
                instruction
                for start, end, is_data in self.spans(function.start, function.end)
                if not is_data
                for instruction in decode(read(start, end - start), start)
            ]
        return self._code[function.start]

    def anchor(self, base: int, offset: int, stride: int) -> int:
        """Where an index starts. In `table[i - 16]` that is in the table, and not before it."""
        found = self.object_at(base) if stride and offset < 0 else None
        if found and base + offset < found.address:
            offset %= stride
        return base + offset & 0xFFFFFFFF

    def is_data(self, address: int) -> bool:
        """Whether an address in a function is that of data, such as a literal."""
        mark = bisect_right(self._marks, address) - 1
        return mark >= 0 and self._is_data[mark]

    def spans(self, start: int, end: int) -> Iterator[tuple[int, int, bool]]:
        """A range in parts, each with whether it is data."""
        index, is_data = bisect_right(self._marks, start), False
        for mark in range(index, bisect_left(self._marks, end)):
            if self._is_data[mark] != is_data:
                yield start, self._marks[mark], is_data
                start, is_data = self._marks[mark], not is_data
        yield start, end, is_data

    def section_at(self, address: int) -> elf_format.ElfSection | None:
        """An address just past a section counts, because pointers to an end are common."""
        index = bisect_right(self._section_starts, address) - 1
        section = self._sections[index] if index >= 0 else None
        return section if section and address <= section.address + section.size else None

    def run_address(self, stored: int) -> int | None:
        """Where a byte of initialised data lies at run time, by where it is stored."""
        for segment in self.elf.segments:
            if 0 <= stored - segment.load_address < segment.file_size:
                return segment.address + stored - segment.load_address
        return None

    def word(self, address: int) -> int | None:
        """A word's value when the program starts; None outside the program."""
        section = self.section_at(address)
        if not section or address + 4 > section.address + section.size:
            return None
        if not section.has_content:
            return 0
        at = section.offset + address - section.address
        return int.from_bytes(self.elf.data[at : at + 4], "little")

    def fixed(self, address: int) -> int | None:
        """A word of a read-only section, if it points into the program."""
        section = self.section_at(address)
        word = self.word(address) if section and _is_read_only(section) else None
        return word if word and self.section_at(word) else None

    def text(self, address: int) -> str | None:
        data, found, _ = self.elf.read(address, 128).partition(b"\0")
        return data.decode("utf-8", "replace") if found and data and address else None

    def is_constant(self, address: int) -> bool:
        section = self.section_at(address)
        if not section or not section.has_content:
            return False
        if _is_read_only(section):
            return True
        static = self.static_at(address)
        return bool(static and static.variable and static.variable.is_constant)

    def object_at(self, address: int) -> Symbol | None:
        index = bisect_right(self._object_starts, address) - 1
        found = self.objects[index] if index >= 0 else None
        return found if found and address < found.address + found.size else None

    def static_at(self, address: int) -> Static | None:
        symbol = self.object_at(address)
        if symbol is None:
            return None
        start, end, variables = symbol.address, symbol.address + symbol.size, self._variables
        if symbol.name.startswith((".L_MergedGlobals", "_MergedGlobals")):
            start = max((a for a in range(start, address + 1) if a in variables), default=start)
            end = next((a for a in range(address + 1, end) if a in variables), end)
        name = plain_name(symbol.name)
        found = (v for v in variables.get(start, ()) if start or v.name == name)
        return Static(start, end, next(found, None))

    @cached_property
    def _variables(self) -> dict[int, list[Variable]]:
        return self.definitions.variables if self.definitions else {}

    def find_words(
        self, wanted: set[int], shifts: Iterable[int] = range(4)
    ) -> Iterator[tuple[int, int]]:
        """The address and value of each word of data that has one of these values."""
        pointers = wanted - {0}
        for section in self._sections:
            if not section.has_content or section.name.startswith(_NOT_DATA):
                continue
            data = self.elf.content(section)
            # Packed structures can hold a pointer at any address.
            for shift in shifts:
                words = struct.unpack_from(
                    f"<{max(0, len(data) - shift) // 4}I", data, min(shift, len(data))
                )
                if pointers.isdisjoint(words):
                    continue
                for index in (i for i, word in enumerate(words) if word in pointers):
                    address = section.address + shift + 4 * index
                    if not self.function_at(address):
                        yield address, words[index]


def _is_read_only(section: elf_format.ElfSection) -> bool:
    """Data that is copied to RAM together with code may lack the flag for writing."""
    return not section.flags & elf_format.SHF_WRITE and section.load_address == section.address


def _rank(symbol: Symbol) -> tuple[bool, int, bool, bool]:
    """Which of several symbols names the code at an address."""
    is_function = symbol.type == elf_format.STT_FUNC
    return is_function, symbol.size, symbol.binding != elf_format.STB_WEAK, symbol.name[0] != "_"
