"""Macros whose calls compile to nothing under some options: asserts, logging, and any other that
has an empty definition or only wraps such macros."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from ..conditions import Condition, all_of, any_of, names_in, negated
from .brackets import BRACES, PARENTHESES
from .macros import Macro, Macros

_LEVELS = {"ERR": 1, "WRN": 2, "INF": 3, "DBG": 4}
_LOG = re.compile(r"LOG_(?:INST_)?(?:HEXDUMP_)?(ERR|WRN|INF|DBG)(?:_ONCE|_RATELIMIT\w*)?")
_MODULE = re.compile(r"LOG_MODULE_(?:REGISTER|DECLARE)\s*\(\s*\w+\s*(?:,([^;]*))?\)\s*;")
_ASSERTS = all_of(("CONFIG_ASSERT", "CONFIG_ASSERT_LEVEL", negated("CONFIG_FORCE_NO_ASSERT")))
_CALL = re.compile(r"\b([A-Za-z_]\w*)\s*\(")
_NO_CODE = frozenset(("if", "while", "sizeof", "void", "likely", "unlikely", "ARG_UNUSED"))
_EMPTY = re.compile(
    r"(?:[\s;{}]|do\b|while\s*\((?:0|false)\)|\(?\(void\)\s*\(?\w+\)*|ARG_UNUSED\(\w+\)|NULL)*"
)
_ACTS = re.compile(r"[^=!<>]=[^=]|\+\+|--|\b(?:return|goto|break|continue|asm|__asm__)\b")
_STARTS_WITH_IF = re.compile(r"\s*(?:do\s*\{\s*)?if\s*")
_BREAKS = re.compile(r"\{?\s*break\s*;")
_MAX_DEPTH, _MAX_BODY = 6, 2000


class Effect(NamedTuple):
    condition: Condition
    """When a call has any code."""
    kind: Literal["macro", "log", "assert"] = "macro"
    level: int = 0
    """For logging, the level that the calling module needs as well."""


_ALWAYS = Effect(True)
_KNOWN = {
    # Zephyr builds these by pasting tokens, or they are functions, so their text would not tell.
    "__ASSERT": Effect(_ASSERTS, "assert"),
    "__ASSERT_NO_MSG": Effect(_ASSERTS, "assert"),
    "__ASSERT_EVAL": _ALWAYS,
    "printk": Effect("CONFIG_PRINTK"),
}


def level_of_log(name: str) -> int | None:
    """Of one of Zephyr's log calls, and 0 if it has none. None for any other name."""
    if log := _LOG.fullmatch(name):
        return _LEVELS[log[1]]
    return 0 if name in ("LOG_PRINTK", "LOG_RAW") else None


def logs_at(level: int, own: str | None) -> Condition:
    """When a message of a level is compiled, in a module whose level is that option or number."""
    limits = ("CONFIG_LOG_MAX_LEVEL", own) if own else ("CONFIG_LOG_MAX_LEVEL",)
    within = all_of((">=", limit, str(level)) for limit in limits)
    override = "CONFIG_LOG_OVERRIDE_LEVEL"
    return any_of((all_of((override, (">=", override, str(level)))), within))


