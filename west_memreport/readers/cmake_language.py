"""The syntax of CMake files: commands, nested in their blocks."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..base.patterns import lazy_pattern

_QUOTED = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_BRACKETS = lazy_pattern(r"#?\[(=*)\[.*?\]\1\]", re.S)
_CODE_OR_COMMENT = re.compile(rf'((?:[^#"]+|{_QUOTED}|")+)|#[^\n]*', re.S)
_OPENING = re.compile(r"(\w+)[ \t]*\((?:([^()\"]*)\))?")
_PARENTHESIS = re.compile(rf"{_QUOTED}|\\.|[()]", re.S)
_WORD = re.compile(rf'[()]|(?:{_QUOTED}|\\.|[^\s()"\\])+', re.S)
_BLOCKS = ("if", "foreach", "while", "function", "macro")
_ENDS = tuple("end" + name for name in _BLOCKS)
_MAX_DEPTH = 40


class Command(NamedTuple):
    name: str
    """In lower case."""
    arguments: str
    body: list[Command]
    """Of a block. `elseif` and `else` are blocks that follow their `if`."""


def parse_cmake(text: str) -> list[Command]:
    """What is malformed is passed over: CMake has already accepted the file."""
    if "[[" in text or "[=" in text:
        text = _BRACKETS.sub(" ", text)
    text = "".join(_CODE_OR_COMMENT.findall(text))
    blocks: list[list[Command]] = [[]]
    position = 0
    while opening := _OPENING.search(text, position):
        name, arguments = opening[1].lower(), opening[2]
        position = opening.end()
        if arguments is None:
            end = _closing(text, position)
            arguments, position = text[position:end], end + 1
        branch = name in ("elseif", "else")
        if (branch or name in _ENDS) and len(blocks) > 1:
            blocks.pop()
        if name not in _ENDS:
            blocks[-1].append(command := Command(name, arguments, []))
            if branch or name in _BLOCKS:
                blocks.append(command.body if len(blocks) < _MAX_DEPTH else [])
    return blocks[0]


def _closing(text: str, start: int) -> int:
    depth = 1
    for match in _PARENTHESIS.finditer(text, start):
        depth += (match[0] == "(") - (match[0] == ")")
        if not depth:
            return match.start()
    return len(text)


def words_of(arguments: str) -> list[str]:
    """The arguments, with their quotes. Each parenthesis is a word."""
    if '"' in arguments or "(" in arguments or "\\" in arguments:
        return _WORD.findall(arguments)
    return arguments.split()
