"""What changed between two reports. Items are matched in passes, from exact to loose."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Literal, TypeVar

from ..base.dataclasses import dataclass, replace
from ..base.patterns import lazy_pattern
from ..records.diff import (
    FIRST_LINK_REGION,
    RECORD_WARNINGS,
    Change,
    ChangeKind,
    Diff,
    FileChange,
    ImageDiff,
    Presence,
    RegionChange,
)
from ..records.notice import Notice
from ..records.report import OWNERLESS, Image, Item, Region, Report

T = TypeVar("T")

# What the compiler appends and renumbers freely. Digits without a dot belong to the name.
_SUFFIX = lazy_pattern(r"\.(?:constprop|isra|part|lto_priv|cold|localalias|llvm|__uniq|\d+)\b")
_CLONE = lazy_pattern(r"(?<=\S) \((\.[\w.]+)\)")  # a demangled suffix: `f() (.isra.0)`
_RUST_HASH = lazy_pattern(r"17h[0-9a-f]{16}E$")
_ORDINAL = lazy_pattern(r"(?<=dts_ord_)\d+")
NOT_ITEMISED = "(not itemised)"
UNNAMED = "(strings and other bytes without a symbol)"
NO_SOURCES = 0.05
"""A larger share of bytes without a source file is more than an ordinary build leaves."""


def diff_reports(old: Report, new: Report) -> Diff:
    pairs = pair_images(old.images, new.images)
    warnings = [
        Notice("not-comparable", f"the {side} side has no figures to compare", image.name)
        for pair in pairs
        for side, image in zip(("old", "new"), pair, strict=True)
        if image and not image.regions
    ]
    warnings += (n for a, b in pairs if a and b for n in board_notices(a, b, "the old side"))
    images = []
    for pair in pairs:
        image_diff = diff_images(*pair)
        if any(side and _is_first_link(side) for side in pair):
            image_diff = without_first_link_artefacts(image_diff)
        images.append(image_diff)
        if lost := image_diff.sources_lost:
            text = (
                f"the {lost} side has lost its source files, as after a failed LTO link, so "
                "symbols are matched by name alone"
            ) + ", and no file is listed" * (not image_diff.files)
            warnings.append(Notice("lost-sources", text, image_diff.name))
    of_records = (n for side in (old, new) for n in side.warnings if n.code in RECORD_WARNINGS)
    return Diff(images=tuple(images), warnings=tuple(dict.fromkeys((*of_records, *warnings))))


def _is_first_link(image: Image) -> bool:
    notes = image.region(FIRST_LINK_REGION)
    return image.status != "ok" and bool(notes and not notes.overflowed_by)


def same_board(one: str, other: str) -> bool:
    """Whether two names are of one board target, of whichever revision. Zephyr lets the SoC be
    left out, and before 3.7 joined the parts with `_`."""
    names = [re.sub(r"@[^/]*", "", name.lower()) for name in (one, other)]
    (board, soc, *rest), (board2, soc2, *rest2) = (f"{name}/".split("/") for name in names)
    if names[0].replace("/", "_") == names[1].replace("/", "_"):
        return True
    rests = [list(filter(None, parts)) for parts in (rest, rest2)]
    return board == board2 and (soc == soc2 or not (soc and soc2)) and rests[0] == rests[1]


def other_board(old: Image, new: Image) -> bool:
    return bool(old.board and new.board and not same_board(old.board, new.board))


def board_notices(old: Image, new: Image, what: str) -> Iterator[Notice]:
    """A warning if `old` was built for another board, or looks so where a board is not named."""
    if other_board(old, new):
        text = f"{what} is for {old.board}, not {new.board}, so a difference is not growth"
        yield Notice("other-board", text, new.name)
    elif not (old.board and new.board):
        for region in new.regions:
            before = old.region(region.name)
            if before and before.size and region.size and before.size != region.size:
                text = (
                    f"{what} may be for another board: its {region.name} is {before.size:,} B, "
                    f"not {region.size:,} B"
                )
                yield Notice("other-memory", text, new.name)
                return


def _pair(
    old: Sequence[T], new: Sequence[T], *keys: Callable[[T], Hashable]
) -> list[tuple[T | None, T | None]]:
    """In the order of `new`, then what is left of `old`. The first key pairs in order; a later
    one pairs only where it is unambiguous."""
    left, right = dict(enumerate(old)), dict(enumerate(new))
    partners: dict[int, T] = {}
    for key in keys:
        waiting = defaultdict(list)
        for index, entry in left.items():
            waiting[key(entry)].append(index)
        rivals = Counter(key(entry) for entry in right.values())
        for index, entry in list(right.items()):
            value = key(entry)
            found = waiting.get(value) if value is not None else None
            if found and (key is keys[0] or len(found) == rivals[value] == 1):
                partners[index] = left.pop(found.pop(0))
                del right[index]
    paired: list[tuple[T | None, T | None]] = [(partners.get(i), e) for i, e in enumerate(new)]
    return paired + [(entry, None) for entry in left.values()]


def pair_images(
    old: Sequence[Image], new: Sequence[Image]
) -> list[tuple[Image | None, Image | None]]:
    if len(old) == len(new) == 1 and not (old[0].build and new[0].build):
        return [(old[0], new[0])]
    return _pair(old, new, lambda i: (i.build, i.role, i.name), lambda i: (i.build, i.role))


def pair_regions(old: Image | None, new: Image | None) -> list[tuple[Region | None, Region | None]]:
    """By name; a region that starts where a vanished one did, or is as large, was renamed."""
    return _pair(
        old.regions if old else (),
        new.regions if new else (),
        lambda region: region.name,
        lambda region: region.origin,
        lambda region: region.size,
    )


@dataclass(slots=True)
class _ItemGroup:
    """The items of one region that share an owner and a name."""

    region: str
    key: str
    item: Item
    source: str | None
    size: int
    estimated: bool


def stable_name(item: Item) -> str:
    """An item's name without the parts that change from build to build."""
    name = item.symbol or item.name
    if "dts_ord_" in name:
        name = _ORDINAL.sub("", item.name)
    if "." in name:
        name = _SUFFIX.sub("", _CLONE.sub(r"\1", name))
    return _RUST_HASH.sub("", name) if name.endswith("E") else name


