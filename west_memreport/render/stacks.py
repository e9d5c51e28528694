"""The worst case of each stack, as text, Markdown, CSV or JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate

from ..records.serial import to_json
from ..records.stacks import Assumption, Frame, ImageStacks, NextStep, Stack, Stacks
from .document import (
    MARKDOWN_LIMIT,
    Block,
    Cell,
    Heading,
    Table,
    byte_count,
    to_csv,
    to_markdown,
    to_text,
)

_CSV = (
    "name",
    "symbol",
    "size",
    "bound",
    "spare",
    "measured",
    "suggested",
    "fatal_bound",
    "verdict",
    "option",
    "firm",
)
_ORDER = ("can overflow", "unknown", "holds on these assumptions", "holds")
_REACHED = {
    "pointer": "through a pointer",
    "member": "guessed by its member",
    "signature": "guessed by its signature",
    "any": "guessed: its address escaped",
    "stated": "as stated",
}
_ASSUMPTIONS = "Assumptions, with the line for `stacks:` in memreport.yaml that settles each"
_LONGEST_NAME = 48
_CALL_COLUMNS = ("Address", "Function", "Source", "Evidence", "Targets")
_MOST_NAMES, _MOST_ASSUMPTIONS, _MOST_TARGETS = 3, 12, 6


def render_stacks(result: Stacks, format: str, *, in_full: bool = False) -> str:
    if format == "json":
        return to_json(result)
    with_calls = any(image.calls is not None for image in result.images)
    if format == "csv" and with_calls:
        calls = [[i.name, *row] for i in result.images for row in _call_rows(i, None)]
        return to_csv(Table(("image", *(title.lower() for title in _CALL_COLUMNS)), calls))
    if format == "csv":
        rows = [
            [i.name, *(getattr(s, key) for key in _CSV)] for i in result.images for s in i.stacks
        ]
        return to_csv(Table(("image", *_CSV), rows))
    blocks: list[Block] = []
    for image in result.images:
        prefix = f"{image.name}: " if image.name != "app" or len(result.images) > 1 else ""
        if in_full:
            blocks += (block for stack in image.stacks for block in _in_full(stack, prefix))
        else:
            blocks += _overview(image, prefix)
        if image.calls is not None:
            blocks += [
                Heading(f"{prefix}Indirect calls"),
                Table(_CALL_COLUMNS, _call_rows(image, _MOST_TARGETS)),
            ]
    if not in_full:
        blocks += ["", "`--thread NAME` shows a stack's deepest path, frame by frame."]
    return (
        to_text(blocks) if format == "text" else to_markdown(filter(None, blocks), MARKDOWN_LIMIT)
    )


def _call_rows(image: ImageStacks, most: int | None) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for call in image.calls or ():
        targets = _listed(call.names, most or len(call.names))
        if call.evidence == "switch":
            targets = f"{len(call.targets)} cases"
        function = call.function
        if most and len(function) > _LONGEST_NAME:  # One C++ name would widen every row.
            function = f"{function[:_LONGEST_NAME]}..."
        rows.append([f"{call.address:#x}", function, call.source or "", call.evidence, targets])
    return rows


def _bound(stack: Stack) -> Cell:
    if stack.bound is None and stack.path:
        return f"{stack.known_depth:,} or more"
    return stack.bound


def _overview(image: ImageStacks, prefix: str) -> Iterator[Block]:
    stacks = sorted(image.stacks, key=lambda stack: (_ORDER.index(stack.verdict), stack.spare or 0))
    yield Heading(f"{prefix}Stacks, in bytes")
    if not stacks:
        yield "No stack was found. Name one, with its entry, under `stacks:` in memreport.yaml."
        return
    columns = {
        "Stack": [stack.name for stack in stacks],
        "Size": [stack.size for stack in stacks],
        "Firm": [stack.firm for stack in stacks],
        "Bound": [_bound(stack) for stack in stacks],
        "Spare": [stack.spare for stack in stacks],
        "Measured": [stack.measured for stack in stacks],
        "If fatal": [stack.fatal_bound for stack in stacks],
        "Verdict": [stack.verdict for stack in stacks],
        "Set by": [stack.option or "" for stack in stacks],
    }
    if all(stack.measured is None for stack in stacks):
        del columns["Measured"]
    yield Table(
        list(columns), list(zip(*columns.values(), strict=True)), "l" + "r" * (len(columns) - 3)
    )
    if any(stack.verdict in ("can overflow", "unknown") for stack in stacks):
        yield ""
        yield '"Firm" is the deepest path without a guessed call or recursion. If it does not fit,'
        yield "the stack can overflow, provided that your firmware's data leads down that path."
    steps: dict[NextStep, list[str]] = {}
    for stack in stacks:
        if stack.next_step:
            steps.setdefault(stack.next_step, []).append(stack.name)
    if steps:
        yield Heading(f"{prefix}Next steps")
    for step, names in steps.items():
        yield from _next_step(step, f"  {_listed(names)}: ")
    concerned: dict[Assumption, list[str]] = {}
    for stack in stacks:
        for assumption in stack.assumptions:
            concerned.setdefault(assumption, []).append(stack.name)
    if concerned:
        yield Heading(f"{prefix}{_ASSUMPTIONS}")
    for assumption, names in list(concerned.items())[:_MOST_ASSUMPTIONS]:
        yield from _assumption(assumption, f"{_listed(names)}: ")
    if len(concerned) > _MOST_ASSUMPTIONS:
        more = len(concerned) - _MOST_ASSUMPTIONS
        yield f"  There are {more} more. `--thread NAME` lists all of a stack's."


def _listed(names: Sequence[str], most: int = _MOST_NAMES) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more} more" if more > 0 else "")


def _assumption(assumption: Assumption, prefix: str = "") -> Iterator[Block]:
    yield f"  {prefix}{assumption.text}."
    if assumption.settle:
        yield f"      {assumption.settle}"


def _in_full(stack: Stack, prefix: str) -> Iterator[Block]:
    yield Heading(f"{prefix}{stack.name}: {stack.verdict}")
    spare = stack.spare
    margin = (
        ""
        if spare is None
        else f" ({spare:,} B to spare)"
        if spare >= 0
        else f" ({-spare:,} B more than its size)"
    )
    facts: list[tuple[str, str | None]] = [
        ("Size", byte_count(stack.size) + (f", in {stack.symbol}" if stack.symbol else "")),
        ("Set by", stack.option),
        ("Runs", ", ".join(stack.entries)),
        ("Firm", byte_count(stack.firm) if stack.firm is not None else None),
        ("Bound", byte_count(stack.bound) + margin),
        ("If fatal", byte_count(stack.fatal_bound) if stack.bound is not None else None),
        ("Measured", byte_count(stack.measured) if stack.measured is not None else None),
        ("Size needed", f"{stack.suggested:,} B, with no margin" if stack.suggested else None),
        ("Relies on", ", ".join(stack.stated)),
    ]
    yield Table(("", ""), [fact for fact in facts if fact[1]])
    if stack.next_step:
        yield from ("", *_next_step(stack.next_step, "Next: "))
    if stack.firm_path:
        yield from _path("The firm path", stack.firm_path)
    if stack.path:
        known = " that is known" if stack.bound is None else ""
        yield from _path(f"The deepest path{known}", stack.path)
    if stack.verdict == "can overflow":
        yield ""
        yield "If the path cannot happen, say so under `stacks:` in memreport.yaml:"
        yield "      - {in: CALLER, never: CALLEE}"
    if stack.assumptions:
        yield Heading(_ASSUMPTIONS)
        yield from (block for one in stack.assumptions for block in _assumption(one))


def _next_step(step: NextStep, prefix: str) -> Iterator[Block]:
    yield prefix + step.text + (". For `stacks:` in memreport.yaml:" if step.lines else ".")
    yield from (f"      {line}" for line in step.lines)


def _path(title: str, path: Sequence[Frame]) -> Iterator[Block]:
    yield Heading(title)
    totals = accumulate(step.frame for step in path)
    rows = [
        (step.frame, total, step.function, step.source or "", _REACHED.get(step.reached, ""))
        for step, total in zip(path, totals, strict=True)
    ]
    yield Table(("Frame", "Total", "Function", "Source", "Called"), rows, "rr")
