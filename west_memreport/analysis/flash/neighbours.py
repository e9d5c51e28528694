"""What the other images of a build take or use of the same flash.

It is read from their configuration, because they may not be linked yet.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...builds.image_files import ImageFiles
from ...builds.zephyr_folders import image_folders, top_of
from ...readers.devicetree import read_devicetree
from ...readers.kconfig import config_int
from ...records.flash import Partition
from .layout import FlashLayout
from .uses import PartitionUse, declared_uses


class Neighbour(NamedTuple):
    name: str
    files: ImageFiles
    flash: FlashLayout
    home: Partition | None
    """Where its image is."""

    def uses(self) -> Iterator[PartitionUse]:
        if self.home:
            yield PartitionUse(self.home, f"the image {self.name}", exclusive=True)
        for use in declared_uses(self.flash, self.files.config):
            yield use._replace(by=f"{use.by} of {self.name}")


def neighbours(files: ImageFiles, flash: FlashLayout) -> Iterator[Neighbour]:
    assert files.build_dir
    for folder in image_folders(top_of(files.build_dir)):
        other = ImageFiles(build_dir=folder)
        if folder == files.build_dir or _board(other) != _board(files):
            continue
        if root := read_devicetree(other.zephyr_file("zephyr.dts")):
            theirs = FlashLayout(root, other.config)
            home = _home(other, theirs, folder.name)
            own = _home(files, flash, "")
            # Two images for one address are alternatives, or for two boards of one kind.
            if not (home and own and theirs.cpu_address(home) == flash.cpu_address(own)):
                yield Neighbour(folder.name, other, theirs, home)


def _board(files: ImageFiles) -> str:
    """Without its SoC and core."""
    return files.config.get("CONFIG_BOARD") or files.cache.get("CACHED_BOARD", "").split("/")[0]


def _home(files: ImageFiles, flash: FlashLayout, name: str) -> Partition | None:
    config = files.config
    if "CONFIG_USE_DT_CODE_PARTITION" in config and flash.code_partition:
        return flash.code_partition
    offset = config_int(config, "CONFIG_FLASH_LOAD_OFFSET") or 0
    if not (place := flash.own_memory) or not (offset or "CONFIG_XIP" in config):
        return None
    device, address = place[0], place[1] + offset
    named = (p for p in flash.partitions if (p.device, p.address) == (device, address))
    size = config_int(config, "CONFIG_FLASH_LOAD_SIZE") or 1
    return next(named, Partition(name, device, address, size))
