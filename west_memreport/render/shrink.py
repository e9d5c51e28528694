"""Levers and plans as text, Markdown, CSV and JSON."""

from __future__ import annotations

import os
import shlex
import subprocess
from collections.abc import Iterator, Mapping, Sequence

from ..records.advice import Advice
from ..records.levers import LOSSES, Lever, SizedBuffer
from ..records.serial import to_json
from ..records.shrink import IdleBank, ImageShrink, Move, Outlook, Plan, Shrink
from .advice import advice_blocks, among_levers, briefly
from .document import Block, Cell, Heading, Table, to_csv, to_markdown, to_text

_ROWS, _LARGEST, _MOVES = 15, 8, 5
_MIDDLING = 2048
_LEGEND = (
    "Savings are in bytes, for each lever alone, so they do not add up. "
    "~ marks an estimate, and ~~ a rough one."
)


def command_line(words: Sequence[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def sizes_in_words(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{region} {size:,} B" for region, size in sizes.items())


def saving_words(lever: Lever) -> str:
    if lever.saves is None:
        return "What it saves by itself was not measured."
    how = "as measured" if lever.measured else "by estimate"
    return f"By itself it saves {sizes_in_words(lever.saves) or 'nothing'}, {how}."


def verdict_words(plan: Plan) -> str:
    if plan.fits:
        return "fits"
    return "IS NOT SHOWN TO FIT" if plan.unmet == plan.unchecked else "DOES NOT FIT"


def spelt(settings: Mapping[str, str]) -> list[str]:
    return [f"{name}={value}" for name, value in settings.items()]


def _saving(lever: Lever | Advice, region: str) -> str:
    if lever.saves is None:
        known = lever.saves_in(region) if isinstance(lever, Lever) else None
        return "unknown" if known is None else f"~~{known:,}" * bool(known)
    if isinstance(lever, Advice):
        return f"~{lever.saves[region]:,}" if region in lever.saves else ""
    mark = "" if lever.measured else "~~" if lever.note else "~"
    return f"{mark}{lever.saves[region]:,}" if region in lever.saves else "0" * lever.measured


def _is_touched(lever: Lever | Advice, region: str) -> bool:
    if isinstance(lever, Lever) and lever.saves_in_part is not None:
        return bool(lever.saves_in_part.get(region))
    return region in (lever.saves or ())


def lever_table(
    levers: Sequence[Lever | Advice], regions: Sequence[str], title: str = "Lever"
) -> Table:
    """A lever with several values takes a row for each."""
    shown = [r for r in regions if any(_is_touched(lever, r) for lever in levers)]
    if not shown or any(lever.saves is None for lever in levers):
        shown = list(dict.fromkeys([*regions[:1], *shown]))
    rows: list[list[Cell]] = []
    for lever in levers:
        if isinstance(lever, Advice):
            rows.append([*(_saving(lever, region) for region in shown), *briefly(lever)])
            continue
        first, *more = spelt(lever.settings)
        rows.append([*(_saving(lever, region) for region in shown), first, lever.loses])
        rows += [[*("" for _ in shown), f"+ {setting}", ""] for setting in more]
    return Table((*shown, title, "Loses"), rows, "r" * len(shown))


def render_shrink(shrink: Shrink, format: str, top: int | None = None) -> str:
    """`top` is the number of levers of each step in text and Markdown, and 0 all of them."""
    if format == "json":
        return to_json(_with_json_names(shrink))
    if format == "csv":
        return to_csv(_csv_table(shrink))
    rows = _ROWS if top is None else top or None
    blocks = [block for image in shrink.images for block in _image(image, rows)]
    return to_text(blocks) if format == "text" else to_markdown(blocks)


def _with_json_names(shrink: Shrink) -> object:
    """Python cannot name a field `from`."""

    def renamed(move: Move) -> dict[str, object]:
        return {name.removesuffix("_"): value for name, value in vars(move).items()}

    images = [{**vars(i), "moves": [renamed(move) for move in i.moves]} for i in shrink.images]
    return {**vars(shrink), "images": images}


def _csv_table(shrink: Shrink) -> Table:
    rows = [
        (
            *(image.name, " ".join(spelt(lever.settings)), lever.harm, region),
            lever.saves_in(region),
            *(_word(lever.measured), _word(bool(image.plan and lever in image.plan.levers))),
            *(lever.loses, _word(lever.automatic), lever.step),
        )
        for image in shrink.images
        for lever in image.levers
        for region in image.regions
    ]
    header = ("image", "settings", "harm", "region", "saves", "measured", "in_plan", "loses")
    return Table((*header, "automatic", "loss"), rows)


def _word(flag: bool) -> str:
    return "true" if flag else "false"


def _image(image: ImageShrink, rows: int | None) -> Iterator[Block]:
    plan = image.plan
    yield Heading(f"{image.name}: {'; '.join(image.unmet) or 'fits'}")
    if plan is None:
        yield from _by_loss([v for v in image.levers if v.automatic], image.regions, rows)
        yield from _left_to_you(image, rows)
    elif not image.unmet:
        yield from _by_loss([v for v in image.levers if v.measured], image.regions, None)
    elif plan.unmet != plan.unchecked:
        yield from _left_to_you(image, rows)
    if plan is None and not image.levers:
        yield "  No lever was found."
    yield from _with_advice(image, rows)
    yield from _moves(image, rows)
    if plan:
        yield from _plan(plan, image)
    elif image.levers:
        yield ""
        yield _LEGEND
    if image.outlook:
        yield from _outlook(image.outlook, image.regions)
        could_move = image.outlook.moved is None and any(move.automatic for move in image.moves)
        if could_move and not image.outlook.reachable:
            yield "  This counts no move to idle memory; --moves lets the plan take those above."
        yield from _worth_allowing(image, fits=image.outlook.reachable is not False)


def _worth_allowing(image: ImageShrink, *, fits: bool) -> Iterator[Block]:
    if image.worth_allowing:
        gain = "a plan that loses less" if fits else "a plan that fits"
        yield Heading(f"If your product can do without these, {gain} looks possible")
        yield lever_table(image.worth_allowing, image.regions)
        yield f"  To try that, add --allow {','.join(v.option for v in image.worth_allowing)}"


def _move_blocks(title: str, moves: Sequence[Move]) -> Iterator[Block]:
    yield Heading(title)
    for move in moves:
        note = "" if move.automatic else "; left to you"
        yield f"  {move.bytes:,} B from {move.from_} to {move.to}: {move.what}{note}"
        yield from (f"      {line}" for line in move.how.splitlines())
        yield from (f"    {risk}" for risk in move.risks[1:])
    yield from (f"  {risk}" for risk in dict.fromkeys(move.risks[0] for move in moves))


def _bank_in_words(bank: IdleBank) -> str:
    words = f"  {bank.name} has {bank.free:,} B free, and can take {bank.movable:,} B in all."
    if bank.automatic:
        return words
    return f"{words} It takes --move-to {bank.name}, because {bank.doubt}."


def _moves(image: ImageShrink, rows: int | None) -> Iterator[Block]:
    """Once a plan has moves, the others are of no more interest."""
    most = rows and min(rows, _MOVES)
    if made := [move for move in image.moves if move.measured]:
        yield from _move_blocks("Moves in the plan", made)
        if not (image.plan and image.plan.fits):
            yield from (_bank_in_words(bank) for bank in image.banks if not bank.automatic)
    elif image.moves:
        yield from _move_blocks("What could move to memory that lies idle", image.moves[:most])
        if most and image.moves[most:]:
            yield f"  and {len(image.moves) - most} more; --top 0 lists them"
        yield from map(_bank_in_words, image.banks)
        is_given = image.outlook and image.outlook.moved is not None
        can_take = any(bank.automatic for bank in image.banks)
        hint = " --moves lets a plan take them." if can_take and not is_given else ""
        yield f"  The lines go after project() in CMakeLists.txt.{hint}"
    if image.unmoved and not (made and image.plan and image.plan.fits):
        yield Heading("Not proposed for a move")
        table = [(entry.bytes, entry.what, entry.reason) for entry in image.unmoved[:most]]
        yield Table(("Bytes", "What", "Why"), table, "r")


def buffers_in_words(buffers: Sequence[SizedBuffer]) -> str:
    sizes = ", ".join(f"{buffer.option} {buffer.size:,} B" for buffer in buffers)
    return f"Only you, or a run, can tell whether these are too large: {sizes}."


def _outlook(outlook: Outlook, regions: Sequence[str]) -> Iterator[Block]:
    titles = {
        True: "The target looks reachable, with this set",
        None: "The target may be reachable with this set, but only a build can tell",
        False: "The target looks out of reach by options"
        + "; this set comes nearest" * bool(outlook.levers),
    }
    by_moves = outlook.reachable and outlook.moved and not outlook.levers
    yield Heading("The target looks reachable by moves" if by_moves else titles[outlook.reachable])
    if outlook.levers:
        yield lever_table(outlook.levers, regions)
    if outlook.moved:
        yield f"  This counts moves to idle memory: {sizes_in_words(outlook.moved)}."
    if over := {key: size for key, size in outlook.short.items() if size > 0}:
        yield f"  By estimate, this is still to go: {sizes_in_words(over)}."
        if outlook.buffers:
            yield f"  {buffers_in_words(outlook.buffers)}"
    else:
        spare = {key: -size for key, size in outlook.short.items() if key != "IDT_LIST"}
        yield f"  By estimate, this is to spare: {sizes_in_words(spare)}."
    yield "  Without --estimate, shrink builds a set and proves it."


def _worst_loss(plan: Plan) -> str:
    steps = {lever.step for lever in plan.levers}
    return next((words for step, words in reversed(LOSSES.items()) if step in steps), "nothing")


def _alternative(number: int, plan: Plan, regions: Sequence[str]) -> Iterator[Block]:
    yield Heading(f"Alternative {number} also fits, and at worst loses {_worst_loss(plan)}")
    yield lever_table(plan.levers, regions)
    spare = {r.name: r.target - (r.used or 0) for r in plan.regions if r.target is not None}
    yield f"  To spare: {sizes_in_words(spare)}. To use it, put its lines in prj.conf."


def _with_advice(image: ImageShrink, rows: int | None) -> Iterator[Block]:
    levers = [lever for lever in image.levers if lever.automatic and lever.saves]
    if levers and (on_source := [one for one in image.advice if one.source]):
        short = [r for r in image.regions if any(r in words for words in image.unmet)]
        wanted = short or image.regions
        levers.sort(key=lambda lever: -sum((lever.saves or {}).get(r, 0) for r in wanted))
        yield Heading("The largest savings, by option or by source")
        yield lever_table(among_levers(levers, on_source, wanted)[:_LARGEST], image.regions)
    yield from advice_blocks(image.advice[:rows])
    if rows and image.advice[rows:]:
        yield f"  and {len(image.advice) - rows} more; --top 0 lists them"


def _by_loss(levers: Sequence[Lever], regions: Sequence[str], rows: int | None) -> Iterator[Block]:
    for step, words in LOSSES.items():
        if group := [lever for lever in levers if lever.step == step]:
            yield from _section(f"Loses {words}", group, regions, rows)


def _left_to_you(image: ImageShrink, rows: int | None) -> Iterator[Block]:
    """Largest first. A lever whose saving is unknown may be large, so it is not put last."""
    if left := [lever for lever in image.levers if not lever.automatic]:
        left.sort(key=lambda v: -(_MIDDLING if v.saves is None else sum(v.saves.values())))
        yield from _section("Left to you", left, image.regions, rows)
        yield (
            "  The search takes none of these. If your product can do without one, give its first "
            "option to --allow."
        )


def _section(
    title: str, levers: Sequence[Lever], regions: Sequence[str], rows: int | None
) -> Iterator[Block]:
    yield Heading(title)
    yield lever_table(levers[:rows], regions)
    if rows and levers[rows:]:
        yield f"  and {len(levers) - rows} more; --top 0 lists them"


def _plan(plan: Plan, image: ImageShrink) -> Iterator[Block]:
    builds = f"{plan.builds} build{'s' * (plan.builds != 1)}"
    if plan.dropped:
        yield Heading("Dropped")
        yield Table(
            ("Lever", "Why"), [(" ".join(spelt(d.settings)), d.reason) for d in plan.dropped]
        )
    if not image.unmet:
        yield ""
        yield (
            f"Nothing has to change. Levers were measured in {builds}."
            if plan.builds
            else ("Nothing has to change.")
        )
        return
    for number, other in enumerate(image.alternatives, 1):
        yield from _alternative(number, other, image.regions)
    yield from _worth_allowing(image, fits=plan.fits)
    if plan.levers:
        title = f"Plan, which at worst loses {_worst_loss(plan)}"
        yield Heading(title if plan.fits else "The nearest that was found")
        yield lever_table(plan.levers, image.regions)
        yield f"  {_LEGEND}"
    verdict = "Fits" if plan.fits else verdict_words(plan).removeprefix("IS ")
    yield Heading(f"{verdict}, after {builds}")
    regions = [
        (r.name, r.before, r.used, r.target, None if r.target is None else r.target - (r.used or 0))
        for r in plan.regions
    ]
    yield Table(("Region", "Before (B)", "Now (B)", "Target (B)", "To spare (B)"), regions, "lrrrr")
    yield from (f"  Still, {words}." for words in plan.unmet)
    if plan.unmet != plan.unchecked and not all(lever.automatic for lever in image.levers):
        yield '  The levers under "Left to you" were not tried; --allow lets the search take one.'
    if not plan.finished:
        yield "  The search was cut short, so a better plan may exist."
    if plan.cmake_arguments:
        yield ""
        yield "To apply the plan, build with these CMake arguments, and then test the firmware:"
        yield f"  {command_line(plan.cmake_arguments)}"
