"""What the text and the page of a history both say."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ..records.diff import FIRST_LINK_REGION
from ..records.history import MARKS, Commit, History, ImageAt, Origin, Trend
from .document import percent, signed_bytes
from .summary import shortened

Rows = list[tuple[Commit, ImageAt]]
_UNVERIFIED = "unverified"
"""Every record that CI makes from a saved report has it, so it gets no note in each row."""


def by_image(history: History) -> dict[str, Rows]:
    images: dict[str, Rows] = {}
    for commit in history.commits:
        for image in commit.images:
            images.setdefault(image.label, []).append((commit, image))
    return dict(sorted(images.items()))


def regions_in_use(rows: Rows) -> list[str]:
    names = (r.name for _, image in rows for r in image.regions if r.used or r.delta)
    return [name for name in dict.fromkeys(names) if name != FIRST_LINK_REGION]


def notes_of(image: ImageAt) -> list[str]:
    """What a reader must know before trusting a row."""
    marks = [mark for mark in image.marks if mark != _UNVERIFIED]
    if image.status == "failed":
        return ["does not build", *marks]
    notes = ["does not fit"] * (image.status == "overflow") + marks
    if image.skipped and any(region.delta for region in image.regions):
        notes.append(f"over {image.skipped + 1} commits")
    return notes


def _marks(history: History) -> list[tuple[str, ...]]:
    return [image.marks for commit in history.commits for image in commit.images]


def stars(history: History) -> Callable[[ImageAt], str]:
    """What follows a row's commit: a star if its record is unverified, unless every one is."""
    star = "" if all(_UNVERIFIED in marks for marks in _marks(history)) else "*"
    return lambda image: star * (_UNVERIFIED in image.marks)


def legend(history: History) -> Iterator[str]:
    """What the history's marks mean."""
    every = _marks(history)
    for mark, why in MARKS.items():
        if count := sum(mark in marks for marks in every):
            which = "each record" if count == len(every) else "a record with a *"
            yield f"{mark}: {which if mark == _UNVERIFIED else 'the record'} was {why}."


def cause_of(image: ImageAt) -> str:
    if not (cause := image.cause):
        return ""
    estimate = " (estimate)" * cause.estimated
    return f"{shortened(cause.name, 40)} {signed_bytes(cause.delta)}{estimate}"


def sentences(history: History, label: str) -> Iterator[str]:
    """The conclusions about one image."""
    if part := history.path or history.symbol:
        origin = next((origin for origin in history.origins if origin.label == label), None)
        yield _origin(part, origin) if origin else f"No record shows {part}."
    yield from (_trend(trend) for trend in history.trends if trend.label == label)


def _origin(part: str, origin: Origin) -> str:
    commit = f'{origin.commit[:10]} "{shortened(origin.subject)}"'
    if origin.certainty == "or-earlier":
        return f"{part} is already in {commit}, the first record that could show it."
    doubt = ", or with a commit just before it that has no figures"
    return f"{part} came in with {commit}{doubt * (origin.certainty != 'exact')}."


def _trend(trend: Trend) -> str:
    state = f"{trend.region} is the fullest region, at {percent(trend.used / trend.size)}"
    span = f"{trend.commits:,} commit{'s' * (trend.commits != 1)}"
    if trend.growth <= 0:
        return f"{state}. It has not grown in {span} ({signed_bytes(trend.growth)})."
    rate, left = f"{trend.bytes_per_commit:,.1f} B a commit", f"{trend.commits_left:,} commits"
    if trend.bytes_per_day is not None:
        rate += f" or {trend.bytes_per_day:,.1f} B a day"
        left += f" or {trend.days_left:,} days"
    text = f"{state}. It grew by {trend.growth:,} B in {span}, which is {rate}."
    if trend.used >= trend.size:
        return text
    return f"{text} At that rate it would be full in about {left}."
