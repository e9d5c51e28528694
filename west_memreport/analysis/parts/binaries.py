"""The ELF or an object file, and where an item lies in it."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from ...readers.debug_info.frames import CallFrames
from ...readers.debug_info.sites import RelocatedInfo, can_relocate
from ...readers.debug_info.units import DebugInfo, Unit
from ...readers.elf import Elf
from ...readers.machine_code.mapping import Mapping, data_in, mapping_of
from ...readers.relocations import Relocations
from ...records.report import Item

_FIRST_ADDRESS = 1 << 24


class Binary:
    """The ELF or an object file. An object's sections are given addresses apart from each other."""

    def __init__(self, elf: Elf, debug: DebugInfo | None = None) -> None:
        self.elf, self._debug = elf, debug
        self.bases: dict[int, int] = {}
        self.spans: dict[int, Span] = {}
        """Its items, by their address here."""
        address = _FIRST_ADDRESS
        for section in elf.sections:
            if section.allocated and not debug:
                self.bases[section.number] = address
                address += section.size + 31 & ~15

    @cached_property
    def debug(self) -> DebugInfo | None:
        if self._debug or not can_relocate(self.elf):
            return self._debug
        return RelocatedInfo(self.elf, self.bases, whole=True)

    @property
    def units(self) -> list[Unit]:
        return self.debug.units if self.debug else []

    @cached_property
    def frames(self) -> CallFrames | None:
        return CallFrames(self.debug) if self.debug else None

    @cached_property
    def mapping(self) -> dict[int | None, Mapping]:
        return mapping_of(self.elf)

    @cached_property
    def relocations(self) -> Relocations:
        return Relocations(self.elf)


class Span(NamedTuple):
    """Where an item is in its binary."""

    item: Item
    binary: Binary
    address: int
    size: int
    """More than the item's if the linker shortened an object's code."""
    section: int | None = None
    """In an object file."""

    @property
    def content(self) -> bytes:
        elf = self.binary.elf
        if self.section is None:
            return elf.read(self.address, self.size)
        return elf.content(elf.sections[self.section])[self.offset : self.offset + self.size]

    @property
    def offset(self) -> int:
        """In its section of an object file."""
        return self.address - self.binary.bases.get(self.section or 0, 0)

    @property
    def data(self) -> list[tuple[int, int]]:
        """The ranges of a function that are constants or tables."""
        return data_in(self.binary.mapping.get(self.section, []), self.offset, self.size)

    @property
    def relocations(self) -> dict[int, int]:
        """The symbol's index for each offset that the linker has yet to fill in."""
        found = self.binary.relocations.of(self.section) if self.section else ()
        return {at - self.offset: n for at, n in found if 0 <= at - self.offset < self.size}
