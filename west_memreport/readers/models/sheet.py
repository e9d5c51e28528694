"""CSV files as Vela writes them, and as spreadsheets save them again."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from ...base.errors import InputError
from ...base.files import read_text

_MAX_BYTES = 16 << 20
_MAX_ROWS, _MAX_COLUMNS = 50_000, 1000
_MAX_TITLE_ROWS = 100
"""How far down the header is looked for."""
_UNKNOWN = {"", "nan", "-nan", "inf", "-inf", "n/a", "na", "#n/a", "#num!", "none", "null", "-"}
_SPACES = re.compile(r"[\s'\u2019%]")
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(\d+|[1-9]\d{{0,2}}(\{group}\d{{3}})+)?(\{mark}\d*)?(e[-+]?\d+)?", re.I
    )
    for mark, group in ((".", ","), (",", "."))
}


@dataclass(frozen=True)
class SheetRow:
    line: int
    cells: list[str]
    """Without the empty cells that pad a spreadsheet's rows."""

    @cached_property
    def keys(self) -> list[str]:
        """The cells as column names: lower case, and only letters, digits and `%`."""
        return [re.sub(r"[^a-z0-9%]", "", cell.lower()) for cell in self.cells]


class Sheet:
    """The rows of a file from its header on, and the way it spells numbers."""

    def __init__(self, path: Path, is_header: Callable[[list[str]], bool]) -> None:
        self.path = path
        text = read_text(path, _MAX_BYTES)
        self.is_blank = not text.strip(' \t\n,;"')
        self.rows: list[SheetRow] = []
        """Empty if there is no header."""
        self.delimiter = ","
        self._mark: str | None = "."
        for delimiter in ",;\t|":
            rows = _rows(text, delimiter)
            try:
                header = next((r for r in islice(rows, _MAX_TITLE_ROWS) if is_header(r.keys)), None)
            except csv.Error:  # not CSV with this delimiter
                continue
            if header:
                self.rows, self.delimiter = [header, *self._body(rows)], delimiter
                self._mark = self._decimal_mark(c for row in self.rows for c in row.cells)
                break

    def _body(self, rows: Iterator[SheetRow]) -> list[SheetRow]:
        try:
            body = list(islice(rows, _MAX_ROWS + 1))
        except csv.Error as error:
            raise InputError(self.path, f"is cut off or damaged: {error}") from error
        if len(body) > _MAX_ROWS:
            raise InputError(self.path, f"has more than the limit of {_MAX_ROWS:,} rows")
        return body

    def _decimal_mark(self, cells: Iterable[str]) -> str | None:
        """The mark that most of the numbers that can be read in only one way agree on."""
        votes = {".": 0, ",": 0}
        for cell in cells:
            text = _SPACES.sub("", cell)
            marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text)]
            if len(marks) == 1 and text.strip(".,"):
                votes[marks[0]] += 1
        if votes["."] == votes[","]:
            return "." if self.delimiter == "," else None
        return max(votes, key=votes.__getitem__)

    def number(self, row: SheetRow, cell: str, column: str) -> float | None:
        """A figure, without its percent sign; None for NaN and the like."""
        text = _SPACES.sub("", cell)
        if text.lower() in _UNKNOWN:
            return None
        if self._mark is None and _EITHER.fullmatch(text):
            cause = f"{column} is {cell!r}, which may or may not have decimals"
            raise InputError(self.path, f"{cause}; save it without thousands separators", row.line)
        mark = self._mark or "."
        if not _NUMBER[mark].fullmatch(text):  # a cell that the spreadsheet kept as text
            mark = "," if mark == "." else "."
        try:
            value = float(text.replace("," if mark == "." else ".", "").replace(",", "."))
        except ValueError:
            value = math.nan
        if not _NUMBER[mark].fullmatch(text) or not 0 <= value < 1e20:
            cause = f"{column} should be a number, not {cell[:40]!r}"
            raise InputError(self.path, cause, row.line)
        return value


def _rows(text: str, delimiter: str) -> Iterator[SheetRow]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter)
    for cells in reader:
        if "".join(cells[_MAX_COLUMNS:]).strip():
            raise csv.Error(f"a row has more than the limit of {_MAX_COLUMNS:,} cells")
        del cells[_MAX_COLUMNS:]
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield SheetRow(reader.line_num, cells)
