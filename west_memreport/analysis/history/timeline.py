"""From the records along a line of commits to the rows of a history."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from ...readers.stored_build import items_name
from ...records.diff import FIRST_LINK_REGION, Change
from ...records.history import Commit, History, ImageAt, Origin, Record, RegionUse, Series, Trend
from ...records.report import Image, Region
from ..diff import NO_SOURCES, pair_regions
from .ledger import MovingLedger, part_at, part_named
from .series import labels

_DAY = 86_400


class CommitSummary(NamedTuple):
    """A commit."""

    commit: str
    date: str
    authored: str
    subject: str


class _Point(NamedTuple):
    position: int
    step: CommitSummary
    image: Image
    used: dict[str, int | None]


@dataclass
class _Track:
    """One image of one series."""

    ledger: MovingLedger
    first: _Point | None = None
    last: _Point | None = None
    origin: Origin | None = None
    has_part: bool | None = None


class Timeline:
    """Give `add` the records in order, the oldest first. `top` limits each row's changes."""

    def __init__(self, path: str | None = None, symbol: str | None = None, top: int = 20) -> None:
        self._path, self._symbol, self._top = path, symbol, top or None
        self._part = part_at(path) if path else part_named(symbol) if symbol else None
        self._tracks: dict[tuple[Series, str], _Track] = {}
        self._rows: dict[CommitSummary, list[tuple[Series, ImageAt]]] = {}

    def add(
        self,
        index: int,
        step: CommitSummary,
        record: Record,
        read: Callable[[str], bytes],
        *,
        listed: bool = True,
    ) -> None:
        """`index` counts every commit of the line, and `read` gives a file of the record. One that
        is not `listed` is only there to be compared with. Raises InputError for a damaged image."""
        # The application keeps its track when it is renamed, as by a change to sysbuild.
        mains = [image for image in record.images if image.role == "app"]
        for number, image in enumerate(record.images):
            key = (record.series, "app" if mains and image is mains[0] else image.name)
            track = self._tracks.get(key) or _Track(MovingLedger(self._part))
            if track.last and track.last.position == index:
                continue  # From a record that had another image damaged.
            status = "overflow" if image.status == "ok" and image.overruns else image.status
            row = ImageAt(image.name, image.board, (), status=status, marks=record.marks)
            if _has_figures(image):
                changes = track.ledger.move_to(record, number, read(items_name(number)))
                row = self._advance(track, _Point(index, step, image, {}), row, changes)
            self._tracks[key] = track
            if listed:
                self._rows.setdefault(step, []).append((record.series, replace(row, label=key[1])))

    def _advance(self, track: _Track, now: _Point, row: ImageAt, changes: list[Change]) -> ImageAt:
        before, ledger = track.last, track.ledger
        known = ledger.has_items and not (self._path and ledger.unsourced > 10 * NO_SOURCES)
        regions = []
        for old, region in pair_regions(before and before.image, now.image):
            if not region:
                continue
            used = region.used if not self._part else ledger.of_part[region.name] if known else None
            now.used[region.name] = used
            earlier = None if not before else before.used[old.name] if old else 0
            delta = None if used is None or earlier is None else used - earlier
            regions.append(RegionUse(region.name, used, delta, region.capacity))
        skipped = now.position - before.position - 1 if before else 0
        if self._part and known:
            has_part = any(now.used.values())
            if has_part and not track.has_part:
                origin = Origin("", now.step.commit, now.step.subject, "or-earlier")
                if before and track.has_part is not None:
                    sure = not skipped and None not in before.used.values()
                    origin = replace(origin, certainty="exact" if sure else "or-skipped")
                track.origin = origin
            track.has_part = has_part
        track.first, track.last = track.first or now, now
        comparable = not self._part or all(region.delta is not None for region in regions)
        changes = [c for c in changes if comparable and c.region != FIRST_LINK_REGION]
        shown = changes[: self._top]
        return replace(
            row,
            regions=tuple(regions),
            previous=before.step.commit if before else None,
            skipped=skipped,
            cause=next((c for c in changes if c.delta and c.kind != "padding"), None)
            or next((c for c in changes if c.delta), None),
            changes=tuple(shown),
            more_changes=len(changes) - len(shown),
        )

    def history(self) -> History:
        names = self._labels()
        commits = []
        for step, rows in self._rows.items():
            images = (
                replace(
                    row, label=names[s, row.label], application=s.application, variant=s.variant
                )
                for s, row in rows
            )
            ordered = tuple(sorted(images, key=lambda image: image.label))
            commits.append(Commit(step.commit, step.subject, step.date, ordered))
        tracks = sorted(((label, self._tracks[k]) for k, label in names.items()), key=_label)
        return History(
            path=self._path,
            symbol=self._symbol,
            commits=tuple(commits),
            origins=tuple(replace(t.origin, label=label) for label, t in tracks if t.origin),
            trends=() if self._part else tuple(_trends(tracks)),
        )

    def _labels(self) -> dict[tuple[Series, str], str]:
        keys = {(series, row.label) for rows in self._rows.values() for series, row in rows}
        of_series = labels({series for series, _ in keys})
        several = {series for series, name in keys if name != "app"}
        return {
            (s, name): f"{of_series[s]} {name}".strip() if s in several else of_series[s] or name
            for s, name in keys
        }


def _label(pair: tuple[str, _Track]) -> str:
    return pair[0]


def _has_figures(image: Image) -> bool:
    return image.status != "failed" and any(region.used is not None for region in image.regions)


def _fullest(image: Image) -> Region | None:
    regions = (r for r in image.regions if r.fraction and r.name != FIRST_LINK_REGION)
    return max(regions, key=lambda region: region.fraction or 0, default=None)


def _trends(tracks: Sequence[tuple[str, _Track]]) -> Iterator[Trend]:
    for label, track in tracks:
        first, last = track.first, track.last
        if not (
            first and last and first.position < last.position and (region := _fullest(last.image))
        ):
            continue
        start = next(old for old, new in pair_regions(first.image, last.image) if new is region)
        assert region.used is not None and region.capacity
        if start and start.used is None:
            continue
        growth = region.used - ((start.used or 0) if start else 0)
        commits, free = last.position - first.position, max(0, region.capacity - region.used)
        days = (_seconds(last.step.date) - _seconds(first.step.date)) / _DAY
        filling = growth > 0
        yield Trend(
            label=label,
            region=region.name,
            used=region.used,
            size=region.capacity,
            growth=growth,
            commits=commits,
            bytes_per_commit=round(growth / commits, 1),
            bytes_per_day=round(growth / days, 1) if days >= 1 else None,
            commits_left=free * commits // growth if filling else None,
            days_left=math.floor(free * days / growth) if filling and days >= 1 else None,
        )


def _seconds(date: str) -> float:
    # Python 3.10 does not take the `Z` that a newer git writes.
    return datetime.fromisoformat(date.replace("Z", "+00:00")).timestamp()
