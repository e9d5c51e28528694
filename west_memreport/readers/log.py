"""Build output: the linker's memory table and its errors.

The parser takes whatever a terminal, an editor or a CI system made of that output, and never
raises. It holds one line and a bounded number of tables.
"""

from __future__ import annotations

import codecs
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..base.errors import InputError
from ..base.text import decode, decoder_for
from ..records.report import ROLES, Image, Region, Status

MAX_LINE = 1 << 16
MAX_TABLES = 4096
"""Beyond this many, the oldest are dropped."""
MAX_REGIONS = 1024

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[()].)|[\0\ufeff]")
_SIZE = r"(\d{1,20})\s+([KMG]?B)(?![A-Za-z])"
_ROW = re.compile(
    rf"(?<![\w.$-])([A-Za-z_][\w.$-]{{0,127}}):\s*{_SIZE}"
    rf"(?:\s*{_SIZE})?(?:\s*(\d+[.,]\d+|-?nan(?:\(ind\))?|-?inf|-?1\.#\w+)%)?"
)
_HEADER = re.compile(r"Memory\s+region\s+Used")
_QUOTED = r"[`'‘“\"«] ?([^`'’”\"»\s]{1,128}) ?['’”\"»]"  # noqa: RUF001
_OVERFLOW = re.compile(rf"region {_QUOTED}:? overflowed by (\d{{1,20}}) byte")
_NO_FIT = re.compile(rf"(?:will not fit in|is not within) region {_QUOTED}")
_LINK_FAILED = re.compile(
    r"ld returned \d+ exit status|linker command failed|undefined reference to|ld\.lld: error:"
    r"|multiple definition of"
)
_STOPPED = re.compile(r"ninja: build stopped|make(\[\d+\])?: \*\*\* |Configuring incomplete")
_OUR_VERDICT = re.compile(r": (DOES|MAY) NOT FIT$")
_LINKING = re.compile(r"Linking \S+ executable (.+)")
_DOMAIN = re.compile(r"Performing build step for '([^']+)'")
_GENERATING = re.compile(r"Generating files from (.+) for board: (\S+)")
_BOARD = re.compile(r"-- Board: ([^\s,]+)(?:, Revision: ([^\s,]+))?(?:.*, qualifiers: (\S+))?")
_ZEPHYR_STAGE = re.compile(r"zephyr(_pre\d|_prebuilt|_final)?")
_UNITS = {"B": 0, "KB": 10, "MB": 20, "GB": 30}


def clean_lines(chunks: Iterable[str | bytes]) -> Iterator[str]:
    """Lines without colours, from pieces of a stream in any encoding and with any line ending."""
    decoder = None
    head, rest = b"", ""
    for chunk in chunks:
        if isinstance(chunk, str):
            text = chunk
        else:
            if decoder is None:
                head += chunk
                if len(head) < 4:
                    continue
                # A console can start with a NUL that is only noise. NULs are dropped below, so
                # UTF-16 that has lost its byte order mark is read all the same.
                chunk, decoder = head, decoder_for(head.replace(b"\0", b" "))
            text = decoder.decode(chunk)
        *lines, rest = re.split(r"[\r\n]", rest + text)
        if len(rest) > MAX_LINE:
            lines, rest = [*lines, rest], ""
        yield from (_ESCAPE.sub("", line) for line in lines if line)
    if decoder is None:
        rest += decode(head).strip()
    if rest:
        yield _ESCAPE.sub("", rest)


def read_lines(path: Path) -> Iterator[str]:
    """The clean lines of a file of any size."""
    try:
        with path.open("rb") as file:
            yield from clean_lines(iter(lambda: file.read(MAX_LINE), b""))
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from error


def parse_memory_usage(lines: Iterable[str | bytes] | str | bytes) -> list[Image]:
    """One image for each `--print-memory-usage` table in a build's output, in order.

    `lines` is any iterable of text or bytes, with or without line endings, such as an open file.
    A link that failed without a table gives an image too. An image's `regions` have `name`, `used`,
    `size`, `free` and `overflowed_by`; what the output does not say is None.
    """
    return parse_stream(_terminated(lines))


def parse_stream(chunks: Iterable[str | bytes]) -> list[Image]:
    """`parse_memory_usage` for pieces of output that can end anywhere."""
    parser = LogParser()
    for line in clean_lines(chunks):
        parser.feed(line)
    return parser.images()


def _terminated(lines: Iterable[str | bytes] | str | bytes) -> Iterator[str | bytes]:
    wide = None
    try:
        for line in [lines] if isinstance(lines, (str, bytes)) else lines:
            if isinstance(line, str):
                yield line + "\n"
            elif isinstance(line, (bytes, bytearray)):
                if wide is None and len(line) > 1:
                    wide = line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
                # Cutting UTF-16 at newline bytes splits characters, so it is passed on as it is.
                yield bytes(line) if wide else bytes(line) + b"\n"
    except (TypeError, UnicodeError):  # Not iterable, or a text file that cannot be decoded.
        return


