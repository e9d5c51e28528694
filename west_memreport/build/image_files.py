"""Where one image's files are."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ..readers.cmake_cache import read_cmake_cache
from ..readers.kconfig import read_config
from ..settings import Settings


@dataclass(frozen=True)
class ImageFiles:
    """The files of an image's latest link. A path is None if there is no such file, or if the
    file is left over from an earlier link."""

    name: str = "app"
    role: str = "app"
    elf: Path | None = None
    map: Path | None = None
    script: Path | None = None
    """The linker script."""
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
    board: str | None = None
    settings: Settings = field(default_factory=Settings)

    def zephyr_file(self, name: str) -> Path | None:
        """A file in the `zephyr` folder of a Zephyr build, if it exists."""
        path = self.build_dir / "zephyr" / name if self.build_dir else None
        return path if path and path.is_file() else None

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
