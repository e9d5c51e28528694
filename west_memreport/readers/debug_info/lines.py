"""The line table: which line of which source file each address came from."""

from __future__ import annotations

import posixpath
import re
from bisect import bisect_right
from functools import lru_cache
from typing import NamedTuple

from .units import NAME, Abbreviation, Unit, leb, reads, signed_leb, text_at

_STMT_LIST, _PATH, _DIRECTORY = 0x10, 1, 2
_WITHIN_SEQUENCE = re.compile(
    rb"(?:[\x01\x06-\x08\x0a\x0b\x0d-\xff]+|[\x02-\x05\x0c][\x80-\xff]*.|\x09..|\x00\x02\x04.)*",
    re.S,
)
"""A run of the standard opcodes and of discriminators, with their operands."""
_STANDARD_OPCODES = 13


class LineRow(NamedTuple):
    address: int
    file: int
    line: int
    column: int


class LineTable:
    """One unit's table. Each sequence is a run of code, and its last row marks the end.
    Sequences below the address `lowest` are passed over, and their rows mean nothing."""

    @reads
    def __init__(self, unit: Unit, lowest: int = 0, *, files_only: bool = False) -> None:
        self._unit, self._lowest, self._files_only = unit, lowest, files_only
        self.files: list[str] = []
        self.sequences: list[list[LineRow]] = []
        if _STMT_LIST in unit.top and unit.debug.sections["line"]:
            self._read(unit.debug.sections["line"], unit.top[_STMT_LIST][1])

    def row_at(self, address: int, function: int) -> LineRow | None:
        """`function` is where the address's function starts."""
        rows = self.sequence_at(address, function)
        return rows[bisect_right(rows, address, key=lambda row: row.address) - 1] if rows else None

    def sequence_at(self, address: int, function: int) -> list[LineRow]:
        """Discarded code is left at address 0, where it overlaps flash, so the sequence that
        starts nearest to the function wins."""
        covering = [
            rows
            for rows in self.sequences
            if rows[0].address <= function and address < rows[-1].address
        ]
        return max(covering, key=lambda rows: rows[0].address, default=[])

    def _read(self, data: bytes, start: int) -> None:
        debug = self._unit.debug
        length, position, offset_size = debug.length(data, start)
        end, version = position + length, debug.number(data, position, 2)
        position += 4 if version >= 5 else 2
        program = position + offset_size + debug.number(data, position, offset_size)
        position += offset_size
        step = data[position]
        position += 3 if version >= 4 else 2
        line_base, line_range, first_special = data[position : position + 3]
        if not line_range:
            raise ValueError("no line range")
        operands = data[position + 2 : position + 2 + first_special]
        position += 2 + first_special
        (self._newer_files if version >= 5 else self._older_files)(data, position)
        if not self._files_only:
            self._run(data, program, end, step, (line_base ^ 0x80) - 0x80, line_range, operands)

    def _older_files(self, data: bytes, position: int) -> None:
        folders = [""]
        while data[position]:
            folders.append(text_at(data, position))
            position = data.index(0, position) + 1
        position += 1
        self.files.append(self._unit.path[1])
        while data[position]:
            name = text_at(data, position)
            folder, position = leb(data, data.index(0, position) + 1)
            position = leb(data, leb(data, position)[1])[1]
            self.files.append(_join(folders[folder], name))

    def _newer_files(self, data: bytes, position: int) -> None:
        tables: list[list[tuple[str, int]]] = [[], []]
        for table in tables:
            columns, position = data[position], position + 1
            attributes = []
            for _ in range(columns):
                content, position = leb(data, position)
                form, position = leb(data, position)
                attributes.append((NAME if content == _PATH else content + 0x100, form, 0))
            layout = Abbreviation(0, False, attributes)
            count, position = leb(data, position)
            for _ in range(min(count, len(data))):
                values, position = self._unit.values(layout, position, data)
                name = self._unit.string(values, NAME, data) or ""
                table.append((name, values.get(_DIRECTORY + 0x100, (0, 0))[1]))
        self.files = [_join(tables[0][folder][0], name) for name, folder in tables[1]]

    def _run(
        self, data: bytes, at: int, end: int, step: int, base: int, span: int, operands: bytes
    ) -> None:
        rows: list[LineRow] = []
        address, file, line, column, special = 0, 1, 1, 0, len(operands)
        make = tuple.__new__  # Three times as fast as calling the class.
        while at < end:
            code = data[at]
            at += 1
            if code >= special:
                address += (code - special) // span * step
                line += base + (code - special) % span
                rows.append(make(LineRow, (address, file, line, column)))
            elif code == 5:
                column, at = (data[at], at + 1) if data[at] < 0x80 else leb(data, at)
            elif code == 1:
                rows.append(make(LineRow, (address, file, line, column)))
            elif code == 6:  # Whether the row starts a statement.
                continue
            elif code == 0 and data[at] == 2 and data[at + 1] == 4:  # A discriminator.
                at += 3
            elif code == 0:
                length, at = leb(data, at)
                if data[at] == 1:
                    self.sequences.append([*rows, LineRow(address, file, line, column)])
                    rows, address, file, line, column = [], 0, 1, 1, 0
                elif data[at] == 2:
                    debug = self._unit.debug
                    address = debug.number(data, at + 1, length - 1) & debug.code_mask
                    is_unwanted = address < self._lowest and special == _STANDARD_OPCODES
                    if is_unwanted and (run := _WITHIN_SEQUENCE.match(data, at + length, end)):
                        length = run.end() - at
                at += length
            elif code == 3:
                change, at = signed_leb(data, at)
                line += change
            elif code == 2:
                change, at = leb(data, at)
                address += change * step
            elif code == 4:
                file, at = leb(data, at)
            elif code == 8:
                address += (255 - special) // span * step
            elif code == 9:
                address += self._unit.debug.number(data, at, 2)
                at += 2
            else:
                for _ in range(operands[code]):
                    at = leb(data, at)[1]


@lru_cache(4096)
def _join(folder: str, name: str) -> str:
    return name if name[1:2] == ":" else posixpath.join(folder, name)
