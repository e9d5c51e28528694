"""Whether a C expression does more than give a value."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import cached_property

from .brackets import BRACES, PARENTHESES
from .macros import Macro, Macros
from .text import DIRECTIVE_LINE, split_outside

_NAME = re.compile(r"\b([A-Za-z_]\w*)\b\s*(\()?")
_CHANGE = re.compile(
    r"\+\+|--|<<=|>>=|(?<![=!<>])=(?!=)|\b(?:asm|__asm__|new|delete)\b(?=\s*[\w(])"
)
_THROUGH_POINTER = re.compile(r"\]\s*\(|\(\s*\*[^()]*\)\s*\(")
_REGISTER = re.compile(r"->\s*[A-Z][A-Z0-9_]*\b|\(\s*(?:\w+\s+)*volatile\b[^()]*\*")
"""Vendors name a peripheral's registers in capitals. To read one can clear it."""
_UNEVALUATED = re.compile(r"\b(?:sizeof|_*typeof_*|decltype)\s*" + PARENTHESES.pattern)
_CAST = re.compile(r"\b(?:static|const|reinterpret)_cast\s*<[^()]*>")
_THROUGH_TEMPLATE = re.compile(r"\b(\w+)<[\w:, *]*>(?=\()")
_KEYWORDS = re.compile(
    r"if|else|for|while|switch|case|return|void|bool|char|short|int|long|unsigned|float|double"
    r"|u?int\d+_t|size_t|__attribute__"
)
_FUNCTION = re.compile(
    r"\b([A-Za-z_]\w*)\s*\(((?:[^(){};]|\([^(){};]*\))*)\)\s*(?:const\s*|noexcept\s*)*(?=\{)"
)
_DECLARED = re.compile(
    r"(?:^|[;{}]|\bfor\s*\()\s*(?!return\b|else\b|do\b|goto\b|extern\b)"
    r"((?:\w+[\s*]+)+)(\w+)\s*(?:\[[^\]]*\]\s*)*(=(?!=)|(?=[;,]))"
)
_MAX_DEPTH = 8


def bound(macro: Macro, arguments: str) -> dict[str, str]:
    """The text of each parameter in one call."""
    given = split_outside(arguments, ",")
    return {
        name.rstrip(". "): ",".join(given[index : None if name.endswith("...") else index + 1])
        for index, name in enumerate(macro.parameters)
    }


def expanded(macro: Macro, arguments: str) -> str:
    """The body for one call, without the arguments that it only quotes."""
    values = bound(macro, arguments) if macro.takes_arguments else {}
    body = re.sub(r"(?<!#)#\s*\w+", " ", macro.body)
    body = re.sub(r"\w+", lambda word: values.get(word[0], word[0]), body)
    return re.sub(r"\s*##\s*", "", body)


class Acts:
    """The functions and macros in `paths` are judged by their text. Any other function is taken to
    act unless `harmless` matches its name."""

    def __init__(self, macros: Macros, paths: Collection[str], harmless: re.Pattern[str]) -> None:
        self._macros, self._paths, self._harmless = macros, paths, harmless
        self._is_pure: dict[tuple[str, str], bool] = {}

    def first(self, text: str, path: str, depth: int = 0) -> str | None:
        """What an expression does, such as `save()` or `++`. None if it only gives a value."""
        text = _THROUGH_TEMPLATE.sub(r"\1", _CAST.sub(" ", _UNEVALUATED.sub(" 0 ", text)))
        for name, is_called in _NAME.findall(text):
            if self._acts(name, bool(is_called), path, depth):
                return f"{name}()" if is_called else name
        if change := _CHANGE.search(text):
            return "an assignment" if change[0].endswith("=") else f"`{change[0]}`"
        if _REGISTER.search(text):
            return "a read of a register"
        return "a call through a pointer" if _THROUGH_POINTER.search(text) else None

    def _acts(self, name: str, is_called: bool, path: str, depth: int) -> bool:
        homes = self._macros.homes(name, path)
        if _KEYWORDS.fullmatch(name) or not (is_called or homes):
            return False
        if depth > _MAX_DEPTH:
            return True
        is_readable = any(home in self._paths for home in homes)
        if homes and not is_readable and (name.isupper() or not is_called):
            return name == "WRITE_BIT"  # Zephyr's other macros in capitals only compute.
        if is_called and not homes and (bodies := list(self._bodies(name, path))):
            return not all(self._is_pure_body(*body, depth) for body in bodies)
        if not is_readable and self._harmless.fullmatch(name):
            return False
        macros = self._macros.compiled(name, path)
        if not macros:
            return is_called
        return any(
            self.first(macro.body + "()" * _is_alias(macro, is_called), path, depth + 1)
            for macro in macros
            if is_called or not macro.takes_arguments
        )

    @cached_property
    def _words(self) -> dict[str, set[str]]:
        return {p: set(re.findall(r"(\w+)\s*\(", self._macros.file(p).text)) for p in self._paths}

    def _bodies(self, name: str, path: str) -> Iterator[tuple[str, str]]:
        """The definitions of a function, each with its file. The caller's own file comes first."""
        for paths in ([path], self._paths):
            found = [
                (block[0], home)
                for home in paths
                if name in self._words.get(home, ())
                for use in re.finditer(rf"\b{name}\s*\(", self._macros.file(home).code)
                if (head := _FUNCTION.match(use.string, use.start()))
                and (block := BRACES.match(use.string, head.end()))
            ]
            if found:
                yield from found
                return

    def _is_pure_body(self, body: str, path: str, depth: int) -> bool:
        if (body, path) not in self._is_pure:
            self._is_pure[body, path] = False  # It may call itself.
            self._is_pure[body, path] = not self.first(_without_locals(body), path, depth + 1)
        return self._is_pure[body, path]


def _is_alias(macro: Macro, is_called: bool) -> bool:
    return is_called and not macro.takes_arguments


def _without_locals(body: str) -> str:
    """A function's body without its declarations, and the changes of variables that end with it."""
    body = DIRECTIVE_LINE.sub(" ", body)
    body = re.sub(r"([{,])\s*(?:\[\w+\]|\.\w+)\s*=(?!=)", r"\1", body)
    names = [name for kind, name, _ in _DECLARED.findall(body) if "static" not in kind.split()]
    body = _DECLARED.sub(";", body)
    for name in names:
        change = r"(?:\+\+|--|(?:[-+*/%&|^]|<<|>>)?=(?!=))"
        body = re.sub(rf"(?:^|(?<=[;{{}}():]))\s*{name}\s*{change}", " ", body)
        body = re.sub(rf"(?:\+\+|--){name}\s*(?=[;)])", " ", body)
    return body
