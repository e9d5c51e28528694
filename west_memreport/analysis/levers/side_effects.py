"""What the application does inside the arguments of log calls and assertions.

These macros evaluate their arguments only while they are compiled in, so a lever that removes
`LOG_INF("%d", save())` removes `save()` too. `printk` is a function, and always evaluates them.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, cached_property

from ...readers.c_source.acts import Acts, bound, expanded
from ...readers.c_source.brackets import PARENTHESES
from ...readers.c_source.calls import Calls, decided, level_of_log, logs_at
from ...readers.c_source.macros import Macros
from ...readers.c_source.text import split_outside
from ...readers.conditions import Condition, all_of, holds, names_in, negated
from ..options.estimator import Estimator
from ..options.source_tree import SourceTree
from ..options.switching import with_changes
from .known import knowledge
from .usage import SourceUsage, headers_under

_CALL = re.compile(r"\b([A-Za-z_]\w*)\s*(?=\()")
_WORD = re.compile(r"[A-Za-z_]\w*")
_DIRECTIVE = re.compile(r"\n[ \t]*#.*")
_LEVEL_OPTION = re.compile(r"CONFIG_\w+_LOG_LEVEL\b")
_DEFAULT_LEVEL = "CONFIG_LOG_DEFAULT_LEVEL"
_TESTS = all_of(("CONFIG_ASSERT", negated("CONFIG_FORCE_NO_ASSERT")))
_EXPLAINS = all_of((_TESTS, "CONFIG_ASSERT_VERBOSE", negated("CONFIG_ASSERT_NO_MSG_INFO")))
_TEST_ARGUMENT = {"__ASSERT": 0, "__ASSERT_NO_MSG": 0, "assert": 0, "__ASSERT_EVAL": 2}
_VENDORS = "modules/hal/"
"""A vendor's HAL is written to work with its assertions and its logging off."""
_MAX_DEPTH = 6

_Argument = tuple[str, Condition]
"""Some text, and when it is evaluated."""


def _logs(level: int, own: str | None) -> Condition:
    if not level:
        return "CONFIG_LOG"
    has_level = ("set", own) if own and own.startswith("CONFIG_") else True
    return all_of(("CONFIG_LOG", has_level, logs_at(level, own)))


class SideEffects:
    def __init__(self, tree: SourceTree, estimator: Estimator, usage: SourceUsage) -> None:
        self._tree, self._estimator = tree, estimator
        self._paths = {
            source: path for source, path in usage.foreign_paths.items() if _VENDORS not in source
        }
        self._can_drop = cache(self._can_drop_arguments)

    def lost(self, changed: Mapping[str, str]) -> list[str]:
        """What these values would no longer run, each as `save() at app/src/main.c:7`."""
        watched = [c for c in self._by_condition if not changed.keys().isdisjoint(names_in(c))]
        after = with_changes(self._tree.config, changed) if watched else {}
        gone = (condition for condition in watched if holds(condition, after) is False)
        return list(dict.fromkeys(act for c in gone for act in self._by_condition[c]))

    @cached_property
    def _macros(self) -> Macros:
        tree = self._tree
        if tree.headers and self._estimator.guarded:
            return self._estimator.guarded.macros
        folders = (tree.application, f"{tree.zephyr}/include")
        headers = tree.headers or [path for folder in folders for path in headers_under(folder)]
        return Macros(headers, tree.read, tree.config)

    @cached_property
    def _calls(self) -> Calls:
        return Calls(self._macros)

    @cached_property
    def _by_condition(self) -> dict[Condition, list[str]]:
        """The side effects that this build has, by the condition that keeps them."""
        macros, config = self._macros, self._tree.config
        acts = Acts(macros, dict.fromkeys(self._paths.values()), knowledge().harmless)
        found = defaultdict(list)
        for source, path in self._paths.items():
            file = macros.file(path)
            code = _DIRECTIVE.sub(lambda match: " " * len(match[0]), file.code)
            for position, (text, condition) in self._arguments_in(code, path, 0):
                if holds(condition, config) is False or not (act := acts.first(text, path)):
                    continue
                around = (macros.taken(branch, path) for branch in file.branches_around(position))
                if holds(all_of(around), config) is not False:
                    found[condition].append(f"{act} at {source}:{file.line_at(position)}")
        return dict(found)

    def _arguments_in(self, code: str, path: str, depth: int) -> Iterator[tuple[int, _Argument]]:
        """The arguments that an option can leave unevaluated, each with the place of its call."""
        for call in _CALL.finditer(code):
            if self._can_drop(call[1], path, 0) and (given := PARENTHESES.match(code, call.end())):
                for argument in self._arguments_of(call[1], given[0][1:-1], path, depth):
                    yield call.start(), argument

    def _arguments_of(self, name: str, given: str, path: str, depth: int) -> Iterator[_Argument]:
        if (index := _TEST_ARGUMENT.get(name)) is not None:
            test, *message = split_outside(given, ",")[index:] or [""]
            yield test, _TESTS
            yield ",".join(message), _EXPLAINS
        elif (level := level_of_log(name)) is not None:
            levels = self._levels_of(path) if level else [None]
            for own in levels:
                yield given, _logs(level, own)
        elif depth < _MAX_DEPTH:
            compiled = self._macros.compiled(name, path)
            for macro in self._macros.definitions(name, path):
                if macro in compiled:
                    body = expanded(macro, given) + f"({given})" * (not macro.takes_arguments)
                    yield from (found for _, found in self._arguments_in(body, path, depth + 1))
                elif macro.takes_arguments and any(names_in(macro.when)):
                    used = _WORD.findall(macro.body)
                    unused = (
                        text for word, text in bound(macro, given).items() if word not in used
                    )
                    yield ",".join(unused), negated(decided(macro.when))

    def _can_drop_arguments(self, name: str, path: str, depth: int) -> bool:
        """Whether it is a log call or an assertion, may lead to one, or has several definitions."""
        if name in _TEST_ARGUMENT or level_of_log(name) is not None:
            return True
        homes = self._macros.homes(name, path)
        if not homes or depth > _MAX_DEPTH:
            return False
        is_foreign = any(home in self._paths.values() for home in homes)
        definitions = self._macros.definitions(name, path)
        if is_foreign and (definitions[1:] or any("##" in macro.body for macro in definitions)):
            return True
        # What Zephyr's own macros lead to is the same for every file.
        place = path if is_foreign else homes[0]
        return any(
            self._can_drop(word, place, depth + 1)
            for macro in definitions
            for word in (_CALL if macro.takes_arguments else _WORD).findall(macro.body)
        )

    def _levels_of(self, path: str) -> list[str | None]:
        """The options or numbers that can be a file's log level. A header has its users' level."""
        own = self._calls.log_level(path)
        homes = self._macros.homes("LOG_LEVEL", path)
        is_set_elsewhere = any(home != path and home in self._paths.values() for home in homes)
        if own and not (own == _DEFAULT_LEVEL and is_set_elsewhere):
            return [own]
        return [None, _DEFAULT_LEVEL, *self._named_levels]

    @cached_property
    def _named_levels(self) -> list[str]:
        texts = map(self._tree.read, self._paths.values())
        return sorted({option for text in texts for option in _LEVEL_OPTION.findall(text)})
