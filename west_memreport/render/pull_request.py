"""The summary for a pull request: the verdict, a row for each image, and the details folded."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from ..records.budgets import EXPECTED, BudgetResult
from ..records.diff import BASELINE_WARNINGS, FIRST_LINK_REGION, Diff, ImageDiff
from ..records.notice import Notice
from ..records.report import Image, Report
from .check import WORST_FIRST, outcome_counts
from .document import (
    MARKDOWN_LIMIT,
    Block,
    Folded,
    Heading,
    Table,
    byte_count,
    percent,
    to_markdown,
)
from .summary import budget_table, change_table, deltas, owner_blocks

_MOST_ROWS, _MOST_NOTES = 100, 10
_SHOWN = (*BASELINE_WARNINGS, "bad-baseline", "lost-sources", "unreadable-build", "not-built")


def render_summary(
    report: Report,
    diff: Diff | None,
    results: Sequence[BudgetResult] | None,
    top: int | None = 10,
) -> str:
    """Markdown. `results` is None where no budget was looked for."""
    labels = _labels(report.images)
    changes = {image.name: image for image in diff.images} if diff else {}
    own: dict[str | None, list[BudgetResult]] = {}
    for result in sorted(results or (), key=lambda result: WORST_FIRST.index(result.outcome)):
        own.setdefault(result.image, []).append(result)

    def urgency(image: Image) -> tuple[bool, int, int]:
        worst = min((WORST_FIRST.index(r.outcome) for r in own.get(image.name, ())), default=3)
        regions = changes[image.name].regions if image.name in changes else ()
        return not _trouble(image), min(worst, 3), -max((r.delta or 0 for r in regions), default=0)

    images = sorted(report.images, key=urgency)
    rows = [
        [
            labels[image.name],
            *[_change(changes.get(image.name))] * bool(diff),
            _trouble(image) or _headroom(image),
            *[outcome_counts(own.get(image.name, ())) or "none"] * (results is not None),
        ]
        for image in images[:_MOST_ROWS]
    ]
    columns = ["Board", *["Change"] * bool(diff), "Headroom", *["Budgets"] * (results is not None)]
    notices = list(dict.fromkeys((*report.warnings, *(diff.warnings if diff else ()))))
    blocks: list[Block] = [Heading(_verdict(images, labels, changes, results, notices))]
    blocks.append(Table(columns, rows))
    if left_out := len(images) - len(rows):
        blocks.append(f"{left_out} more images are left out.")
    if removed := [image.name for image in changes.values() if image.change == "removed"]:
        blocks.append(f"Only the baseline has {', '.join(removed[:_MOST_NOTES])}.")
    urgent = [r for rs in own.values() for r in rs if _needs_attention(r)]
    if urgent:
        blocks.append(budget_table(urgent[:_MOST_NOTES]))
    notes = dict.fromkeys(f"Note: {n.message}." for n in notices if n.code in _SHOWN)
    text = to_markdown([*blocks, *list(notes)[:_MOST_NOTES]], MARKDOWN_LIMIT)

    folds = [
        Folded(labels[i.name], list(_details(i, changes.get(i.name), own.get(i.name), top)))
        for i in images
    ]
    if general := [result for name in own.keys() - labels.keys() for result in own[name]]:
        folds.insert(0, Folded("Other budgets", [budget_table(general)]))
    folds.append(Folded("Warnings", [_note(n, labels) for n in notices if n.code not in _SHOWN]))
    ending = "\nMore details are left out. The JSON and HTML formats have everything.\n"
    size = len((text + ending).encode("utf-8", "replace"))
    for part in ("\n" + to_markdown([fold]) for fold in folds if fold.blocks):
        if (size := size + len(part.encode("utf-8", "replace"))) > MARKDOWN_LIMIT:
            return text + ending
        text += part
    return text


def _needs_attention(result: BudgetResult) -> bool:
    """An image that does not fit has said so in its row."""
    is_broken = result.outcome in ("failed", "warned") and bool(result.file or result.line)
    return is_broken or result.may_be_broken or result.rule == EXPECTED


def _note(notice: Notice, labels: dict[str, str]) -> str:
    return (f"{labels[notice.image]}: " if notice.image in labels else "") + notice.message


def _labels(images: Sequence[Image]) -> dict[str, str]:
    """The board, with the image's name where one board has several."""
    counts = Counter(image.board for image in images)
    return {
        i.name: i.name if not i.board else i.board + f" ({i.name})" * (counts[i.board] > 1)
        for i in images
    }


