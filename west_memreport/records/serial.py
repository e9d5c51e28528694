"""Records to JSON and back, driven by the dataclasses' own annotations."""

from __future__ import annotations

import json
import math
import sys
import types
import typing
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from json.encoder import encode_basestring_ascii as _quoted
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any, TypeVar

from ..base.dataclasses import MISSING, fields_of
from ..base.errors import InputError

T = TypeVar("T")

_one_line = json.JSONEncoder(default=vars, allow_nan=False, check_circular=False).encode
_MANY, _BATCH = 50, 2000
_EMPTY: dict[object, object] = {None: None, (): []}
"""The JSON of a default that needs no decoder."""
_AS_THEY_ARE: dict[str, set[type]] = {
    "str": {str},
    "str | None": {str, types.NoneType},
    "bool": {bool},
}


def to_json(value: object) -> str:
    """JSON with one innermost record a line, so that a saved baseline diffs well."""
    return "".join(json_parts(value))


def json_parts(value: object) -> Iterator[str]:
    """`to_json` bit by bit, so that a large report is never in memory as a whole."""
    yield from _layout(value, "\n")
    yield "\n"


def _is_table(value: Any) -> bool:
    if type(value) not in (tuple, list) or not value:
        return False
    return isinstance(value[0], dict) or bool(fields_of(value[0]))


def _fields(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else getattr(value, "__dict__", {})


def _has_table(fields: dict[str, Any]) -> bool:
    return any(_is_table(value) or _has_table(_fields(value)) for value in fields.values())


def _layout(value: Any, newline: str) -> Iterator[str]:
    inner = newline + " "
    if _is_table(value):
        if len(value) > _MANY and not _has_table(_fields(value[0])):
            for start in range(0, len(value), _BATCH):
                lines = _lines(value[start : start + _BATCH])
                yield ("," if start else "[") + inner + f",{inner}".join(lines)
        else:
            for number, row in enumerate(value):
                yield ("," if number else "[") + inner
                yield from _layout(row, inner)
        yield newline + "]"
    elif _has_table(fields := _fields(value)):
        for number, (key, entry) in enumerate(fields.items()):
            yield f"{',' if number else '{'}{inner}{_one_line(key)}: "
            yield from _layout(entry, inner)
        yield newline + "}"
    else:
        yield _one_line(value)


def _lines(rows: Sequence[Any]) -> Iterable[str]:
    """Each record on one line. By column that takes half the time, and makes no `__dict__`."""
    kind, *others = set(map(type, rows))
    if others or not fields_of(kind):
        return map(_one_line, rows)
    names = [field.name for field in fields_of(kind)]
    template = "{" + ", ".join(f'"{name}": %s' for name in names) + "}"
    columns = (_cells(list(map(attrgetter(name), rows))) for name in names)
    return map(template.__mod__, zip(*columns, strict=True))


def _cells(column: list[Any]) -> Iterable[object]:
    kinds = set(map(type, column))
    if kinds == {int}:
        return column
    if column.count(column[0]) == len(column) and len(kinds) == 1:
        return [_one_line(column[0])] * len(column)
    if kinds <= {str, types.NoneType}:
        return ["null" if value is None else _quoted(value) for value in column]
    if kinds <= {int, types.NoneType}:
        return ["null" if value is None else value for value in column]
    if kinds == {bool}:
        return ["true" if value else "false" for value in column]
    return ["[]" if value == () else _one_line(value) for value in column]


class _MismatchError(Exception):
    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.keys: list[str] = []


def parse_json(text: str, path: Path) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(path, f"is not complete JSON ({error.msg})", error.lineno) from error
    except (RecursionError, ValueError) as error:
        raise InputError(path, "is not JSON that can be read") from error


def from_data(kind: type[T], data: object, path: Path) -> T:
    """The record `kind` from parsed JSON. Unknown keys are skipped; wrong types are errors."""
    try:
        return typing.cast(T, _decoder(typing.cast(Any, kind))(data))
    except _MismatchError as error:
        where = ".".join(reversed(error.keys)) or "the file"
        raise InputError(path, f"is damaged: {where} {error.problem}") from None


def _expect(value: Any, kind: type, words: str) -> Any:
    if type(value) is not kind:
        raise _MismatchError(f"should be {words}")
    return value


def _integer(value: Any) -> int:
    if type(value) is not int or abs(value) >> 80:
        raise _MismatchError("should be an integer")
    return value


def _number(value: Any) -> float:
    if type(value) is float and math.isfinite(value):
        return value
    return _integer(value)


@cache
def _decoder(hint: Any) -> Callable[[Any], Any]:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if fields_of(hint):
        return _record_decoder(hint)
    if origin in (types.UnionType, typing.Union):
        (present,) = (_decoder(a) for a in arguments if a is not type(None))
        return lambda value: None if value is None else present(value)
    if origin is tuple:
        element = _decoder(kind := arguments[0])
        if fields_of(kind):
            return lambda rows: (
                _table(kind, _expect(rows, list, "a list")) or tuple(map(element, rows))
            )
        return lambda value: tuple(map(element, _expect(value, list, "a list")))
    if origin is dict:
        entry = _decoder(arguments[1])
        return lambda value: {k: entry(v) for k, v in _expect(value, dict, "an object").items()}
    if origin is typing.Literal:

        def choice(value: Any) -> Any:
            if value not in arguments:
                raise _MismatchError(f"should be one of {', '.join(arguments)}")
            return value

        return choice
    if hint in (int, float):
        return _integer if hint is int else _number
    words = {str: "text", bool: "true or false"}[hint]
    return lambda value: _expect(value, hint, words)


@cache
def _field_decoder(module: str, annotation: str) -> Callable[[Any], Any]:
    """Made when a field first has a value, because its type may be in a module not yet loaded."""
    holder = types.SimpleNamespace(__annotations__={"value": annotation})
    return _decoder(typing.get_type_hints(holder, vars(sys.modules[module]))["value"])


def _record_decoder(kind: Any) -> Callable[[Any], Any]:
    fields = [
        (f.name, f.annotation, f.is_required, _EMPTY.get(f.default, MISSING))
        for f in fields_of(kind)
    ]

    def record(data: Any) -> Any:
        _expect(data, dict, "an object")
        values = {}
        for name, annotation, required, nothing in fields:
            try:
                if (value := data.get(name, nothing)) != nothing:
                    values[name] = _field_decoder(kind.__module__, annotation)(value)
                elif required:
                    raise _MismatchError("is missing")
            except _MismatchError as error:
                error.keys.append(name)
                raise
        return kind(**values)

    return record


def _table(kind: Any, rows: list[Any]) -> tuple[Any, ...] | None:
    """Many records, checked by column. None if one is unusual, and so has to be read by itself."""
    fields = fields_of(kind)
    if len(rows) <= _MANY or any(field.kw_only for field in fields):
        return None
    columns = []
    try:
        for field in fields:
            column = list(map(itemgetter(field.name), rows))
            if not set(map(type, column)) <= _AS_THEY_ARE.get(field.annotation, set()):
                column = list(map(_field_decoder(kind.__module__, field.annotation), column))
            columns.append(column)
    except (KeyError, TypeError, _MismatchError):
        return None
    return tuple(map(kind, *columns))
