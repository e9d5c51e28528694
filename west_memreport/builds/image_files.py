"""Where one image's files are."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path

from ..base import observed
from ..base.dataclasses import dataclass, field
from ..base.files import read_optional
from ..base.settings import Settings
from ..readers.cmake_cache import read_cmake_cache
from ..readers.kconfig import read_config

BUDGET_NAME = "memreport.yaml"


def read_values(path: Path) -> dict[str, str]:
    """The `KEY=value` lines that the CMake hook writes; empty values are left out."""
    pairs = (line.partition("=") for line in read_optional(path).splitlines())
    return {key: value for key, _, value in pairs if value}


@dataclass(frozen=True)
class ImageFiles:
    """The files of an image's latest link. A path is None if there is no such file, or if the
    file is left over from an earlier link."""

    name: str = "app"
    role: str = "app"
    elf: Path | None = None
    map: Path | None = None
    script: Path | None = None
    """The linker script; if None, the link command names it."""
    build_dir: Path | None = None
    """This image's CMake build directory: under sysbuild, the domain's."""
    link_dir: Path | None = None
    """Where the linker ran, which is where the map's relative paths start."""
    output_dir: Path | None = None
    """The folder of the ELF, where the image's own reports go."""
    target: str | None = None
    """The CMake target of that link."""
    failed: bool = False
    """The latest build of this image is known to have failed."""
    errors: str = ""
    """What the linker printed, if it failed and that was kept."""
    state_dir: Path | None = None
    """Where the image's history is kept."""
    given: Path | None = None
    """The ELF or map that the user named, which wins if the two disagree."""
    parent: ImageFiles | None = None
    """For TF-M's images, the Zephyr image whose build holds theirs."""
    board: str | None = None
    settings: Settings = field(default_factory=Settings)

    @property
    def has_run(self) -> bool:
        """Whether the image was linked, or its build failed."""
        return bool(self.elf or self.map or self.failed)

    @property
    def budget_file(self) -> Path | None:
        """A file that is named but missing counts, as does a broken link: reading them fails."""
        settings = (self.parent or self).settings
        path = settings.budget or (settings.application and settings.application / BUDGET_NAME)
        return path if path and (settings.budget or os.path.lexists(path)) else None

    @property
    def aliases(self) -> tuple[str, ...]:
        """Alone in its build an image is `app`. People call it what it would be among others."""
        if self.parent:
            return ()
        application = self.settings.application
        if self.config:
            folder = application.name if application else None
            names = [folder, self.config.get("CONFIG_KERNEL_BIN_NAME")]
        else:
            names = [self.target, self.elf.stem if self.elf else None]
        names.append(self.elf.name if self.elf else None)
        return tuple(dict.fromkeys(name for name in names if name))

    @property
    def devicetree_header(self) -> Path | None:
        newer = self.zephyr_file("include/generated/zephyr/devicetree_generated.h")
        return newer or self.zephyr_file("include/generated/devicetree_generated.h")

    def zephyr_file(self, name: str) -> Path | None:
        """A file in the `zephyr` folder of a Zephyr build, if it exists."""
        path = self.build_dir / "zephyr" / name if self.build_dir else None
        return path if path and observed.is_file(path) else None

    @cached_property
    def config(self) -> dict[str, str]:
        """Kconfig's values by full name (`CONFIG_X`), unquoted; empty outside Zephyr."""
        beside = self.elf or self.map
        return read_config(
            self.zephyr_file(".config") or (beside.with_suffix(".config") if beside else None)
        )

    @cached_property
    def cache(self) -> dict[str, str]:
        """The values in `CMakeCache.txt`."""
        return read_cmake_cache(self.build_dir)
