"""What tells a build from the others of its commit, in words that are the same on every machine."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from ..base import observed
from ..readers.cmake_cache import read_cmake_cache
from .image_files import ImageFiles
from .zephyr_folders import top_of

_CHOICES = (
    *("SHIELD", "CACHED_SHIELD", "SNIPPET", "CACHED_SNIPPET", "FILE_SUFFIX", "CONF_FILE"),
    *("EXTRA_CONF_FILE", "OVERLAY_CONFIG", "EXTRA_DTC_OVERLAY_FILE", "CMAKE_BUILD_TYPE"),
)
_USUAL_FILE = re.compile(r"(^|/)((boards|socs)/[^/]+|(prj|sysbuild)\.conf|app\.overlay)$")


def is_usual_file(path: str, suffix: str = "") -> bool:
    """Whether Zephyr would pick this configuration file or overlay without being told."""
    path = path.replace("\\", "/")
    return bool(_USUAL_FILE.search(path.replace(f"_{suffix}.", ".") if suffix else path))


def identity_of(files: ImageFiles) -> tuple[str | None, str | None]:
    """The `application` and the `variant` of the build that an image is part of."""
    own = files.parent or files
    if not own.build_dir:
        return None, None
    top = top_of(own.build_dir)
    cache = own.cache if top == own.build_dir else read_cmake_cache(top)
    folder = application_in(cache)
    return (_within_repository(folder) if folder else None), _variant(cache)


def application_in(cache: Mapping[str, str]) -> Path | None:
    names = ("APP_DIR", "APPLICATION_SOURCE_DIR", "CMAKE_HOME_DIRECTORY")
    return next((Path(cache[name]) for name in names if cache.get(name)), None)


def _within_repository(folder: Path) -> str | None:
    if not observed.is_dir(folder):
        return None
    folder = Path(observed.real_path(folder))
    top = next((p for p in (folder, *folder.parents) if observed.exists(p / ".git")), None)
    return folder.relative_to(top).as_posix() if top else None


def _variant(cache: Mapping[str, str]) -> str | None:
    if named := cache.get("MEMREPORT_VARIANT") or cache.get("TC_NAME"):
        return named
    suffix = cache.get("FILE_SUFFIX", "")
    values = (value.strip() for name in _CHOICES for value in cache.get(name, "").split(";"))
    chosen = (re.split(r"[/\\]", v)[-1] for v in values if v and not is_usual_file(v, suffix))
    return "+".join(dict.fromkeys(chosen)) or None
