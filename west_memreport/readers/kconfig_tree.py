"""Kconfig files, read as text: each option's prompt, dependencies, defaults and selections.

Values come from the build's `.config`, so nothing has to be worked out or run. A condition that
calls a preprocessor function is unknown, and an option whose name is made by a template is missed.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

from .conditions import Condition, all_of, holds, parse

_HELP = re.compile(r"\n *(?:---)?help(?:---)? *\n(?: *\n)*( +)\S.*(?:\n(?:\1.*| *$))*", re.M)
_STATEMENT = re.compile(
    r"\n *(config|menuconfig|if|endif|menu|endmenu|choice|endchoice|comment|configdefault"
    r"|o?r?source)\b *(.*)"
)
_DEFINED = re.compile(r"config(?:default)?[ \t]+(\w+)")
_PROPERTY = re.compile(
    r"\n *(depends on|select|imply|default|def_bool|def_int|def_hex|def_string|prompt|bool|int|hex"
    r"|string|tristate)\b *(.*)"
)
_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_TOKEN = re.compile(rf"#.*|{_STRING}|\$\((?:[^()]|\([^()]*\))*\)|&&|\|\||[!<>]=|[\w-]+|\S")
_VARIABLE = re.compile(r"\$\((\w+)\)|\$\{?(\w+)\}?")
_MAX_DEPTH = 60


class Definition(NamedTuple):
    """One `config` statement. An option can have several."""

    prompt: str | None
    depends: Condition
    """With the conditions of the blocks around it, outermost first."""
    visible: Condition
    defaults: list[tuple[Condition, Condition]]
    """Each value, and the condition for it."""
    selects: list[tuple[str, Condition]]
    implies: list[tuple[str, Condition]]
    in_choice: bool


class KconfigTree:
    """With `values`, what is off in that configuration can be left unread."""

    def __init__(
        self,
        source_tree: str,
        variables: Mapping[str, str],
        read: Callable[[str], str],
        expand: Callable[[str], list[str]],
        values: Mapping[str, str] | None,
    ) -> None:
        self._source_tree, self._variables = source_tree, variables
        self._read, self._expand, self._values = read, expand, values
        self._statements: dict[str, list[tuple[str, tuple[Condition, ...], bool]]] = {}
        self._parsed: dict[str, list[Definition]] = {}
        self._open: list[str] = []
        self._set_names = {name.removeprefix("CONFIG_") for name in values or ()}

    @property
    def names(self) -> list[str]:
        return list(self._statements)

    def definitions(self, name: str) -> list[Definition]:
        if name not in self._parsed:
            self._parsed[name] = [_definition(*found) for found in self._statements.get(name, ())]
        return self._parsed[name]

    def prompt(self, name: str) -> str | None:
        return next((d.prompt for d in self.definitions(name) if d.prompt), None)

    def load(self, path: str, around: tuple[Condition, ...] = (), in_choice: bool = False) -> None:
        """Read a file, and those that it sources."""
        if path in self._open or len(self._open) > _MAX_DEPTH:
            return
        text, values = self._read(path), self._values
        may_skip = values is not None and 'source "' not in text
        if may_skip and self._set_names.isdisjoint(_DEFINED.findall(text)):
            return
        self._open.append(path)
        text = ("\n" + text).replace("\\\n", " ").expandtabs()
        parts = _STATEMENT.split(_HELP.sub("", text))
        blocks = [(around, in_choice, True)]
        for keyword, rest, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            around, in_choice, live = blocks[-1]
            if keyword.startswith("end"):
                del blocks[max(1, len(blocks) - 1) :]
            elif keyword in ("if", "menu", "choice"):
                if live:
                    is_if = keyword == "if"
                    test = _expression(rest) if is_if else _definition(body, (), False).depends
                    around += (test,)
                    live = values is None or holds(test, values) is not False
                blocks.append((around, in_choice or keyword == "choice", live))
            elif live and keyword.endswith("source"):
                for file in self._sourced(path, keyword, rest):
                    self.load(file, around, in_choice)
            elif live and keyword != "comment":
                name = "CONFIG_" + rest.partition("#")[0].strip()
                self._statements.setdefault(name, []).append((body, around, in_choice))
        self._open.pop()

    def _sourced(self, path: str, keyword: str, rest: str) -> list[str]:
        pattern = "".join(rest.split('"')[1:2]) or rest.strip("' ")
        if "$" in pattern:
            pattern = _VARIABLE.sub(lambda m: self._variables.get(m[1] or m[2], "\0"), pattern)
        if not (pattern.startswith("/") or pattern[1:3] == ":/"):
            base = posixpath.dirname(path) if "rs" in keyword else self._source_tree
            pattern = f"{base}/{pattern}"
        return [] if "\0" in pattern else self._expand(pattern)


def _definition(body: str, around: tuple[Condition, ...], in_choice: bool) -> Definition:
    prompt: str | None = None
    visible: Condition = False
    depends = list(around)
    defaults: list[tuple[Condition, Condition]] = []
    targets: dict[str, list[tuple[str, Condition]]] = {"select": [], "imply": []}
    for keyword, rest in _PROPERTY.findall(body):
        tokens = _tokens(rest)
        if not tokens:
            continue
        cut = tokens.index("if") if "if" in tokens else len(tokens)
        when = parse(tokens[cut + 1 :], _operand) if cut < len(tokens) else True
        if keyword == "depends on":
            needs = parse(tokens[:cut], _operand)
            depends.append(needs if when is True else ("or", ("not", when), needs))
        elif keyword in targets:
            targets[keyword].append(("CONFIG_" + tokens[0], when))
        elif keyword.startswith("def"):
            defaults.append((parse(tokens[:cut], _operand), when))
        else:
            prompt, visible = re.sub(r"\\(.)", r"\1", tokens[0][1:-1]).strip(), when
    return Definition(
        prompt, all_of(depends), visible, defaults, targets["select"], targets["imply"], in_choice
    )


def _tokens(text: str) -> list[str]:
    return ["==" if token == "=" else token for token in _TOKEN.findall(text) if token[0] != "#"]


@lru_cache(4096)
def _expression(text: str) -> Condition:
    return parse(_tokens(text), _operand)


def _operand(word: str) -> Condition:
    if "$" in word:
        return None
    if word[0] in "\"'":
        return word[1:-1]
    is_constant = word in ("y", "n") or word.lstrip("-").isdigit() or word.startswith("0x")
    return word if is_constant else "CONFIG_" + word
