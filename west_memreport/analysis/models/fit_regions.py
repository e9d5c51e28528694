"""How each region of a build changes with a model, and whether it then fits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ...records.models import RegionFit
from ...records.report import Image
from .fit_code import Lack
from .padding import padded
from .planner import ALIGNMENT
from .target import Target, main_region

_INTERPRETER_RAM = 4096
"""The most that the interpreter's objects, and a larger stack to run it on, are taken to add."""
_CALLING_CODE = 2048
"""Likewise, for the application's code that sets the interpreter up and calls it."""
_RESOLVER_ENTRY = 40


class Changes:
    """How each region changes."""

    def __init__(self, image: Image, target: Target) -> None:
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

    def _row(self, label: str, size: int | None, used: int | None, free: int | None) -> RegionFit:
        name = label if label in self._delta else self._stored_in()
        delta, least = self._delta[name], self._least[name]
        most = None if name in self._unbounded else self._most[name]
        fits = None
        if most is not None and most <= (free or 0):
            fits = True
        elif free is not None and least > free:
            fits = False
        after = None if free is None else free - delta
        return RegionFit(
            label, size, used, delta, after, fits, self._code.get(name, 0), least, most
        )

    def _stored_in(self) -> str:
        """The region whose bytes make up the image in its partition."""
        code = main_region(self._image, "code")
        sections = (s for s in self._image.sections if s.region == code and s.load_region)
        return next((section.load_region for section in sections), None) or code

    def rows(self) -> tuple[RegionFit, ...]:
        for region in self._image.regions:
            if (self.free(region.name) or 0) < 0:
                self._delta[region.name] += 0
        rows = [
            replace(
                self._row(region.name, region.capacity, region.used, self.free(region.name)),
                limited_by=region.limited_by,
            )
            for region in self._image.regions
            if region.name in self._delta
        ]
        # Signing and swapping can leave an image less room than its region has.
        slot, free = self._image.slot, self.free(self._stored_in())
        if slot and (free is None or slot.headroom < free):
            label = f"{slot.partition} (partition)"
            rows.append(self._row(label, slot.size, slot.size - slot.headroom, slot.headroom))
        return tuple(rows)

    def doubts_of_room(self) -> Iterator[str]:
        """Why an image that grows may have less room than its rows show."""
        stored = self._stored_in()
        grows = stored in self._unbounded or self._most[stored] > 0
        if grows and (slot := self._image.slot) and slot.estimate:
            yield f"The room in {slot.partition} is an estimate: {slot.estimate}."

    def doubts(self, rows: tuple[RegionFit, ...]) -> Iterator[str]:
        """Why each row that is not known to fit is not, unless it is simply full."""
        for row in rows:
            if row.fits is False and row.limited_by:
                yield (
                    f"The image would reach the partition {row.limited_by}, which is in use: "
                    f"{row.name} has {row.size:,} B before it."
                )
            elif row.fits is None and row.free is None:
                yield f"{row.name} has no size."
            elif row.fits is None and row.name in self._doubling:
                yield f"{row.name} has a part whose size is a power of two; link it to settle it."
            elif row.fits is None and row.most is not None:
                limit = f", up to the partition {row.limited_by}" if row.limited_by else ""
                yield (
                    f"{row.name} is too close to call{limit}: it changes by {row.least:+,} to "
                    f"{row.most:+,} B. Link it to settle it."
                )
