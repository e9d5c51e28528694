"""What C++ makes depend on the order in which members are declared."""

from __future__ import annotations

import re
from functools import cached_property

from ...readers.debug_info.shapes import Field, Shape
from ...readers.debug_info.types import is_c
from .classes import has_own_construction
from .own_source import OwnSource

_LITERAL = r"\s*(?:-?\d[\w.']*|true|false|nullptr|NULL)?\s*"
_INERT = re.compile(rf"[^={{]*(?:={_LITERAL}|=?\s*\{{{_LITERAL}\}}\s*)?;")
"""The rest of a member's declaration, with no initialiser or with a literal."""
_DESIGNATOR = re.compile(r"(?<![\w)\]])\s*\.(\w+)\s*(?:=(?!=)|\{)")
_BINDING = re.compile(r"\bauto\b[\s&]*(?:const\b[\s&]*)?\[([\w\s,]+)\]")


class Construction:
    def __init__(self, source: OwnSource) -> None:
        self._source = source

    def objection(self, shape: Shape) -> str | None:
        """A structure of a C file can be in a header that C++ uses too."""
        members = [f for f in shape.fields if not (f.is_base or f.is_artificial)]
        if has_own_construction(shape) or any(map(self._runs_code, members)):
            return (
                "C++ constructs members in their order, and a constructor, a destructor or a "
                "member's initialiser may depend on that"
            )
        if len(self._designated.intersection(_names_in(shape))) > 1:
            return "C++ code names its members in an initialiser, which must keep their order"
        if len(members) in self._binding_lengths:
            return "a structured binding may take its members by their order"
        if not is_c(shape.unit) and re.search(r"<=>[^;{]*=\s*default", self._source.cpp_code):
            return "a default `<=>` may compare its members in their order"
        return None

    def _runs_code(self, field: Field) -> bool:
        """Whether making or destroying a member may do more than store a literal."""
        if field.is_artificial or (field.site and is_c(field.site.unit)):
            return False
        if field.name:
            statements = self._source.declarations(field.name, field.site)
            rests = [rest for before, rest in statements if before.strip()]
            if not rests or not all(map(_INERT.fullmatch, rests)):
                return True
        inner = field.shape.element
        return has_own_construction(inner) or any(map(self._runs_code, inner.fields))

    @cached_property
    def _designated(self) -> set[str]:
        return set(_DESIGNATOR.findall(self._source.cpp_code))

    @cached_property
    def _binding_lengths(self) -> set[int]:
        return {names.count(",") + 1 for names in _BINDING.findall(self._source.cpp_code)}


def _names_in(shape: Shape) -> list[str]:
    """With those of an unnamed union or structure."""
    named = [field.name for field in shape.fields if field.name]
    unnamed = (field.shape.plain for field in shape.fields if not (field.name or field.is_base))
    return named + [name for inner in unnamed for name in _names_in(inner)]
