"""JSON Schemas, made from the records. `python -m west_memreport.schema` rewrites the files."""

from __future__ import annotations

import ast
import inspect
import json
import types
import typing
from itertools import pairwise
from typing import Any

from ..base.dataclasses import fields_of
from ..records.budgets import Check
from ..records.diff import Diff
from ..records.history import History
from ..records.models import Models
from ..records.options import Options
from ..records.parts import Show
from ..records.report import Report
from ..records.shrink import Shrink
from ..records.snapshot import Snapshot
from ..records.stacks import Stacks
from ..records.why import Why

DOCUMENTS: dict[str, type] = {
    "report": Report,
    "diff": Diff,
    "check": Check,
    "model": Models,
    "options": Options,
    "why": Why,
    "show": Show,
    "stack": Stacks,
    "shrink": Shrink,
    "snapshot": Snapshot,
    "history": History,
}

_SCALARS = {int: "integer", float: "number", str: "string", bool: "boolean"}


def schema_text(root: type) -> str:
    definitions: dict[str, Any] = {}
    _describe(root, definitions)
    top = definitions.pop(root.__name__)
    top["required"] = ["schema_version", *top["required"]]
    top["properties"]["schema_version"] = {"const": root.schema_version}  # type: ignore[attr-defined]
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"west-memreport {root.__name__.lower()}",
        **top,
        "$defs": dict(sorted(definitions.items())),
    }
    return json.dumps(schema, indent=1) + "\n"


def _describe(hint: Any, definitions: dict[str, Any]) -> dict[str, Any]:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        (present,) = (_describe(a, definitions) for a in arguments if a is not type(None))
        if list(present) == ["type"]:
            return {"type": [present["type"], "null"]}
        return {"anyOf": [present, {"type": "null"}]}
    if origin is tuple:
        return {"type": "array", "items": _describe(arguments[0], definitions)}
    if origin is dict:
        return {"type": "object", "additionalProperties": _describe(arguments[1], definitions)}
    if origin is typing.Literal:
        return {"enum": list(arguments)}
    if hint in _SCALARS:
        return {"type": _SCALARS[hint]}
    if hint.__name__ not in definitions:
        hints, notes = typing.get_type_hints(hint), _field_notes(hint)
        fields = fields_of(hint)
        record = definitions[hint.__name__] = {"description": " ".join(hint.__doc__.split())}
        record["type"] = "object"
        record["required"] = [f.name.removesuffix("_") for f in fields if f.is_required]
        record["properties"] = {
            f.name.removesuffix("_"): _describe(hints[f.name], definitions) | notes.get(f.name, {})
            for f in fields
        }
    return {"$ref": f"#/$defs/{hint.__name__}"}


def _field_notes(record: type) -> dict[str, dict[str, str]]:
    """The string that follows each field in the source."""
    (definition,) = ast.parse(inspect.getsource(record)).body
    assert isinstance(definition, ast.ClassDef)
    return {
        ast.unparse(field.target): {"description": " ".join(ast.literal_eval(note.value).split())}
        for field, note in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(note, ast.Expr)
    }
