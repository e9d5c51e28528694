"""What a build writes while CMake configures it, which no rule of the build shows."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from ...base.files import read_optional
from ...builds.failure import mtime
from ...builds.identity import application_in
from ...builds.zephyr_folders import read_domains
from ...readers.cmake_cache import read_cmake_cache
from .cmake_writes import CMakeWrites, WrittenPath
from .writes import has_changed, is_within, ninja_words, real

_NINJA_RULE = re.compile(r"^build (.*): RERUN_CMAKE (.*)", re.M)
_MAKE_LIST = r"^set\(CMAKE_MAKEFILE_{}\n(.*?)^  \)"


class Configuring:
    """`build_dir` is the user's. `scripts` are CMake files that other settings may bring in."""

    def __init__(self, build_dir: Path, scripts: Iterable[Path] = ()) -> None:
        self._scripts = list(scripts)
        self._top = real(build_dir)
        self._folders = [self._top, *(self._top / name for name in read_domains(build_dir))]

    @cached_property
    def _projects(self) -> list[tuple[Path, dict[str, str], list[Path]]]:
        """Each application with its settings, and the scripts that CMake read for it. Those of
        CMake and Zephyr write only in the build directory and in caches of their own."""
        projects = []
        for folder in self._folders:
            cache = {**read_cmake_cache(self._top), **(own := read_cmake_cache(folder))}
            application = real(str(application_in(own)))
            tools = [real(cache[name]) for name in ("CMAKE_ROOT", "ZEPHYR_BASE") if name in cache]
            read = (
                real(path)
                for path in _regeneration(folder)[1]
                if path.name == "CMakeLists.txt" or path.suffix == ".cmake"
            )
            scripts = [
                path
                for path in read
                if not path.is_relative_to(self._top)
                and (path.is_relative_to(application) or not is_within(path, tools))
            ]
            projects.append((application, cache, scripts))
        return projects

    @cached_property
    def _readings(self) -> list[CMakeWrites]:
        return [
            CMakeWrites(application, cache, os.environ).read(
                [*scripts, *(s for s in self._scripts if s.is_relative_to(application))]
            )
            for application, cache, scripts in self._projects
        ]

    @property
    def may_write_anywhere(self) -> bool:
        return any(reading.may_write_anywhere for reading in self._readings)

    @cached_property
    def written(self) -> set[Path]:
        """Outside the build directory. It includes what a program was handed and has changed since
        CMake first ran."""
        paths = {real(path) for folder in self._folders for path in _regeneration(folder)[0]}
        began = min(map(mtime, self._top.glob("CMakeFiles/*/CMakeSystem.cmake")), default=0)
        for reading in self._readings:
            paths.update(place.path for place in reading.places)
            paths.update(path for path in reading.operands if began and _is_made(path, began))
        return {path for path in paths if not path.is_relative_to(self._top)}

    def foreseen(
        self, twin: Callable[[str], str], settings: Mapping[str, str], env: Mapping[str, str]
    ) -> Iterator[WrittenPath]:
        """The places for a build with other settings, of the sources that `twin` leads to."""
        for application, _, scripts in self._projects:
            reading = CMakeWrites(Path(twin(str(application))), settings, env)
            yield from reading.read(Path(twin(str(script))) for script in scripts).places


def _is_made(path: Path, since: int) -> bool:
    is_program = path.suffix in (".py", ".sh", ".cmake") or shutil.which(str(path))
    return not is_program and has_changed(path, since)


def _regeneration(folder: Path) -> tuple[list[Path], list[Path]]:
    """The outputs and the inputs of the rule that runs CMake again."""
    if rule := _NINJA_RULE.search(read_optional(folder / "build.ninja")):
        outputs, inputs = map(ninja_words, rule.groups())
    else:
        text = read_optional(folder / "CMakeFiles" / "Makefile.cmake")
        outputs, inputs = (
            re.findall(r'"(.*)"', "".join(re.findall(_MAKE_LIST.format(name), text, re.M | re.S)))
            for name in ("PRODUCTS", "DEPENDS")
        )
    return [folder / name for name in outputs], [folder / name for name in inputs]
