"""The two streams: results on stdout, and messages on stderr."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from ..base.messages import ERROR, INFO, WARNING, log
from ..records.notice import Notice
from ..render.document import printable


def _write(level: int, text: str) -> None:
    if level >= WARNING:
        text = f"memreport: {'error' if level >= ERROR else 'warning'}: {printable(text)}"
    encoding = sys.stderr.encoding or "ascii"
    print(text.encode(encoding, "replace").decode(encoding), file=sys.stderr, flush=True)


def replace_closed_streams() -> None:
    """Python has None for a stream that was closed at its start. What goes there is dropped, as
    `print` does, and the exit status still tells the verdict."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115


def configure_logging(level: int) -> None:
    log.write, log.least_level = _write, level


def collect_rarely() -> None:
    """A report makes many objects and next to no cycles, so looking for them is wasted time."""
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)  # Python would search once more as it exits.


def log_lines(text: str) -> None:
    """Log rendered text, a record a line."""
    for line in text.splitlines():
        log.info("%s", line)


def log_notices(notices: Iterable[Notice], *, name_images: bool = False) -> None:
    for notice in notices:
        prefix = f"{notice.image}: " if name_images and notice.image else ""
        log.warning("%s%s", prefix, notice.message)


def progress(done: int, total: int, what: str) -> None:
    """One line that rewrites itself on a terminal; elsewhere, about ten lines in all."""
    if log.least_level > INFO:
        return
    line = f"[{done}/{total}] {printable(what)}"
    if sys.stderr.isatty():
        print(f"\r{line[:78]}\x1b[K", end="\n" if done == total else "", file=sys.stderr)
        sys.stderr.flush()
    elif done == total or done % max(1, total // 10) == 0:
        log.info("%s", line)


def emit(text: str) -> None:
    """Write a result to stdout: UTF-8 when piped, whatever the locale."""
    if sys.stdout.isatty() or not hasattr(sys.stdout, "buffer"):
        sys.stdout.write(text)
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode("utf-8", "replace"))
    sys.stdout.flush()


def emit_path(path: Path) -> None:
    """Write a path for CMake or a shell, as the file system's bytes: on Windows, UTF-8."""
    if sys.stdout.isatty() or not hasattr(sys.stdout, "buffer"):
        print(path.as_posix())
    else:
        sys.stdout.buffer.write(os.fsencode(path.as_posix()) + b"\n")
    sys.stdout.flush()


def show_page(path: Path, *, open_it: bool = False) -> None:
    """Say where a report's page is, or its JSON if no page could be written."""
    if not path.is_file():
        path, open_it = path.with_suffix(".json"), False
    log.info("Report: %s", printable(os.path.abspath(path)))
    if open_it:
        import webbrowser

        if not webbrowser.open(path.resolve().as_uri()):
            log.warning("no browser was found; open %s yourself", path)
