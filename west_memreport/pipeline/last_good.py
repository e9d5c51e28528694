"""An image's last two good reports, kept in its state folder.

`good.json` is the latest, and `good.id` holds the hash of its ELF. `previous.json` is the last one
before it whose ELF differed. They cannot be worked out again, so they are no part of the cache.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from ..base.errors import InputError
from ..base.files import read_bytes, read_optional, write_atomic
from ..base.text import decode
from ..builds.failure import mtime
from ..builds.image_files import ImageFiles
from ..builds.state import GOOD, GOOD_ID, PREVIOUS, STATE
from ..readers.saved_report import read_report
from ..records.report import Image, Report


def _load(path: Path) -> Report | None:
    try:
        return read_report(path) if path.is_file() else None
    except InputError:
        return None


def _elf_hash(id_text: str) -> str:
    return id_text.strip().partition(" ")[0]  # The first release wrote more behind it.


class LastGood:
    def __init__(self, files: ImageFiles) -> None:
        assert files.state_dir
        self._files, self._folder = files, files.state_dir
        self._sha = _elf_hash(read_optional(self._folder / GOOD_ID))

    def baseline(self, image: Image) -> Image | None:
        """The last good build that differs from `image`."""
        same = image.status == "ok" and image.elf_sha256 == self._sha
        report = _load(self._folder / (PREVIOUS if same else GOOD))
        return report.images[0] if report and report.images[0].board == image.board else None

    def record(self, elf_sha256: str, report_json: str) -> None:
        good, good_id = self._folder / GOOD, self._folder / GOOD_ID
        is_new = elf_sha256 != self._sha
        if is_new:
            with contextlib.suppress(OSError):
                good_id.unlink()
                os.replace(good, self._folder / PREVIOUS)
        if is_new or read_optional(good) != report_json:
            write_atomic(good, report_json)
        # The file's time tells `builds/` that the latest link was seen to succeed.
        if is_new or mtime(good_id) < max(mtime(self._files.elf), mtime(self._files.map)):
            write_atomic(good_id, f"{elf_sha256}\n")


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
    sha = _elf_hash(read_optional(folder / GOOD_ID))
    if not sha:
        for name, content in contents.items():
            write_atomic(folder / name, content)
        return
    # The hook has recorded the new build already.
    same = sha == _elf_hash(decode(contents[GOOD_ID]))
    if earlier := contents.get(PREVIOUS if same else GOOD):
        write_atomic(folder / PREVIOUS, earlier)
