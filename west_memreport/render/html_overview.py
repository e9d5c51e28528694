"""What the page's overview says: does it fit, what is big, and what changed."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from operator import attrgetter
from urllib.parse import urlencode

from ..base.dataclasses import dataclass
from ..records.diff import Change, ImageDiff
from ..records.owners import largest_subsystems, subsystem_of
from ..records.report import Image, Item, Region, Report
from .document import byte_count

KINDS = {
    "code": "Code",
    "rodata": "Constants",
    "string": "Strings",
    "data": "Initialised data",
    "bss": "Zeroed or no-init data",
    "reserved": "Reserved",
    "linker": "Linker tables",
    "padding": "Padding",
    "unknown": "Unknown",
}
_ROWS, _EACH_WAY = 6, 2
_CARDS = 6
"""With more images than this, the overview is one table of them."""


@dataclass(frozen=True)
class Entry:
    """A line of a ranking."""

    name: str
    note: str | None
    size: int
    link: str
    kind: str = "group"
    estimated: bool = False


@dataclass(frozen=True)
class RegionRow:
    region: Region
    link: str | None
    delta: int | None
    bar: list[tuple[str, float]]
    """Kinds, with their widths in percent."""
    limit: float | None
    """On overflow, where along the bar the region ends."""


@dataclass(frozen=True)
class Ranking:
    """The largest things in one region."""

    region: Region
    owners: list[Entry]
    symbols: list[Entry]
    grown: list[Entry]
    subsystems: list[Entry]
    """Only for a region that overflows."""


@dataclass(frozen=True)
class ImageSummary:
    number: int
    """The image's place in the report."""
    image: Image
    rows: list[RegionRow]
    kinds: list[str]
    """Those that its bars show."""
    rankings: list[Ranking]
    changes: list[Entry]
    diff: ImageDiff | None


@dataclass(frozen=True)
class Overview:
    tone: str
    headline: str
    fullest: tuple[Image, Region] | None
    overflows: list[tuple[Image, Ranking]]
    summaries: list[ImageSummary]
    compact: bool


def link(view: str, image: str, **state: str) -> str:
    return "#" + urlencode({"view": view, "image": image, **state}, safe="/", errors="replace")


def overview(report: Report) -> Overview:
    compact = len(report.images) > _CARDS
    diffs = {diff.name: diff for diff in report.changes.images} if report.changes else {}
    summaries = []
    overflows: list[tuple[Image, Ranking]] = []
    for number, image in enumerate(report.images):
        diff = diffs.get(image.name)
        items = defaultdict(list)
        for item in image.items:
            items[item.region].append(item)
        rows = [_row(image, region, items[region.name], diff) for region in image.regions]
        for region in image.regions:
            if region.overflowed_by and items[region.name] and len(overflows) < _CARDS:
                overflows.append((image, _ranking(image, region, items[region.name], diff)))
        largest = heapq.nlargest(0 if compact else 2, image.regions, key=lambda r: r.used or 0)
        largest = [r for r in largest if items[r.name] and not r.overflowed_by]
        rankings = [_ranking(image, r, items[r.name], None) for r in image.regions if r in largest]
        changes = _changed(image, _both_ways(diff.changes)) if diff and not compact else []
        shown = {kind for row in rows if row.region.size for kind, _ in row.bar}
        kinds = [kind for kind in KINDS if kind in shown]
        summaries.append(ImageSummary(number, image, rows, kinds, rankings, changes, diff))
    if compact:
        summaries.sort(key=lambda summary: (not _trouble(summary.image), bool(summary.image.fits)))
    sized = [(i, r) for i in report.images for r in i.regions if r.fraction]
    if any(image.overruns or image.fits is None for image in report.images):
        sized = []  # The linker's figure for what is free would contradict the headline.
    fullest = max(sized, key=lambda pair: pair[1].fraction or 0, default=None)
    return Overview(*_verdict(report), fullest, overflows, summaries, compact)


def _trouble(image: Image) -> str | None:
    """Why an image cannot be used, worded to follow its name."""
    over = [region for region in image.regions if region.overflowed_by]
    if len(over) == 1 and over[0].limited_by:
        return f"runs {byte_count(over[0].overflowed_by)} into the partition {over[0].limited_by}"
    if over:
        amounts = (f"{region.name} by {byte_count(region.overflowed_by)}" for region in over)
        return f"overflows {' and '.join(amounts)}"
    if image.status != "ok":
        return "does not fit" if image.status == "overflow" else "did not link"
    for region in image.regions:
        if region.stored_beyond:
            return f"links, but ends {byte_count(region.stored_beyond)} past {region.name}"
    if image.slot and image.slot.headroom < 0:
        return f"is {byte_count(-image.slot.headroom)} too large for {image.slot.partition}"
    return None


