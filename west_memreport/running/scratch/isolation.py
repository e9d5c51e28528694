"""Keeping a scratch build from writing where the user's build does.

A scratch build takes the user's settings and environment, and any path in them may be a place for
output. Each such place gets a stand-in within the scratch build. What that cannot reach, such as a
path that a CMake file spells out, is found in the CMake files and in the rules before they run.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

from ...base.errors import MemreportError
from ...builds.state import QUIET
from ...readers.cmake_cache import read_cmake_cache
from .configuring import Configuring
from .git_directory import outside_a_hook
from .writes import Writes, is_within, real

_PATH_IN_TEXT = re.compile(r"""(?:(?<![^\s=,"'@])|(?<=-[A-Za-z]))(?:[A-Za-z]:)?/[^\s;,"'=]+""")
_OF_CMAKE = re.compile(r"CMAKE_\w+_OUTPUT_DIRECTORY\w*|(EXECUTABLE|LIBRARY)_OUTPUT_PATH")
_FOR_OUTPUT = re.compile(r"(^|_)(OUT(PUT)?|DEST(INATION)?|DEPLOY|ARTIFACTS?|CACHE)(DIR)?(_|$)")
_DOWNLOADS = "FETCHCONTENT_BASE_DIR"
_OF_THE_SHELL = ("PATH", "PWD", "OLDPWD", "HOME", "TMPDIR", "TEMP", "TMP", "VIRTUAL_ENV", "_")
_OF_AN_INPUT = ("CMakeLists.txt", "*Config.cmake", "*-config.cmake", "zephyr/module.yml", "include")
_MOST_FILES_COPIED = 2000
_ADVICE = (
    "name that place in a CMake variable that you set with -D, or put it below CMAKE_BINARY_DIR"
)


class TrespassError(MemreportError):
    """A scratch build would write among the user's files."""


class Isolation:
    """`twin` gives the place of a source in the copy of the sources that is built, if there is
    one. `downloads` may outlive the scratch build `ours`."""

    def __init__(
        self,
        theirs: Path,
        ours: Path,
        sources: Sequence[Path],
        twin: Callable[[str], str],
        downloads: Path,
        writes: Writes,
    ) -> None:
        self._theirs, self._ours, self._sources = real(theirs), ours, list(map(real, sources))
        self._twin, self._downloads, self._writes = cache(twin), downloads, writes
        self._configuring = Configuring(theirs)
        self._stand_ins: dict[Path, Path] = {}
        self._copies: dict[Path, Path] = {}

    def define(self, word: str) -> str:
        """An argument `-DNAME=VALUE`, with the user's places for output replaced."""
        name, _, value = word.removeprefix("-D").partition("=")
        return f"-D{name}={self.value(name, value)}"

    def value(self, name: str, value: str) -> str:
        if name == _DOWNLOADS:
            self._keep_downloads(Path(value))
            return self._downloads.as_posix()
        if _OF_CMAKE.fullmatch(name) and (os.path.isabs(value) or ".." in Path(value).parts):
            return self._stand_in(real(self._theirs / value), copied=False)
        return ";".join(self._in_text(name, part, anywhere=True) for part in value.split(";"))

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        def moved(name: str, value: str) -> str:
            parts = re.split(f"([;{os.pathsep}])", value)
            return "".join(self._in_text(name, part, anywhere=False) for part in parts)

        env = {n: v if n in _OF_THE_SHELL else moved(n, v) for n, v in outside_a_hook(env).items()}
        # Python and `git describe --dirty` would each leave something among the sources.
        return {**env, QUIET: "1", "PYTHONDONTWRITEBYTECODE": "1", "GIT_OPTIONAL_LOCKS": "0"}

    def is_written_while_configuring(self, text: str) -> bool:
        """Whether the user's build does so at this path or below it."""
        path = real(text)
        return os.path.isabs(text) and any(
            p.is_relative_to(path) for p in self._configuring.written
        )

    def _in_text(self, name: str, text: str, *, anywhere: bool) -> str:
        if os.path.isabs(text) and (" " not in text or os.path.isdir(os.path.dirname(text))):
            return self._path(name, text, anywhere)
        return _PATH_IN_TEXT.sub(lambda match: self._path(name, match[0], anywhere), text)

    def _path(self, name: str, text: str, anywhere: bool) -> str:
        """With `anywhere`, a name that says output counts outside the user's folders too."""
        path, slash = real(text), "/" * text.endswith("/")
        if path == self._theirs:
            return self._ours.as_posix() + slash
        if (twin := self._twin(text)) != text:
            return twin.rstrip("/") + slash
        if any(own.is_relative_to(path) for own in (self._theirs, *self._sources)):
            return text
        is_written = any(place.is_relative_to(path) for place in self._writes.likely)
        if self.is_written_while_configuring(text) and _files_to_copy(path) is not None:
            return self._stand_in(path, copied=True) + slash
        if _is_program_or_project(path) and not (is_written and os.path.isfile(path)):
            return text
        among_sources = is_within(path, self._sources)
        if (
            is_written
            or path.is_relative_to(self._theirs)
            or (_FOR_OUTPUT.search(name.upper()) and (anywhere or among_sources))
            or (among_sources and _is_vacant(path))
        ):
            return self._stand_in(path, copied=True) + slash
        return text

    def _stand_in(self, path: Path, *, copied: bool) -> str:
        if path.is_relative_to(self._theirs):
            place = self._ours / path.relative_to(self._theirs)
        else:
            key = hashlib.sha256(os.fsencode(path.parent)).hexdigest()[:8]
            place = self._ours / ".elsewhere" / key / path.name
        self._stand_ins[path] = place
        if copied:
            self._copies[path] = place
        return place.as_posix()

    def _keep_downloads(self, folder: Path) -> None:
        offline = read_cmake_cache(self._theirs).get("FETCHCONTENT_FULLY_DISCONNECTED", "")
        if offline.upper() not in ("ON", "1", "TRUE"):
            return
        for source in folder.glob("*-src"):
            if not (self._downloads / source.name).exists():
                shutil.copytree(source, self._downloads / source.name)

    def prepare(self) -> None:
        """Make the stand-ins. A place may hold inputs too, so it gets a copy of what is there."""
        for path, place in self._stand_ins.items():
            (place if path.is_dir() else place.parent).mkdir(parents=True, exist_ok=True)
        for path, place in self._copies.items():
            for file in _files_to_copy(path) or ():
                copy = place / file.relative_to(path)
                if file.is_dir():
                    copy.mkdir(parents=True, exist_ok=True)
                elif file.is_file() and real(file) not in self._writes.declared:
                    shutil.copy2(file, copy)

    def check_configuring(self, command: Sequence[str], env: Mapping[str, str], *own: Path) -> None:
        """Before `command` configures the scratch build. `own` is as for `check`."""
        ours = [real(folder) for folder in (self._ours, self._downloads, *own)]
        defines = (word[2:].partition("=") for word in command if word.startswith("-D"))
        settings = {name: value for name, _, value in defines}
        for place in self._configuring.foreseen(self._twin, settings, env):
            path = place.path
            is_shared = path in (path.parent, real(tempfile.gettempdir())) or path.is_char_device()
            if is_shared or is_within(path, ours):
                continue
            if place.exists():
                harms = not place.only_made
            else:
                # A module that has never written there is taken to have that branch switched off.
                is_copied = is_within(real(place.script), ours)
                harms = is_copied and is_within(path, (self._theirs, *self._sources))
            if harms:
                raise TrespassError(
                    f"a scratch build would write {path} while {place.script.name} configures; "
                    + _ADVICE
                )

    def check(self, *own: Path) -> None:
        """Once the scratch build is configured. `own` are further folders that it may write in."""
        ours = [real(folder) for folder in (self._ours, self._downloads, *own)]
        for path in sorted(Writes(self._ours).declared):
            is_theirs = is_within(path, (self._theirs, *self._sources))
            if (is_theirs or path in self._writes.declared) and not is_within(path, ours):
                raise TrespassError(
                    f"a scratch build would write {path}, as your own build does; {_ADVICE}"
                )


def _files_to_copy(path: Path) -> list[Path] | None:
    """None for a folder that is too large, or holds a build."""
    inside = list(islice(path.rglob("*"), _MOST_FILES_COPIED)) if path.is_dir() else [path]
    is_unfit = len(inside) == _MOST_FILES_COPIED or any(f.name == "CMakeFiles" for f in inside)
    return None if is_unfit else inside


def _is_vacant(path: Path) -> bool:
    return not os.path.exists(path) or (path.is_dir() and not any(path.iterdir()))


def _is_program_or_project(path: Path) -> bool:
    """Such an input finds its other parts by its own place, so a copy would not do."""
    if os.path.isdir(path):
        patterns = (*_OF_AN_INPUT, "*toolchain*.cmake", "bin/*gcc*", "bin/clang*", "sdk_version")
        return any(next(path.glob(pattern), None) for pattern in patterns)
    if os.path.isfile(path):
        is_script = path.suffix.lower() in (".cmake", ".py", ".sh", ".exe", ".bat")
        return is_script or (not path.suffix and os.access(path, os.X_OK))
    return path.name.endswith("-")  # The prefix of a compiler, as in CROSS_COMPILE.
