"""Checks the names in a user's facts against the program, and spells them as its symbols."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import product

from ....base.errors import did_you_mean
from ....records.notice import Notice
from ....records.stacks import Fact
from ..code.program import Program


class StatedFacts:
    """A fact that names something that the program lacks is left out whole, with a warning: a
    list of targets with one mistyped would otherwise give a bound that is too low."""

    def __init__(self, program: Program, demangle: Callable[[str], str]) -> None:
        self._program, self._demangle = program, demangle
        self.notices: list[Notice] = []

    def checked(self, facts: Iterable[Fact]) -> Iterator[Fact]:
        for fact in facts:
            is_entry = fact.kind == "entry"
            must_run = fact.kind not in ("never", "fatal")
            subjects = (
                [fact.subject]
                if is_entry
                else self._spelt(fact.subject, fact.kind not in ("depth", "priority"))
            )
            unders = self._spelt(fact.under, True)
            functions = [self._spelt(name, not must_run) for name in fact.functions]
            names = (fact.subject, fact.under, *fact.functions)
            lacking = [
                n
                for n, found in zip(names, (subjects, unders, *functions), strict=True)
                if not found
            ]
            if lacking:
                hint = did_you_mean(lacking[0] or "", (*self._functions, *self._plain))
                self.warn(fact, f"there is no function {lacking[0]!r}{hint}")
                continue
            spelt = tuple(name for found in functions for name in found if name)
            for subject, under in product(subjects, unders):
                yield replace(fact, subject=subject, under=under, functions=spelt)

    def warn(self, fact: Fact, cause: str) -> None:
        self.notices.append(Notice("unused-fact", f"{fact.origin} is not applied: {cause}"))

    def _spelt(self, name: str | None, may_be_inlined: bool) -> list[str | None]:
        if name is None or self._program.named(name):
            return [name]
        definitions = self._program.definitions
        inlined = definitions and (name in definitions.inlined or name in definitions.unplaced)
        return [*self._plain.get(name, ())] or [name] * bool(inlined and may_be_inlined)

    @cached_property
    def _functions(self) -> list[str]:
        return [name for name in self._program.symbols if self._program.named(name)]

    @cached_property
    def _plain(self) -> dict[str, list[str]]:
        """C++ functions by their names in the source, with and without parameters."""
        found: dict[str, list[str]] = {}
        for symbol in self._functions:
            if (name := self._demangle(symbol)) != symbol:
                short = name.replace("(anonymous namespace)::", "").partition("(")[0]
                for spelling in {name, short}:
                    found.setdefault(spelling, []).append(symbol)
        return found
