"""Everything that a name can mean: symbols, inlined functions and types."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from ...base.errors import nearest
from ...readers.debug_info.outline import FUNCTIONS, Entry
from ...readers.debug_info.shapes import Shape
from ...records.report import Item
from .code import Code
from .copies import InlinedFunction, inlined_in
from .names import bare_name
from .program import Program
from .structures import POOL_PREFIXES, Identity, Structures

Subject = Item | InlinedFunction | Shape

_KEYWORD = re.compile(r"(struct|union|class)\s+")
_ARGUMENTS = re.compile(r"<[^<>]*>")


def _spellings(name: str) -> Iterator[str]:
    """Whole, without parameters, without a template's arguments, and without outer namespaces."""
    yield name
    bare = plain = bare_name(name)
    while (shorter := _ARGUMENTS.sub("", plain)) != plain:
        plain = shorter
    for spelling in (bare, plain, plain.partition(".")[0]):
        parts = spelling.split("::")
        yield from ("::".join(parts[n:]) for n in range(len(parts)))


def _word_of(name: str) -> str:
    """The identifier by which the debug information knows it."""
    return list(_spellings(name))[-1]


class Lookup:
    def __init__(self, program: Program, code: Code, structures: Structures) -> None:
        self._program, self._code, self._structures = program, code, structures

    def find(self, name: str) -> list[Subject]:
        if keyword := _KEYWORD.match(name):
            kind = "union" if keyword[1] == "union" else "struct"
            return [s for s in self._types(name[keyword.end() :]) if s.plain.kind == kind]
        return [*self.symbols(name), *self.inlined(name), *self._types(name)]

    def symbols(self, name: str) -> list[Item]:
        """A queue's or a slab's name also means its memory."""
        wanted, word = {name, *(prefix + name for prefix in POOL_PREFIXES)}, _word_of(name)
        return [
            item
            for item in self._program.symbols
            if not wanted.isdisjoint((item.symbol, *item.aliases))
            or (word in item.name and name in _spellings(item.name))
        ]

    def inlined(self, name: str) -> list[InlinedFunction]:
        program, word = self._program, _word_of(self._program.demangled(name))

        @cache
        def is_wanted(function: Entry) -> bool:
            known = self._code.name_of(function)
            if word not in known:
                return False
            # A C++ function that is local to its file is described without its namespaces.
            is_local = "::" in name and not function.symbol and word in _spellings(known)
            return is_local or name in (function.symbol, *_spellings(known))

        hosts = (
            span
            for binary, unit in program.units_naming(word, FUNCTIONS)
            for span in program.placed_in(binary, program.outline(unit).contents.functions)
        )
        return inlined_in(program, self._code, hosts, is_wanted)

    def _types(self, name: str) -> list[Shape]:
        word, found = _word_of(name), dict[Identity, Shape]()
        units = (unit for _, unit in self._program.units_naming(word))
        for shape in self._program.types_in(units, word):
            is_instance = "<" not in name or name.endswith(shape.name or "")
            if is_instance and shape.plain.kind in ("struct", "union") and shape.plain.fields:
                found.setdefault(self._structures.identity(shape.plain), shape)
        return list(found.values())

    def near_names(self, name: str) -> list[str]:
        """Of symbols, and of the application's types and inlined functions."""
        program = self._program
        known = {bare_name(item.name) for item in program.symbols}
        for span in program.own_spans:
            known.update(copy.function.name or "" for copy in self._code.copies_within(span))
        for unit in program.own_units:
            known.update(found for found, _ in program.outline(unit).type_names)
        name = _KEYWORD.sub("", name)
        containing = sorted(
            (k for k in known if name.lower() in k.lower()), key=lambda k: (len(k), k)
        )
        return list(dict.fromkeys([*nearest(name, sorted(known), 3, 0.7), *containing[:4]]))
