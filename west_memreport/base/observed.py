"""Looking at files and the environment in a way that the cache can repeat.

A kept result is good only while all that it was worked out from is the same. So code that goes into
one reads files through `base/files.py`, and asks its other questions here. Each answer is noted,
and the cache asks again before it trusts the result. That a file was missing is an answer too.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

Observations = dict[str, str]
"""Answers by question. A question is the name of a probe, a space, and what it looks at."""

_UNSTEADY = "changed meanwhile"
"""No probe gives this answer, so a result that saw two states of one file is never used again."""
_recording: ContextVar[Observations | None] = ContextVar("recording", default=None)
_PROBES: dict[str, Callable[[str], Any]] = {}


@contextlib.contextmanager
def recording() -> Iterator[Observations]:
    """Collects what the block observes. An enclosing recording gets it as well."""
    seen: Observations = {}
    token = _recording.set(seen)
    try:
        yield seen
    finally:
        _recording.reset(token)
        replay(seen)


def replay(observations: Observations) -> None:
    """Note that the work in progress uses a result that was made from these."""
    if (seen := _recording.get()) is not None:
        for question, answer in observations.items():
            if seen.setdefault(question, answer) != answer:
                seen[question] = _UNSTEADY


def ask_again(question: str) -> str:
    probe, _, subject = question.partition(" ")
    return repr(_PROBES[probe](subject))


def memoised(function: Callable[[str], T]) -> Callable[[str], T]:
    """As `functools.cache`, which would hide from a recording all but the first call."""
    results: dict[str, tuple[T, Observations | None]] = {}

    def call(argument: str) -> T:
        if _recording.get() is None:
            if argument not in results:
                results[argument] = (function(argument), None)
        elif argument in results and (seen := results[argument][1]) is not None:
            replay(seen)
        else:
            with recording() as seen:
                results[argument] = (function(argument), seen)
        return results[argument][0]

    return call


def note_content(path: Path | str, content: bytes | None) -> None:
    """For the functions that read files. `content` is None if the file could not be read."""
    if _recording.get() is not None:
        replay({f"content {path}": repr(None if content is None else _digest(content))})


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _content(path: str) -> str | None:
    try:
        return _digest(Path(path).read_bytes()) if os.path.isfile(path) else None
    except OSError:
        return None


def _names(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []


def _matches(folder_and_pattern: str) -> list[str]:
    folder, _, pattern = folder_and_pattern.rpartition("\0")
    return [str(path) for path in sorted(Path(folder).glob(pattern))]


class SizeAndTime(NamedTuple):
    size: int
    time: int
    """Of the last change, in nanoseconds."""


def _size_and_time(path: str) -> SizeAndTime | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return SizeAndTime(status.st_size, status.st_mtime_ns)


def _probe(name: str, look: Callable[[str], T]) -> Callable[[Path | str], T]:
    _PROBES[name] = look

    def observe(subject: Path | str) -> T:
        answer = look(str(subject))
        if _recording.get() is not None:
            replay({f"{name} {subject}": repr(answer)})
        return answer

    return observe


_PROBES["content"] = _content
is_file = _probe("is_file", os.path.isfile)
is_dir = _probe("is_dir", os.path.isdir)
exists = _probe("exists", os.path.exists)
real_path: Callable[[Path | str], str] = _probe("real_path", os.path.realpath)
names_in = _probe("names_in", _names)
"""Sorted; empty if the folder cannot be listed."""
size_and_time = _probe("size_and_time", _size_and_time)
"""None if there is no such file."""
variable: Callable[[str], str | None] = _probe("variable", os.environ.get)
"""Of the environment."""
_glob = _probe("glob", _matches)


def glob(folder: Path, pattern: str) -> list[Path]:
    """Sorted."""
    return [Path(path) for path in _glob(f"{folder}\0{pattern}")]
