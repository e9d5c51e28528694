"""The parts of a C file that an `#if`, an `if` or a macro's argument puts under a condition."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from ..conditions import Condition, holds, names_in, negated
from .brackets import BRACES, PARENTHESES
from .macros import Macros
from .text import DIRECTIVE_LINE, split_outside

_IF = re.compile(r"if(?<!\wif)\s*(?=\()")
_LOOP = re.compile(r"(?:if|for|while|switch)\s*(?=\()")
_SPACE, _ELSE = re.compile(r"\s*"), re.compile(r"\s*else\b")
_LEAVES = re.compile(r"(?:^|[;{}])\s*(?:return|goto|break|continue)\b[^;{}]*;\s*\}?$")
_BLOCK_END = re.compile(r"[{}]|\n[ \t]*(?:case\b[^:;]*|\w+):(?!:)")
_AND = re.compile(r"IS_ENABLED\s*\(\s*CONFIG_\w+\s*\)(?=\s*(&&|\?))")
_LOCAL_FLAG = re.compile(r"bool (\w+) =\s*(!?IS_ENABLED\([^;]*);")
_ENDS_BLOCK = re.compile(r"\s*;\s*\}(?!\s*else\b)")
_DOES_MORE = re.compile(r"\b[a-z]\w*\s*\(|[^=!<>]=[^=]|\+\+|--")
_OPERAND_END = re.compile(r"[();,:?]|\|\|")
_FLAG = re.compile(r"\(\s*CONFIG_\w+\s*,")
_SWITCH = re.compile(r"\b(IF_(?:EN|DIS)ABLED|COND_CODE_[01]|SHELL_\w*COND_\w+)\s*$")


class Guard(NamedTuple):
    """Text whose code is compiled only under a condition."""

    start: int
    end: int
    condition: Condition
    kind: Literal["directive", "statement", "argument", "macro", "log", "assert"]


def guards_in(path: str, macros: Macros, config: Mapping[str, str]) -> Iterator[Guard]:
    """Every guard that options can decide, in the text that the preprocessor can have reached."""
    file = macros.file(path)
    if "CONFIG_" not in file.text and path.endswith((".h", ".hpp")):
        return
    pieces: list[str] = []
    done = 0
    for branch in file.branches:
        if branch.start >= done:
            condition = macros.taken(branch, path)
            if any(names_in(condition)):
                yield Guard(branch.start, branch.end, condition, "directive")
            if holds(condition, config) is False:
                # Left in, its braces would not match those of the branch that was taken.
                pieces += file.code[done : branch.start], " " * (branch.end - branch.start)
                done = branch.end
    code = "".join((*pieces, file.code[done:]))
    if "CONFIG_" in code:
        yield from _arguments(code, path, macros)
        code = DIRECTIVE_LINE.sub(lambda match: " " * len(match[0]), code)
    if "CONFIG_" in code:
        yield from _ifs(code, path, macros)
        yield from _ifs_of_flags(code, path, macros)
        yield from _operands(code, path, macros)


def _ifs(code: str, path: str, macros: Macros) -> Iterator[Guard]:
    for keyword in _IF.finditer(code):
        test = PARENTHESES.match(code, keyword.end())
        if not test or "CONFIG_" not in test[0]:
            continue
        condition = macros.test(test[0], path)
        end = _statement_end(code, test.end())
        if not end or not any(names_in(condition)):
            continue
        yield Guard(keyword.start(), end, condition, "statement")
        if other := _ELSE.match(code, end):
            yield Guard(end, _chain_end(code, other.end()), negated(condition), "statement")
        elif _LEAVES.search(code[test.end() : end]) and _starts_statement(code, keyword.start()):
            yield Guard(end, _block_end(code, end), negated(condition), "statement")


def _ifs_of_flags(code: str, path: str, macros: Macros) -> Iterator[Guard]:
    """What `if (flag)` guards after `bool flag = IS_ENABLED(CONFIG_X) && ...;`."""
    for flag in _LOCAL_FLAG.finditer(code):
        condition = macros.test(flag[2], path)
        end = code.find("\n}", flag.end())
        rest = code[flag.end() : end]
        if end < 0 or re.search(rf"\b{flag[1]}\s*[|^]?=(?!=)|(?<!&)&{flag[1]}\b", rest):
            continue
        for keyword in _IF.finditer(code, flag.end(), end):
            test = PARENTHESES.match(code, keyword.end())
            if not test or split_outside(test[0][1:-1], "||")[1:]:
                continue
            is_needed = flag[1] in map(str.strip, split_outside(test[0][1:-1], "&&"))
            if is_needed and (last := _statement_end(code, test.end())):
                yield Guard(keyword.start(), last, condition, "statement")


def if_around(code: str, call: Guard) -> Guard | None:
    """The `if` that holds nothing but a call, and so goes with it, unless it calls a function."""
    if not _ENDS_BLOCK.match(code, call.end):
        return None
    keyword = code.rfind("if (", max(0, call.start - 400), call.start)
    test = PARENTHESES.match(code, keyword + len("if ")) if keyword >= 0 else None
    if not test or code[test.end() : call.start].strip() != "{" or _DOES_MORE.search(test[0]):
        return None
    return Guard(keyword, test.end(), call.condition, "statement")


def _starts_statement(code: str, position: int) -> bool:
    """False for an `if` that hangs on an `else` or on another test."""
    return code[max(0, position - 2000) : position].rstrip().endswith((";", "{", "}", ":"))


def _statement_end(code: str, at: int) -> int:
    """0 if it is not found."""
    for _ in range(1000):
        at = space.end() if (space := _SPACE.match(code, at)) else at
        keyword = _LOOP.match(code, at)
        if keyword and (test := PARENTHESES.match(code, keyword.end())):
            at = test.end()
            continue
        if code.startswith("{", at):
            at = block.end() if (block := BRACES.match(code, at)) else 0
        else:
            at = code.find(";", at) + 1
        return at
    return 0


def _chain_end(code: str, at: int) -> int:
    """The end of a statement, with the `else` branches that follow it if it is an `if`."""
    is_if = code[at : at + 200].lstrip().startswith(("if ", "if("))
    end = _statement_end(code, at)
    while is_if and end and (other := _ELSE.match(code, end)):
        is_if = code[other.end() : other.end() + 200].lstrip().startswith(("if ", "if("))
        end = _statement_end(code, other.end())
    return end


def _block_end(code: str, at: int) -> int:
    """Where the enclosing block ends, or a label lets control in again."""
    while found := _BLOCK_END.search(code, at):
        if found[0] != "{" or not (block := BRACES.match(code, found.start())):
            return found.start()
        at = block.end()
    return at


def _operands(code: str, path: str, macros: Macros) -> Iterator[Guard]:
    """What follows `IS_ENABLED(CONFIG_X) &&` or `IS_ENABLED(CONFIG_X) ?`."""
    for match in _AND.finditer(code):
        condition = macros.test(match[0], path)
        if code[match.start() - 1] == "!":
            condition = negated(condition)
        at = match.end(1)
        while (end := _OPERAND_END.search(code, at)) and end[0] == "(":
            at = inner.end() if (inner := PARENTHESES.match(code, end.start())) else end.end()
        if end:
            yield Guard(match.end(), end.start(), condition, "statement")


def _arguments(code: str, path: str, macros: Macros) -> Iterator[Guard]:
    """Zephyr's macros that take an option, and leave out other arguments according to it."""
    for flag in _FLAG.finditer(code):
        name = _SWITCH.search(code, max(0, flag.start() - 50), flag.start())
        if not name or not (call := PARENTHESES.match(code, flag.start())):
            continue
        option, first, *_ = split_outside(call[0][1:-1], ",")
        condition = macros.test(option, path)
        if name[1] in ("IF_DISABLED", "COND_CODE_0"):
            condition = negated(condition)
        if name[1].startswith("COND_CODE"):
            # The compiler gives both arguments the macro's own place, and only one has code.
            middle = flag.end() + len(first)
            yield Guard(name.start(), middle, condition, "argument")
            yield Guard(middle, call.end(), negated(condition), "argument")
        else:
            yield Guard(name.start(), call.end(), condition, "argument")
