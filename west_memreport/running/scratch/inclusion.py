"""Making one image's build run a CMake file, from the command line alone."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path

from ...base.files import write_atomic

# Sysbuild keeps CMake's own variables from its images, but it does give each its MODULE_EXT_ROOT.
# Zephyr reads this file before it has any targets, so the script waits for the application's end.
_GLUE = """\
# Written by `memreport shrink --moves`, for MODULE_EXT_ROOT.
if(NOT CMAKE_SCRIPT_MODE_FILE)
  cmake_language(EVAL CODE
    "cmake_language(DEFER CALL include [==[${{CMAKE_CURRENT_LIST_DIR}}/../../{script}]==])")
endif()
"""


class Inclusion:
    """`cache` is that of the whole build. `folder` is the image's in a sysbuild, and else empty."""

    def __init__(self, cache: Mapping[str, str], folder: str) -> None:
        self._is_sysbuild = bool(folder)
        project = cache.get("CMAKE_PROJECT_NAME", "")
        self._variable = (
            f"{folder}_MODULE_EXT_ROOT" if folder else f"CMAKE_PROJECT_{project}_INCLUDE"
        )
        self._given = cache.get(self._variable, "")

    def displaced(self) -> str | None:
        """The file that the build includes now, and that the script then has to include."""
        return None if self._is_sysbuild else self._given or None

    def write(self, script: Path, text: str) -> None:
        write_atomic(script, text)
        if self._is_sysbuild:
            name = "".join(f"\\{c}" if c in '"$\\' else c for c in script.name)
            write_atomic(_root(script) / "modules/modules.cmake", _GLUE.format(script=name))

    def argument(self, script: Path, twin: Callable[[str], str] = str) -> str:
        """`twin` leads from a folder of the user's to the one that this build uses for it."""
        if not self._is_sysbuild:
            return f"-D{self._variable}={script.as_posix()}"
        roots = [*map(twin, filter(None, self._given.split(";"))), _root(script).as_posix()]
        return f"-D{self._variable}={';'.join(dict.fromkeys(roots))}"


def _root(script: Path) -> Path:
    return script.with_suffix("")