@dataclass
class _Link:
    name: str | None
    board: str | None
    rows: dict[str, tuple[int, int | None]] = field(default_factory=dict)
    overflows: dict[str, int | None] = field(default_factory=dict)
    failed: bool = False
    has_header: bool = False

    def region(self, name: str) -> Region:
        used, size = self.rows.get(name, (None, None))
        return Region.of(name, None, size, used, overflowed_by=self.overflows.get(name))


class LogParser:
    """Feed it clean lines, then ask for `images()`."""

    def __init__(self) -> None:
        self._links: deque[_Link] = deque(maxlen=MAX_TABLES)
        self._open: _Link | None = None
        self._domain: str | None = None
        self._executable: str | None = None
        self._board: str | None = None
        self._quiet_lines = 0  # since the last header or row
        self.trouble: str | None = None
        """A line which says that the build stopped, or that an image that linked does not fit."""

    def feed(self, line: str) -> None:
        line = line[:MAX_LINE]
        self._quiet_lines += 1
        if "Linking " in line and (match := _LINKING.search(line)):
            self._open = None
            stem = re.split(r"[/\\]", match[1].strip())[-1].partition(".")[0]
            in_zephyr = re.search(r"(^|[/\\])zephyr[/\\][^/\\]+$", match[1])
            self._executable = None if in_zephyr or _ZEPHYR_STAGE.fullmatch(stem) else stem
        elif "Performing " in line and (match := _DOMAIN.search(line)):
            if match[1] != "tfm":  # TF-M is a step within a domain, and names its own executables.
                self._open, self._domain, self._executable = None, match[1], None
                self._board = None
        elif "-- Board: " in line and (match := _BOARD.search(line)):
            name, revision, qualifiers = match.groups()
            self._board = name + (f"@{revision}" if revision else "")
            self._board += f"/{qualifiers}" if qualifiers else ""
        elif "Generating files " in line and (match := _GENERATING.search(line)):
            if self._open:
                self._open.board = self._open.board or match[2]
            self._open = None
        if "region" in line:
            self._read_region_words(line)
        if "B" in line and ":" in line:
            self._read_rows(line)
        if _LINK_FAILED.search(line):
            self._link().failed = True
        if _STOPPED.search(line) or _OUR_VERDICT.search(line.rstrip()):
            self.trouble = self.trouble or line.strip()[:200]

    def _link(self, *, new: bool = False) -> _Link:
        if new or self._open is None:
            self._open = _Link(self._executable or self._domain, self._board)
            self._links.append(self._open)
        return self._open

    def _read_region_words(self, line: str) -> None:
        if _HEADER.search(line):
            link = self._link(new=bool(self._open and self._open.rows))
            link.has_header, self._quiet_lines = True, 0
            if self.trouble and _STOPPED.search(self.trouble):  # The build was run again.
                self.trouble = None
        if match := _OVERFLOW.search(line) or _NO_FIT.search(line):
            overflows = self._link().overflows
            amount = int(match[2]) if match.re is _OVERFLOW else None
            if len(overflows) < MAX_REGIONS:
                # lld repeats its error for each later section; the last is the region's excess.
                overflows[match[1]] = max(amount or 0, overflows.get(match[1]) or 0) or None

    def _read_rows(self, line: str) -> None:
        for row in _ROW.finditer(line):
            name, used, used_unit, size, size_unit, percent = row.groups()
            link = self._open
            in_table = bool(link and (link.has_header or link.rows) and self._quiet_lines <= 2)
            # Prose has `name: 12 KB` too, so a short row counts only in a table, and at the end.
            complete = size and (percent or not line[row.end() :].strip())
            if not complete and not (in_table and _is_cut_off(line[row.end() :])):
                continue
            # lld lists a region again for each of its aliases.
            if link and name in link.rows and (not complete or (in_table and link.has_header)):
                self._quiet_lines = 0
                continue
            link = self._link(new=bool(link and name in link.rows))
            if len(link.rows) < MAX_REGIONS:
                total = int(size) << _UNITS[size_unit] if size else None
                # After "invalid length for memory region", ld prints its default of all ones.
                known = total if total is not None and total < 1 << 63 else None
                link.rows[name] = (int(used) << _UNITS[used_unit], known)
            self._quiet_lines = 0

    def images(self) -> list[Image]:
        images = []
        for link in self._links:
            regions = tuple(map(link.region, {**link.rows, **link.overflows}))
            status: Status = "failed" if link.failed else "ok"
            if link.overflows or any(region.overflowed_by for region in regions):
                status = "overflow"
            if regions or link.failed:
                name = link.name or "app"
                images.append(
                    Image(name, ROLES.get(name, "app"), link.board, None, status, regions)
                )
        return images


def _is_cut_off(rest: str) -> bool:
    """Whether what follows a row's figures is the start of more figures, or spliced-in output."""
    return not re.match(r"\s*[A-Za-z(,]", rest)
