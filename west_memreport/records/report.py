"""The report's records. `memreport.json` is these, field for field.

Sizes and addresses are bytes, and what is not known is None. The docstrings become the published
schema's descriptions (`python -m west_memreport.schema`). A field added after a release needs a
default, so that reports saved before it still open.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Literal

from .. import records
from ..base.dataclasses import dataclass
from ..base.version import __version__
from .budgets import BudgetResult
from .diff import Diff
from .flash import Partition, Slot
from .notice import Notice
from .options import OptionCost, References

SCHEMA_VERSION = 1

Status = Literal["ok", "overflow", "failed"]
Kind = Literal[
    "code", "rodata", "string", "data", "bss", "padding", "reserved", "linker", "unknown"
]
OWNERLESS = ("padding", "reserved", "linker")
"""The kinds of bytes that no source file brings."""
ROLES = {"mcuboot": "bootloader", "bl2": "bootloader", "b0": "bootloader", "tfm_s": "secure"}
"""The roles of the images that are known by their names."""


@dataclass(frozen=True)
class Region:
    """One memory of the linker script, with the figures of the linker's own table."""

    name: str
    origin: int | None
    size: int | None
    used: int | None
    """From the origin to the end of the last section, so gaps count."""
    free: int | None
    """Up to `limit` if there is one, and else up to `size`. Negative if the image does not fit."""
    overflowed_by: int | None
    """0 if it fits."""
    inferred: bool = False
    """The link declared no such region: it is a run of sections, and has no size."""
    stored_beyond: int | None = None
    """How far past the region's end its stored bytes reach, where the linker did not count them,
    as with `AT(address)`. Above 0, the image links but does not fit. Null if not known."""
    limit: int | None = None
    """How much of `size` the image may take, where something else uses the rest. The linker does
    not know of it, so an image can link and pass it."""
    limited_by: str | None = None
    """The partition at which `limit` ends."""
    sure_limit: int | None = None
    """Where a partition starts that may or may not be in use, if that is below the capacity. It is
    not known whether an image that takes more than this fits."""
    shares_with: tuple[str, ...] = ()
    """The other regions over the same memory. What they take of it is not `free` here."""

    @classmethod
    def of(
        cls,
        name: str,
        origin: int | None,
        size: int | None,
        used: int | None,
        *,
        overflowed_by: int | None = None,
        inferred: bool = False,
    ) -> Region:
        """A region with `free` and `overflowed_by` worked out from what is known."""
        if size is None or used is None:
            free = -overflowed_by if overflowed_by else None
            return cls(name, origin, size, used, free, 0 if inferred else overflowed_by, inferred)
        over = max(0, used - size) if overflowed_by is None else overflowed_by
        return cls(name, origin, size, used, size - used, over, inferred)

    def sharers(self, regions: Collection[Region]) -> list[str]:
        """The others that take of its memory."""
        return [other.name for other in regions if other.used and other.name in self.shares_with]

    @property
    def capacity(self) -> int | None:
        """The bytes that the image may take."""
        if self.shares_with and self.limit is None and self.used is not None:
            return None if self.free is None else self.used + self.free
        return self.size if self.limit is None else self.limit

    @property
    def fraction(self) -> float | None:
        """How much of its capacity is used; above 1 on overflow."""
        return self.used / self.capacity if self.capacity and self.used is not None else None


@dataclass(frozen=True)
class Section:
    """An output section that takes memory."""

    name: str
    address: int
    load_address: int | None
    """Where its content is stored; equal to `address` if it is not copied."""
    size: int
    region: str | None = None
    load_region: str | None = None
    """The region that holds its load image, if it has one elsewhere."""


@dataclass(frozen=True)
class Item:
    """A range of bytes with one owner. A region's items tile `[origin, origin + used)`."""

    region: str
    address: int
    size: int
    name: str
    """For people: demangled, or a description in parentheses where there is no symbol."""
    symbol: str | None
    """As linked."""
    section: str | None
    """The output section; null between sections."""
    object: str | None
    """An object file, or `archive(member)`."""
    estimated: bool
    """The size is a share of a merged pool, not a measurement."""
    source: str | None
    """`app/...`, `zephyr/...`, a module's workspace path, `build/...` or `toolchain/...`."""
    kind: Kind
    aliases: tuple[str, ...] = ()
    """Other symbols for the same bytes."""
    run_address: int | None = None
    """Set on a load image: the address that these bytes are copied or mapped to."""
    text: str | None = None
    """A string literal's text, only if it was asked for."""