def _verdict(report: Report) -> tuple[str, str]:
    count = len(report.images)
    troubled = [image for image in report.images if _trouble(image)]
    if len(troubled) > 1 or (troubled and count > _CARDS):
        return "bad", f"{len(troubled):,} of {count:,} images did not fit or did not link"
    if troubled:
        subject = troubled[0].name if count > 1 else "The firmware"
        return "bad", f"{subject} {_trouble(troubled[0])}"
    if unsure := [image for image in report.images if image.fits is None]:
        subject = unsure[0].name if count > 1 else "The firmware"
        subject = f"{len(unsure):,} of {count:,} images" if len(unsure) > 1 else subject
        return "unsure", f"{subject} may not fit"
    if not any(image.regions for image in report.images):
        return "plain", "This report has no firmware"
    sized = any(region.size is not None for image in report.images for region in image.regions)
    fits = "The firmware fits" if count == 1 else f"All {count:,} images fit"
    if count == 2:
        fits = "Both images fit"
    if not sized:
        fits = "Linked, with no memory limits to check"
    if broken := sum(result.outcome == "failed" for result in report.budgets):
        return "bad", f"{fits}, but {broken:,} budget{'s are' if broken > 1 else ' is'} broken"
    return "good" if sized else "plain", fits


def _row(image: Image, region: Region, items: Sequence[Item], diff: ImageDiff | None) -> RegionRow:
    sizes: dict[str, int] = defaultdict(int)
    for item in items:
        sizes[item.kind] += item.size
    room = region.capacity
    whole = max(room or 0, region.used or 0)
    bar = [(kind, 100 * sizes[kind] / whole) for kind in KINDS if sizes[kind] and whole]
    if not items and region.used:
        bar = [("group", 100 * region.used / whole)]
    limit = 100 * room / whole if room and room < whole else None
    delta = next((r.delta for r in diff.regions if r.name == region.name), None) if diff else None
    target = link("explore", image.name, region=region.name) if items else None
    return RegionRow(region, target, delta, bar, limit)


def _ranking(
    image: Image, region: Region, items: Sequence[Item], diff: ImageDiff | None
) -> Ranking:
    def explore(**state: str) -> str:
        return link("explore", image.name, region=region.name, **state)

    def folder(name: str, size: int) -> Entry:
        return Entry(name, None, size, explore() if name.startswith("(") else explore(zoom=name))

    every = _owners(items)
    owners = [folder(*owner) for owner in every[:_ROWS]]
    if rest := every[_ROWS:]:
        owners.append(folder(f"({len(rest):,} smaller)", sum(size for _, size in rest)))
    symbols = [
        Entry(
            item.name,
            (item.source or item.object or "").rpartition("/")[2],
            item.size,
            explore(select=f"{region.name}@{item.address:x}"),
            item.kind,
            item.estimated,
        )
        for item in heapq.nlargest(_ROWS, items, key=attrgetter("size"))
    ]
    grown = [c for c in diff.changes if c.region == region.name and c.delta > 0] if diff else []
    parts = largest_subsystems(image, region.name, _ROWS) if region.overflowed_by else []
    subsystems = [folder(*part) for part in parts]
    return Ranking(region, owners, symbols, _changed(image, grown), subsystems)


def _owners(items: Sequence[Item]) -> list[tuple[str, int]]:
    """Folders and files that share a region out, the largest first.

    They start as the subsystems. One with most of the region says little, so its parts stand in
    for it, but only if one of them is then still the largest owner.
    """
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    by_file: dict[object, list[Item]] = defaultdict(list)
    for item in items:
        by_file[item.source or (item.object, item.kind)].append(item)
    for same in by_file.values():
        groups[subsystem_of(same[0])][same[0].source or ""] += sum(map(attrgetter("size"), same))
    total = sum(files.total() for files in groups.values())
    while True:
        path = max(groups, key=lambda name: (groups[name].total(), name))
        inside = _split(path, groups[path])
        others = max((files.total() for name, files in groups.items() if name != path), default=0)
        is_broad = 2 * groups[path].total() > total
        if not (is_broad and any(files.total() > others for files in inside.values())):
            break
        del groups[path]
        groups |= inside
    owners = [(_innermost(path, files), files.total()) for path, files in groups.items()]
    return sorted(owners, key=lambda owner: (-owner[1], owner[0]))


def _split(folder: str, files: Counter[str]) -> dict[str, Counter[str]]:
    """What lies directly in a folder, each with its files. Nothing if that is no folder."""
    inside: dict[str, Counter[str]] = defaultdict(Counter)
    if all(file.startswith(f"{folder}/") for file in files):
        for file, size in files.items():
            inside[f"{folder}/{file[len(folder) + 1 :].partition('/')[0]}"][file] = size
    return inside


def _innermost(path: str, files: Counter[str]) -> str:
    while len(inside := _split(path, files)) == 1:
        (path,) = inside
    return path


def _both_ways(changes: Sequence[Change]) -> list[Change]:
    """The largest few, among which some grew and some shrank if there are such."""
    grown = [change for change in changes if change.delta > 0][:_EACH_WAY]
    shrunk = [change for change in changes if change.delta < 0][:_EACH_WAY]
    others = [change for change in changes[:_ROWS] if change not in (*grown, *shrunk)]
    return sorted([*grown, *shrunk, *others][:_ROWS], key=lambda change: -abs(change.delta))


def _changed(image: Image, changes: Sequence[Change]) -> list[Entry]:
    return [
        Entry(
            change.name,
            " · ".join(filter(None, (change.region, (change.source or "").rpartition("/")[2]))),
            change.delta,
            link("changes", image.name, region=change.region, q=change.name),
            "grown" if change.delta > 0 else "shrunk",
            change.estimated,
        )
        for change in changes[:_ROWS]
    ]