def entry_key(item: Item) -> tuple[str, str, str | None]:
    """Items that agree in this are one entry of a diff."""
    owner = None if item.kind == "padding" else item.source or item.object
    return item.region, stable_name(item), owner


def _entries(
    items: Iterable[Item], renames: dict[str, str], by_name: bool
) -> dict[Hashable, _ItemGroup]:
    entries: dict[Hashable, _ItemGroup] = {}
    for item in items:
        if by_name and not item.symbol and item.kind not in OWNERLESS:
            # Without their files, bytes that have no symbol cannot be told from each other.
            item = replace(item, name=UNNAMED, source=None)
        region, name, owner = entry_key(item)
        region = renames.get(region, region)
        source = None if item.kind == "padding" else item.source
        fresh = _ItemGroup(region, name, item, source, item.size, item.estimated)
        entry = entries.setdefault((region, name, None if by_name else owner), fresh)
        if entry is not fresh:
            entry.size += item.size
            entry.estimated |= item.estimated
            if entry.source != source:
                entry.source = None
    return entries


def _take_sources(before: dict[Hashable, _ItemGroup], after: dict[Hashable, _ItemGroup]) -> bool:
    """Give each entry its partner's file. Whether that leaves no doubt about any file's change."""
    for key in before.keys() & after.keys():
        before[key].source = after[key].source = after[key].source or before[key].source
    entries = (entry for side in (before, after) for entry in side.values())
    return before.keys() == after.keys() and all(
        e.source or e.item.kind in OWNERLESS for e in entries
    )


def _unsourced(image: Image) -> float:
    sizes = [(item.size, item.source) for item in image.items if item.kind not in OWNERLESS]
    return sum(size for size, source in sizes if not source) / max(1, sum(s for s, _ in sizes))


def has_lost_sources(old: float, new: float) -> Literal["old", "new"] | None:
    """The side, if any, that knows far fewer source files. Each figure is a share of its bytes."""
    return None if abs(new - old) <= NO_SOURCES else "new" if new > old else "old"


def changes_between(old: Iterable[Item], new: Iterable[Item], *, by_name: bool) -> list[Change]:
    """The largest first. With `by_name`, source files do not tell items apart."""
    return _by_size(_changes(_entries(old, {}, by_name), _entries(new, {}, by_name)))


def _by_size(changes: Iterable[Change]) -> list[Change]:
    return sorted(changes, key=lambda c: (-abs(c.delta), c.region, c.name, c.source or ""))


def diff_images(old: Image | None, new: Image | None) -> ImageDiff:
    image = new or old
    assert image
    # A build that failed has no regions, which is not the same as having lost them.
    comparable = all(side.regions for side in (old, new) if side)
    pairs = pair_regions(old, new)
    regions = tuple(_region_change(before, after, comparable) for before, after in pairs)
    changes: list[Change] = []
    files: list[FileChange] = []
    lost = None
    if all(side.items for side in (old, new) if side):
        lost = has_lost_sources(_unsourced(old), _unsourced(new)) if old and new else None
        renames = {before.name: after.name for before, after in pairs if before and after}
        before = _entries(old.items if old else (), renames, bool(lost))
        after = _entries(new.items if new else (), {}, bool(lost))
        changes = list(_changes(before, after))
        if not lost or _take_sources(before, after):
            files = list(_file_changes(before, after))
    explained: Counter[str] = Counter()
    for change in changes:
        explained[change.region] += change.delta
    for region in regions:
        if rest := (region.delta or 0) - explained[region.name]:
            sizes = (region.old_used or 0, region.new_used or 0)
            changes.append(
                Change(region.name, NOT_ITEMISED, None, rest, _kind(*sizes), *sizes, "unknown")
            )
    presence: Presence = "added" if not old else "removed" if not new else "unchanged"
    if (
        old
        and new
        and (changes or old.status != new.status or any(r.change != "unchanged" for r in regions))
    ):
        presence = "changed"
    return ImageDiff(
        name=image.name,
        change=presence,
        old_status=old.status if old else None,
        new_status=new.status if new else None,
        regions=regions,
        files=tuple(sorted(files, key=lambda f: (-abs(f.delta), f.region, f.source or ""))),
        changes=tuple(_by_size(changes)),
        sources_lost=lost,
    )