class Calls:
    def __init__(self, macros: Macros) -> None:
        self._macros = macros
        self._effects: dict[tuple[str, ...], Effect] = {}
        self._levels: dict[str, str | None] = {}

    def effect(self, name: str, path: str) -> Effect | None:
        """Of a call in that file; None if no option is seen to take its code away."""
        if name == "LOG_MODULE_REGISTER":
            listed = all_of(("CONFIG_LOG", negated("CONFIG_LOG_MODE_MINIMAL")))
            return Effect(all_of((listed, self._logs_at(1, path))))
        effect = self._effect(name, path, 0)
        if effect.level:
            return effect._replace(
                condition=all_of((effect.condition, self._logs_at(effect.level, path)))
            )
        return effect if effect is not _ALWAYS else None

    def log_level(self, path: str) -> str | None:
        """The option or number that is the level of the file's module."""
        if path not in self._levels:
            macros, code = self._macros, self._macros.file(path).code
            words = {match[1] for match in _MODULE.finditer(code)}
            unnamed = "LOG_LEVEL" if macros.homes("LOG_LEVEL", path) == [path] else None
            levels = {
                macros.value(word or unnamed or "CONFIG_LOG_DEFAULT_LEVEL", path) for word in words
            }
            self._levels[path] = levels.pop() if len(levels) == 1 else None
        return self._levels[path]

    def _logs_at(self, level: int, path: str) -> Condition:
        return logs_at(level, self.log_level(path))

    def _effect(self, name: str, path: str, depth: int) -> Effect:
        if name in _KNOWN:
            return _KNOWN[name]
        if (level := level_of_log(name)) is not None:
            return Effect("CONFIG_LOG", "log", level)
        homes = self._macros.homes(name, path)
        if not homes or depth > _MAX_DEPTH:
            return _ALWAYS
        key = (name, *homes)
        if key not in self._effects:
            self._effects[key] = _ALWAYS  # A macro may name the function that it stands for.
            self._effects[key] = self._of_definitions(name, path, depth)
        return self._effects[key]

    def _of_definitions(self, name: str, path: str, depth: int) -> Effect:
        macros, compiled = self._macros.definitions(name, path), self._macros.compiled(name, path)
        if not compiled:
            return _ALWAYS
        effects = [self._of_body(macro, path, depth) for macro in macros]
        if all(effect is _ALWAYS for effect in effects):
            return _ALWAYS
        pairs = list(zip(macros, effects, strict=True))
        # Put as "no empty definition applies", since a function may stand in for the others.
        vanishes = any_of(all_of((decided(m.when), negated(e.condition))) for m, e in pairs)
        if not any(names_in(vanishes)):
            return _ALWAYS
        return _joined(negated(vanishes), [e for m, e in pairs if m in compiled])

    def _of_body(self, macro: Macro, path: str, depth: int) -> Effect:
        body = macro.body
        has_text = '"' in macro.file.text[macro.start : macro.start + len(body)]
        if len(body) > _MAX_BODY:
            return _ALWAYS
        if macro.takes_arguments and not has_text and _EMPTY.fullmatch(body):
            return Effect(False)
        if (test := self._test_around(body, path)) is not None:
            return Effect(test)
        is_alias = not macro.takes_arguments and body.strip().isidentifier()
        names = [body.strip()] if is_alias else _CALL.findall(body)
        effects: list[Effect] = []
        for name in (name for name in names if name not in _NO_CODE):
            effect = self._effect(name, path, depth + 1)
            # What follows a call that can vanish is taken to be its arguments.
            if effect is _ALWAYS and not (effects and body.count(";") <= 1):
                return _ALWAYS
            effects += [effect] if effect is not _ALWAYS else []
        if not effects or _ACTS.search(body):
            return _ALWAYS
        return _joined(any_of(effect.condition for effect in effects), effects)

    def _test_around(self, body: str, path: str) -> Condition:
        """The test of options that all of a macro's body stands under, if there is one."""
        start = _STARTS_WITH_IF.match(body) if "CONFIG_" in body else None
        if not start or not (test := PARENTHESES.match(body, start.end())):
            return None
        condition, rest = self._macros.test(test[0], path), body[test.end() :].lstrip()
        if not any(names_in(condition)):
            return None
        if _BREAKS.match(rest):
            return negated(condition)
        block = BRACES.match(rest)
        return condition if block and _EMPTY.fullmatch(rest, block.end()) else None


def _joined(condition: Condition, effects: list[Effect]) -> Effect:
    """A macro is logging, or an assert, if all that it does is."""
    effects = [effect for effect in effects if effect.condition is not False]
    kinds = {effect.kind for effect in effects}
    if len(kinds) != 1:
        return Effect(condition)
    return Effect(condition, kinds.pop(), min(effect.level for effect in effects))


def decided(when: Condition) -> Condition:
    """Without the tests that are not about options, such as a header's include guard."""
    terms = when[1:] if isinstance(when, tuple) and when[0] == "and" else (when,)
    return all_of(term for term in terms if term is False or any(names_in(term)))
