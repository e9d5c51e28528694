"""A copy of an application whose build writes among its sources, for a scratch build to use."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from ...base.errors import MemreportError
from ...base.files import read_optional
from ...readers.cmake_language import Command, parse_cmake, words_of
from .writes import is_within, real

_FILE_WRITERS = ("WRITE", "APPEND", "TOUCH", "REMOVE", "REMOVE_RECURSE", "MAKE_DIRECTORY")
_FILE_COPIERS = ("COPY_FILE", "RENAME", "DOWNLOAD", "CREATE_LINK")
_SOURCE_FOLDER = re.compile(r"\$\{\w*(SOURCE_DIR|LIST_DIR|APP_DIR)\}")
_READS_ONLY = re.compile(r"git|date|uname|whoami", re.I)


def written_while_configuring(application: Path, cmake_files: Iterable[Path]) -> Iterator[Path]:
    """Where among the sources these files may write. No rule of the build would show that. The
    application stands for any place in it."""
    values: dict[str, str] = {}
    for file in cmake_files:

        def expand(word: str, here: Path = file.parent) -> str:
            word = _SOURCE_FOLDER.sub(
                lambda match: (here if "CURRENT" in match[0] else application).as_posix(), word
            )
            return re.sub(r"\$\{(\w+)}", lambda match: values.get(match[1], match[0]), word)

        for command in _flat(parse_cmake(read_optional(file))):
            first, *rest = [word.strip('"') for word in words_of(command.arguments)] or [""]
            if command.name in ("set", "get_filename_component") and rest:
                values[first] = expand(rest[0])
            if command.name == "execute_process" and not _READS_ONLY.search("".join(rest[:1])):
                yield application
            places = rest[:1] if command.name == "configure_file" else []
            if command.name == "file":
                places = [b for a, b in pairwise(rest) if a in ("OUTPUT", "DESTINATION")]
                # Only these start a relative path at the sources.
                own = rest[:1] if first in _FILE_WRITERS else rest[1:2] * (first in _FILE_COPIERS)
                yield from (real(file.parent / w) for w in map(expand, own) if w[:1] != "$")
            yield from (real(word) for word in map(expand, places) if os.path.isabs(word))


def _flat(commands: Iterable[Command]) -> Iterator[Command]:
    for command in commands:
        yield command
        yield from _flat(command.body)


class Mirror:
    """The application is copied. The folders around it, up to `top`, are made of links, so that a
    path such as `../common` still leads to its file. Nothing that is `written` is behind a link."""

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
    """Not git's own folder, nor a Python environment, a Zephyr or an SDK in the application."""
    marks = ("pyvenv.cfg", "Kconfig.zephyr", "sdk_version")
    return folder.name != ".git" and not any((folder / name).exists() for name in marks)
