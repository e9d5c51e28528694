"""Reading files within a size limit and in any encoding, and writing them without loss."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import IO

from . import observed
from .errors import InputError, WriteError
from .text import decode

MAX_FILE_BYTES = 1 << 30
"""The largest file that is read whole. Debug ELFs of large firmware are about 100 MiB."""


class Inputs:
    """The files that a command works from, none of which its outputs may replace."""

    def __init__(self, named: Iterable[Path] = ()) -> None:
        self.named = set(named)
        """Known before the work starts."""
        self.read: set[Path] = set()


_inputs: ContextVar[Inputs | None] = ContextVar("inputs", default=None)


@contextlib.contextmanager
def keeping(inputs: Inputs) -> Iterator[None]:
    """Within the block, `refuse_to_replace` knows these inputs and each file that is read."""
    token = _inputs.set(inputs)
    try:
        yield
    finally:
        _inputs.reset(token)


def refuse_to_replace(*outputs: Path, is_refresh: bool = False) -> None:
    """Raise if an output is an input, by any name or link. A refresh may read what it renews."""
    if not (inputs := _inputs.get()):
        return
    protected = inputs.named if is_refresh else inputs.named | inputs.read
    for output in filter(os.path.isfile, outputs):
        for path in protected:
            if os.path.isfile(path) and output.samefile(path):
                cause = f"writing it would overwrite the input {path}"
                raise WriteError(output, f"{cause}; choose another place for the output")


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """The content of a regular file, or an InputError."""
    if inputs := _inputs.get():
        inputs.read.add(path)
    content = None
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(path, "is not a regular file")
        if status.st_size > limit:
            raise InputError(path, f"is larger than the limit of {limit >> 20} MiB")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from error
    finally:
        observed.note_content(path, content)
    return content


def sha256_of(path: Path) -> str:
    return hashlib.sha256(read_bytes(path)).hexdigest()


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """A text file in any encoding, with every line ending turned into a newline."""
    return decode(read_bytes(path, limit))


def read_optional(path: Path | None) -> str:
    """The text of a file that only adds detail; empty if it is absent or unreadable."""
    try:
        return read_text(path) if path else ""
    except InputError:
        return ""


def write_atomic(path: Path, content: str | bytes | Iterable[str]) -> None:
    """Replace `path` in one step, so that a failure leaves the old file whole."""
    parts = [content] if isinstance(content, (str, bytes)) else content
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("wb") as file:
            for part in parts:
                file.write(part.encode("utf-8", "replace") if isinstance(part, str) else part)
        os.replace(temporary, path)
    except OSError as error:
        raise WriteError(path, f"cannot be written: {error.strerror or error}") from error
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def lock(file: IO[bytes], *, wait: bool = True) -> None:
    """Hold an open file until it is closed or the process ends. Raises OSError if that fails."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(file.fileno(), msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Take turns with the other processes that lock `path`, where the file system can."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            path.parent.mkdir(exist_ok=True)
            lock(stack.enter_context(path.open("ab")))
        yield
