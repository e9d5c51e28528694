"""The records of what changed between two reports."""

from __future__ import annotations

from typing import Literal

from ..base.dataclasses import dataclass
from .notice import Notice

ChangeKind = Literal["added", "removed", "grown", "shrunk", "moved"]
Presence = Literal["added", "removed", "changed", "unchanged"]
BOARD_WARNINGS = ("other-board", "other-memory")
"""The codes of the warnings that two images are hardly comparable."""
RECORD_WARNINGS = (
    *("nearest-record", "marked-record", "other-variant"),
    *("no-record", "bad-record", "rival-records"),
)
"""The codes of those that say what stands for a `git:REV`."""
BASELINE_WARNINGS = (*BOARD_WARNINGS, *RECORD_WARNINGS)
FIRST_LINK_REGION = "IDT_LIST"
"""Zephyr keeps notes there in its first link, and nothing in the finished image."""


@dataclass(frozen=True)
class Change:
    """One symbol, or one group of unnamed bytes, that differs."""

    region: str
    name: str
    source: str | None
    delta: int
    change: ChangeKind
    old_size: int
    new_size: int
    kind: str
    """The item's kind."""
    symbol: str | None = None
    moved_from: str | None = None
    """The file or region that it came from."""
    moved_to: str | None = None
    """The region that it left for."""
    estimated: bool = False


@dataclass(frozen=True)
class FileChange:
    """The bytes of one source file in one region, before and after."""

    region: str
    source: str | None
    delta: int
    change: ChangeKind
    old_size: int
    new_size: int


@dataclass(frozen=True)
class RegionChange:
    """A region before and after. Its changes sum to `delta`."""

    name: str
    delta: int | None
    change: Presence
    old_used: int | None
    new_used: int | None
    old_size: int | None
    new_size: int | None
    renamed_from: str | None = None
    overflowed_by: int | None = None
    """On the new side; 0 if it fits."""


@dataclass(frozen=True)
class ImageDiff:
    """One image before and after. `changes` and `files` are largest first."""

    name: str
    change: Presence
    old_status: str | None
    new_status: str | None
    regions: tuple[RegionChange, ...] = ()
    files: tuple[FileChange, ...] = ()
    changes: tuple[Change, ...] = ()
    sources_lost: Literal["old", "new"] | None = None
    """The side that lacks source files which the other has, as after a failed LTO link. Then
    symbols are matched by name alone, and `files` is empty unless every byte has a partner."""


@dataclass(frozen=True, kw_only=True)
class Diff:
    """What `memreport diff` prints."""

    schema_version: int = 1
    warnings: tuple[Notice, ...] = ()
    images: tuple[ImageDiff, ...]
