"""A definition's text with its macros expanded, as given values of the options would have it.

The devicetree is not read. `ANY` stands for whatever one of its macros gives, and a macro that is
called for each node is expanded once.
"""

from __future__ import annotations

import re
import string
from collections.abc import Iterator, Mapping, Sequence

from ..conditions import holds, names_in
from .calls import decided
from .macros import Macro, Macros

ANY = "@"
Tokens = list[str]
_TOKEN = re.compile(r"[\w@]+|##|<<|>>|[<>=!]=|&&|\|\||->|\S")
_NAME = re.compile(r"\b[A-Z_]\w*")
_FIRST_LETTERS = frozenset(string.ascii_uppercase + "_")
_SIZEOF = re.compile(r"sizeof\s*\(\s*struct\s+(\w+)\s*\)")
_OF_DEVICETREE = re.compile(r"DT_|Z_DEVICE_DT_|LISTIFY")
_OPAQUE = re.compile(
    r"__|_?UTIL_|Z_UTIL_|FOR_EACH|BUILD_ASSERT|LOG_(?:MODULE|INSTANCE)_|\w*DEVICE_(?:DT_|MMIO_)"
    r"|PINCTRL_|Z_GENERIC_SECTION|STRINGIFY|ARRAY_SIZE|M(?:AX|IN)$"
)
"""Macros that are long, or are attributes, and have no part in a variable's name or bounds."""
_JOINS = ("UTIL_CAT", "_CONCAT", "CONCAT")
_CHOICES = {
    # The positions of the arguments that are taken if the first is 1, and if it is not.
    "IF_ENABLED": (1, None),
    "IF_DISABLED": (None, 1),
    "COND_CODE_1": (1, 2),
    "COND_CODE_0": (2, 1),
}
_BUILT_IN = frozenset((*_JOINS, *_CHOICES, "IS_ENABLED"))
_MAX_DEPTH, _MAX_CALLS = 24, 2000


def _is_followed(name: str) -> bool:
    return not (name in _BUILT_IN or _OF_DEVICETREE.match(name) or _OPAQUE.match(name))


class OptionsBehind:
    """The options on which the expansion of a text can depend. Each structure whose size it takes
    is among them, as `struct TAG`."""

    def __init__(self, macros: Macros) -> None:
        self._macros = macros
        self._known: dict[tuple[str, str], frozenset[str]] = {}

    def of(self, text: str, path: str, depth: int = 0) -> frozenset[str]:
        found = {f"struct {tag}" for tag in _SIZEOF.findall(text)} if "sizeof" in text else set()
        for name in set(_NAME.findall(text)):
            if name.startswith("CONFIG_"):
                found.add(name)
            elif homes := self._macros.homes(name, path):
                found |= self._of_macro(name, path, homes[0], depth)
        return frozenset(found)

    def _of_macro(self, name: str, path: str, home: str, depth: int) -> frozenset[str]:
        if (name, home) not in self._known:
            self._known[name, home] = frozenset()  # A macro may name itself.
            if depth < _MAX_DEPTH and _is_followed(name):
                macros = self._macros.definitions(name, path)
                found = self.of(" ".join(macro.body for macro in macros), home, depth + 1)
                self._known[name, home] = found.union(*(names_in(m.when) for m in macros))
        return self._known[name, home]


