"""What is stated about a program rather than read from it: by our data file, and by the user."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ....readers.conditions import holds, parse_kconfig
from ....readers.debug_info.scopes import Inlined
from ....readers.stack_facts import read_facts
from ....readers.yaml_nodes import NodeReader, plain_value, read_nodes
from ....records.stacks import Fact, FactKind
from ..code.program import Program, plain_name
from ..code.routine import Routine
from ..code.routines import Routines


class Part(NamedTuple):
    """A function's part in the kernel."""

    role: str
    function: str
    arguments: tuple[str, ...] = ()
    stack: str = ""


class Expected(NamedTuple):
    """Names of which one must be in a program that has an option on, or has a symbol."""

    names: tuple[str, ...]
    option: str | None
    symbol: str | None
    purpose: str


class _BuiltIn(NamedTuple):
    facts: tuple[Fact, ...]
    buffers: tuple[Fact, ...]
    parts: list[Part]
    expected: list[Expected]
    uncopied: list[str]


@cache
def _built_in() -> _BuiltIn:
    path = Path(__file__).with_name("knowledge.yaml")
    root, reader = read_nodes(path), NodeReader(path)
    assert root
    lists = reader.mapping(root, ("facts", "buffers", "kernel", "uncopied", "expected"), "")
    parts = [
        Part(row["role"], row["function"], tuple(row.get("arguments", ())), row.get("stack", ""))
        for row in plain_value(lists["kernel"], path)
    ]
    expected = [
        Expected(tuple(row["any"]), row.get("if"), row.get("with"), row["for"])
        for row in plain_value(lists["expected"], path)
    ]
    facts, buffers = (read_facts(reader, lists[key], stated=False) for key in ("facts", "buffers"))
    uncopied = [row["structure"] for row in plain_value(lists["uncopied"], path)]
    return _BuiltIn(facts, buffers, parts, expected, uncopied)


def uncopied_structures() -> list[str]:
    return _built_in().uncopied


def kernel(role: str) -> list[Part]:
    return [part for part in _built_in().parts if part.role == role]


def unmatched(program: Program, config: Mapping[str, str]) -> Iterator[Expected]:
    """What this Zephyr should have, and has under no name that we know. What is inlined under LTO
    cannot be told from what is missing."""
    definitions = program.definitions
    if config.get("CONFIG_LTO") == "y" or "z_cstart" not in program.symbols:
        return
    for one in _built_in().expected:
        applies = (not one.option or config.get(one.option) == "y") and (
            not one.symbol or one.symbol in program.symbols
        )
        inlined = definitions.inlined if definitions else one.names
        if applies and not any(name in program.symbols or name in inlined for name in one.names):
            yield one


class Knowledge:
    """The user's facts come before ours."""

    def __init__(
        self, routines: Routines, stated: Iterable[Fact], config: Mapping[str, str]
    ) -> None:
        self._routines = routines
        roles = ("dispatches", "queue", "wraps", "enqueues")
        self.dispatchers = [part.function for role in roles for part in kernel(role)]
        self.bans: list[Fact] = []
        """Paths that are excluded only while some function is running."""
        self.about_own_buffers = frozenset(_built_in().buffers)
        """The bans that hold only for what their function frees itself."""
        self._facts: dict[FactKind, list[Fact]] = {}
        for fact in (*stated, *_built_in().facts, *_built_in().buffers):
            if fact.condition and not (config and holds(parse_kconfig(fact.condition), config)):
                continue
            if not (fact.unless and routines.program.has(fact.unless)):
                (self.bans if fact.under else self._facts.setdefault(fact.kind, [])).append(fact)
        facts = [*self.bans, *(fact for found in self._facts.values() for fact in found)]
        names = {name for fact in facts for name in (fact.subject, fact.under, *fact.functions)}
        self._names = {name for name in names if name} | {
            part.function for part in _built_in().parts
        }
        inlined = routines.program.definitions.inlined if routines.program.definitions else {}
        self._inlining = {unit for name in self._names for unit in inlined.get(name, ())}
        self._scopes: dict[int, list[Inlined]] = {}
        self._exclusions: dict[str, list[Fact]] = {}
        for fact in self.all("never") + self.all("fatal"):
            for name in fact.functions:
                self._exclusions.setdefault(name, []).append(fact)
        self._excluded_at: dict[int, list[Fact]] = {}
        for name, excluding in self._exclusions.items():
            for start in routines.program.named(name):
                self._excluded_at.setdefault(start, []).extend(excluding)

    def all(self, kind: FactKind) -> list[Fact]:
        return self._facts.get(kind, [])

    def by_function(self, kind: FactKind) -> dict[int, Fact]:
        """The first fact of a kind on each function that it names."""
        found: dict[int, Fact] = {}
        for fact in self.all(kind):
            for routine in self._routines.named(fact.subject or ""):
                line = self._routines.sources.line(routine, routine.start) if fact.file else None
                if not fact.file or (line and line[1].replace("\\", "/").endswith("/" + fact.file)):
                    found.setdefault(routine.start, fact)
        return found

    def playing(self, role: str) -> list[Routine]:
        return [routine for part in kernel(role) for routine in self._routines.named(part.function)]

    def about(self, kind: FactKind, routine: Routine, address: int) -> Fact | None:
        """The first fact on the function that holds an instruction, or one inlined there."""
        return next(
            (fact for fact in self.all(kind) if self.is_in(fact.subject, routine, address)), None
        )

    def may_be_in(self, name: str, routine: Routine) -> bool:
        return self._is_named(name, routine) or any(
            scope.name == name for scope in self._inlined(routine)
        )

    def is_inlined(self, parts: Sequence[Part], besides: Container[Routine]) -> bool:
        """Whether some call of these cannot be seen, because it was inlined into its caller."""
        others = (routine for routine in self._routines if routine not in besides)
        return any(self.may_be_in(part.function, routine) for routine in others for part in parts)

    def is_in(self, name: str | None, routine: Routine, address: int) -> bool:
        if name is None or self._is_named(name, routine):
            return True
        return any(s.name == name and s.covers(address) for s in self._inlined(routine))

    def _is_named(self, name: str, routine: Routine) -> bool:
        """Hand-written code may enter a function in its middle."""
        return routine.function.start in self._routines.program.named(name)

    def _inlined(self, routine: Routine) -> list[Inlined]:
        """The functions inlined into a routine that something is known of, outermost first."""
        if routine.start not in self._scopes:
            subprogram = routine.subprograms[0] if routine.subprograms else None
            scopes: list[Inlined] = []
            if subprogram and (subprogram.unit.is_link_time or subprogram.unit in self._inlining):
                scopes = subprogram.inlined(self._names)
            self._scopes[routine.start] = scopes
        return self._scopes[routine.start]

    def exclusion(self, routine: Routine, address: int, callee: int | None) -> Fact | None:
        """The fact that a call is never made, or only on the way to a fatal error. The function
        that it names may be the callee, or have been inlined around the call."""
        facts = self._excluded_at.get(-1 if callee is None else callee, ())
        found = [fact for fact in facts if self.is_in(fact.subject, routine, address)]
        outer = [None, plain_name(routine.function.name)]
        for scope in (scope for scope in self._inlined(routine) if scope.covers(address)):
            found += (
                fact for fact in self._exclusions.get(scope.name, ()) if fact.subject in outer
            )
            outer.append(scope.name)
        return min(found, key=lambda fact: fact.kind != "never") if found else None
