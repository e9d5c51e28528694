"""CMake's `CMakeCache.txt`."""

from __future__ import annotations

import re
from pathlib import Path

from ..base.files import read_optional
from ..base.patterns import lazy_pattern

# Both start with a newline, because `^` is far slower to find.
_ENTRY = re.compile(r"\n([\w.+-]+):[A-Z]+=(.*)")
_MARKED_ENTRY = lazy_pattern(r"\n(//No help, variable specified.*\n)?([\w.+-]+):([A-Z]+)=")


def _text(build_dir: Path | None) -> str:
    return "\n" + read_optional(build_dir / "CMakeCache.txt" if build_dir else None)


def read_cmake_cache(build_dir: Path | None) -> dict[str, str]:
    """The cache's values by name; empty if there is no cache."""
    return dict(_ENTRY.findall(_text(build_dir)))


def names_given(build_dir: Path) -> set[str]:
    """The variables that, by CMake's own marks, came from a command line."""
    entries = _MARKED_ENTRY.findall(_text(build_dir))
    return {name for given, name, kind in entries if given or kind == "UNINITIALIZED"}
