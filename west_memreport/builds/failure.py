"""The note that marks an image's build as failed, so that an older ELF is not taken for it."""

from __future__ import annotations

import contextlib
from pathlib import Path

from ..base.dataclasses import dataclass
from ..base.files import read_optional, write_atomic
from .state import FAILED, budget_stamps


@dataclass(frozen=True)
class Failure:
    map_name: str | None
    """The map that the failed link wrote, if it got that far."""
    errors: str


def mtime(path: Path | None) -> int:
    """In nanoseconds; 0 if there is no such file."""
    try:
        return path.stat().st_mtime_ns if path else 0
    except OSError:
        return 0


def record_failure(state_dir: Path, failure: Failure) -> None:
    write_atomic(state_dir / FAILED, f"{failure.map_name or ''}\n{failure.errors}")
    # Without its stamp the budget step runs in the next build that succeeds, even one that has
    # nothing to link, and clears the note.
    for stamp in budget_stamps(state_dir):
        with contextlib.suppress(OSError):
            stamp.unlink()


def clear_failure(state_dir: Path) -> None:
    with contextlib.suppress(OSError):
        (state_dir / FAILED).unlink()


def read_failure(state_dir: Path, later_than: int) -> Failure | None:
    """The note, unless it is older than `later_than`: a link has run since."""
    note = state_dir / FAILED
    if not note.is_file() or mtime(note) < later_than:
        return None
    map_name, _, errors = read_optional(note).partition("\n")
    return Failure(Path(map_name).name or None, errors)
