"""The temporary folder of a run, and clearing those of runs that were killed.

A run keeps a locked note in the repository's git directory, which names its folder. The system
lets go of a lock when its process ends in any way, so a note that can be locked is a dead run's.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ...base.files import lock
from .git import Repository

_PREFIX = "memreport-"


@contextlib.contextmanager
def run_folder(repository: Repository) -> Iterator[Path]:
    """A folder that goes after the block."""
    notes = repository.top / repository.run("rev-parse", "--git-common-dir") / "memreport-runs"
    for note in notes.glob(f"{_PREFIX}*"):
        _clear_if_dead(note)
    notes.mkdir(exist_ok=True)
    folder = Path(os.path.realpath(tempfile.mkdtemp(prefix=_PREFIX)))
    note = notes / folder.name
    try:
        with note.open("wb", buffering=0) as file:
            # Without a lock the note stays empty, and no other run takes this one for dead.
            with contextlib.suppress(OSError):
                lock(file)
                file.write(os.fsencode(folder))
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        with contextlib.suppress(OSError):
            note.unlink()


def _clear_if_dead(note: Path) -> None:
    with contextlib.suppress(OSError):
        with note.open("r+b") as file:
            lock(file, wait=False)
            folder = Path(os.fsdecode(file.read()))
        if folder.name == note.name:
            shutil.rmtree(folder, ignore_errors=True)
            if not folder.exists():
                note.unlink()
