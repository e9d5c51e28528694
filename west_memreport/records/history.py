"""The records of a history: what is stored for a commit, and what `memreport history` prints."""

from __future__ import annotations

from typing import Literal

from ..base.dataclasses import dataclass
from .diff import Change
from .notice import Notice
from .report import Image, Status

MARKS = {
    "dirty": "made from a tree with uncommitted changes",
    "stale": "made from a build that was older than its sources",
    "other-manifest": "built with other revisions of the modules than its manifest names",
    "other-path": "built in another folder, whose path is in the image and has another length",
    "unverified": "made from files that could not be compared with the sources",
}
"""Why a record may not be that of its commit, the gravest first."""


@dataclass(frozen=True)
class Series:
    """Which build this is, among those that one commit has."""

    application: str | None
    board: str | None
    variant: str | None


@dataclass(frozen=True, kw_only=True)
class Record:
    """`record.json`: what a row of the history needs to know about one build of one commit."""

    format: int = 1
    series: Series
    recorded: str
    """When, in ISO 8601 and UTC."""
    authored: str
    """The commit's author date, which a rebase keeps."""
    marks: tuple[str, ...] = ()
    images: tuple[Image, ...]
    """With their regions only."""
    without_items: tuple[int, ...] = ()
    """The images that have only totals, as from a log. Any other empty ledger is damaged."""


@dataclass(frozen=True)
class RegionUse:
    """A region at one commit. With `--path` or `--symbol`, only that part of it."""

    name: str
    used: int | None
    delta: int | None
    """Since the previous record that has figures; null if there is none."""
    size: int | None = None
    """What the image may take of the whole region."""


@dataclass(frozen=True)
class ImageAt:
    """One image at one commit."""

    name: str
    board: str | None
    regions: tuple[RegionUse, ...]
    label: str = ""
    """Tells the image from the others of this history."""
    application: str | None = None
    variant: str | None = None
    status: Status = "ok"
    marks: tuple[str, ...] = ()
    """Why the figures may not be this commit's: `dirty`, `stale`, `other-manifest`,
    `other-path` or `unverified`."""
    previous: str | None = None
    """The commit that the changes are counted from."""
    skipped: int = 0
    """How many commits since `previous` have no figures. A change may be due to any of them."""
    cause: Change | None = None
    """The largest change other than padding."""
    changes: tuple[Change, ...] = ()
    """The largest first."""
    more_changes: int = 0
    """How many are left out of `changes`."""


@dataclass(frozen=True)
class Commit:
    """A commit that has a record."""

    commit: str
    subject: str
    date: str
    """When it was committed, in ISO 8601."""
    images: tuple[ImageAt, ...]


@dataclass(frozen=True)
class Origin:
    """Where the part that is followed came into an image."""

    label: str
    commit: str
    """The first recorded commit that has it, since it was last absent."""
    subject: str
    certainty: Literal["exact", "or-skipped", "or-earlier"]
    """`or-skipped`: it may have come with one of the commits just before, which have no figures.
    `or-earlier`: no earlier record shows it to be absent."""


@dataclass(frozen=True)
class Trend:
    """How an image's fullest region is filling: a straight line from the first of the listed
    records to the last. The forecasts are estimates, and null unless the region is growing."""

    label: str
    region: str
    used: int
    size: int
    growth: int
    commits: int
    """How many commits brought that growth, recorded or not."""
    bytes_per_commit: float
    bytes_per_day: float | None
    """Null if the records span less than a day."""
    commits_left: int | None
    days_left: int | None


@dataclass(frozen=True, kw_only=True)
class History:
    """What `memreport history` prints."""

    schema_version: int = 1
    warnings: tuple[Notice, ...] = ()
    path: str | None = None
    symbol: str | None = None
    commits: tuple[Commit, ...]
    """The oldest first."""
    origins: tuple[Origin, ...] = ()
    trends: tuple[Trend, ...] = ()
