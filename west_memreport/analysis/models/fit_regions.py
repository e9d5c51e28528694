"""How each region of a build changes with a model, and whether it then fits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ...records.models import RegionFit
from ...records.report import Image, Region
from .fit_code import Lack
from .padding import padded
from .planner import ALIGNMENT
from .target import Platform, main_region

_INTERPRETER_RAM = 4096
"""The most that the interpreter's objects, and a larger stack to run it on, are taken to add."""
_CALLING_CODE = 2048
"""Likewise, for the application's code that sets the interpreter up and calls it."""
_RESOLVER_ENTRY = 40


class Changes:
    """How each region changes."""

    def __init__(self, image: Image, target: Platform) -> None:
        self._image, self._alignments = image, target.alignments
        self._delta: Counter[str] = Counter()
        self._least: Counter[str] = Counter()
        self._most: Counter[str] = Counter()
        self._code: dict[str, int | None] = {}
        self._unbounded: set[str] = set()
        self._doubling: set[str] = set()

    def add(self, region: str, address: int, delta: int, least: int, most: int | None) -> None:
        """A change in the size of something at an address."""
        low, high = padded(self._image, self._alignments, region, address, least, most)
        self._delta[region] += delta
        self._least[region] += low
        self._most[region] += high or 0
        if high is None:
            self._unbounded.add(region)
            if most is not None:
                self._doubling.add(region)

    def add_new(self, region: str, kind: str, size: int, least: int, most: int | None) -> None:
        """Something that may go anywhere among the items of its kind, and is aligned itself."""
        items = [item for item in self._image.items if item.region == region]
        first = next((i.address for i in items if i.kind == kind), items[0].address if items else 0)
        self.add(region, first, size, least, most and most + ALIGNMENT - 1)

    def add_code(self, lack: Lack) -> None:
        entries = _RESOLVER_ENTRY * len(lack.operators)
        for kind, size, extra in (
            ("code", lack.size.flash, _CALLING_CODE * lack.runtime),
            ("bss", lack.size.ram, _INTERPRETER_RAM * lack.runtime + entries),
        ):
            if size or extra or lack.most is None:
                region = main_region(self._image, kind)
                most = None if lack.most is None else round(size * lack.most) + extra
                self.add_new(region, kind, size, round(size * lack.least), most)
                self._code[region] = None if most is None else (self._code.get(region) or 0) + size

    def free(self, name: str) -> int | None:
        region = self._image.region(name)
        if region is None or region.free is None:
            return None
        return -region.stored_beyond if region.stored_beyond else region.free

    def overflows(self, name: str) -> bool:
        free = self.free(name)
        return free is not None and free < max(self._delta[name], self._most[name])

    def _row(
        self, name: str, size: int | None, used: int | None, free: int | None, sure: int | None
    ) -> RegionFit:
        """`sure` is how much is free at worst, where that may be less than `free`."""
        delta, least = self._delta[name], self._least[name]
        most = None if name in self._unbounded else self._most[name]
        fits = None
        if most is not None and most <= (free or 0) and (sure is None or most <= sure):
            fits = True
        elif free is not None and least > free:
            fits = False
        after = None if free is None else free - delta
        return RegionFit(name, size, used, delta, after, fits, self._code.get(name, 0), least, most)

    def _stored_in(self) -> str:
        """The region whose bytes make up the image in its partition."""
        code = main_region(self._image, "code")
        sections = (s for s in self._image.sections if s.region == code and s.load_region)
        return next((section.load_region for section in sections), None) or code

    def verdicts(self) -> Iterator[tuple[RegionFit, str | None]]:
        """A row for each region that changes or is too full, with why it is not known to fit."""
        for region in self._image.regions:
            free = self.free(region.name)
            if region.name in self._delta or (free or 0) < 0:
                yield self._region_verdict(region, free)
        # Signing and swapping can leave an image less room than its region has.
        stored = self._stored_in()
        slot, free = self._image.slot, self.free(stored)
        if slot and (free is None or slot.headroom < free or slot.sure_headroom is not None):
            used = slot.size - slot.headroom
            row = self._row(stored, slot.size, used, slot.headroom, slot.sure_headroom)
            row = replace(row, name=f"{slot.partition} (partition)")
            doubt = f"The room in {slot.partition} is an estimate: {slot.estimate}."
            yield row, doubt if _only_room_is_in_doubt(row) else _too_close(row)

    def _sure_limit(self, region: Region) -> int | None:
        """An older saved report lists the partitions, but not which of them are in use."""
        partitions, origin = self._image.partitions, region.origin or 0
        if region.sure_limit is not None or any(p.in_use is not None for p in partitions):
            return region.sure_limit
        devices = {p.device for p in partitions if 0 <= origin - p.address < p.size}
        starts = (p.address - origin for p in partitions if p.device in devices and not p.image)
        return min(
            (s for s in starts if (region.used or 0) <= s < (region.size or 0)), default=None
        )

    def _region_verdict(self, region: Region, free: int | None) -> tuple[RegionFit, str | None]:
        sure_limit = self._sure_limit(region)
        sure = None if sure_limit is None else sure_limit - (region.used or 0)
        row = self._row(region.name, region.capacity, region.used, free, sure)
        row = replace(row, limited_by=region.limited_by)
        if row.fits is False and region.limit is not None:
            limit = self._image.limit_of(region)
            return row, f"The image would reach {limit}: {row.name} has {row.size:,} B before it."
        if row.fits is None and free is None:
            return row, f"{row.name} has no size."
        if row.fits is None and row.name in self._doubling:
            return row, f"{row.name} has a part whose size is a power of two; link it to settle it."
        if _only_room_is_in_doubt(row):
            start = (region.origin or 0) + (sure_limit or 0)
            ahead = sorted(self._image.partitions, key=lambda partition: partition.address)
            names = (p.name for p in ahead if p.in_use is None and p.address >= start)
            return row, (
                f"The image may reach the partition {next(names, f'at {start:#x}')}, whose use is "
                "not known; if nothing uses it, remove it from the devicetree."
            )
        return row, _too_close(row)


def _only_room_is_in_doubt(row: RegionFit) -> bool:
    """Whether a row would fit, but for something that may or may not take part of its room."""
    if row.fits is not None or row.most is None or row.free is None:
        return False
    return row.most <= row.free + row.delta


def _too_close(row: RegionFit) -> str | None:
    if row.fits is not None or row.most is None:
        return None
    limit = f", up to the partition {row.limited_by}" if row.limited_by else ""
    return (
        f"{row.name} is too close to call{limit}: it changes by {row.least:+,} to {row.most:+,} B. "
        "Link it to settle it."
    )
