"""The files that the history keeps for one build. CONTRIBUTING.md describes the format.

An item is a line that holds no address. The items tile their region, so addresses follow from the
sizes, and a commit changes only the lines of what it changed. That is what lets git pack a record
into a few hundred bytes, and what lets two records be compared without parsing them.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from ..base.dataclasses import replace
from ..base.errors import InputError
from ..base.text import decode
from ..records.history import Record, Series
from ..records.report import Image, Item, Kind, Report
from ..records.serial import from_data, parse_json, to_json

FORMAT = 1
RECORD, REPORT = "record.json", "report.json"

_KINDS = frozenset(get_args(Kind))
_TEXT = {str, type(None)}
_compact = json.JSONEncoder(separators=(",", ":")).encode


def items_name(index: int) -> str:
    return f"items-{index}.jsonl"


def record_of(
    report: Report, series: Series, recorded: str, authored: str, marks: tuple[str, ...] = ()
) -> Record:
    return Record(
        series=series,
        recorded=recorded,
        authored=authored,
        marks=marks,
        images=tuple(map(_outline, report.images)),
        without_items=tuple(n for n, image in enumerate(report.images) if not image.items),
    )


def _outline(image: Image) -> Image:
    return Image(image.name, image.role, image.board, None, image.status, image.regions)


def write_build(record: Record, report: Report) -> dict[str, bytes]:
    """The files by name. The text of strings is left out, as it can hold secrets."""
    images = tuple(replace(image, items=(), references=None, details=()) for image in report.images)
    texts = {
        RECORD: to_json(record),
        REPORT: to_json(Report(warnings=report.warnings, images=images)),
        **{items_name(n): "".join(_lines(image)) for n, image in enumerate(report.images)},
    }
    return {name: text.encode() for name, text in texts.items()}


def _lines(image: Image) -> Iterator[str]:
    ends = {region.name: region.origin or 0 for region in image.regions}
    run_end = 0
    for item in image.items:
        name = None if item.name == item.symbol else item.name
        rest: dict[str, Any] = {
            "estimated": item.estimated,
            "aliases": item.aliases,
            "gap": item.address - ends[item.region],
        }
        rest = {key: value for key, value in rest.items() if value}
        if item.run_address is not None:
            rest["run"], run_end = item.run_address - run_end, item.run_address + item.size
        ends[item.region] = item.address + item.size
        row = [item.region, item.size, item.kind, item.symbol, name, item.source, item.section]
        yield _compact([*row, item.object, *[rest] * bool(rest)]) + "\n"


def read_record(content: bytes) -> Record:
    data = parse_json(decode(content), Path(RECORD))
    version = data.get("format") if isinstance(data, dict) else None
    if type(version) is not int:
        raise InputError(RECORD, "is damaged: it has no format")
    if version != FORMAT:
        cause = f"has format {version}, and this release reads {FORMAT}; upgrade west-memreport"
        raise InputError(RECORD, cause)
    record = from_data(Record, data, Path(RECORD))
    if not record.images:
        raise InputError(RECORD, "is damaged: it has no image")
    return record


def read_items(lines: Sequence[bytes], file: str) -> list[Item]:
    """Until `_placed` has seen them, `address` and `run_address` are gaps after the item before."""
    try:
        items = [_item(*row) for row in json.loads(b"[" + b",".join(lines) + b"]")]
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(file, "is damaged: a line is not an item") from error
    if len(items) != len(lines):
        raise InputError(file, "is damaged: a line is not one item")
    return items


def _item(region: str, size: int, kind: Kind, *rest: Any) -> Item:
    symbol, name, source, section, owner, *more = rest
    extra = more[0] if more else {}
    name, gap, run = symbol if name is None else name, extra.get("gap", 0), extra.get("run")
    aliases = tuple(extra.get("aliases", ()))
    if not (
        {*map(type, (region, name, *aliases))} == {str}
        and {type(symbol), type(source), type(section), type(owner)} <= _TEXT
        and type(size) is type(gap) is type(run or 0) is int
        and not (size | abs(gap) | abs(run or 0)) >> 80  # Nor is the size negative, then.
        and kind in _KINDS
    ):
        raise ValueError(name)
    estimated = bool(extra.get("estimated"))
    return Item(
        region, gap, size, name, symbol, section, owner, estimated, source, kind, aliases, run
    )


def check_totals(record: Record, index: int, totals: Mapping[str, int]) -> None:
    """`totals` are the sums of an image's items by region."""
    regions = () if index in record.without_items else record.images[index].regions
    used = {region.name: region.used for region in regions if region.used}
    if {name: total for name, total in totals.items() if total} != used:
        raise InputError(
            items_name(index), "is damaged: its items do not add up to the regions' use"
        )


def read_build(files: Mapping[str, bytes]) -> Report:
    def content(name: str) -> bytes:
        if name not in files:
            raise InputError(name, "is missing")
        return files[name]

    report = from_data(Report, parse_json(decode(content(REPORT)), Path(REPORT)), Path(REPORT))
    record = read_record(content(RECORD))
    if tuple(map(_outline, report.images)) != record.images:
        raise InputError(REPORT, f"is damaged: its images are not those of {RECORD}")
    images = (
        replace(image, items=_placed(record, n, content(items_name(n))))
        for n, image in enumerate(report.images)
    )
    return replace(report, images=tuple(images))


def _placed(record: Record, index: int, content: bytes) -> tuple[Item, ...]:
    ends = {region.name: region.origin or 0 for region in record.images[index].regions}
    totals: dict[str, int] = {}
    items, run_end = [], 0
    for item in read_items(content.splitlines(), items_name(index)):
        address, run = ends.get(item.region, 0) + item.address, item.run_address
        if run is not None:
            run += run_end
            run_end = run + item.size
        ends[item.region] = address + item.size
        totals[item.region] = totals.get(item.region, 0) + item.size
        items.append(replace(item, address=address, run_address=run))
    check_totals(record, index, totals)
    return tuple(items)
