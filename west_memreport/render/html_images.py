"""The overview's images: a card for each, or one table where there are many."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..records.report import Image
from .document import percent
from .html_figures import bar, delta, fit_badge, ranking, region_name, size
from .html_overview import KINDS, ImageSummary, RegionRow, link
from .markup import Content, Html, joined, tag

_STACK_VERDICTS = ("can overflow", "unknown", "holds on these assumptions", "holds")


def image_card(summary: ImageSummary, *, among_several: bool) -> Html:
    image = summary.image
    role = image.role if among_several and image.role != image.name else None
    about = tag("p", " · ".join(filter(None, (role, image.board))))
    parts: list[Content] = [tag("header", tag("h2", image.name), fit_badge(image), about)]
    if summary.rows:
        legend = (tag("span", tag(f"i.k-{kind}"), KINDS[kind]) for kind in summary.kinds)
        parts += [_region_table(summary), tag("p.legend", legend)]
    elif image.status != "ok":
        stopped = "The build stopped before the linker laid out memory, so there are no figures."
        parts.append(tag("p.muted", f"{stopped} Its own output says why."))
    parts += (tag("p.remark", remark) for remark in _remarks(image))
    parts.append(_stacks(image))
    parts += (tag("p.remark", remark) for remark in _models(image))
    if summary.changes:
        changes = ranking("Largest changes", summary.changes, signed=True)
        parts.append(tag("div.rankings.wide", changes))
    largest = [
        tag(
            "div.rankings",
            ranking(f"Largest owners in {ranked.region.name}", ranked.owners),
            ranking(f"Largest symbols in {ranked.region.name}", ranked.symbols),
        )
        for ranked in summary.rankings
    ]
    if among_several and largest:
        largest = [tag("details.largest", tag("summary", "Largest owners and symbols"), largest)]
    return tag("section.card.image", parts, largest)


def _region_table(summary: ImageSummary) -> Html:
    has_changes = summary.diff is not None
    titles = ["Full", "Used", "Free", "Size", *(["Change"] if has_changes else [])]
    head = tag("tr", tag("th", "Region"), tag("td.gauge"), (tag("th.num", t) for t in titles))
    rows = (_region_row(row, has_changes) for row in summary.rows)
    return tag("table.regions", tag("thead", head), tag("tbody", rows))


def _region_row(row: RegionRow, has_changes: bool) -> Html:
    region = row.region
    inferred = (" ", tag("small", "inferred")) if region.inferred else None
    cells = [
        tag("th", region_name(row), inferred, scope="row"),
        tag("td.gauge", bar(row)),
        tag("td.num.full", percent(region.fraction)),
    ]
    for label, count in (("Used", region.used), ("Free", region.free), ("Size", region.size)):
        figure = tag("span.muted", "unknown") if count is None else size(count)
        cells.append(tag("td.num", figure, data_label=label))
    if has_changes:
        change = "-" if row.delta is None else delta(row.delta)
        cells.append(tag("td.num", change, data_label="Change"))
    if region.overflowed_by or region.stored_beyond:
        return tag("tr.over", cells)
    return tag("tr.unused" if region.used == 0 else "tr", cells)


def _remarks(image: Image) -> Iterator[Content]:
    """What the table's figures do not tell."""
    if image.regions and image.status == "failed":
        yield "These figures are from a link that failed, so they may be incomplete."
    for region in image.regions:
        if others := " and ".join(region.sharers(image.regions)):
            yield f"{region.name} shares memory with {others}, so their free bytes do not add up."
        if region.limited_by:
            limit = tag("a", image.limit_of(region), href=link("map", image.name))
            room = (f"{region.name} may take ", tag("b", size(region.limit)))
            yield room, ", up to ", limit, ". Its Free and Full count against that."
    for region in image.regions:
        if region.stored_beyond:
            yield (
                "The stored image ends ",
                tag("b.bad", size(region.stored_beyond), f" past {region.name}"),
                ". The figures above are the linker's, which leave out some stored bytes.",
            )
    if image.slot:
        yield _slot(image)


def _slot(image: Image) -> Iterator[Content]:
    slot = image.slot
    assert slot
    yield "Partition ", tag("a", slot.partition, href=link("map", image.name))
    if slot.headroom < 0:
        yield " is ", tag("b.bad", size(-slot.headroom), " too small")
    else:
        yield " has ", tag("b", size(slot.headroom)), " of headroom"
    if slot.signed:
        yield ", counting the signed image's header, TLVs and trailer"
    yield f" (an estimate: {slot.estimate})." if slot.estimate else "."
    flash = image.region("FLASH")
    if flash and flash.free is not None and flash.free < slot.headroom:
        tighter = "limit" if flash.limited_by else "linker's region"
        yield f" The {tighter} is tighter: FLASH has ", tag("b", size(flash.free)), " free."


def _stacks(image: Image) -> Html | None:
    if image.stacks is None:
        return _stacks_hint(image) if image.elf_sha256 and image.status == "ok" else None
    verdicts: list[str] = [stack.verdict for stack in image.stacks]
    counts = []
    for verdict in _STACK_VERDICTS:
        if count := verdicts.count(verdict):
            words = verdict.replace("these ", "").replace("holds", "hold" if count > 1 else "holds")
            counts.append((tag("b.bad" if verdict == "can overflow" else "b", count), " ", words))
    title = tag("a", "Stacks", href=link("stacks", image.name))
    summary = joined(", ", counts) or "none was found"
    return tag("p.remark", title, " in the worst case: ", summary, ".")


def _stacks_hint(image: Image) -> Html:
    setting = "CONFIG_MEMREPORT_STACKS=y" if image.board else "-DMEMREPORT_STACKS=ON"
    return tag(
        "p.hint",
        ("For the worst case of each stack, run ", tag("code", "memreport stack"), ". "),
        ("To have it on this page, build with ", tag("code", setting)),
        (" or run ", tag("code", "memreport report --stacks"), "."),
    )


def _models(image: Image) -> Iterator[Content]:
    for model in image.models:
        words: list[Content] = ["Model ", tag("a", model.name, href=link("models", image.name))]
        if model.file_bytes:
            place = f" of {model.region}" if model.region else None
            words += [" takes ", tag("b", size(model.file_bytes)), place]
        if model.arena and model.arena.reserved:
            words += [", with an arena of ", tag("b", size(model.arena.reserved))]
        yield words, "."


def image_table(summaries: Sequence[ImageSummary]) -> Html:
    head = tag("tr", tag("th", "Image"), tag("th", "Regions in use"))
    table = tag("table.images", tag("thead", head), tag("tbody", map(_image_row, summaries)))
    return tag("section.card", tag("header", tag("h2", "Images")), table, id="images")


def _image_row(summary: ImageSummary) -> Html:
    image = summary.image
    folder, _, name = image.name.rpartition("/")
    badge = None if image.fits else (" ", fit_badge(image))
    title = tag("th", name, badge, " ", tag("small", folder or image.board), scope="row")
    gauges = tag("div.gauges", (_gauge(row) for row in summary.rows if row.region.used != 0))
    return tag("tr", title, tag("td", gauges), data_image=summary.number)


def _gauge(row: RegionRow) -> Html:
    region = row.region
    figures = (
        delta(row.delta) if row.delta else None,
        size(region.used) if region.used else None,
        tag("span.muted", percent(region.fraction) if region.fraction else None),
    )
    return tag("div", tag("b", region_name(row)), tag("span", joined(" ", figures)), bar(row))
