"""The one cache: results that are dear to work out, kept in a build directory.

A result is used again only if three things are the same as when it was kept:

- our own code and data files, and the Python and the libraries that run them;
- the question, which holds the values that the result was given;
- everything that it observed (`base/observed.py`), such as the content of each file that it read.

A file of the cache is text. Its first line is a digest of the rest and of our code, the second is
an index, and then come the results as JSON. A file that is damaged, unreadable or from other code
counts as empty, and one that cannot be written is not kept.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

from ..base import observed
from ..base.dataclasses import dataclass
from ..base.errors import InputError, WriteError
from ..base.files import write_atomic
from ..records.serial import from_data, to_json

T = TypeVar("T")

_PACKAGE = Path(__file__).parents[1]


def _files_under(folder: Path | str) -> Iterator[os.DirEntry[str]]:
    for entry in os.scandir(folder):
        if not entry.is_dir():
            yield entry
        elif entry.name != "__pycache__":
            yield from _files_under(entry.path)


def package_folders() -> list[Path]:
    """For a build tool to watch. pip and git replace files, which changes their folders' times."""
    return sorted({Path(entry.path).parent for entry in _files_under(_PACKAGE)})


@cache
def _own_code() -> str:
    """Changes with any file of this package, since a checkout changes without a new version.

    Every build pays for this, so the files are not read. Python trusts their sizes and times for
    its own bytecode too. Installing or removing a library changes the time of its folder.
    """
    paths = sorted(entry.path for entry in _files_under(_PACKAGE))
    paths += (path for path in sys.path if path.endswith(("site-packages", "dist-packages")))
    states = []
    for path in paths:
        with contextlib.suppress(OSError):
            status = os.stat(path)
            states.append((status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    home = os.path.expanduser("~")  # Results have `~` in its place.
    return _digest((sys.version, os.environ.get("PYTHONPATH"), home, states))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


@dataclass(frozen=True)
class _KeptResult:
    observations: observed.Observations
    text: str


class ResultCache(NamedTuple):
    """With no folder, every result is worked out and none is kept."""

    folder: Path | None = None
    may_read: bool = True
    may_write: bool = False

    def open(self, name: str, setting: object = ()) -> CacheFile:
        """`setting` counts as a part of each question that is put to the file."""
        is_used = self.may_read or self.may_write
        return CacheFile(self, self.folder / name if self.folder and is_used else None, setting)


NO_CACHE = ResultCache()


class CacheFile:
    """The results of one kind. `save` keeps those that were asked for, and drops the others."""

    def __init__(self, owner: ResultCache, path: Path | None, setting: object) -> None:
        self._path, self._setting = path, setting
        self.keeps = bool(path) and owner.may_write
        self._saved = self._load(path) if path and owner.may_read else {}
        self._asked: dict[str, _KeptResult] = {}
        self._ask_again = cache(observed.ask_again)

    def answer(
        self, question: object, work_out: Callable[[], T], record: type[T] | None = None
    ) -> T:
        """The kept result, or else that of `work_out`, which is a `record` or else plain JSON.

        `question` holds all that `work_out` depends on, other than what it observes while it runs.
        Its `repr` has to show its whole value.
        """
        if not (self._saved or self.keeps):
            return work_out()
        key = _digest(question)
        if entry := self._current(key):
            with contextlib.suppress(InputError):  # A value that the record's reader refuses.
                data = json.loads(entry.text)
                result = from_data(record, data, Path()) if record else cast(T, data)
                observed.replay(entry.observations)
                self._asked[key] = entry
                return result
        if not self.keeps:
            return work_out()
        with observed.recording() as observations:
            result = work_out()
        self._asked[key] = _KeptResult(
            observations, to_json(result) if record else json.dumps(result)
        )
        return result

    def has(self, question: object) -> bool:
        return self._current(_digest(question)) is not None

    def json_of(self, question: object) -> str | None:
        """The text of an answer that was given, if it was read or will be kept."""
        entry = self._asked.get(_digest(question))
        return entry.text if entry else None

    def save(self) -> None:
        if not (self._path and self.keeps) or self._asked == self._saved:
            return
        index = [(key, entry.observations, len(entry.text)) for key, entry in self._asked.items()]
        texts = "".join(entry.text for entry in self._asked.values())
        body = f"{json.dumps(index)}\n{texts}".encode()
        with contextlib.suppress(WriteError):
            write_atomic(self._path, b"\n".join((self._seal(body), body)))

    def _current(self, key: str) -> _KeptResult | None:
        entry = self._saved.get(key)
        if entry and all(self._ask_again(q) == seen for q, seen in entry.observations.items()):
            return entry
        return None

    def _seal(self, body: bytes) -> bytes:
        return _digest((_own_code(), self._setting, hashlib.sha256(body).digest())).encode()

    def _load(self, path: Path) -> dict[str, _KeptResult]:
        try:  # Not through `base/files.py`, because the cache is no input of a result.
            content = path.read_bytes() if path.is_file() else b""
        except OSError:
            return {}
        seal, _, body = content.partition(b"\n")
        if not body or seal != self._seal(body):
            return {}
        index, _, texts = body.decode().partition("\n")
        entries, start = {}, 0
        for key, observations, length in json.loads(index):
            entries[key] = _KeptResult(observations, texts[start : start + length])
            start += length
        return entries