@dataclass(frozen=True)
class Image:
    """One linked program."""

    name: str
    """The sysbuild domain, else `app`. In a folder of builds it starts with the build's path."""
    role: str
    """`app`, `bootloader`, `secure`, ...; diffs pair images by it."""
    board: str | None
    elf_sha256: str | None
    status: Status
    regions: tuple[Region, ...] = ()
    sections: tuple[Section, ...] = ()
    items: tuple[Item, ...] = ()
    """By region, then by address."""
    models: tuple[records.models.Model, ...] = ()
    inference: records.models.Inference | None = None
    """The split into model, inference runtime and the rest."""
    options: tuple[OptionCost, ...] = ()
    references: References | None = None
    """Why each item is linked, only if it was asked for."""
    partitions: tuple[Partition, ...] = ()
    slot: Slot | None = None
    build: str | None = None
    """In a folder of builds, the path of this image's build within it."""
    application: str | None = None
    """The application's folder within its git repository; `.` at the top."""
    variant: str | None = None
    """What tells this build from others of its application and board, such as `debug.conf`."""
    stacks: tuple[records.stacks.Stack, ...] | None = None
    """The worst case of each stack; null unless it was asked for and could be worked out."""
    doubts: tuple[str, ...] = ()
    """Each reason why the image may not fit although no figure says so, with what settles it."""
    aliases: tuple[str, ...] | None = None
    """What else a budget can call it, such as its CMake target; null if that is not known."""
    stack_facts: tuple[str, ...] = ()
    """A digest of each of the user's facts that `stacks` was worked out with."""
    details: tuple[records.parts.Match, ...] = ()
    """What is inside each function and variable, only if it was asked for."""

    @property
    def overruns(self) -> bool:
        """Whether it passes a region's end or limit in a way that the linker does not notice."""
        return any(
            region.stored_beyond or (region.limit is not None and region.overflowed_by)
            for region in self.regions
        )

    @property
    def fits(self) -> bool | None:
        """Whether it linked and fits its regions, partitions and slot; None if `doubts` leave
        that open."""
        if self.status != "ok" or self.overruns or (self.slot and self.slot.headroom < 0):
            return False
        return None if self.doubts else True

    def limit_of(self, region: Region) -> str:
        """What is at a region's `limit`: `the partition storage, which CONFIG_X uses`."""
        users = (p.used_by for p in self.partitions if p.name == region.limited_by and p.used_by)
        return f"the partition {region.limited_by}, which {next(users, 'another image')} uses"

    def region(self, name: str) -> Region | None:
        return next((region for region in self.regions if region.name == name), None)


@dataclass(frozen=True, kw_only=True)
class Report:
    """`memreport.json`. The same build gives the same `images`."""

    schema_version: int = SCHEMA_VERSION
    tool_version: str = __version__
    warnings: tuple[Notice, ...] = ()
    images: tuple[Image, ...]
    changes: Diff | None = None
    """Against the last good build that differed."""
    budgets: tuple[BudgetResult, ...] = ()
    profile: records.profile.Profile | None = None
    """Run-time measurements of this very firmware."""
    remedies: tuple[records.levers.Remedy, ...] = ()
    """For each image that does not fit, the best few levers and changes of source."""


def part_of(report: Report, names: Collection[str]) -> Report:
    """What a report says about some of its images."""
    images = tuple(image for image in report.images if image.name in names)
    changes = tuple(d for d in report.changes.images if d.name in names) if report.changes else ()
    profile = report.profile
    measured = profile and any(image.elf_sha256 == profile.elf_sha256 for image in images)
    return Report(
        images=images,
        warnings=tuple(n for n in report.warnings if n.image is None or n.image in names),
        changes=Diff(images=changes) if changes else None,
        budgets=tuple(result for result in report.budgets if result.image in names),
        profile=profile if measured else None,
        remedies=tuple(remedy for remedy in report.remedies if remedy.image in names),
    )
