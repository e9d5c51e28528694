"""A scratch build of firmware that is too large, as if its chip had more memory."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...base.errors import InputError
from ...base.messages import log
from ...pipeline.inputs import RevisionReader
from ...pipeline.levers import BudgetedImage, read_build
from ...readers.kconfig import config_int
from .bench import Bench, Progress
from .folders import Original, Scratch
from .trial import BuildError

_SIZES = ("CONFIG_FLASH_SIZE", "CONFIG_SRAM_SIZE")
"""In KiB."""


def more_memory(reading: BudgetedImage) -> dict[str, str]:
    """The Kconfig values with which it should link."""
    over = max((region.overflowed_by or 0 for region in reading.image.regions), default=0)
    sizes = {name: config_int(reading.files.config, name) for name in _SIZES}
    return {name: str(2 * size + 2 * over // 1024) for name, size in sizes.items() if size}


@contextmanager
def with_room(
    path: Path, image: str | None, progress: Progress, read_revision: RevisionReader
) -> Iterator[tuple[Path, str]]:
    """The scratch directory, and the name of the image that overflowed. Raises InputError if the
    build failed for another reason, or if more memory does not make it link."""
    original = Original(path)
    readings = read_build(original.build_dir, image or original.named_image, read_revision)
    reading = next((one for one in readings if one.files.failed), readings[0])
    larger = more_memory(reading)
    log.info("-- memreport: the link overflowed; building a copy with more memory for its stacks")
    with tempfile.TemporaryDirectory(
        prefix="memreport-stack-", ignore_cleanup_errors=True
    ) as folder:
        scratch = Scratch(Path(folder), original)
        domain = reading.files.name if original.domains else ""
        bench = Bench(original, scratch, domain, progress, read_revision)
        try:
            bench.adopt_edits()
            bench.set(larger)
            links = bench.measure().image.status == "ok"
        except BuildError:
            links = False
        if not links:
            cause = f"overflowed, and does not link with a larger {' and '.join(larger)} either"
            raise InputError(path, f"{cause}; make room by hand to learn its stacks")
        yield scratch.path, reading.files.name
