"""One C file: its code without comments, its lines, and its preprocessor branches."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, count
from operator import add
from typing import NamedTuple

STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
DEFINE = re.compile(r"define[ \t]+(\w+)")
_NOT_CODE = re.compile(
    rf"/\*[^*]*\*+(?:[^/*][^*]*\*+)*/|//[^\n]*|{STRING}|'(?:[^'\\\n]|\\.)'|\\\n", re.S
)
_DIRECTIVE = re.compile(r"\n[ \t]*#[ \t]*(ifdef|ifndef|if|elif|else|endif)\b(.*)")
DIRECTIVE_LINE = re.compile(r"\n[ \t]*#.*")
_LINE_START = re.compile(r"[ \t]*#[ \t]*(\w*)[ \t]*(\w*)")
_ARGUMENT_SIGN = re.compile(r"[(),]")
_MAX_OCCURRENCES = 40


class Directive(NamedTuple):
    """The start of a preprocessor line."""

    keyword: str
    word: str
    """What follows the keyword, such as the macro that is defined."""
    end: int
    """Of that word."""


class Branch(NamedTuple):
    """The text between two directives of one `#if`."""

    start: int
    end: int
    tests: tuple[str, ...]
    """Those of the earlier branches, which are false, and then its own: `1` for an `#else`."""
    outer: int | None
    """The index of the branch around it."""


class CFile:
    """Positions are offsets in `text`, and the same in `code`."""

    def __init__(self, text: str) -> None:
        self.text = "\n" + text.replace("\r\n", "\n")

    @cached_property
    def code(self) -> str:
        """With spaces for comments, literals and the ends of continued lines."""
        return _NOT_CODE.sub(lambda match: " " * len(match[0]), self.text)

    @cached_property
    def line_starts(self) -> list[int]:
        """By line number."""
        return [0, *map(add, accumulate(map(len, self.text.split("\n"))), count(1))]

    def line(self, number: int) -> str:
        starts = self.line_starts
        return self.code[starts[number] : starts[number + 1]] if number + 1 < len(starts) else ""

    def line_at(self, position: int) -> int:
        return bisect_right(self.line_starts, position) - 1

    def directive_at(self, position: int) -> Directive | None:
        """As much of it as stands before the position. None on a line of ordinary code."""
        match = _LINE_START.match(self.code, self.code.rfind("\n", 0, position) + 1, position)
        return Directive(match[1], match[2], match.end()) if match else None

    @cached_property
    def defines(self) -> dict[str, list[int]]:
        """Where the name ends in each definition of each macro."""
        found: dict[str, list[int]] = {}
        for match in DEFINE.finditer(self.code):
            found.setdefault(match[1], []).append(match.end())
        return found

    @cached_property
    def branches(self) -> list[Branch]:
        """In the order of their starts."""
        found: list[Branch] = []
        opened: list[int] = []
        for match in _DIRECTIVE.finditer(self.code):
            keyword, rest = match.groups()
            earlier: tuple[str, ...] = ()
            if not keyword.startswith("if"):
                if not opened:
                    continue
                last = opened.pop()
                start, _, earlier, outer = found[last]
                found[last] = Branch(start, match.start(), earlier, outer)
            if keyword != "endif":
                forms = {"ifdef": f"defined {rest}", "ifndef": f"!defined {rest}", "else": "1"}
                tests = (*earlier, forms.get(keyword, rest).strip())
                outer = opened[-1] if opened else None
                opened.append(len(found))
                found.append(Branch(match.end(), len(self.text), tests, outer))
        return found

    def branches_around(self, position: int) -> list[Branch]:
        """Innermost first."""
        around = []
        index: int | None = bisect_right(self.branches, position, key=lambda b: b.start) - 1
        while index is not None and index >= 0:
            if position <= (branch := self.branches[index]).end:  # The end of its last line.
                around.append(branch)
            index = branch.outer
        return around

    def is_include_guard(self, branch: Branch) -> bool:
        """Whether it is an `#ifndef X` that goes on to define X."""
        test = re.fullmatch(r"!\s*defined\b\s*\(?\s*(\w+)\s*\)?", branch.tests[0])
        if not test or len(branch.tests) > 1:
            return False
        return any(branch.start < place <= branch.end for place in self.defines.get(test[1], ()))


def occurrences(name: str, text: str) -> Iterator[int]:
    """The first places at which a whole identifier stands. Compiling a pattern for each name would
    take too long."""
    at = text.find(name) if name else -1
    for _ in range(_MAX_OCCURRENCES):
        if at < 0:
            return
        end = at + len(name)
        if not any(
            edge.isalnum() or edge == "_" for edge in text[at - 1 : at] + text[end : end + 1]
        ):
            yield at
        at = text.find(name, at + 1)


def arguments_at(text: str, start: int) -> list[str]:
    """Of the call whose first argument is at `start`."""
    arguments, depth = [], 0
    for sign in _ARGUMENT_SIGN.finditer(text, start):
        if depth == 0 and sign[0] != "(":
            arguments.append(text[start : sign.start()])
            start = sign.end()
        depth += (sign[0] == "(") - (sign[0] == ")")
        if depth < 0:
            break
    return arguments


def is_parenthesised(text: str) -> bool:
    """Whether one pair of parentheses holds all of it."""
    if not (text.startswith("(") and text.endswith(")")):
        return False
    return len(",".join(arguments_at(text, 1))) == len(text) - 2


def split_outside(text: str, separator: str) -> list[str]:
    """At each separator that no parenthesis encloses."""
    parts: list[str] = []
    depth = 0
    for part in text.split(separator):
        if depth > 0:
            parts[-1] += separator + part
        else:
            parts.append(part)
        depth += part.count("(") - part.count(")")
    return parts
