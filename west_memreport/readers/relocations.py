"""What the sections of an object file refer to."""

from __future__ import annotations

import struct
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from .elf import SHT_REL, SHT_RELA, Elf, ElfSection

_SHT_GROUP, _SHF_LINK_ORDER = 17, 0x80


class Relocations:
    """By section number: the symbols that it uses, and the sections that are kept with it."""

    def __init__(self, elf: Elf) -> None:
        self._elf = elf
        self._tables: dict[int, ElfSection] = {}
        self.companions: dict[int, list[int]] = defaultdict(list)
        self._for_unwinding: dict[int, list[tuple[int, int]]] = defaultdict(list)
        frames = []
        for section in elf.sections:
            if section.type in (SHT_REL, SHT_RELA):
                self._tables[section.info] = section
            elif section.flags & _SHF_LINK_ORDER:  # .ARM.exidx hangs off its function.
                self.companions[section.link].append(section.number)
            elif section.type == _SHT_GROUP:
                words = elf.table("I", section.offset, section.size // 4, "section group")
                members = [n for (n,) in words if n < len(elf.sections)][1:]
                members = [n for n in members if elf.sections[n].allocated]
                for member, following in zip(members, members[1:] + members[:1], strict=True):
                    self.companions[member].append(following)
            elif section.name == ".eh_frame":
                frames.append(section)
        for section in frames:
            self._read_frames(section)

    def of(self, number: int) -> list[tuple[int, int]]:
        """The offset and symbol index of each reference."""
        if self._elf.sections[number].name == ".eh_frame":
            return []
        own = list(self._entries(self._tables[number])) if number in self._tables else []
        return own + self._for_unwinding.get(number, [])

    def addends(self, number: int) -> dict[int, int]:
        """What each reference adds to its symbol's address, by offset, if it stores an address."""
        elf, table = self._elf, self._tables.get(number)
        if table and table.type == SHT_RELA:
            layout = "QQq" if elf.is_64_bit else "IIi"
            count = table.size // struct.calcsize(layout)
            return {row[0]: row[2] for row in elf.table(layout, table.offset, count, "relocations")}
        data, word = elf.content(elf.sections[number]), struct.Struct(elf.byte_order + "i")
        offsets = (at for at, _ in self._entries(table) if at + 4 <= len(data)) if table else ()
        return {at: word.unpack_from(data, at)[0] for at in offsets}

    def _entries(self, table: ElfSection) -> Iterator[tuple[int, int]]:
        elf = self._elf
        word, shift = ("Q", 32) if elf.is_64_bit else ("I", 8)
        layout = word * (3 if table.type == SHT_RELA else 2)
        count = table.size // struct.calcsize(layout)
        symbols = len(elf.symbols)
        for row in elf.table(layout, table.offset, count, "relocations"):
            if 0 < (symbol := row[1] >> shift) < symbols:
                yield row[0], symbol

    def _read_frames(self, section: ElfSection) -> None:
        """A function's unwinding entry does not keep the function. The function keeps what the
        entry names: its exception table, and through the common entry, the personality routine."""
        data, order = self._elf.content(section), self._elf.byte_order
        starts, common = [], {}
        at = 0
        while at + 8 <= len(data):
            length, back = struct.unpack_from(order + "II", data, at)
            starts.append(at)
            if back:
                common[at] = at + 4 - back
            at += length + 4
        table = self._tables.get(section.number)
        uses: dict[int, list[int]] = defaultdict(list)
        if starts and table:
            for offset, symbol in sorted(self._entries(table)):
                uses[starts[bisect_right(starts, offset) - 1]].append(symbol)
        for start, shared in common.items():
            if symbols := uses.get(start):
                function = self._elf.symbols[symbols[0]]
                needs = (*symbols[1:], *uses.get(shared, ()))
                self._for_unwinding[function.section] += [(function.address, s) for s in needs]
