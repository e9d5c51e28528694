"""The spelling of `git:REV` as an input. `running/history/` reads what was recorded for one."""

from __future__ import annotations

from pathlib import Path

from .errors import InputError

PREFIX = "git:"


class NoRecordError(InputError):
    """Nothing has been recorded that could stand for a revision."""


def revision_in(path: Path) -> str | None:
    """The REV of `git:REV`, unless a file has that name."""
    text = path.as_posix()
    return text.removeprefix(PREFIX) if text.startswith(PREFIX) and not path.exists() else None
