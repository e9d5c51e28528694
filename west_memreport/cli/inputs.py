"""Turning a command's INPUT into a report."""

from __future__ import annotations

import sys
from pathlib import Path

from ..base.errors import InputError
from ..base.revisions import revision_in
from ..base.settings import Settings
from ..pipeline.analyzer import analyze_baseline, applications_of, files_of
from ..records.report import Report
from ..running.recorded import analyze, read_recorded
from .console import progress


def load(path: Path, settings: Settings | None = None) -> Report:
    """`analyze`, with progress for a folder of builds and `-` for standard input."""
    if str(path) != "-":
        return analyze(path, settings, progress)
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        with copy.open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
        try:
            return analyze(copy, settings)
        except InputError as error:
            raise InputError("standard input", error.cause, error.line) from error


def load_beside(path: Path, other_path: Path, other: Report) -> Report:
    """`load`, as the baseline of `other`. Of `git:REV`, only the builds that stand for its own."""
    if revision_in(path) is None:
        return load(path)
    return analyze_baseline(path, other, files_of(other_path, other).values(), read_recorded)


def load_for_diff(path: Path, other_path: Path, other: Report) -> Report:
    """As `load_beside`. A diff gives no verdict, so the nearest record will do, with a warning."""
    if (revision := revision_in(path)) is None:
        return load(path)
    from ..running.history.revisions import read_revision

    applications = applications_of(files_of(other_path, other).values())
    return read_revision(revision, other, applications, to_judge=False)


def load_both(old: Path, new: Path) -> tuple[Report, Report]:
    if revision_in(old) is None:
        before = load(old)
        return before, load_for_diff(new, old, before)
    after = load(new)
    return load_for_diff(old, new, after), after
