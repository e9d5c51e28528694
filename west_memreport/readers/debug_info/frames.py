"""Call frame information: how far the stack has grown at each instruction."""

from __future__ import annotations

from bisect import bisect_right
from typing import NamedTuple

from .units import DebugInfo, leb, reads, signed_leb, text_at

# How many LEB128 operands the instructions have that do not concern the frame's address.
_OPERANDS = {0: 0, 5: 2, 6: 1, 7: 1, 8: 1, 9: 2, 0x11: 2, 0x14: 2, 0x15: 2, 0x2D: 0, 0x2E: 1}


class _Common(NamedTuple):
    code_step: int
    data_step: int
    address_size: int
    program: bytes


class FrameRules:
    """The rules of one function, or of a run of hand-written ones."""

    @reads
    def __init__(self, start: int, end: int, rows: list[tuple[int, int | None, int]]) -> None:
        self.start, self.end = start, end
        self.rows = rows
        """From each address on, the caller's stack pointer is this register plus this offset."""
        self._addresses = [row[0] for row in rows]

    def rule_at(self, address: int) -> tuple[int | None, int]:
        if not self.start <= address < self.end:
            return None, 0
        return self.rows[bisect_right(self._addresses, address) - 1][1:]


class CallFrames:
    """`.debug_frame`, by the address at which each description starts."""

    @reads
    def __init__(self, debug: DebugInfo) -> None:
        self._debug = debug
        self._descriptions: dict[int, list[tuple[int, _Common, bytes]]] = {}
        data, start = debug.sections["frame"], 0
        commons: dict[int, _Common | None] = {}
        while start < len(data):
            length, position, offset_size = debug.length(data, start)
            end = position + length
            link = debug.number(data, position, offset_size) if length else 0
            position += offset_size
            if link == (1 << 8 * offset_size) - 1:
                commons[start] = _read_common(data, position, end)
            elif length and (common := commons.get(link)):
                width = common.address_size
                low = debug.number(data, position, width) & debug.code_mask
                size = debug.number(data, position + width, width)
                program = data[position + 2 * width : end]
                self._descriptions.setdefault(low, []).append((size, common, program))
            start = end

    def __bool__(self) -> bool:
        return bool(self._descriptions)

    @reads
    def of(self, start: int) -> FrameRules | None:
        """The frame of the function that starts at an address."""
        found = self._descriptions.get(start, ())
        if len(found) != 1:  # The linker leaves those of discarded functions at address 0.
            return None
        size, common, program = found[0]
        return FrameRules(start, start + size, self._rows(start, common, common.program + program))

    def _rows(
        self, address: int, common: _Common, code: bytes
    ) -> list[tuple[int, int | None, int]]:
        register: int | None = None
        offset, at = 0, 0
        rows, saved = [], []
        while at < len(code):
            byte = code[at]
            at += 1
            if byte >> 6 == 1 or 1 <= byte <= 4:
                rows.append((address, register, offset))
                width = 0 if byte > 4 else (common.address_size, 1, 2, 4)[byte - 1]
                number = self._debug.number(code, at, width) if width else byte & 0x3F
                address = number if byte == 1 else address + number * common.code_step
                at += width
            elif byte >> 6:
                at = leb(code, at)[1] if byte >> 6 == 2 else at
            elif byte == 0x0A:
                saved.append((register, offset))
            elif byte == 0x0B:
                register, offset = saved.pop()
            elif byte in (0x0C, 0x0D, 0x0E, 0x12, 0x13):
                if byte in (0x0C, 0x0D, 0x12):
                    register, at = leb(code, at)
                if byte in (0x0C, 0x0E):
                    offset, at = leb(code, at)
                elif byte != 0x0D:
                    offset, at = signed_leb(code, at)
                    offset *= common.data_step
            elif byte in (0x0F, 0x10, 0x16):  # An expression: of the frame, or of a register.
                length, at = leb(code, at if byte == 0x0F else leb(code, at)[1])
                at += length
                register = None if byte == 0x0F else register
            else:
                for _ in range(_OPERANDS[byte]):
                    at = leb(code, at)[1]
        return [*rows, (address, register, offset)]


def _read_common(data: bytes, position: int, end: int) -> _Common | None:
    """None if a compiler has extended the format. Those frames are read from the instructions."""
    version, address_size = data[position], 4
    if text_at(data, position + 1):
        return None
    position += 2
    if version >= 4:
        address_size, position = data[position], position + 2
    code_step, position = leb(data, position)
    data_step, position = signed_leb(data, position)
    position = position + 1 if version == 1 else leb(data, position)[1]
    return _Common(code_step, data_step, address_size, data[position:end])
