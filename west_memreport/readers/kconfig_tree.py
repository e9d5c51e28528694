"""Kconfig files, read as text: each option's prompt, dependencies, defaults and selections.

Values come from the build's `.config`, so nothing has to be worked out or run. A condition that
calls a preprocessor function is unknown. Plain variables are filled in, as templates need them.
"""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import NamedTuple

from .conditions import (
    Condition,
    all_of,
    holds,
    kconfig_operand,
    kconfig_tokens,
    names_in,
    parse,
    parse_kconfig,
)

_HELP = re.compile(r"\n *(?:---)?help(?:---)? *\n(?: *\n)*( +)\S.*(?:\n(?:\1.*| *$))*", re.M)
_STATEMENT = re.compile(
    r"\n *(config|menuconfig|if|endif|menu|endmenu|choice|endchoice|comment|configdefault"
    r"|o?r?source|[\w-]+(?= *:?=))\b *(.*)"
)
_DEFINED = re.compile(r"config(?:default)?[ \t]+(\w+)")
_PROPERTY = re.compile(
    r"\n *(depends on|select|imply|default|def_bool|def_int|def_hex|def_string|prompt|bool|int|hex"
    r"|string|tristate)\b *(.*)"
)
_VARIABLE = re.compile(r"\$\((\w+)\)|\$\{?(\w+)\}?")
_USE, _ASSIGNED = re.compile(r"\$\(([\w-]+)\)"), re.compile(r"\n *([\w-]+) *:?=(?!.*\$)")
_WORD = re.compile(r"\b[A-Z][A-Z0-9_a-z]+")
_TYPE = re.compile(r"\n *(?:def_)?(bool|tristate|int|hex|string)\b")
_MAX_DEPTH = 60
_Statement = tuple[str, tuple[Condition, ...], str | None]
"""Its body, the conditions around it, and the choice that it is in."""


class Definition(NamedTuple):
    """One `config` statement. An option can have several."""

    prompt: str | None
    depends: Condition
    """With the conditions of the blocks around it, outermost first."""
    visible: Condition
    defaults: list[tuple[Condition, Condition]]
    """Each value, and the condition for it. A number or a string is its text."""
    selects: list[tuple[str, Condition]]
    implies: list[tuple[str, Condition]]
    choice: str | None
    """The choice that it is a member of."""
    type: str | None


