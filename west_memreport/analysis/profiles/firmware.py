"""The build behind a dump: whether it is the same firmware, and what lies at its addresses."""

from __future__ import annotations

import zlib
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ...readers.dumps import DumpRecord
from ...readers.elf import STT_OBJECT, Elf, Symbol
from ...records.report import Image

_PT_LOAD = 1
_MAX_RANGE = 1 << 28


@dataclass
class Firmware:
    image: Image
    elf: Elf
    """The program that runs: for native_sim, the host executable."""
    config: dict[str, str]

    def printed(self, identity: DumpRecord | None) -> bool | None:
        """Whether a dump came from this firmware; None if the dump has no checksum."""
        keys = ("code", "code_end", "const", "const_end", "sum")
        if identity is None or any(key not in identity.numbers for key in keys):
            board = identity.texts.get("board") if identity else None
            return None if board in (None, self.config.get("CONFIG_BOARD_TARGET", board)) else False
        code, code_end, const, const_end, checksum = (identity.numbers[key] for key in keys)
        content = self._bytes(code, code_end) + self._bytes(const, const_end)
        # As in memreport_checksum(): what fills a gap depends on how the image was loaded.
        return bool(content) and zlib.crc32(content.replace(b"\xff", b"\0")) == checksum

    def _bytes(self, start: int, end: int) -> bytearray:
        content = bytearray(end - start if 0 <= end - start <= _MAX_RANGE else 0)
        for segment in self.elf.segments:
            low = max(start, segment.address)
            high = min(start + len(content), segment.address + segment.file_size)
            if segment.type == _PT_LOAD and low < high:
                offset = segment.offset + low - segment.address
                content[low - start : high - start] = self.elf.data[offset : offset + high - low]
        return content

    @cached_property
    def _objects(self) -> Sequence[Symbol]:
        objects = (s for s in self.elf.symbols if s.type == STT_OBJECT and s.size and s.section > 0)
        return sorted(objects, key=lambda symbol: (symbol.address, symbol.size))

    def symbol_at(self, address: int | None) -> Symbol | None:
        """The variable that holds an address."""
        if address is None:
            return None
        index = bisect_right(self._objects, address, key=lambda symbol: symbol.address)
        symbol = self._objects[index - 1] if index else None
        return symbol if symbol and address < symbol.address + symbol.size else None

    def source_of(self, symbol: Symbol) -> str | None:
        items = (i for i in self.image.items if i.address == symbol.address and i.symbol)
        return next((item.source for item in items), None)

    def options_of(self, symbol: Symbol) -> list[str]:
        """Those that the report found in a variable's definition."""
        wanted = symbol.name, self.source_of(symbol)
        return [
            option.name
            for option in self.image.options
            if any((item.symbol, item.source) == wanted for item in option.sizes)
        ]
