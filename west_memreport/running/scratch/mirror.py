"""A copy of an application whose build writes among its sources, for a scratch build to use."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from ...base.errors import InputError, MemreportError
from .git_directory import borrow
from .writes import is_within, real


class Mirror:
    """The application is copied. The folders around it, up to `top`, are made of links, so that a
    path such as `../common` still leads to its file. Nothing that is `written` is behind a link,
    and each repository on the way has a git directory of its own."""

    def __init__(self, application: Path, top: Path, path: Path, written: Iterable[Path]) -> None:
        self._application, self.top, self.path = application, top, path
        self._written = {place for place in written if not application.is_relative_to(place)}
        self._holders = {p for place in (application, *self._written) for p in place.parents}

    def twin(self, path: str) -> str:
        if not (os.path.isabs(path) and is_within(real(path), [self._application])):
            return path
        place = self.path / real(path).relative_to(self.top)
        return place.as_posix() if os.path.lexists(place) else path

    def make(self) -> None:
        """Files keep their times, so that a scratch build that is used again stays incremental."""
        shutil.rmtree(self.path, ignore_errors=True)
        self._fill(self.top, self.path)

    def _fill(self, folder: Path, place: Path) -> None:
        place.mkdir(parents=True)
        for entry in folder.iterdir():
            copy = place / entry.name
            is_own = is_within(entry, (self._application, *self._written))
            if entry.name == ".git":
                # If git is missing or refuses the original, the build gets no answer there either.
                with contextlib.suppress(InputError, FileNotFoundError):
                    borrow(folder, place, with_index=True)
                continue
            if self.path.is_relative_to(entry) and entry not in self._holders:
                continue
            if entry.is_dir() and _is_output_of_a_build(entry) and entry not in self._holders:
                continue
            if entry.is_symlink() and is_own:
                copy.symlink_to(self._target_of(entry), entry.is_dir())
            elif entry.is_file() and is_own:
                shutil.copy2(entry, copy)
            elif entry.is_dir() and (entry in self._holders or (is_own and _is_source(entry))):
                self._fill(entry, copy)
            else:
                self._link(copy, entry)

    def _target_of(self, link: Path) -> Path:
        target = real(link)
        return self.path / target.relative_to(self.top) if is_within(target, [self.top]) else target

    def _link(self, copy: Path, entry: Path) -> None:
        try:
            copy.symlink_to(entry, entry.is_dir())
        except OSError as error:
            raise MemreportError(
                f"{self._application} writes among its sources, so a scratch build needs a copy "
                f"with symbolic links; on Windows, turn on Developer Mode: {error.strerror}"
            ) from error


def _is_output_of_a_build(folder: Path) -> bool:
    return os.path.isfile(folder / "CMakeCache.txt") or folder.name.startswith("twister-out")


def _is_source(folder: Path) -> bool:
    """Not a Python environment, a Zephyr or an SDK in the application."""
    marks = ("pyvenv.cfg", "Kconfig.zephyr", "sdk_version")
    return not any((folder / name).exists() for name in marks)
