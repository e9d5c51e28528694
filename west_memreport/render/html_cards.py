"""The overview as HTML: the verdict, what needs attention, and then the images."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .. import records
from ..records.budgets import BudgetResult
from ..records.notice import Notice
from ..records.report import Image, Report
from .document import percent
from .html_figures import ranking, size
from .html_images import image_card, image_table
from .html_overview import Overview, Ranking
from .markup import Content, Html, joined, tag

_MOST_NOTICES = 200
_ALERTS = ("failed", "warned")


def overview_cards(report: Report, overview: Overview, omissions: Sequence[str]) -> Iterator[Html]:
    several = len(report.images) > 1
    yield _verdict(overview, omissions, several)
    if overview.overflows:
        yield from (_remedy(remedy, report) for remedy in report.remedies)
        yield from (_overflow(image, ranked, several) for image, ranked in overview.overflows)
    has_alerts = any(result.outcome in _ALERTS for result in report.budgets)
    if has_alerts:
        yield _budgets(report.budgets, several)
    if warnings := report.warnings + (report.changes.warnings if report.changes else ()):
        yield _warnings(warnings, several)
    if overview.compact:
        yield image_table(overview.summaries)
    else:
        yield from (image_card(summary, among_several=several) for summary in overview.summaries)
    if report.budgets and not has_alerts:
        yield _budgets(report.budgets, several)


def _verdict(overview: Overview, omissions: Sequence[str], several: bool) -> Html:
    paragraphs: list[Content] = list(omissions)
    if overview.fullest and not overview.fullest[1].overflowed_by:
        image, region = overview.fullest
        name = f"{region.name} of {image.name}" if several else region.name
        used = f"The fullest region is {name}: {percent(region.fraction)} used, "
        before = f" before the partition {region.limited_by}" if region.limited_by else ""
        paragraphs.insert(0, (used, size(region.free), f" free{before}."))
    text = (tag("p", paragraph) for paragraph in paragraphs)
    return tag(f"section.verdict.{overview.tone}", tag("h2", overview.headline), text)


def _overflow(image: Image, ranked: Ranking, several: bool) -> Html:
    region = ranked.region
    name = f"{region.name} of {image.name}" if several else region.name
    header = [tag("h2", f"{name} is over by ", size(region.overflowed_by))]
    if region.fraction:
        words = ["It needs ", size(region.used), " and has ", size(region.capacity)]
        words.append(f", up to {image.limit_of(region)}." if region.limited_by else ".")
        if image.status == "ok":
            words.append(" The linker does not know of that partition, so the link passed.")
        header.append(tag("p", words))
    rankings = (
        ranking("What grew", ranked.grown, signed=True),
        ranking("Largest symbols", ranked.symbols),
        ranking("Largest owners", ranked.owners),
        ranking("Largest subsystems", ranked.subsystems),
    )
    return tag("section.card.overflow", tag("header", header), tag("div.rankings", rankings))


def _remedy(remedy: records.levers.Remedy, report: Report) -> Html:
    from ..records.levers import Lever
    from .advice import among_levers, idle_in_words, reach_in_words, short_regions
    from .shrink import buffers_in_words

    title = tag("h2", f"What could make {remedy.image if report.images[1:] else 'it'} fit")
    short = [name for i in report.images if i.name == remedy.image for name in short_regions(i)]
    ways = among_levers(remedy.levers, remedy.advice, short)
    command = tag("code", "west memreport shrink")
    search = ("Run ", command, " to find a set of options that fits, proved by a rebuild. ")
    words = tag(
        "p",
        search if remedy.has_options else None,
        reach_in_words(remedy),
        f" {buffers_in_words(remedy.buffers)}" if remedy.buffers else None,
        f" {idle_in_words(remedy)}" if remedy.idle else None,
    )
    lines = (_lever(way) if isinstance(way, Lever) else _advice(way) for way in ways)
    return tag(
        "section.card", tag("header", title, words), tag("ul.notices", lines), data_remedy=True
    )


def _saves(saves: dict[str, int] | None) -> Html:
    savings = [(f"{region} ≈ ", size(count)) for region, count in (saves or {}).items()]
    return tag("b", joined(", ", savings) or "saving unknown")


def _advice(advice: records.advice.Advice) -> Html:
    words = tag("span.muted", f"{advice.what}. {advice.how}")
    text = joined(" ", [tag("code", advice.source), _saves(advice.saves), words])
    return tag("li", tag("span.badge", "change of source"), tag("span", text))


def _lever(lever: records.levers.Lever) -> Html:
    from ..records.levers import LOSSES

    settings = [tag("code", f"{name}={value}") for name, value in lever.settings.items()]
    text = joined(" ", [*settings, _saves(lever.saves), tag("span.muted", lever.loses)])
    return tag("li", tag("span.badge", f"loses {LOSSES[lever.step]}"), tag("span", text))


def _budgets(results: Sequence[BudgetResult], several: bool) -> Html:
    ordered = sorted(results, key=lambda result: result.outcome not in _ALERTS)
    lines = []
    for result in ordered[:_MOST_NOTICES]:
        badge = tag(f"span.badge.{result.outcome}", result.outcome.replace("_", " "))
        rule = f"{result.image}: {result.rule}" if several and result.image else result.rule
        text = tag("span", tag("b", rule), " ", tag("span.muted", result.message))
        lines.append(tag("li", badge, text))
    passed = sum(result.outcome == "passed" for result in results)
    is_open = ordered[0].outcome in _ALERTS or len(results) < 13
    return _notices("Budgets", f"{passed} of {len(results)} passed", lines, len(results), is_open)


def _warnings(warnings: Sequence[Notice], several: bool) -> Html:
    lines = []
    for warning in warnings[:_MOST_NOTICES]:
        prefix = f"{warning.image}: " if several and warning.image else None
        text = tag("span", prefix, warning.message)
        lines.append(tag("li", tag("span.badge.warned", warning.code), text))
    return _notices("Warnings", len(warnings), lines, len(warnings), len(warnings) < 7)


def _notices(title: str, note: Content, lines: list[Html], count: int, is_open: bool) -> Html:
    """A card that folds, with `lines` for the first of `count` entries."""
    if count > len(lines):
        lines = [*lines, tag("li.muted", f"{count - len(lines)} more are in the JSON report.")]
    summary = tag("summary", tag("h2", title), " ", tag("span.muted", note))
    return tag("details.card", summary, tag("ul.notices", lines), id=title.lower(), open=is_open)
