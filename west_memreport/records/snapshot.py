"""What `memreport snapshot` prints."""

from __future__ import annotations

from ..base.dataclasses import dataclass
from .notice import Notice
from .profile import Heap, Pool, Usage
from .stacks import Stack


@dataclass(frozen=True)
class ImageSnapshot:
    """The highest figures of all the snapshots of one image."""

    name: str
    stacks: tuple[Stack, ...]
    """As `memreport stack` gives them, with `measured`."""
    heaps: tuple[Heap, ...]
    pools: tuple[Pool, ...]
    usage: tuple[Usage, ...] = ()
    """The suggested sizes, why a mark is unknown, and the stacks that only the target knows."""
    snapshots: int = 1
    proved: bool = False
    """The code of the latest snapshot was compared with the ELF's, and is the same."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """What `memreport snapshot` prints."""

    schema_version: int = 1
    warnings: tuple[Notice, ...] = ()
    images: tuple[ImageSnapshot, ...]
