"""The report as the page's script reads it: items by column, and every repeated name once."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING

from ..base.dataclasses import replace
from ..records.diff import ImageDiff
from ..records.report import Image, Item, Report

if TYPE_CHECKING:
    from ..records.models import Model

FOLDER_ROWS = 60_000
"""The most items, and the most changed symbols, in the page of a folder of builds."""

_ADDRESSES = ("address", "load_address", "origin")
_REPEATED = ("region", "section", "object", "source", "kind")
_STATUS_ORDER = {"overflow": 0, "failed": 1, "ok": 2}


def abridge(report: Report) -> tuple[Report, list[str]]:
    """A folder's report cut to a size that a browser opens, and what was cut, in words.

    A single build is never cut. Images that do not fit are the last to lose their detail.
    """
    if not any(image.build for image in report.images):
        return report, []
    notes = []
    images = list(report.images)
    order = sorted(
        range(len(images)), key=lambda n: (_STATUS_ORDER[images[n].status], bool(images[n].fits))
    )
    if cut := _beyond_limit((n, len(images[n].items)) for n in order):
        for n in cut:
            images[n] = replace(
                images[n], items=(), sections=(), options=(), references=None, details=()
            )
        notes.append(
            f"To keep this page small, it has no symbols or sections for {len(cut):,} of the"
            f" {len(images):,} images. For one of them, run memreport report on its own folder."
        )
    changes = report.changes
    if changes:
        diffs = list(changes.images)
        if cut := _beyond_limit((n, len(diff.changes)) for n, diff in enumerate(diffs)):
            for n in cut:
                diffs[n] = replace(diffs[n], changes=(), files=())
            changes = replace(changes, images=tuple(diffs))
            notes.append(
                f"It has only the totals of the changes in {len(cut):,} images."
                " For one of them, run memreport diff on its own folders."
            )
    return replace(report, images=tuple(images), changes=changes), notes


def _beyond_limit(counts: Iterable[tuple[int, int]]) -> list[int]:
    room, cut = FOLDER_ROWS, []
    for index, count in counts:
        if count > room:
            cut.append(index)
        else:
            room -= count
    return cut


def page_data(report: Report) -> str:
    data = {
        "images": [_image(image) for image in report.images],
        "changes": [_diff(diff) for diff in report.changes.images] if report.changes else (),
        "profile": report.profile,
    }
    return json.dumps(
        data, default=_record, separators=(",", ":"), allow_nan=False, check_circular=False
    )


def _record(record: object) -> dict[str, object]:
    """Addresses travel as text, because JavaScript's numbers hold only 53 bits."""
    fields = dict(vars(record))
    for name in _ADDRESSES:
        if fields.get(name) is not None:
            fields[name] = str(fields[name])
    return fields


def _image(image: Image) -> dict[str, object]:
    models = [_model(model) for model in image.models]
    details = {str(match.address): _sparse(match) for match in image.details}
    columns = _item_columns(image.items)
    return {**vars(image), "items": columns, "models": models, "details": details}


def _sparse(record: object) -> object:
    """A record without its empty fields, which are most of those of a symbol's parts."""
    if isinstance(record, tuple):
        return [_sparse(one) for one in record]
    if not hasattr(record, "__dict__"):
        return record
    fields = vars(record).items()
    return {name: _sparse(value) for name, value in fields if value or value == 0}


def _model(model: Model) -> dict[str, object]:
    from .arena_verdict import arena_verdict, pool_verdict

    pools = [{**vars(pool), "worded": pool_verdict(pool)} for pool in model.arena.pools]
    arena = {**vars(model.arena), "worded": arena_verdict(model), "pools": pools}
    return {**_record(model), "arena": arena}


def _diff(diff: ImageDiff) -> dict[str, object]:
    return {**vars(diff), "changes": _table(diff.changes), "files": _table(diff.files)}


def _table(records: Sequence[object]) -> dict[str, object]:
    if not records:
        return {}
    return {field: _column(records, field) for field in vars(records[0])}


def _column(records: Sequence[object], field: str) -> dict[str, object]:
    """Each distinct value once, and for each record the index of its own."""
    values: dict[object, int] = {}
    rows = [values.setdefault(value, len(values)) for value in map(attrgetter(field), records)]
    return {"values": list(values), "rows": rows}


def _item_columns(items: Sequence[Item]) -> dict[str, object]:
    columns: dict[str, object] = {
        "name": [item.name for item in items],
        "size": [item.size for item in items],
        # 0 stands for a symbol that is spelt as the name.
        "symbol": [0 if item.symbol == item.name else item.symbol for item in items],
        **{field: _column(items, field) for field in _REPEATED},
    }
    # Items tile their region, so few need an address: the rest start where the last one ended.
    starts: dict[int, str] = {}
    rare: dict[int, dict[str, object]] = {}
    end = None
    for index, item in enumerate(items):
        if item.address != end:
            starts[index] = str(item.address)
        end = item.address + item.size
        if item.aliases or item.estimated or item.run_address is not None or item.text is not None:
            rare[index] = _rare_fields(item)
    return {**columns, "starts": starts, "rare": rare}


def _rare_fields(item: Item) -> dict[str, object]:
    fields = {
        "aliases": item.aliases or None,
        "estimated": item.estimated or None,
        "run_address": None if item.run_address is None else str(item.run_address),
        "text": item.text,
    }
    return {name: value for name, value in fields.items() if value is not None}
