"""The source behind an instruction: its line, what it was inlined from, and the line's text."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from ....base.errors import InputError
from ....base.files import read_text
from ....readers.debug_info.lines import LineTable
from ....readers.debug_info.scopes import Variable
from ....readers.debug_info.units import Unit
from .routine import Routine

_CALLED_MEMBER = re.compile(r"(?:->|\.)\s*(\w+)\s*(?:\[[^\]]*\]\s*)*\)?\s*\(")
_CAST = re.compile(r"\bstruct\s+(\w+)\s*\*\s*\)")
_THROUGH = re.compile(r"(?<![\w>.])(\w+)\s*->\s*\w+\s*\(")
_ANY_CALL = re.compile(r"\b(?!(?:if|while|for|return|sizeof)\b)\w+\s*\(")
_STATEMENT_LINES = 4


class Statement(NamedTuple):
    """What a statement says of its indirect calls."""

    members: set[str]
    """Those that it calls, as in `api->write(...)`."""
    casts: set[str]
    """The structures that it casts to."""
    pointers: set[str]
    """The variables that it calls through."""
    calls_once: bool
    """It has no other call, nor a macro that could hide one."""


class Sources:
    def __init__(self) -> None:
        self._tables: dict[int, LineTable] = {}
        self._texts: dict[Path, list[str]] = {}
        self.missing: set[str] = set()
        """Files that would have been read."""

    def line(self, routine: Routine, address: int) -> tuple[str, str, int] | None:
        """The compile directory, the file and the line."""
        for subprogram in routine.subprograms[:1]:
            table = self._table(subprogram.unit)
            row = table.row_at(address, routine.start)
            if row and row.line and row.file < len(table.files):
                return subprogram.unit.path[0], table.files[row.file], row.line
        return None

    def own_line(self, routine: Routine, address: int) -> tuple[str, str, int] | None:
        """As `line`, but in the function itself where the instruction came from an inlined one."""
        for subprogram in routine.subprograms[:1]:
            files = self._table(subprogram.unit).files
            file, line = subprogram.outermost_call(address) or (0, 0)
            if line and file < len(files):
                return subprogram.unit.path[0], files[file], line
        return self.line(routine, address)

    def declaration(self, variable: Variable) -> tuple[str, str, int] | None:
        unit, file, line = variable.declaration
        files = self._table(unit).files
        return (unit.path[0], files[file], line) if line and file < len(files) else None

    def _table(self, unit: Unit) -> LineTable:
        if unit.start not in self._tables:
            self._tables[unit.start] = LineTable(unit)
        return self._tables[unit.start]

    def called_members(self, routine: Routine, address: int) -> Statement:
        place = self.line(routine, address)
        text = self._statement(*place) if place else ""
        members, casts, pointers = (set(p.findall(text)) for p in (_CALLED_MEMBER, _CAST, _THROUGH))
        return Statement(members, casts, pointers, len(_ANY_CALL.findall(text)) == 1)

    def _statement(self, folder: str, file: str, line: int) -> str:
        path = Path(folder, file)
        if path not in self._texts:
            try:
                self._texts[path] = read_text(path).split("\n")
            except InputError:
                self._texts[path] = []
                self.missing.add(file)
        text = "\n".join(self._texts[path][line - 1 : line - 1 + _STATEMENT_LINES])
        # To the end of the line on which the statement ends: a line may hold several.
        return re.split(r"(?<=[;{}])[^\n;{}]*\n", text)[0]
