"""The bounds of arrays and the sizes of plain structures, from their expanded text."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ...base.sizes import round_up
from ..script_expression import evaluate
from .brackets import BRACES
from .expansion import ANY, Expansion, OptionsBehind, Tokens, closing, split
from .macros import Macros

_STRUCTURE = re.compile(r"struct\s+(?:__packed\s+)?(\w+)\s*(?=\{)")
_HELD = re.compile(r"\bstruct\s+(\w+)\b(?!\s*\*)")
_INTEGER = re.compile(r"u?int(8|16|32|64)_t")
_PLAIN = {"char": 1, "bool": 1, "short": 2, "int": 4, "unsigned": 4, "float": 4, "double": 8}
_AS_WIDE_AS_A_POINTER = ("*", "long", "size_t", "uintptr_t", "atomic_t")
_SUFFIX = re.compile(r"\b(0[xX][0-9a-fA-F]+|\d+)[uUlL]+\b")
_CAST = re.compile(r"\( (?:(?:unsigned|long|int|\w+_t) )+\)")
_MAX_DEPTH = 6


class Array(NamedTuple):
    name: str
    bounds: list[Tokens]


def arrays_in(tokens: Sequence[str]) -> Iterator[Array]:
    """Each name that has bounds after it. An empty bound is the number of initialisers."""
    at = 0
    while at < len(tokens) - 1:
        name, bounds = tokens[at], []
        at += 1
        while at < len(tokens) and tokens[at] == "[" and (name[:1].isalpha() or name[:1] in "_@"):
            end = closing(tokens, at)
            bounds.append(list(tokens[at + 1 : end]))
            at = end + 1
        if bounds:
            yield Array(name, [bounds[0] or _rows(tokens[at:]), *bounds[1:]])


def _rows(rest: Sequence[str]) -> Tokens:
    statement = split(rest, ";")[0]
    if "{" not in statement:
        return []
    start = statement.index("{")
    rows = [row for row in split(statement[start + 1 : closing(statement, start)], ",") if row]
    return [] if any(row[0] in ("[", ANY) for row in rows) else [str(len(rows))]


class Structures:
    """The definitions of a build's structures, by their tags."""

    def __init__(self, macros: Macros, headers: Iterable[str]) -> None:
        self._macros, self._headers, self._behind = macros, headers, OptionsBehind(macros)
        self._starts: dict[str, dict[str, tuple[int, int]]] = {}
        self._options: dict[tuple[str, str], frozenset[str]] = {}

    @cached_property
    def _homes(self) -> dict[str, str]:
        read = self._macros.read
        return {tag: path for path in self._headers for tag in _STRUCTURE.findall(read(path))}

    def find(self, tag: str, path: str) -> tuple[str, int, int] | None:
        """Its file, where its definition starts, and where its semicolon is."""
        for home in filter(None, (path, self._homes.get(tag))):
            code = self._macros.file(home).code
            if home not in self._starts:
                self._starts[home] = {m[1]: m.span() for m in _STRUCTURE.finditer(code)}
            if (span := self._starts[home].get(tag)) and (block := BRACES.match(code, span[1])):
                return home, span[0], code.find(";", block.end())
        return None

    def options_in(self, text: str, path: str) -> frozenset[str]:
        """Those on which a text can depend, through its macros and its `sizeof`s."""
        found = self._behind.of(text, path)
        tags = [name.removeprefix("struct ") for name in found if name.startswith("struct ")]
        return found.union(*(self._of_structure(tag, path) for tag in tags))

    def _of_structure(self, tag: str, path: str) -> frozenset[str]:
        if (tag, path) not in self._options:
            self._options[tag, path] = frozenset()
            if place := self.find(tag, path):
                home, start, end = place
                text = self._macros.file(home).code[start:end]
                held = (self._of_structure(inner, home) for inner in set(_HELD.findall(text)))
                self._options[tag, path] = self.options_in(text, home).union(*held)
        return self._options[tag, path]


class Sizes:
    """For one expansion. A size is None if the text does not settle it."""

    def __init__(
        self, expansion: Expansion, structures: Structures, path: str, pointer: int
    ) -> None:
        self._expansion, self._structures = expansion, structures
        self._path, self._pointer = path, pointer
        self._spelt: dict[tuple[str, int, int], Tokens] = {}

    def spelt_out(self, tokens: Tokens, depth: int = 0) -> Tokens:
        """With the members of each structure in place of its tag, unless it is pointed to."""
        if "struct" not in tokens:
            return tokens
        done: Tokens = []
        for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
            is_held = before == "struct" and after not in ("*", "{") and depth < _MAX_DEPTH
            place = self._structures.find(token, self._path) if is_held else None
            if not place:
                done.append(token)
                continue
            if place not in self._spelt:
                definition = self._expansion.between(*place)[1:]
                definition = [word for word in definition if word != token]
                self._spelt[place] = self.spelt_out(definition, depth + 1)
            done += self._spelt[place]
        return done

    def product(self, bounds: Iterable[Tokens]) -> int | None:
        """Of bounds that are spelt out."""
        values = [self._value(bound) for bound in bounds]
        return None if None in values else math.prod(value or 0 for value in values)

    def _value(self, tokens: Tokens) -> int | None:
        tokens = list(tokens)
        while "sizeof" in tokens:
            at = tokens.index("sizeof")
            end = closing(tokens, at + 1)
            if not (layout := self._layout(tokens[at + 2 : end])):
                return None
            tokens[at : end + 1] = [str(layout[0])]
        return evaluate(_CAST.sub("", _SUFFIX.sub(r"\1", " ".join(tokens))), {}, {})

    def _layout(self, tokens: Tokens) -> tuple[int, int] | None:
        """The size and alignment of a type, or of the one member that the tokens declare."""
        opening = tokens.index("{") if "{" in tokens else None
        end = 0 if opening is None else closing(tokens, opening) + 1
        rest = tokens[end:]
        least: int | None = 1
        if "__aligned" in rest:
            at = rest.index("__aligned")
            last = closing(rest, at + 1)
            least, rest = self._value(rest[at + 1 : last + 1]), rest[:at] + rest[last + 1 :]
        bounds = [bound for array in arrays_in(rest) for bound in array.bounds]
        words = rest[: rest.index("[")] if "[" in rest else rest
        if not {":", ",", "__attribute__"}.isdisjoint(words) or not least:
            return None
        if opening is None or "*" in words:
            width = self._width(words)
            element = (width, max(width, least)) if width else None
        else:
            around = tokens[:opening] + words
            element = self._of_members(tokens[opening + 1 : end - 1], around, least)
        count = self.product(bound or ["0"] for bound in bounds)
        return (element[0] * count, element[1]) if element and count is not None else None

    def _width(self, words: Tokens) -> int | None:
        if "*" not in words and words.count("long") == 2:
            return 8
        if any(word in _AS_WIDE_AS_A_POINTER for word in words):
            return self._pointer
        if bits := next(filter(None, map(_INTEGER.fullmatch, words)), None):
            return int(bits[1]) // 8
        return next((width for word, width in _PLAIN.items() if word in words), None)

    def _of_members(self, body: Tokens, around: Tokens, least: int) -> tuple[int, int] | None:
        size, alignment = 0, least
        for member in filter(None, split(body, ";")):
            if not (layout := self._layout(member)):
                return None
            step = 1 if "__packed" in around else layout[1]
            start = 0 if "union" in around else round_up(size, step)
            size, alignment = max(size, start + layout[0]), max(alignment, step)
        return round_up(size, alignment), alignment
