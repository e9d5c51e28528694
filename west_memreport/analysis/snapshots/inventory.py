"""The kernel's objects in an ELF, found by their types, and the memory that may be read."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from ...ledger.paths import normalise
from ...readers.debug_info.scopes import Definitions
from ...readers.debug_info.types import Type
from ...readers.debug_info.units import DebugInfo
from ...readers.elf import SHF_TLS, SHF_WRITE, STT_OBJECT, Elf, ElfSection, Symbol
from ...readers.kconfig import config_int
from ...readers.memory_dumps import Part
from ..options.sizing import plain_name
from .memory import ByteOrder, joined, memory_of

_KINDS = ("k_thread", "sys_heap", "net_buf_pool", "k_mem_slab", "k_msgq", "z_kernel")
_MOST_DEPTH, _MOST_ELEMENTS = 10, 1024


class KernelObject(NamedTuple):
    name: str
    """Its variable, with the members and indices that lead to it."""
    address: int
    type: Type
    source: str
    """The path of the file that defines it."""


class _Inner(NamedTuple):
    path: str
    offset: int
    type: Type


def sections_in_memory(elf: Elf) -> list[ElfSection]:
    return [s for s in elf.sections if s.allocated and s.size and not s.flags & SHF_TLS]


class Inventory:
    """`config` is the build's. Without one, Zephyr's ELF has the values as symbols."""

    def __init__(self, elf: Elf, debug: DebugInfo, config: Mapping[str, str]) -> None:
        self.elf, self._debug = elf, debug
        self.order: ByteOrder = debug.order
        self.pointer_size = 8 if elf.is_64_bit else 4
        self.symbols = {symbol.name: symbol for symbol in elf.named_symbols}
        self.config = config or {
            name: "y" if symbol.address == 1 else str(symbol.address)
            for name, symbol in self.symbols.items()
            if name.startswith("CONFIG_")
        }
        self.sections = sections_in_memory(elf)
        stored = (Part(s.address, elf.content(s)) for s in self.sections if s.has_content)
        self.initial = memory_of(list(stored), self.order)
        """The constants, and the variables as they are before the firmware starts."""
        self.objects: dict[str, list[KernelObject]] = defaultdict(list)
        """By the name of their struct."""
        self.pointers: list[tuple[int, Type]] = []
        """Those in variables that are cleared or set at the start, other than in unions."""
        self._inside: dict[Type, tuple[list[_Inner], list[_Inner]]] = {}
        self._definitions = Definitions(debug)
        for address, variables in sorted(self._definitions.variables.items()):
            section, symbol = self.section_at(address), self.object_at(address)
            if section and section.flags & SHF_WRITE and symbol and symbol.address == address:
                # An empty variable shares its address with the next.
                variable = max(variables, key=lambda variable: variable.type.size)
                folder, file = variable.declaration[0].path
                self._add(symbol, variable.type, normalise(file, folder), section)

    def _add(self, symbol: Symbol, kind: Type, source: str, section: ElfSection) -> None:
        if "noinit" in section.name:  # It can hold what an earlier firmware left.
            return
        objects, pointers = self._contents(kind, 0)
        for path, offset, inner in objects:
            # A k_heap starts with its sys_heap, and is known by its own name.
            name = plain_name(symbol) + (path.removesuffix(".heap") if not offset else path)
            found = KernelObject(name, symbol.address + offset, inner, source)
            self.objects[inner.name or ""].append(found)
        self.pointers += ((symbol.address + offset, inner) for _, offset, inner in pointers)

    def _contents(self, kind: Type, depth: int) -> tuple[list[_Inner], list[_Inner]]:
        """The kernel's objects and the pointers within a type."""
        if kind not in self._inside:
            objects = [_Inner("", 0, kind)] if kind.kind == "struct" and kind.name in _KINDS else []
            pointers = [_Inner("", 0, kind)] if kind.kind == "pointer" else []
            for path, offset, part in self._parts(kind, depth):
                for own, more in zip(
                    (objects, pointers), self._contents(part, depth + 1), strict=True
                ):
                    own += (_Inner(path + i.path, offset + i.offset, i.type) for i in more)
            self._inside[kind] = objects, pointers
        return self._inside[kind]

    def _parts(self, kind: Type, depth: int) -> Iterator[_Inner]:
        if depth >= _MOST_DEPTH:
            return
        if kind.kind == "array" and (step := kind.target.size):
            count = kind.size // step
            has_objects = self._contents(kind.target, depth + 1)[0]
            most = _MOST_ELEMENTS if has_objects else 2
            for index in range(min(count, most)):
                yield _Inner(f"[{index}]" if count > 1 else "", index * step, kind.target)
        elif kind.kind == "struct":
            members = [member for member in kind.members if member.type.size and member.offset >= 0]
            if len({member.offset for member in members}) == len(members):  # It is no union.
                for name, offset, member, _ in members:
                    yield _Inner(f".{name}" if name else "", offset, member)

    def is_on(self, option: str) -> bool:
        return self.config.get(f"CONFIG_{option}") == "y"

    def struct_named(self, name: str, file: str) -> Type | None:
        """A structure that is private to one source file of the kernel."""
        units = (unit for unit in self._debug.units if unit.path[1].endswith(file))
        structs = (kind for unit in units for kind in self._definitions.types.structs(unit))
        return next((kind for kind in structs if kind.name == name), None)

    def section_at(self, address: int) -> ElfSection | None:
        return next((s for s in self.sections if 0 <= address - s.address < s.size), None)

    @cached_property
    def variables(self) -> list[Symbol]:
        """In address order."""
        found = (s for s in self.elf.named_symbols if s.type == STT_OBJECT and s.size)
        return sorted((s for s in found if s.section > 0), key=lambda s: (s.address, s.size))

    def object_at(self, address: int) -> Symbol | None:
        index = bisect_right(self.variables, address, key=lambda symbol: symbol.address)
        symbol = self.variables[index - 1] if index else None
        return symbol if symbol and address < symbol.address + symbol.size else None

    @cached_property
    def ram(self) -> list[range]:
        """The variables, and the rest of Zephyr's RAM, which can be the heap of `malloc`."""
        spans = [range(s.address, s.address + s.size) for s in self.sections if s.flags & SHF_WRITE]
        start = config_int(self.config, "CONFIG_SRAM_BASE_ADDRESS")
        if start is not None and (kib := config_int(self.config, "CONFIG_SRAM_SIZE")):
            spans.append(range(start, start + 1024 * kib))
        return joined(spans)

    def is_ram(self, address: int, size: int = 1) -> bool:
        return any(span.start <= address <= span.stop - size for span in self.ram)