def _region_change(old: Region | None, new: Region | None, comparable: bool) -> RegionChange:
    region = new or old
    assert region
    old_used, new_used = (side.used if side else 0 for side in (old, new))
    delta = None if old_used is None or new_used is None or not comparable else new_used - old_used
    change: Presence = "changed" if not comparable else "added" if not old else "removed"
    if old and new:
        resized = None not in (old.size, new.size) and old.size != new.size
        # A partition that comes into use can end the fit of an image that has not changed.
        resized |= bool(old.overflowed_by) != bool(new.overflowed_by)
        change = "changed" if delta != 0 or resized or old.name != new.name else "unchanged"
    return RegionChange(
        name=region.name,
        delta=delta,
        change=change,
        old_used=old.used if old else None,
        new_used=new.used if new else None,
        old_size=old.size if old else None,
        new_size=new.size if new else None,
        renamed_from=old.name if old and old.name != region.name else None,
        overflowed_by=new.overflowed_by if new else None,
    )


def _kind(old_size: int, new_size: int) -> ChangeKind:
    if not old_size or not new_size:
        return "added" if new_size else "removed"
    return "grown" if new_size > old_size else "shrunk"


def _change(
    old: _ItemGroup | None,
    new: _ItemGroup | None,
    moved_from: str | None = None,
    moved_to: str | None = None,
) -> Change:
    entry = new or old
    assert entry
    old_size, new_size = old.size if old else 0, new.size if new else 0
    return Change(
        region=entry.region,
        name=entry.item.name,
        source=entry.source or (old.source if old else None),
        delta=new_size - old_size,
        change="moved" if moved_from or moved_to else _kind(old_size, new_size),
        old_size=old_size,
        new_size=new_size,
        kind=entry.item.kind,
        symbol=entry.item.symbol,
        moved_from=moved_from,
        moved_to=moved_to,
        estimated=any(side.estimated for side in (old, new) if side),
    )


def _changes(
    before: dict[Hashable, _ItemGroup], after: dict[Hashable, _ItemGroup]
) -> Iterator[Change]:
    come = []
    for key, entry in after.items():
        if not (earlier := before.get(key)):
            come.append(entry)
        elif earlier.size != entry.size:
            yield _change(earlier, entry)
    if not come and len(before) == len(after):
        return
    gone = [entry for key, entry in before.items() if key not in after]

    # Ordinals are all that there is to go by if one side does not know the devicetree's paths.
    by_ordinal = not all(any(" (/" in e.key for e in side.values()) for side in (before, after))

    def has_name(entry: _ItemGroup) -> bool:
        return bool(entry.item.symbol) or " of " in entry.key

    for old, new in _pair(
        gone,
        come,
        lambda e: (e.region, e.key, e.size) if has_name(e) else None,
        lambda e: (e.region, e.key) if has_name(e) else None,
        lambda e: (e.region, e.item.symbol) if by_ordinal and e.item.symbol else None,
        lambda e: (e.key, e.source) if e.item.symbol else None,
    ):
        if old and new:  # A side with no file, as after a failed LTO link, takes the other's.
            old.source, new.source = old.source or new.source, new.source or old.source
        if old and new and old.region != new.region:
            yield _change(old, None, moved_to=new.region)
            yield _change(None, new, moved_from=old.region)
        elif old and new and old.source != new.source:
            yield _change(old, new, moved_from=old.source)
        elif not (old and new and old.size == new.size):
            yield _change(old, new)


def _file_changes(
    before: dict[Hashable, _ItemGroup], after: dict[Hashable, _ItemGroup]
) -> Iterator[FileChange]:
    sizes: dict[tuple[str, str | None], list[int]] = defaultdict(lambda: [0, 0])
    for side, entries in enumerate((before, after)):
        for entry in entries.values():
            sizes[entry.region, entry.source][side] += entry.size
    for (region, source), (old_size, new_size) in sizes.items():
        if old_size != new_size:
            yield FileChange(
                region, source, new_size - old_size, _kind(old_size, new_size), old_size, new_size
            )


def without_first_link_artefacts(diff: ImageDiff) -> ImageDiff:
    """Zephyr fails in its first link, which differs from any finished one in ways that nobody
    changed: it has stand-in interrupt tables, and in IDT_LIST the notes to generate the real."""

    def is_real(change: Change | FileChange) -> bool:
        stand_in = (change.source or "").endswith("/isr_tables.c")
        if isinstance(change, Change):
            stand_in = stand_in and not change.delta
        return change.region != FIRST_LINK_REGION and not stand_in

    return replace(
        diff,
        regions=tuple(region for region in diff.regions if region.name != FIRST_LINK_REGION),
        files=tuple(filter(is_real, diff.files)),
        changes=tuple(filter(is_real, diff.changes)),
    )
