"""`git:REV` as an input. Reading one starts git, so `pipeline/` is given its reader from here."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from ..base.settings import Settings
from ..pipeline import analyzer
from ..records.report import Report


def read_recorded(revision: str, like: Report | None, applications: Sequence[Path]) -> Report:
    """A `RevisionReader`. Every build is given it, and few call it, so its code loads late."""
    from .history.revisions import read_revision

    return read_revision(revision, like, applications)


def analyze(
    path: str | os.PathLike[str],
    settings: Settings | None = None,
    progress: analyzer.Progress | None = None,
) -> Report:
    """The report of a build directory, a folder of builds, an ELF, a map, a build log, a saved
    report or `git:REV`. Nothing is written. Raises MemreportError if the input cannot be used."""
    return analyzer.analyze(Path(path), settings, progress, read_revision=read_recorded)
