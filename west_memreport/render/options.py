"""Option costs, and the answers of `why`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

from ..records.options import ImageOptions, OptionCost, Options
from ..records.serial import to_json
from ..records.why import Answer, Step, Why
from .document import Block, Cell, Heading, Table, byte_count, to_csv, to_markdown, to_text

_MAX_REFERRERS = 15
_LEGEND = (
    "Own: the files that the option brings into the build.",
    "Retained: an estimate of what would leave with it and with the options that depend on it: "
    "files, lines under #ifdef, IS_ENABLED() and macros, and what only those use.",
    "Rough: code that would stay depends on it, so the estimate is less certain.",
    "Unknown: its cost cannot be seen; `west memreport why CONFIG_X` gives the reason.",
    "`west memreport try CONFIG_X=n` measures the real saving.",
)


def render_options(options: Options, format: str, *, flat: bool, top: int | None = None) -> str:
    """`top` keeps the largest options, and in a tree those above them."""
    if format == "json":
        return to_json(options)
    if format == "csv":
        return to_csv(_csv_table(options))
    # Markdown drops leading spaces.
    indent = "  " if format == "text" else "· "
    blocks = [block for image in options.images for block in _image(image, flat, top, indent)]
    blocks += [Heading("How to read this"), *_LEGEND]
    return to_text(blocks) if format == "text" else to_markdown(blocks)


def _csv_table(options: Options) -> Table:
    columns = ["image", "option", "value", "region", "own", "total", "retained", "rough", "sized"]
    rows: list[list[Cell]] = [
        [
            *(image.name, cost.name, cost.value, region),
            *(cost.own.get(region, 0), cost.total.get(region, 0)),
            cost.retained_in(region),
            None if cost.rough is None else "yes" if cost.rough else "no",
            sum(item.size for item in cost.sizes if item.region == region),
            *(cost.parent, cost.prompt),
        ]
        for image in options.images
        for cost in image.options
        for region in image.regions
    ]
    return Table([*columns, "parent", "prompt"], rows)


def _image(image: ImageOptions, flat: bool, top: int | None, indent: str) -> Iterator[Block]:
    switches = [
        cost
        for cost in image.options
        if (cost.total or cost.retained or cost.unknown_because) and not cost.lowered
    ]
    regions = [r for r in image.regions if any(r in (c.retained or c.total) for c in switches)]
    rows: list[list[Cell]] = []
    for depth, cost in _rows(image, switches[: top or None], flat):
        figures = [
            figure
            for region in regions
            for figure in (cost.own.get(region, 0), _retained(cost, region))
        ]
        rows.append(
            [indent * depth + cost.name, *figures, "rough" * bool(cost.rough), _about(cost)]
        )
    rest = [figure for region in regions for figure in (image.not_charged[region], "")]
    rows.append(["(no option)", *rest, "", "always built, libraries and padding"])
    titles = [title for region in regions for title in (f"{region} own", "retained")]
    yield Heading(f"{image.name}: bytes by Kconfig option")
    yield Table(["Option", *titles, "", "Prompt"], rows, "l" + "r" * len(titles))
    if levels := [cost for cost in image.options if cost.lowered]:
        yield Heading(f"{image.name}: bytes saved by lowering a level (estimates)")
        yield _levels(levels[: top or None], image.regions)
    sizing = [cost for cost in image.options if cost.sizes]
    sizing.sort(key=lambda cost: -sum(item.size for item in cost.sizes))
    if sizing:
        yield Heading(f"{image.name}: stacks, heaps and pools, by the options that size them")
        yield Table(
            ["Option", "Value", "Bytes", "Symbols"],
            [
                [
                    c.name,
                    c.value,
                    sum(i.size for i in c.sizes),
                    ", ".join(i.symbol for i in c.sizes),
                ]
                for c in sizing[: top or None]
            ],
            "lrr",
        )


def _retained(cost: OptionCost, region: str) -> Cell:
    size = cost.retained_in(region)
    return "unknown" if size is None and cost.unknown_because else size


def _levels(costs: list[OptionCost], regions: tuple[str, ...]) -> Table:
    steps = sorted({step for cost in costs for step in cost.lowered}, reverse=True)

    def saved(cost: OptionCost, step: str, region: str) -> Cell:
        sizes = cost.lowered.get(step)
        return sizes.get(region, 0) if sizes is not None else "unknown" * (step in cost.lowered)

    rows: list[list[Cell]] = [
        [cost.name, cost.value, region, *(saved(cost, step, region) for step in steps)]
        for cost in costs
        for region in regions
        if any(region in (sizes or {}) for sizes in cost.lowered.values())
    ]
    titles = ["Option", "Value", "Region", *(f"at {step}" for step in steps)]
    return Table(titles, rows, "lrl" + "r" * len(steps))


def _rows(
    image: ImageOptions, shown: list[OptionCost], flat: bool
) -> Iterator[tuple[int, OptionCost]]:
    if flat:
        yield from ((0, cost) for cost in shown)
        return
    parents = {cost.name: cost.parent for cost in image.options}
    wanted: set[str | None] = {None}
    for cost in shown:
        name: str | None = cost.name
        while name not in wanted:
            wanted.add(name)
            name = parents.get(name or "")
    children: dict[str | None, list[OptionCost]] = defaultdict(list)
    for cost in image.options:
        if cost.name in wanted:
            children[cost.parent if cost.parent in parents else None].append(cost)
    pending = [(0, cost) for cost in reversed(children[None])]
    while pending:
        depth, cost = pending.pop()
        yield depth, cost
        pending += [(depth + 1, child) for child in reversed(children.pop(cost.name, []))]


def _about(cost: OptionCost) -> str:
    if not cost.selected_by:
        return cost.prompt or ""
    first, *others = (name.removeprefix("CONFIG_") for name in cost.selected_by)
    more = f" and {len(others)} more" if others else ""
    return f"{cost.prompt or ''} (selected by {first}{more})".strip()


def render_why(why: Why, format: str) -> str:
    if format == "json":
        return to_json(why)
    name_images = any(answer.image != "app" for answer in why.answers)
    blocks = [block for answer in why.answers for block in _answer(answer, name_images)]
    return to_text(blocks) if format == "text" else to_markdown(blocks)


def _sizes(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{byte_count(size)} of {region}" for region, size in sizes.items()) or "0 B"


def _step(step: Step, mark: str = "") -> list[Cell]:
    shared = f" (kept with all of {step.shares_section})" if step.shares_section else ""
    return [mark + step.name + shared, step.source, _option_of(step)]


def _option_of(step: Step) -> str:
    under = step.under if step.under != step.option else None
    return ", ".join(filter(None, (step.option, under and f"under {under}")))


def _answer(answer: Answer, name_image: bool) -> Iterator[Block]:
    place = f" in {answer.source}" if answer.subject == "symbol" and answer.source else ""
    title = f"{f'{answer.image}: ' * name_image}{answer.name}{place}"
    if answer.subject == "option" and not answer.chain:
        yield Heading(f"{title}: {_sizes(answer.sizes)}" if answer.sizes else title)
        yield "It sets the size of that much." if answer.sizes else "It has no files of its own."
        yield from _retained_by(answer) if answer.retained is not None or not answer.sizes else ()
        return
    is_option = answer.subject == "option"
    yield Heading(f"{title}: {_sizes(answer.sizes)}{' in its own files' * is_option}")
    yield from _retained_by(answer) if is_option else ()
    if not answer.chain:
        yield "The linker or its script made it; no object file has it."
        return
    start = "a root" if answer.reaches_root else "as far up as is known"
    yield f"Shortest chain from {start} ({answer.root}):"
    steps = [_step(step, "-> " if number else "") for number, step in enumerate(answer.chain)]
    yield Table(["Symbol", "Source", "Option"], steps)
    if others := answer.other_referrers:
        yield f"Also referred to by {len(others)}:" if answer.chain[1:] else "Referred to by:"
        rows = [_step(step) for step in others[:_MAX_REFERRERS]]
        rows += [[f"and {len(others) - len(rows)} more", "", ""]] if others[len(rows) :] else []
        yield Table(["Symbol", "Source", "Option"], rows)
    elif answer.retained is not None and not is_option:
        yield "Nothing else refers to it."
    yield from () if is_option else _retained_by(answer)
    if answer.option:
        through = f", through {answer.option_through}" if answer.option_through else ""
        yield f"The option behind it is {answer.option}{through}."


def _retained_by(answer: Answer) -> Iterator[Block]:
    if answer.retained is None:
        reason = f": {answer.unknown_because}" if answer.unknown_because else ""
        yield f"What it retains is not known{reason}."
    else:
        files = answer.retained_files
        most = "; besides itself, most in:" if answer.sizes else ", most in:"
        about = "an estimated " * (answer.subject == "option")
        yield f"Retains {about}{_sizes(answer.retained)}{most if files else '.'}"
        if files:
            yield Table(["Source", "Bytes"], [[kept.source, _sizes(kept.sizes)] for kept in files])
    if answer.lines:
        yield "The largest stretches of code under it:"
        rows: list[list[Cell]] = [
            [
                f"{s.source}:{s.first_line}" + f"-{s.last_line}" * (s.last_line > s.first_line),
                s.code,
            ]
            for s in answer.lines
        ]
        yield Table(["Lines", "Bytes"], rows, "lr")
    if answer.rough_because:
        yield f"The estimate is rough, because {answer.rough_because}."