class Expansion:
    """For one set of values."""

    def __init__(self, macros: Macros, values: Mapping[str, str]) -> None:
        self._macros, self._values = macros, values
        self._path, self._calls = "", 0
        self._chosen: dict[tuple[str, str], Macro | None] = {}

    def between(self, path: str, start: int, end: int) -> Tokens:
        """Of a part of a file."""
        text = self._macros.compiled_text(path, start, end, self._values)
        self._path, self._calls = path, 0
        return self._expand(_TOKEN.findall(text), ())

    def _expand(self, tokens: Sequence[str], open_macros: tuple[str, ...]) -> Tokens:
        done: Tokens = []
        at = 0
        while at < len(tokens):
            name = tokens[at]
            at += 1
            if name.startswith("CONFIG_") and name in self._values:
                done.append("1" if self._values[name] == "y" else self._values[name])
                continue
            if (
                name[0] not in _FIRST_LETTERS
                or name in open_macros
                or len(open_macros) > _MAX_DEPTH
            ):
                done.append(name)
                continue
            macro = self._definition(name)
            is_call = at < len(tokens) and tokens[at] == "("
            if macro and not macro.takes_arguments:
                done += self._expand(_TOKEN.findall(macro.body), (*open_macros, name))
            elif is_call and (macro or name in _BUILT_IN or _OF_DEVICETREE.match(name)):
                end = closing(tokens, at)
                done += self._call(name, macro, split(tokens[at + 1 : end], ","), open_macros)
                at = end + 1
            else:
                done.append(name)
        return done

    def _definition(self, name: str) -> Macro | None:
        if not (homes := self._macros.homes(name, self._path)):
            return None
        if (name, homes[0]) not in self._chosen:
            macros = self._macros.definitions(name, self._path) if _is_followed(name) else []
            if name.startswith("CONFIG_"):  # The generated header has this build's value.
                macros = [macro for macro in macros if any(names_in(macro.when))]
            truths = [(holds(decided(macro.when), self._values), macro) for macro in macros]
            likeliest = (m for wanted in (True, None) for truth, m in truths if truth is wanted)
            self._chosen[name, homes[0]] = next(likeliest, None)
        return self._chosen[name, homes[0]]

    def _call(
        self, name: str, macro: Macro | None, given: list[Tokens], open_macros: tuple[str, ...]
    ) -> Tokens:
        self._calls += 1
        if self._calls > _MAX_CALLS:
            return [ANY]
        if macro:
            return self._expand(self._body(macro, given, open_macros), (*open_macros, name))
        if name in _JOINS:
            parts = (token for argument in given for token in self._expand(argument, open_macros))
            return self._expand(["".join(parts)], open_macros)
        if name in _BUILT_IN:
            flag = self._expand(given[0], open_macros)
            is_one = None if any(ANY in token or token == "(" for token in flag) else flag == ["1"]
            if name == "IS_ENABLED":
                return [ANY if is_one is None else str(int(is_one))]
            first, second = _CHOICES[name]
            taken = (first, second) if is_one is None else (first if is_one else second,)
            chosen = [token for n in taken if n and n < len(given) for token in given[n][1:-1]]
            return self._expand(chosen, open_macros)
        if "FOREACH" in name or name == "LISTIFY":
            for word in (argument[0] for argument in given if len(argument) == 1):
                if (each := self._definition(word)) and each.takes_arguments:
                    unknown = [[ANY] for _ in each.parameters]
                    return [ANY, *self._call(word, each, unknown, open_macros)]
        return [ANY]

    def _body(self, macro: Macro, given: list[Tokens], open_macros: tuple[str, ...]) -> Tokens:
        """With the arguments in place of the parameters."""
        arguments = dict(_bound(macro.parameters, given))
        expanded: dict[str, Tokens] = {}
        body = ["", *_TOKEN.findall(macro.body), ""]
        done: Tokens = []
        for before, token, after in zip(body, body[1:], body[2:], strict=False):
            if token in ("#", "##") or before == "#":
                continue
            piece = arguments.get(token, [token])
            if token in arguments and "##" not in (before, after):
                if token not in expanded:
                    expanded[token] = self._expand(piece, open_macros)
                piece = expanded[token]
            if before == "##" and piece and done and done[-1] != ",":
                piece = [done.pop() + piece[0], *piece[1:]]
            done += piece
        return done


def _bound(parameters: Sequence[str], given: list[Tokens]) -> Iterator[tuple[str, Tokens]]:
    for index, name in enumerate(parameters):
        arguments = given[index : None if name.endswith("...") else index + 1]
        yield name.rstrip(". "), [token for one in arguments for token in (",", *one)][1:]


def closing(tokens: Sequence[str], opening: int) -> int:
    """The position of the bracket that closes one, or the end."""
    depth = 0
    for at in range(opening, len(tokens)):
        if tokens[at] in ("(", "[", "{"):
            depth += 1
        elif tokens[at] in (")", "]", "}"):
            depth -= 1
            if not depth:
                return at
    return len(tokens)


def split(tokens: Sequence[str], separator: str) -> list[Tokens]:
    """At each separator that no bracket encloses."""
    parts: list[Tokens] = [[]]
    depth = 0
    for token in tokens:
        if token == separator and not depth:
            parts.append([])
            continue
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        parts[-1].append(token)
    return parts
