"""Whether a build is that of the commit that is checked out."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from ...base.files import read_optional
from ...builds.failure import mtime
from ...builds.image_files import ImageFiles
from ...readers.compile_commands import read_compile_commands
from ...readers.ninja_deps import read_ninja_paths
from ..staleness import is_up_to_date
from .git import Repository

# Where Ninja's and Make's files name what a build depends on.
_NINJA = ("build.ninja", "CMakeFiles/*.ninja", "**/*.d")
_MAKE = ("CMakeFiles/Makefile.cmake", "**/build.make", "**/compiler_depend.make", "**/*.d")
_WORD = re.compile(r'"[^"\n]*"|(?:[$\\][ :]|:(?=[/\\])|[^\s":|])+')
_ESCAPE = re.compile(r"[$\\]([ :$])")


class Freshness:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository

    @cached_property
    def _changed(self) -> list[str]:
        status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no")
        return [row[3:] for row in self._repository.names(*status, "--ignore-submodules=untracked")]

    @cached_property
    def _untracked(self) -> list[str]:
        return self._repository.names("ls-files", "-z", "--others", "--exclude-standard")

    @cached_property
    def _times(self) -> dict[str, int]:
        names = self._repository.names("ls-files", "-z", "--recurse-submodules")
        return {name: mtime(self._repository.top / name) for name in names}

    def doubts(self, images: Sequence[ImageFiles]) -> dict[str, str]:
        """The marks that a record of this build deserves, each with its reason."""
        builds = [_BuildFolder(files) for files in images if not files.parent and files.has_run]
        doubts = {}
        if self._changed:
            doubts["dirty"] = f"{self._changed[0]} has uncommitted changes"
        if not builds or not all(build.is_in_place for build in builds):
            return {**doubts, "unverified": "it is not a build directory where it was made"}
        for build in builds:
            if name := next(self._inputs_among(self._untracked, build), None):
                doubts.setdefault("dirty", f"the build uses {name}, which is not committed")
            if reason := self._why_stale(build):
                doubts.setdefault("stale", reason)
        return doubts

    def _inputs_among(self, names: Sequence[str], build: _BuildFolder) -> Iterator[str]:
        top, generated = self._repository.top, build.folder.parent
        if not (generated / "domains.yaml").is_file():
            generated = build.folder
        for name in names:
            if name.rpartition("/")[2] in build.inputs:
                path = top / name
                if not path.is_relative_to(generated) and build.uses(path):
                    yield name

    def _why_stale(self, build: _BuildFolder) -> str | None:
        files = build.files
        built = mtime(files.elf or files.map)
        if not built:  # It failed before the link, at a time that only our note tells.
            built = mtime(files.state_dir)
        newer = [name for name, time in self._times.items() if time > built]
        suspects = [f"{name} is newer than the build" for name in self._inputs_among(newer, build)]
        for compilation in read_compile_commands(build.folder):
            source = Path(compilation.directory, compilation.source)
            if not Path(os.path.realpath(source.parent)).is_relative_to(build.folder):
                if not (time := mtime(source)):
                    suspects.append(f"{source} is gone")
                elif time > built:
                    suspects.append(f"{source} is newer than the build")
        # A newer file can leave the link as it is, which only the build tool knows.
        return suspects[0] if suspects and not is_up_to_date(files) else None


class _BuildFolder:
    def __init__(self, files: ImageFiles) -> None:
        self.files = files
        self.folder = Path(os.path.realpath(files.build_dir or ""))
        made_in = files.cache.get("CMAKE_CACHEFILE_DIR")
        self.is_in_place = bool(made_in) and Path(os.path.realpath(made_in or "")) == self.folder
        self._is_ninja = "Ninja" in files.cache.get("CMAKE_GENERATOR", "")

    @cached_property
    def inputs(self) -> dict[str, set[str]]:
        """The paths that the build's rules mention, by file name."""
        patterns = _NINJA if self._is_ninja else _MAKE
        texts = (read_optional(file) for pattern in patterns for file in self.folder.glob(pattern))
        words = {word.strip('"') for text in texts for word in _WORD.findall(text)}
        inputs: dict[str, set[str]] = {}
        for path in (*(_ESCAPE.sub(r"\1", word) for word in words), *read_ninja_paths(self.folder)):
            inputs.setdefault(re.split(r"[/\\]", path)[-1], set()).add(path)
        return inputs

    def uses(self, path: Path) -> bool:
        real = os.path.realpath(path)
        return any(os.path.realpath(self.folder / p) == real for p in self.inputs[path.name])
