"""After `west build`: which images are current, and which did the failure leave stale."""

from __future__ import annotations

from pathlib import Path

from ..builds.failure import Failure, clear_failure, mtime, record_failure
from ..builds.image_files import ImageFiles
from ..builds.layout import build_root, images_of_build
from ..builds.state import BUDGET_BROKEN, STATE
from .staleness import is_up_to_date


class BuildWatch:
    """Made before a build; `settle` afterwards."""

    def __init__(self, build_dir: Path) -> None:
        self._build_dir = build_dir
        self._before = self._times()

    def _times(self) -> dict[Path, int]:
        patterns = ["*.map", "zephyr/*.map", "tfm/bin/*.map"]
        patterns += [f"{STATE}/{BUDGET_BROKEN}", "CMakeCache.txt"]
        # A domain or a child image is one folder down, and a child's own child two.
        patterns += [*(f"*/{pattern}" for pattern in patterns), "*/*/zephyr/*.map"]
        files = (file for pattern in patterns for file in self._build_dir.glob(pattern))
        return {file: mtime(file) for file in files}

    def _changed(self) -> list[Path]:
        return [path for path, time in self._times().items() if self._before.get(path) != time]

    def has_linked(self) -> bool:
        return any(path.suffix == ".map" for path in self._changed())

    def settle(self, succeeded: bool, domains: tuple[str, ...]) -> bool:
        """Note each image's failure or clear its note. False if there is nothing to report,
        because west refused to build."""
        if not build_root(self._build_dir):
            return False
        changed = self._changed()
        images = [files for files in images_of_build(self._build_dir) if not files.parent]
        worth_reporting = succeeded or bool(changed)
        for files in images:
            assert files.state_dir and files.build_dir
            if domains and files.name not in domains:
                continue
            linked = any(p.suffix == ".map" and p.parent == files.output_dir for p in changed)
            if linked and files.failed:
                continue  # The link's own files tell that.
            reached_budget = files.build_dir / STATE / BUDGET_BROKEN in changed
            if succeeded or reached_budget or (linked and files.elf):
                clear_failure(files.state_dir)
            elif not is_up_to_date(files) or (len(images) == 1 and changed):
                # In a sysbuild, an image whose turn never came has not failed.
                if len(images) == 1 or files.has_run or _was_started(files):
                    record_failure(files.state_dir, Failure(None, ""))
                worth_reporting = True
        return worth_reporting


def _was_started(files: ImageFiles) -> bool:
    assert files.build_dir
    return (files.build_dir / ".ninja_log").is_file() or not (
        files.build_dir / "build.ninja"
    ).is_file()
