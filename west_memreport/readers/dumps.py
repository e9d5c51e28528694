"""A console's lines, sorted into the dumps that `runtime/src/record.c` prints.

A record is `MEMREPORT/1 <dump>.<line> <kind> key=value ... *<CRC-32>`, anywhere in a line. Dumps
count up from 1 after each boot, and each holds the totals since that boot.
"""

from __future__ import annotations

import re
import zlib
from dataclasses import dataclass, field
from urllib.parse import unquote_plus

VERSION = 1
MAX_BOOTS = 1000
"""Beyond this many, the oldest are dropped."""
MAX_RECORDS = 10_000
"""Of one boot."""

_START = re.compile(r"MEMREPORT/(?=\d)")
_RECORD = re.compile(r"(MEMREPORT/(\d{1,9}) ([!-)+-~ ]{1,1000}?)) \*([0-9a-f]{8})")
_BODY = re.compile(r"(\d{1,10})\.(\d{1,10}) (\w+)((?: \w+=\S*)*)")
_NUMBER = re.compile(r"-?\d{1,20}")
_CRASH = re.compile(r"(?:ZEPHYR FATAL ERROR|ASSERTION FAIL|qemu: fatal:).{0,120}")
_BANNER = re.compile(r"\*\*\* Booting ")
_TEXTS = frozenset({"name", "backend", "device", "model", "board", "emulator", "kind"})
_REQUIRED = {
    "begin": (),
    "end": (),
    "span": ("name", "calls", "hz", "min", "max", "total", "change", "peak"),
    "stack": ("size", "at"),
    "heap": ("size", "used", "at"),
    "arena": ("name", "size", "used", "at"),
    "figure": ("name", "value"),
    "problem": ("kind", "count"),
}

Key = tuple[str | int | None, ...]


@dataclass(frozen=True)
class DumpRecord:
    kind: str
    texts: dict[str, str]
    numbers: dict[str, int]

    @property
    def key(self) -> Key:
        """What the record is about; a later dump's record with the same key replaces it."""
        if self.kind in ("stack", "heap"):
            return (self.kind, self.numbers["at"])
        if self.kind == "problem":
            return (self.kind, self.texts["kind"])
        return (self.kind, *map(self.texts.get, ("name", "backend", "device", "model")))

    @property
    def name(self) -> str | None:
        return self.texts.get("name")


@dataclass
class Boot:
    """The latest of everything that the firmware printed between two resets."""

    identity: DumpRecord | None = None
    """A `begin` or `end` record."""
    records: dict[Key, DumpRecord] = field(default_factory=dict)
    dump: int = 0
    line: int = -1
    ended: bool = False
    """The latest dump reached its end."""

    @property
    def firmware(self) -> int | None:
        return self.identity.numbers.get("sum") if self.identity else None


class DumpReader:
    """Feed it a console's lines; it keeps only the latest figures, however long they go on."""

    def __init__(self) -> None:
        self.boots: list[Boot] = []
        self.finished_dumps = 0
        self.other_versions: set[int] = set()
        self.crash: str | None = None
        """The first line that told of a crash."""
        self._unreadable = self._lost = 0
        self._previous = ""
        self._rebooted = False

    @property
    def damaged_lines(self) -> int:
        return self._lost + self._unreadable

    def feed(self, line: str) -> None:
        for start in _START.finditer(line):
            self._read(line, start.start())
        if _BANNER.search(line):
            self._rebooted, self._previous = True, ""
        if self.crash is None and (crash := _CRASH.search(line)):
            self.crash = crash[0].strip()

    def _read(self, line: str, start: int) -> None:
        match = _RECORD.match(line, start)
        if not match or zlib.crc32(match[1].encode()) != int(match[4], 16):
            self._unreadable += 1
        elif int(match[2]) != VERSION:
            self.other_versions.add(int(match[2]))
        elif match[0] != self._previous:  # Two log backends on one console print everything twice.
            self._previous = match[0]
            body = _BODY.fullmatch(match[3])
            if body and (record := _parse(body[3], body[4])):
                self._add(int(body[1]), int(body[2]), record)
            else:
                self._unreadable += 1

    def _add(self, dump: int, line: int, record: DumpRecord) -> None:
        boot = self.boots[-1] if self.boots else None
        is_identity = record.kind in ("begin", "end")
        if (
            boot is None
            or self._rebooted
            or (dump, line) <= (boot.dump, boot.line)
            or (is_identity and boot.firmware not in (None, record.numbers.get("sum")))
        ):
            boot = Boot()
            self.boots = [*self.boots[1 - MAX_BOOTS :], boot]
            self._rebooted = False
        # A damaged line leaves a gap in the numbering too, and so does one lost without trace.
        gap = line - boot.line - 1 if dump == boot.dump else line
        self._lost += max(gap, self._unreadable)
        self._unreadable = 0
        boot.dump, boot.line, boot.ended = dump, line, record.kind == "end"
        self.finished_dumps += boot.ended
        if is_identity:
            boot.identity = record
            if record.numbers.get("fatal") and self.crash is None:
                self.crash = "a fatal error"
        elif record.kind in _REQUIRED and (
            len(boot.records) < MAX_RECORDS or record.key in boot.records
        ):
            boot.records[record.key] = record


def _parse(kind: str, fields: str) -> DumpRecord | None:
    """Kinds and keys that a later library adds to this version are passed over."""
    record = DumpRecord(kind, {}, {})
    for key, _, value in (word.partition("=") for word in fields.split()):
        if key in _TEXTS:
            record.texts[key] = unquote_plus(value)
        elif _NUMBER.fullmatch(value):
            record.numbers[key] = int(value)
    present = record.texts.keys() | record.numbers.keys()
    return record if present.issuperset(_REQUIRED.get(kind, ())) else None