def _trouble(image: Image) -> str | None:
    over = [
        f"{region.name} runs {byte_count(amount)} into the partition {region.limited_by}"
        if region.limited_by and region.overflowed_by
        else f"{region.name} overflows by {byte_count(amount)}"
        for region in image.regions
        if (amount := region.overflowed_by or region.stored_beyond)
    ]
    if not over and (slot := image.slot) and slot.headroom < 0:
        amount_over = byte_count(-slot.headroom) + " (an estimate)" * bool(slot.estimate)
        over = [f"{slot.partition} overflows by {amount_over}"]
    return ", ".join(over) or (None if image.status == "ok" else "the build fails")


def _headroom(image: Image) -> str:
    parts = [
        f"{region.name} {byte_count(region.free)} ({percent(region.fraction)} full)"
        for region in image.regions
        if region.used and region.size and region.name != FIRST_LINK_REGION
    ]
    if (slot := image.slot) and slot.signed:
        estimate = " (an estimate)" * bool(slot.estimate)
        parts.append(f"{slot.partition} {byte_count(slot.headroom)}{estimate}")
    return (", ".join(parts) or "unknown") + "; it may not fit" * (image.fits is None)


def _is_compared(diff: ImageDiff | None) -> bool:
    return bool(diff and diff.change != "added" and any(r.delta is not None for r in diff.regions))


def _change(diff: ImageDiff | None) -> str:
    if not diff or diff.change == "added":
        return "no baseline"
    return deltas(diff) if _is_compared(diff) else "unknown"


def _verdict(
    images: Sequence[Image],
    labels: dict[str, str],
    changes: dict[str, ImageDiff],
    results: Sequence[BudgetResult] | None,
    notices: Sequence[Notice],
) -> str:
    if troubled := [(image, text) for image in images if (text := _trouble(image))]:
        image, text = min(troubled, key=lambda pair: pair[0].status == "failed")
        others = f", and {_count(len(troubled) - 1, 'more image')} failed" * (len(troubled) > 1)
        return f"Memory: {text} on {labels[image.name]}{others}"
    if absent := [r.message for r in results or () if r.rule == EXPECTED]:
        others = f", and {len(absent) - 1} more" * (len(absent) > 1)
        return f"Memory: {absent[0]}{others}"
    counts = Counter(result.outcome for result in results or ())
    if counts["failed"]:
        return f"Memory: {_count(counts['failed'], 'budget')} failed"
    sized = all(any(region.size for region in image.regions) for image in images)
    sized = sized and not any(notice.code == "log-only" for notice in notices)  # No partitions.
    parts = [f"{'every' if len(images) > 1 else 'the'} image {'fits' if sized else 'links'}"]
    if lacking := sum(notice.code in ("unreadable-build", "not-built") for notice in notices):
        parts = [f"unknown for {_count(lacking, 'build')} with no figures"]
    elif any(i.fits is None for i in images) or any(
        result.may_be_broken and not (result.file or result.line) for result in results or ()
    ):
        parts = ["it is not known whether every image fits"]
    if applied := [result for result in results or () if result.outcome != "not_applicable"]:
        parts.append(f"budgets: {outcome_counts(applied)}")
    compared = [changes[i.name] for i in images if _is_compared(changes.get(i.name))]
    moved = [(r.delta, r.name, d.name) for d in compared for r in d.regions if r.delta]
    if moved:
        delta, region, name = max(moved, key=lambda entry: (entry[0] > 0, abs(entry[0])))
        verb = "grows" if delta > 0 else "shrinks"
        parts.append(f"{region} {verb} by {byte_count(abs(delta))} on {labels[name]}")
    elif len(compared) == len(images):
        parts.append("no change in size")
    return "Memory: " + "; ".join(parts)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _details(
    image: Image, diff: ImageDiff | None, results: list[BudgetResult] | None, top: int | None
) -> Iterator[Block]:
    if diff and diff.change == "changed" and diff.changes:
        shown = diff.changes[:top]
        yield change_table(shown)
        if more := len(diff.changes) - len(shown):
            yield f"{_count(more, 'smaller change')} left out."
    for region in image.regions:
        if region.overflowed_by:
            yield from owner_blocks(image, region.name, 5)
    if results:
        yield budget_table(results)
