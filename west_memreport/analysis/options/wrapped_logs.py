"""Log calls inside macros of the application or a module that also do something else.

The compiler gives all of a macro's code the place of its call, so no line tells which bytes are a
log call's. Its format is found by its text, and its code is taken to be as large as that of the
image's plain log calls with as many arguments.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from statistics import median_low
from typing import NamedTuple

from ...ledger.references.graph import SectionNode
from ...ledger.references.removal import Removal
from ...readers.c_source.brackets import PARENTHESES
from ...readers.c_source.calls import level_of_log, logs_at
from ...readers.c_source.statements import Guard
from ...readers.c_source.text import CFile, split_outside
from ...readers.conditions import Condition, all_of, holds
from .guarded import GuardedCode, GuardedLines
from .messages import strings_of
from .source_tree import SourceTree

_CALL = re.compile(r"\b([A-Za-z_]\w*)\s*(?=\()")
_PLAIN_START = re.compile(r'"([ !#-\[\]-~]*)(?:[^"\\]|\\.)*"')
_LEVELS = {1: "ERR", 2: "WRN", 3: "INF", 4: "DBG"}
_USUAL_CALL, _LEAST_TEXT, _DEEPEST = 24, 4, 6


class _Log(NamedTuple):
    level: int
    arguments: int
    text: bytes
    """The longest piece of its format that the macro spells out, if any."""


class WrappedLogs:
    def __init__(self, guarded: GuardedLines, tree: SourceTree) -> None:
        self._guarded, self._tree = guarded, tree
        self._within: dict[tuple[str, str], list[_Log]] = {}

    def trim(self, values: Mapping[str, str], removal: Removal) -> bool:
        """Adds the calls that these values leave out. Whether there was any."""
        found = False
        for site, logs in self._sites:
            own = self._guarded.calls.log_level(site.path)
            gone = [log for log in logs if self._goes(_compiled_if(log.level, own), values)]
            if not (gone and site.code):
                continue
            node, mask = max(site.code.items(), key=lambda pair: pair[1].bit_count())
            if mask := mask & ~removal.parts.get(node, 0):
                self._trim_site(site, node, mask, gone, removal)
                found = True
        return found

    def _goes(self, condition: Condition, values: Mapping[str, str]) -> bool:
        return (
            holds(condition, self._tree.config) is not False and holds(condition, values) is False
        )

    def _trim_site(
        self, site: GuardedCode, node: SectionNode, mask: int, gone: list[_Log], removal: Removal
    ) -> None:
        passed = _longest_text(site.file, site.guard.start, site.guard.end)
        texts = [text for log in gone if (text := log.text or passed)]
        for at, content, _ in strings_of(self._guarded, node, mask):
            if any(text in content for text in texts):
                removal.uses.add((node, at))
        size = sum(self._size_of_call(log.arguments) for log in gone)
        removal.trimmed[node] += min(size, mask.bit_count())

    def _size_of_call(self, arguments: int) -> int:
        sizes = self._plain_sizes
        nearest = min(sizes, key=lambda count: abs(count - arguments), default=None)
        return _USUAL_CALL if nearest is None else sizes[nearest]

    @cached_property
    def _plain_sizes(self) -> dict[int, int]:
        """The usual size of a log call, by its number of arguments."""
        sizes: dict[int, list[int]] = defaultdict(list)
        for call in self._guarded.compiled("log", self._tree.config):
            level = level_of_log(call.text.partition("(")[0].strip())
            if level and len(call.code) == 1:
                count = self._arguments(call.text, level)
                sizes[count] += (mask.bit_count() for mask in call.code.values())
        return {count: median_low(found) for count, found in sizes.items()}

    @cached_property
    def _sites(self) -> list[tuple[GuardedCode, list[_Log]]]:
        guarded, sites = self._guarded, []
        for path, lines in guarded.lines.files.items():
            if not self._is_foreign(path) or not self._tree.read(path):
                continue
            file = guarded.macros.file(path)
            starts = file.line_starts
            positions = {starts[n] + max(0, at - 1) for n, at in lines.code if n < len(starts)}
            for position in sorted(positions):
                call = _CALL.match(file.code, position)
                logs = self._logs_in(call[1], path, 0) if call else []
                if call and logs and (arguments := PARENTHESES.match(file.code, call.end())):
                    guard = Guard(position, arguments.end(), True, "macro")
                    sites.append((GuardedCode(path, guard, lines, guarded.scanner), logs))
        return sites

    def _arguments(self, call: str, level: int) -> int:
        """Zephyr can pass the function's name as one more."""
        has_name = self._tree.config.get(f"CONFIG_LOG_FUNC_NAME_PREFIX_{_LEVELS[level]}") == "y"
        return len(split_outside(call.partition("(")[2], ",")) + has_name

    def _is_foreign(self, path: str) -> bool:
        tree = self._tree
        return path.startswith(f"{tree.application}/") or not path.startswith(f"{tree.zephyr}/")

    def _logs_in(self, name: str, path: str, depth: int) -> list[_Log]:
        if (name, path) not in self._within:
            self._within[name, path] = []  # A macro may name itself.
            if depth < _DEEPEST and any(
                map(self._is_foreign, self._guarded.macros.homes(name, path))
            ):
                self._within[name, path] = list(self._read_logs(name, path, depth))
        return self._within[name, path]

    def _read_logs(self, name: str, path: str, depth: int) -> Iterator[_Log]:
        for macro in self._guarded.macros.compiled(name, path)[:1]:
            for call in _CALL.finditer(macro.body):
                arguments = PARENTHESES.match(macro.body, call.end())
                if arguments and (level := level_of_log(call[1])):
                    start, end = (macro.start + at for at in arguments.span())
                    yield _Log(
                        level,
                        self._arguments(arguments[0], level),
                        _longest_text(macro.file, start, end),
                    )
                else:
                    yield from self._logs_in(call[1], path, depth + 1)


def _compiled_if(level: int, own: str | None) -> Condition:
    return all_of(("CONFIG_LOG", logs_at(level, own)))


def _longest_text(file: CFile, start: int, end: int) -> bytes:
    text = max(_PLAIN_START.findall(file.text[start:end]), key=len, default="")
    return text.encode() if len(text) >= _LEAST_TEXT else b""
