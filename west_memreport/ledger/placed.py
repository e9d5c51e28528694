"""Output sections, and the regions that they count in."""

from __future__ import annotations

from ..base.dataclasses import dataclass, field
from ..readers.elf import ElfSection
from ..readers.maps.link_map import MemoryRegion, Row


@dataclass
class Placed:
    """An output section that takes memory."""

    name: str
    address: int
    size: int
    load_address: int
    stored: bool
    """It has content in the image, unlike bss."""
    rows: list[Row] = field(default_factory=list)
    elf: ElfSection | None = None
    takes_room: bool = True
    """False for `.tbss`, which only describes each thread's block."""
    allocated: bool = True
    """False for a `(COPY)` or `(INFO)` section, which a linker counts although it is not loaded."""
    region: MemoryRegion | None = None
    load_region: MemoryRegion | None = None
    """Set if the linker counts a load image there."""


@dataclass
class Placement:
    sections: list[Placed]
    regions: list[MemoryRegion]
    used: dict[str, int]
    inferred: bool = False
