"""Which folders are Zephyr builds, and how those of one build hang together.

A name alone proves nothing: projects have a `domains.yaml` or a `zephyr/.config` of their own.
"""

from __future__ import annotations

from pathlib import Path

from ..base import observed
from ..base.errors import InputError
from ..base.files import read_optional
from ..readers.cmake_cache import read_cmake_cache
from ..readers.kconfig import read_config
from .state import CONFIGURED

_MAX_NESTING = 4  # The deepest child image, b0n, is at 2.


def is_zephyr_build(path: Path) -> bool:
    """Whether `path` is a Zephyr build directory, or holds the link's files kept from one."""
    folder = path / "zephyr"
    has_targets = observed.is_dir(path / CONFIGURED / "targets")
    if has_targets and "ZEPHYR_BASE" not in read_cmake_cache(path):
        return False  # Plain CMake, whatever its targets and folders are called.
    if _has_any(folder, "zephyr.elf", "zephyr.map", "zephyr_pre0.map"):
        return True
    if observed.is_file(path / "CMakeCache.txt"):
        return _has_any(folder, ".config", "zephyr.dts") or (
            observed.is_file(path / "zephyr_modules.txt") and not is_sysbuild(path)
        )
    kernel = read_config(folder / ".config").get("CONFIG_KERNEL_BIN_NAME")
    return bool(kernel) and _has_any(folder, f"{kernel}.elf", f"{kernel}.map")


def _has_any(folder: Path, *names: str) -> bool:
    return any(observed.is_file(folder / name) for name in names)


def is_sysbuild(path: Path) -> bool:
    """Whether `path` has what only sysbuild makes. Files kept from one may lack that."""
    return observed.is_dir(path / "_sysbuild")


def _zephyr_builds_in(path: Path) -> list[Path]:
    folders = (folder.parent for folder in observed.glob(path, "*/zephyr"))
    return [folder for folder in folders if is_zephyr_build(folder)]


def read_domains(path: Path) -> list[str]:
    """The names of a sysbuild's images, the main application first; none for another folder."""
    file = path / "domains.yaml"
    if not observed.is_file(file):
        return []
    certain = is_sysbuild(path)
    builds = set() if certain else {folder.name for folder in _zephyr_builds_in(path)}
    if not (certain or builds):
        return []
    try:
        names = _names_in(file)
    except InputError:
        if certain:
            raise
        return []
    return names if certain or builds.intersection(names) else []


def _names_in(file: Path) -> list[str]:
    from ..readers.yaml_nodes import read_yaml

    try:
        data = read_yaml(file)
        names = dict.fromkeys(Path(domain["name"]).name for domain in data["domains"])
        return sorted(names, key=lambda name: name != data["default"])
    except (InputError, LookupError, TypeError) as error:
        raise InputError(file, "is not sysbuild's list of domains") from error


def _is_child(folder: Path) -> bool:
    """Whether the nRF Connect SDK builds `folder` as a child image of the build around it."""
    parent = folder.parent
    if not is_zephyr_build(parent) or not is_zephyr_build(folder):
        return False
    # A child that has been switched off leaves its folder behind, but not its target.
    if targets := read_optional(parent / "CMakeFiles" / "TargetDirectories.txt"):
        return f"/{folder.name}_subimage.dir" in targets
    if cache := read_cmake_cache(folder):
        return cache.get("IMAGE_NAME") == folder.name
    return "CONFIG_PARTITION_MANAGER_ENABLED" in read_config(parent / "zephyr" / ".config")


def _with_children(build_dir: Path, depth: int = 0) -> list[Path]:
    children = filter(_is_child, _zephyr_builds_in(build_dir)) if depth < _MAX_NESTING else ()
    return [build_dir, *(f for child in children for f in _with_children(child, depth + 1))]


def image_folders(build_dir: Path) -> list[Path]:
    """The build directory of each Zephyr image in a build, the main application's first."""
    if domains := read_domains(build_dir):
        # The paths in domains.yaml go stale when the directory moves; the names do not.
        return [build_dir / name for name in domains]
    return _with_children(build_dir) if is_zephyr_build(build_dir) else []


def enclosing_builds(build_dir: Path) -> list[Path]:
    """`build_dir`, then each build that it is a domain or a child image of, going outwards."""
    if build_dir.name in read_domains(build_dir.parent):
        return [build_dir, build_dir.parent]
    if build_dir.name and _is_child(build_dir):
        return [build_dir, *enclosing_builds(build_dir.parent)]
    return [build_dir]


def top_of(build_dir: Path) -> Path:
    """The build that a directory is a domain or a child image of, or else that directory."""
    return enclosing_builds(build_dir)[-1]