class KconfigTree:
    """With `values`, what is off in that configuration can be left unread, unless it is
    among the options that are `offered` there."""

    def __init__(
        self,
        source_tree: str,
        variables: Mapping[str, str],
        read: Callable[[str], str],
        expand: Callable[[str], list[str]],
        values: Mapping[str, str] | None,
        offered: Collection[str] = (),
    ) -> None:
        self._source_tree, self._variables = source_tree, variables
        self._read, self._expand, self._values = read, expand, values
        self._statements: dict[str, list[_Statement]] = {}
        self._choices: dict[str, list[_Statement]] = {}
        self.members: dict[str, list[str]] = defaultdict(list)
        """Of each choice. A choice has definitions as an option does."""
        self._assigned: dict[str, str] = {}
        self._parsed: dict[str, list[Definition]] = {}
        self._open: list[str] = []
        self._set_names = {name.removeprefix("CONFIG_") for name in (*(values or ()), *offered)}

    @property
    def names(self) -> list[str]:
        return list(self._statements)

    def definitions(self, name: str) -> list[Definition]:
        if name not in self._parsed:
            statements = self._statements.get(name) or self._choices.get(name, [])
            self._parsed[name] = [_definition(*found) for found in statements]
        return self._parsed[name]

    @cached_property
    def mentions(self) -> dict[str, set[str]]:
        """For each option, the options and choices whose definitions may name it."""
        mentions: dict[str, set[str]] = defaultdict(set)
        named: dict[int, set[str]] = {}
        for name, statements in (*self._statements.items(), *self._choices.items()):
            for body, around, _ in statements:
                if id(around) not in named:
                    named[id(around)] = set(names_in(("and", *around)))
                for other in (*named[id(around)], *("CONFIG_" + w for w in _WORD.findall(body))):
                    mentions[other].add(name)
        return mentions

    def prompt(self, name: str) -> str | None:
        return next((d.prompt for d in self.definitions(name) if d.prompt), None)

    def load(
        self, path: str, around: tuple[Condition, ...] = (), choice: str | None = None
    ) -> None:
        """Read a file, and those that it sources."""
        if path in self._open or len(self._open) > _MAX_DEPTH:
            return
        text, values = self._read(path), self._values
        if self._assigned and "$(" in text:
            text = self._filled_in(text)
        may_skip = values is not None and 'source "' not in text
        if may_skip and self._set_names.isdisjoint(_DEFINED.findall(text)):
            return
        self._open.append(path)
        text = ("\n" + text).replace("\\\n", " ").expandtabs()
        parts = _STATEMENT.split(_HELP.sub("", text))
        blocks = [(around, choice, True)]
        for keyword, rest, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            around, choice, live = blocks[-1]
            if rest.startswith(("=", ":=")):
                if "$" not in rest:
                    self._assigned[keyword] = rest.partition("=")[2].strip()
            elif keyword.startswith("end"):
                del blocks[max(1, len(blocks) - 1) :]
            elif keyword in ("if", "menu", "choice"):
                if keyword == "choice":
                    choice = "choice " + (
                        rest.partition("#")[0].strip('" ') or str(len(self._choices))
                    )
                    self._choices.setdefault(choice, []).append((body, around, None))
                test = (
                    parse_kconfig(rest) if keyword == "if" else _definition(body, (), None).depends
                )
                live = live and (values is None or holds(test, values) is not False)
                blocks.append(((*around, test), choice, live))
            elif keyword.endswith("source"):
                for file in self._sourced(path, keyword, rest) if live else ():
                    self.load(file, around, choice)
            elif keyword != "comment":
                name = "CONFIG_" + rest.partition("#")[0].strip()
                self._statements.setdefault(name, []).append((body, around, choice))
                if choice and name not in self.members[choice]:
                    self.members[choice].append(name)
        self._open.pop()

    def _filled_in(self, text: str) -> str:
        """With the values that other files have given to its variables."""
        own = _ASSIGNED.findall("\n" + text)
        return _USE.sub(lambda m: m[0] if m[1] in own else self._assigned.get(m[1], m[0]), text)

    def _sourced(self, path: str, keyword: str, rest: str) -> list[str]:
        pattern = "".join(rest.split('"')[1:2]) or rest.strip("' ")
        if "$" in pattern:
            pattern = _VARIABLE.sub(lambda m: self._variables.get(m[1] or m[2], "\0"), pattern)
        if not (pattern.startswith("/") or pattern[1:3] == ":/"):
            base = posixpath.dirname(path) if "rs" in keyword else self._source_tree
            pattern = f"{base}/{pattern}"
        return [] if "\0" in pattern else self._expand(pattern)


def _definition(body: str, around: tuple[Condition, ...], choice: str | None) -> Definition:
    prompt: str | None = None
    visible: Condition = False
    depends = list(around)
    defaults: list[tuple[Condition, Condition]] = []
    targets: dict[str, list[tuple[str, Condition]]] = {"select": [], "imply": []}
    for keyword, rest in _PROPERTY.findall(body):
        tokens = kconfig_tokens(rest)
        if not tokens:
            continue
        cut = tokens.index("if") if "if" in tokens else len(tokens)
        when = parse(tokens[cut + 1 :], kconfig_operand) if cut < len(tokens) else True
        if keyword == "depends on":
            needs = parse(tokens[:cut], kconfig_operand)
            depends.append(needs if when is True else ("or", ("not", when), needs))
        elif keyword in targets:
            targets[keyword].append(("CONFIG_" + tokens[0], when))
        elif keyword.startswith("def"):
            is_word = cut == 1 and tokens[0] not in ("y", "n")
            defaults.append(
                (
                    kconfig_operand(tokens[0]) if is_word else parse(tokens[:cut], kconfig_operand),
                    when,
                )
            )
        else:
            prompt, visible = re.sub(r"\\(.)", r"\1", tokens[0][1:-1]).strip(), when
    typed = _TYPE.search(body)
    return Definition(
        prompt, all_of(depends), visible, defaults, targets["select"], targets["imply"], choice,
        typed[1] if typed else None,
    )  # fmt: skip
