"""Conditions over Kconfig options, as CMake, Kconfig and the C preprocessor write them.

A condition is True, False, None (it depends on something other than options), an option's full
name, or a tuple: `("not", a)`, `("and", a, b)`, `("or", a, b)`, `(comparison, word, word)`, or
`("set", name)`, which unlike the bare name is true of a number that is 0.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

Condition = bool | str | tuple[Any, ...] | None

_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_UNDECIDED = "?"
"""A comparison that is not worked out, such as a regular expression's match."""
_OFF = ("", "n", "0")
_MAX_TOKENS = 400
_KCONFIG_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_KCONFIG_TOKEN = rf"#.*|{_KCONFIG_STRING}|\$\((?:[^()]|\([^()]*\))*\)|&&|\|\||[!<>]=|[\w-]+|\S"


def all_of(conditions: Iterable[Condition]) -> Condition:
    terms = [term for term in conditions if term is not True]
    return ("and", *terms) if len(terms) > 1 else terms[0] if terms else True


def any_of(conditions: Iterable[Condition]) -> Condition:
    terms = [term for term in conditions if term is not False]
    return ("or", *terms) if len(terms) > 1 else terms[0] if terms else False


def negated(condition: Condition) -> Condition:
    if isinstance(condition, bool):
        return not condition
    return None if condition is None else ("not", condition)


def parse(tokens: Sequence[str], operand: Callable[[str], Condition]) -> Condition:
    """From tokens with C's operators. `operand` turns a word into an option's name, a constant,
    or None; in a comparison, any text that is not an option's name is a literal."""
    rest = list(reversed(tokens))

    def chain(kind: str, sign: str, part: Callable[[], Condition]) -> Condition:
        terms = [part()]
        while rest and rest[-1] == sign:
            rest.pop()
            terms.append(part())
        return (kind, *terms) if len(terms) > 1 else terms[0]

    def either() -> Condition:
        return chain("or", "||", lambda: chain("and", "&&", factor))

    def factor() -> Condition:
        token = rest.pop()
        if token == "!":
            return ("not", factor())
        if token == "(":
            inner = either()
            return inner if rest.pop() == ")" else None
        left = operand(token)
        if rest and (rest[-1] in _COMPARISONS or rest[-1] == _UNDECIDED):
            sign, right = rest.pop(), operand(rest.pop())
            return None if sign == _UNDECIDED or None in (left, right) else (sign, left, right)
        if isinstance(left, str) and not left.startswith("CONFIG_"):
            return left not in _OFF
        return left

    try:
        condition = either() if len(rest) <= _MAX_TOKENS else None
    except (IndexError, RecursionError):
        return None
    return None if rest else condition


@lru_cache(4096)
def parse_kconfig(text: str) -> Condition:
    """From Kconfig's notation, which our data files and the user's stack facts use too. A name may
    have the prefix `CONFIG_`."""
    return parse(kconfig_tokens(text), kconfig_operand)


def kconfig_tokens(text: str) -> list[str]:
    """Without the comment, and with C's sign for equality."""
    tokens = re.findall(_KCONFIG_TOKEN, text)
    return ["==" if token == "=" else token for token in tokens if token[0] != "#"]


def kconfig_operand(word: str) -> Condition:
    if "$(" in word or word == "$":
        return None
    if word[0] in "\"'":
        return word[1:-1]
    if word in ("y", "n") or word.lstrip("-").isdigit() or word.startswith(("0x", "CONFIG_")):
        return word
    return "CONFIG_" + word


def holds(condition: Condition, values: Mapping[str, str], unset: str = "n") -> bool | None:
    """Whether it is true for the options that are set; None if they do not decide it. An option
    that is not set reads as `unset` when it is compared. Kconfig reads it as an empty text."""
    if isinstance(condition, str):
        return values.get(condition, "") not in _OFF
    if not isinstance(condition, tuple):
        return condition
    kind = condition[0]
    if kind == "not":
        inner = holds(condition[1], values, unset)
        return None if inner is None else not inner
    if kind == "set":
        return values.get(condition[1], "") not in ("", "n")
    if kind in ("and", "or"):
        decisive = kind == "or"
        result: bool | None = not decisive
        for term in condition[1:]:
            value = holds(term, values, unset)
            if value is decisive:
                return decisive
            if value is None:
                result = None
        return result
    if "y" in condition or "n" in condition:
        unset = "n"
    left, right = (
        values.get(word, unset) if str(word).startswith("CONFIG_") else word
        for word in condition[1:]
    )
    try:
        return _COMPARISONS[kind](int(left, 0), int(right, 0))
    except (TypeError, ValueError):
        if "n" in (left, right) and {left, right} <= set(_OFF):
            return None  # An option that is not set reads as n, 0 or nothing, by its type.
        as_text = kind in ("==", "!=") or (not unset and "" in (left, right))
        return _COMPARISONS[kind](left, right) if as_text else None


def names_in(condition: Condition, *, wanted: bool | None = None) -> Iterator[str]:
    """The options that it names; with `wanted`, only those that help it to have that value."""
    if isinstance(condition, str):
        if condition.startswith("CONFIG_") and wanted is not False:
            yield condition
    elif isinstance(condition, tuple):
        if condition[0] == "not" and wanted is not None:
            wanted = not wanted
        for term in condition[1:]:
            yield from names_in(term, wanted=wanted)


def needed(condition: Condition, values: Mapping[str, str]) -> list[str]:
    """The options without any one of which the condition would be false, outermost first."""
    if isinstance(condition, str):
        return [condition] if holds(condition, values) else []
    if isinstance(condition, tuple) and condition[0] == "and":
        return [name for term in condition[1:] for name in needed(term, values)]
    names = [name for name in names_in(condition, wanted=True) if name in values]
    named = {name: values[name] for name in names_in(condition) if name in values} if names else {}
    return [name for name in names if holds(condition, {**named, name: ""}) is False]


def spelt(condition: Condition) -> str:
    """In Kconfig's notation."""
    if not isinstance(condition, tuple):
        return {True: "y", False: "n", None: "..."}.get(condition, str(condition))  # type: ignore[arg-type]
    kind, *terms = condition
    words = [f"({spelt(t)})" if isinstance(t, tuple) and t[0] != "not" else spelt(t) for t in terms]
    if kind == "not":
        return "!" + words[0]
    return {"and": " && ", "or": " || ", "==": " = "}.get(kind, f" {kind} ").join(words)
