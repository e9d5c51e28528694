"""Where the source measures a type with `sizeof`, so that more would change than that type.

An array of `4096 / sizeof(struct event)` events gets longer, and no smaller, if an event shrinks.
"""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cache, cached_property

from ...readers.debug_info.shapes import Shape, Site
from .names import source_name
from .own_source import OwnSource
from .program import Program
from .structures import Structures, Variable, without_pool_prefix

_WORD = re.compile(r"\b[A-Za-z_]\w*")
_MEASURE = re.compile(r"\b(?:sizeof|offsetof|__builtin_offsetof|SIZEOF_FIELD)\b")
_OF_FIXED_SIZE = re.compile(
    r"\bsizeof\s*\((?:\s|\b(?:(?:un)?signed|char|short|int|long|float|u?int\w+_t|size_t)\b)*\)"
    r"|\bsizeof\s*\([\w\s]+\*\s*\)"
)
_DEFINITIONS = (
    re.compile(r"#[ \t]*define[ \t]+(\w+)(.*)"),
    re.compile(r"\bconst(?:expr)?\b[^;=(){}]*?\b(\w+)\s*[={]([^;]*)"),
    re.compile(r"\bconst(?:expr|eval)\b[^;=(){}]*?\b(\w+)\s*\([^;{}]*\{([^}]*)"),
    re.compile(r"[<,]\s*[\w:]+\s+(\w+)\s*=([^;>{]*)>"),  # A template's default argument.
)
_ENUMERATION = re.compile(r"\benum\b[^;{}()]*\{([^}]*)")
_ENUMERATOR = re.compile(r"(?:^|,)\s*(\w+)")
_LENGTH_OF = re.compile(r"\b(?:ARRAY_SIZE|std::size)\s*\(\s*(\w+)\s*\)")
_ASSERTION = re.compile(r"\b(?:_Static_assert|static_assert|BUILD_ASSERT)\s*\(([^;]*)")
_MAY_GROW = re.compile(r"[-/%?]|>>|DIV_")
_LONGEST = 20_000


class Measuring:
    def __init__(self, program: Program, structures: Structures, source: OwnSource) -> None:
        self._program, self._structures, self._source = program, structures, source
        self._meanings: dict[str, str] = {}
        self._within = cache(self._measures_within)

    def is_sized_by_measure(self, variable: Variable) -> bool:
        """Whether a `sizeof` decides how many of something it has, at any depth."""
        return bool(self._measures_of(variable))

    def objection(self, shape: Shape) -> str | None:
        """What else would change with a structure's size."""
        holders = {
            variable.span for variable in self._variables if self._has(variable.element, shape)
        }
        names = {source_name(span.item) for span in holders}

        def is_about_it(text: str) -> bool:
            words = set(_WORD.findall(text))
            return bool(words & names) or any(self._holds(word, shape) for word in words)

        for variable, text in self._measured:
            if variable.span in holders or (_MAY_GROW.search(text) and is_about_it(text)):
                name = without_pool_prefix(variable.span.item.name)
                return f"a length in {name} comes from a `sizeof`, so what it saves is not known"
        for text in map(self._expanded, _ASSERTION.findall(self._source.code)):
            if re.search(r"==|%|offsetof", text) and is_about_it(text):
                return "a static assertion fixes its layout"
        return None

    def _holds(self, type_name: str, shape: Shape) -> bool:
        named = self._program.types_in(self._program.own_units, type_name)
        return any(self._has(outer, shape) for outer in named)

    def _has(self, outer: Shape, shape: Shape) -> bool:
        identity = self._structures.identity
        return identity(shape) in map(identity, self._structures.own_within(outer))

    @cached_property
    def _variables(self) -> list[Variable]:
        return list(filter(None, map(self._structures.variable, self._program.own_spans)))

    @cached_property
    def _measured(self) -> list[tuple[Variable, str]]:
        return [(v, text) for v in self._variables if (text := self._measures_of(v))]

    def _measures_of(self, variable: Variable) -> str:
        entry = self._program.entry_of(variable.span)
        name = without_pool_prefix(source_name(variable.span.item))
        own = self._declared(name, entry.site if entry else None)
        if variable.pool and len(_MEASURE.findall(own)) == 1:  # That is the size of an element.
            own = ""
        return own + self._within(variable.element if variable.pool else variable.declared)

    def _measures_within(self, shape: Shape) -> str:
        if shape.kind == "alias" and shape.name:
            return self._declared(shape.name, shape.site, is_type=True) + self._within(shape.target)
        if shape.kind in ("alias", "array"):
            return self._within(shape.target)
        return "".join(
            self._declared(field.name or field.shape.name, field.site) + self._within(field.shape)
            for field in shape.plain.fields
        )

    def _declared(self, name: str | None, site: Site | None, *, is_type: bool = False) -> str:
        """A declaration without its initialiser, if it measures something."""
        if not self._program.declares(site):
            return ""
        for before, after in self._source.declarations(name, site)[:1]:
            return self._expanded(f"{before} {after if is_type else re.split('[={]', after)[0]}")
        return ""

    def _expanded(self, text: str) -> str:
        """With the definitions of those of its names that measure something. Empty if nothing in
        it does."""
        text = _OF_FIXED_SIZE.sub("1", _LENGTH_OF.sub(self._bounds_of, text))
        text = " ".join((text, *filter(None, map(self._meaning, _WORD.findall(text)))))
        return text if _MEASURE.search(text) else ""

    def _bounds_of(self, use: re.Match[str]) -> str:
        return " ".join(re.findall(rf"\b{use[1]}\s*\[([^\]]*)", self._source.code))

    def _meaning(self, word: str) -> str:
        if word not in self._meanings:
            self._meanings[word] = ""  # A definition can name itself.
            bodies = map(self._expanded, self._definitions.get(word, ()))
            text = " ".join(filter(None, bodies))
            self._meanings[word] = text if len(text) < _LONGEST else "sizeof / sizeof"
        return self._meanings[word]

    @cached_property
    def _definitions(self) -> dict[str, list[str]]:
        code, found = self._source.code, defaultdict(list)
        for pattern in _DEFINITIONS:
            for name, body in pattern.findall(code):
                found[name].append(body)
        for body in filter(lambda body: "=" in body, _ENUMERATION.findall(code)):
            values = " ".join(re.findall(r"=([^=]*)", _ENUMERATOR.sub(" ", body)))
            for name in _ENUMERATOR.findall(body):
                found[name].append(values)
        return found
