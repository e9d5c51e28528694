"""An image's last two good reports, kept in its state folder.

`good.json` is the latest, and doubles as the cached analysis. `previous.json` is the last one
before it whose ELF differed. `good.id` holds the ELF's hash and a digest of the analysed inputs.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from ..analysis.flash.layout import partition_manager_file
from ..base.errors import InputError
from ..base.files import read_bytes, read_optional, write_atomic
from ..base.settings import Settings
from ..base.text import decode
from ..base.version import __version__
from ..builds.failure import mtime
from ..builds.image_files import ImageFiles
from ..builds.state import GOOD, GOOD_ID, PREVIOUS, STATE
from ..builds.zephyr_folders import image_folders, top_of
from ..readers.saved_report import read_report
from ..records.report import Image, Report
from ..records.serial import json_parts


def _load(path: Path) -> Report | None:
    try:
        return read_report(path) if path.is_file() else None
    except InputError:
        return None


def _identity(id_text: str) -> tuple[str, str]:
    sha, _, inputs = id_text.strip().partition(" ")
    return sha, inputs


def _layout_files(files: ImageFiles) -> list[Path | None]:
    """What the image's partitions and limits are read from, besides its own link."""
    zephyr = files.parent or files
    if not zephyr.build_dir or not zephyr.config:
        return []
    paths = [zephyr.zephyr_file("zephyr.dts"), partition_manager_file(zephyr)]
    if files.elf and any("COMPRESS" in f"{name}{value}".upper() for name, value in _signing(files)):
        paths.append(files.elf.with_suffix(".signed.bin"))
    # The code of other images matters only to one that can grow out of its partition.
    names = [".config", "zephyr.dts"]
    names += [] if "CONFIG_USE_DT_CODE_PARTITION" in zephyr.config else ["zephyr_final.map"]
    folders = image_folders(top_of(zephyr.build_dir))
    return paths + [folder / "zephyr" / name for folder in folders for name in names]


def _signing(files: ImageFiles) -> list[tuple[str, str]]:
    return [pair for pair in files.config.items() if pair[0].startswith("CONFIG_MCUBOOT_")]


class LastGood:
    def __init__(self, files: ImageFiles, settings: Settings) -> None:
        assert files.state_dir
        self._folder = files.state_dir
        self._sha, self._saved_inputs = _identity(read_optional(self._folder / GOOD_ID))
        settings = files.settings.overridden_by(settings)
        paths = [files.elf, files.map, files.script, files.zephyr_file(".config")]
        paths += _layout_files(files)
        paths += [csv for path in settings.vela for csv in (path, *sorted(path.glob("*.csv")))]
        paths += [files.budget_file] if settings.stacks else []
        facts = (__version__, files.name, files.role, settings, [(p, mtime(p)) for p in paths])
        self._inputs = hashlib.sha256(ascii(facts).encode()).hexdigest()
        self._failed = files.failed

    def cached(self) -> Report | None:
        """The analysis of exactly these inputs, if it has been done."""
        fresh = not self._failed and self._saved_inputs == self._inputs
        return _load(self._folder / GOOD) if fresh else None

    def baseline(self, image: Image) -> Image | None:
        """The last good build that differs from `image`."""
        same = image.status == "ok" and image.elf_sha256 == self._sha
        report = _load(self._folder / (PREVIOUS if same else GOOD))
        return report.images[0] if report and report.images[0].board == image.board else None

    def record(self, report: Report) -> None:
        (image,) = report.images
        if image.fits is False or not image.elf_sha256:
            return
        if image.elf_sha256 != self._sha:
            with contextlib.suppress(OSError):
                (self._folder / GOOD_ID).unlink()
                os.replace(self._folder / GOOD, self._folder / PREVIOUS)
        write_atomic(self._folder / GOOD, json_parts(report))
        # A report that lacks something for want of a package is not worth reusing.
        lacking = any(notice.code == "missing-package" for notice in report.warnings)
        inputs = "" if lacking else self._inputs
        write_atomic(self._folder / GOOD_ID, f"{image.elf_sha256} {inputs}\n")


@contextlib.contextmanager
def carried_over(build_dir: Path) -> Iterator[None]:
    """Keep the last good reports through a pristine build, however that ends."""
    kept = {}
    for pattern in (f"{STATE}/*/{GOOD_ID}", f"*/{STATE}/*/{GOOD_ID}", f"*/*/{STATE}/*/{GOOD_ID}"):
        for file in build_dir.glob(pattern):
            with contextlib.suppress(InputError, OSError):
                names = [
                    name for name in (GOOD, PREVIOUS, GOOD_ID) if file.with_name(name).is_file()
                ]
                kept[file.parent] = {name: read_bytes(file.with_name(name)) for name in names}
    try:
        yield
    finally:
        for folder, contents in kept.items():
            with contextlib.suppress(InputError):
                _restore(folder, contents)


def _restore(folder: Path, contents: dict[str, bytes]) -> None:
    if not folder.parent.parent.is_dir() or (folder / PREVIOUS).exists():
        return
    sha, _ = _identity(read_optional(folder / GOOD_ID))
    if not sha:
        for name, content in contents.items():
            write_atomic(folder / name, content)
        return
    # The hook has recorded the new build already.
    same = sha == _identity(decode(contents[GOOD_ID]))[0]
    if earlier := contents.get(PREVIOUS if same else GOOD):
        write_atomic(folder / PREVIOUS, earlier)
