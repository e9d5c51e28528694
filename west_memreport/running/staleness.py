"""Whether a build's ELF is that of its sources. A build that stops before its link, or that was
never started again, leaves the earlier one in place."""

from __future__ import annotations

import glob
import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..base.files import read_optional
from ..builds.failure import mtime
from ..builds.image_files import ImageFiles
from ..builds.state import STATE
from ..readers.compile_commands import read_compile_commands
from ..readers.ninja_deps import read_ninja_paths
from ..records.budgets import BudgetResult

_NINJA_PATH = re.compile(r"(?<= )(?:/|[A-Za-z]\$:)(?:\$[ :$]|[^\s:|$])+")


def stale_results(images: Mapping[str, ImageFiles]) -> Iterator[BudgetResult]:
    for name, files in images.items():
        if changed := changed_since_link(files):
            message = f"{changed.name} has changed since the link; build again, without an error"
            yield BudgetResult("is up to date", None, name, None, "not_checked", message)


def changed_since_link(files: ImageFiles) -> Path | None:
    """An input that the ELF does not reflect. None for a copied build, whose times say nothing."""
    made_in = files.cache.get("CMAKE_CACHEFILE_DIR")
    if not (files.elf and files.build_dir and made_in) or files.parent:
        return None
    if os.path.realpath(made_in) != os.path.realpath(files.build_dir):
        return None
    linked_at = mtime(files.elf)
    if not _uses_ninja(files):
        return next(_changed_under_make(files, files.build_dir, linked_at), None)
    inputs = _ninja_inputs(files.build_dir)
    newer = next((path for path in inputs if mtime(path) > linked_at and path.is_file()), None)
    # A newer file can be another target's, or leave the link as it is, which only Ninja knows.
    return newer if newer and not is_up_to_date(files) else None


def _ninja_inputs(build_dir: Path) -> Iterator[Path]:
    """The sources, headers and configuration files outside the build directory."""
    statements = re.findall(r"^build .*", read_optional(build_dir / "build.ninja"), re.M)
    escaped = (path for line in statements for path in _NINJA_PATH.findall(line))
    named = (re.sub(r"\$(.)", r"\1", path) for path in escaped)
    for name in dict.fromkeys((*read_ninja_paths(build_dir), *named)):
        if _is_outside(build_dir / name, build_dir):
            yield build_dir / name


def _changed_under_make(files: ImageFiles, build_dir: Path, linked_at: int) -> Iterator[Path]:
    """Make cannot be asked without building, so each input is held against what it goes into."""
    for directory, source, output in read_compile_commands(build_dir):
        compiled_at = mtime(Path(directory, output))
        if not compiled_at:
            continue
        rule = read_optional(Path(directory, f"{output}.d"))
        for path in (Path(directory, source), *_paths_in(rule)):
            if mtime(path) > max(linked_at, compiled_at):
                yield path
    assert files.elf
    for rules in build_dir.glob(f"**/CMakeFiles/{glob.escape(files.target or '')}.dir/build.make"):
        linked_from = re.findall(rf"{re.escape(files.elf.name)}: (.*)", read_optional(rules))
        yield from (path for path in _paths_in("\n".join(linked_from)) if mtime(path) > linked_at)
    # Configuring again need not lead to a link, but always to the budget step.
    built_at = max([linked_at, *map(mtime, build_dir.glob(f"{STATE}/*.budget.d"))])
    rules_from = read_optional(build_dir / "CMakeFiles" / "Makefile.cmake")
    for name in re.findall(r'^  "(.*)"$', rules_from, re.M):
        if _is_outside(path := build_dir / name, build_dir) and mtime(path) > built_at:
            yield path


def _paths_in(rule: str) -> Iterator[Path]:
    paths = (Path(word.replace("\\ ", " ")) for word in re.findall(r"(?:\\ |\S)+", rule))
    return (path for path in paths if path.is_absolute())


def _is_outside(path: Path, build_dir: Path) -> bool:
    # Zephyr's version depends on git's index, which even `git status` writes.
    return not Path(os.path.normpath(path)).is_relative_to(build_dir) and ".git" not in path.parts


def _uses_ninja(files: ImageFiles) -> bool:
    return files.cache.get("CMAKE_GENERATOR") == "Ninja"


def is_up_to_date(files: ImageFiles) -> bool:
    """Whether the ELF is known to need no work. Only Ninja can tell without building."""
    ninja = files.cache.get("CMAKE_MAKE_PROGRAM")
    is_ninja = "Ninja" in files.cache.get("CMAKE_GENERATOR", "")
    if not (ninja and is_ninja and files.elf and files.target):
        return False
    try:
        dry_run = subprocess.run(
            [ninja, "-n", files.target], cwd=files.build_dir, capture_output=True, check=False
        )
    except OSError:
        return False
    return b"no work to do" in dry_run.stdout
