"""What the page's overview says: does it fit, what is big, and what changed."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from urllib.parse import urlencode

from ..base.dataclasses import dataclass
from ..records.diff import Change, ImageDiff
from ..records.owners import largest_subsystems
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
_ROWS = 6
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
        changes = _changed(image, diff.changes) if diff and not compact else []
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

    owners = [Entry(path, None, size, explore(zoom=path)) for path, size in _owners(items)]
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
    subsystems = [
        Entry(name, None, size, explore() if name.startswith("(") else explore(zoom=name))
        for name, size in parts
    ]
    return Ranking(region, owners, symbols, _changed(image, grown), subsystems)


def _owners(items: Sequence[Item]) -> list[tuple[str, int]]:
    """The largest folders and files, none inside another. A folder with much of the region in it
    says little, so its folders stand in for it; its files do so only if it has most of the region.
    """
    files: dict[str, int] = defaultdict(int)
    for item in items:
        files[item.source or item.object or "(no source)"] += item.size
    sizes: dict[str, int] = defaultdict(int)
    children = defaultdict(set)
    for path, size in files.items():
        parent = ""
        for part in filter(None, path.split("/")):
            child = f"{parent}/{part}" if parent else part
            children[parent].add(child)
            sizes[child] += size
            parent = child
    total = sum(files.values())
    owners, waiting = [], list(children[""])
    while waiting:
        path = waiting.pop()
        inside = children[path]
        largest = max(inside, key=lambda child: (sizes[child], child), default=None)
        too_broad = sizes[path] > total * (2 / 3 if largest in files else 1 / 6)
        if inside and path not in files and (too_broad or len(inside) == 1):
            waiting += inside
        else:
            owners.append((path, sizes[path]))
    return sorted(owners, key=lambda owner: (-owner[1], owner[0]))[:_ROWS]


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
