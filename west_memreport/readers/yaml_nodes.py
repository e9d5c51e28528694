"""The one YAML loader. It gives nodes, so that every error can name its line, or plain values.

Values are taken as the text that was typed, not as YAML would convert it: `0100` is not octal,
and a region called `NO` is not false.
"""

from __future__ import annotations

import re
from fractions import Fraction
from pathlib import Path
from typing import Any

import yaml

from ..base.errors import InputError, did_you_mean
from ..base.files import read_text

_SIZE = re.compile(
    r"(0x[0-9a-f_]{1,24}|\d[\d_,. ]{0,30}|\.\d{1,9}) ?(?:([kmg])(?:i?b|i)?|b|bytes?|(%))?"
)
_CURLY_QUOTES = "\u2018\u2019\u201c\u201d\u201e"


def read_yaml(path: Path) -> Any:
    """The file as dictionaries, lists and strings. None if it holds nothing."""
    return plain_value(read_nodes(path), path)


def plain_value(node: yaml.Node | None, path: Path) -> Any:
    try:
        return node and yaml.BaseLoader("").construct_document(node)
    except (yaml.YAMLError, RecursionError) as error:
        raise _invalid(path, error) from error


def read_nodes(path: Path) -> yaml.Node | None:
    """None for a file that holds nothing."""
    # A no-break space, as pasted from a web page, is not indentation to YAML.
    text = re.sub("[\u00a0\u202f]", " ", read_text(path, 1 << 20))
    # PyYAML refuses every tab outside a value, although only one that indents is wrong.
    text = re.sub(r"(?m)^([ \t]*(?=[^\s#]))?(.*)", _spaces_for_tabs, text)
    return parse_nodes(text, path)


def parse_nodes(text: str, path: Path) -> yaml.Node | None:
    """`path` is the file that errors name."""
    try:
        # The loader that is written in C crashes the interpreter on very deep nesting.
        root: yaml.Node | None = yaml.compose(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise _invalid(path, error) from error
    return root


def _invalid(path: Path, error: Exception) -> InputError:
    if not isinstance(error, yaml.MarkedYAMLError):
        return InputError(path, "is not a YAML text file")
    line = error.problem_mark.line + 1 if error.problem_mark else None
    hint = ""
    if "'\\t'" in str(error.problem):
        hint = "; indent with spaces"
    elif "alias" in str(error):
        hint = "; put a pattern that starts with * in quotes"
    return InputError(path, f"is not valid YAML: {error.problem}{hint}", line)


def _spaces_for_tabs(line: re.Match[str]) -> str:
    return (line[1] or "") + line[2].replace("\t", " ")


class NodeReader:
    def __init__(self, path: Path) -> None:
        self.path = path

    def error(self, node: yaml.Node, cause: str) -> InputError:
        return InputError(self.path, cause, node.start_mark.line + 1)

    def mapping(
        self, node: yaml.Node, keys: tuple[str, ...], expected: str
    ) -> dict[str, yaml.Node]:
        if not isinstance(node, yaml.MappingNode):
            raise self.error(node, expected)
        values: dict[str, yaml.Node] = {}
        for key_node, value in node.value:
            key = key_node.value if isinstance(key_node, yaml.ScalarNode) else "?"
            if key not in keys:
                hint = did_you_mean(key, keys) or f"; the keys are {', '.join(keys)}"
                if key[:1].isdigit():
                    hint = "; a comma inside { } ends the value, so write sizes without one"
                elif ":" in key:
                    hint = "; put a space after the colon"
                raise self.error(key_node, f"unknown key {key!r}{hint}")
            if key in values:
                raise self.error(key_node, f"{key!r} is given twice; start a new rule with `-`")
            values[key] = value
        return values

    def text(self, key: str, node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode) or not node.value.strip():
            raise self.error(node, f"{key!r} needs one value")
        # YAML keeps them as text, so a ban or a rule for one board would match nothing for ever.
        if node.value.strip()[0] in _CURLY_QUOTES:
            raise self.error(node, f"{key!r} is in curly quotes; use straight ones")
        return str(node.value).strip()

    def size(self, key: str, node: yaml.Node) -> tuple[Fraction, bool]:
        """An amount, and whether it is a percentage rather than bytes."""
        text = self.text(key, node)
        match = _SIZE.fullmatch(" ".join(text.lower().split()).removeprefix("+"))
        problem = f"{key}: {text!r} is not a size such as 8192, 0x2000, 8K, 1.5M or 90%"
        if not match:
            raise self.error(node, problem)
        digits, unit, percent = match[1].strip().replace("_", ""), match[2], bool(match[3])
        if not unit and not percent and re.fullmatch(r"\d{1,3}((,\d{3})+|( \d{3})+)", digits):
            digits = re.sub("[, ]", "", digits)
        if re.fullmatch(r"0x[0-9a-f]+", digits):
            amount = Fraction(int(digits, 16))
        elif re.fullmatch(r"\d+" + (r"|\d*\.\d+" if unit or percent else ""), digits):
            amount = Fraction(digits)
        elif "," in digits or "." in digits:
            hint = "write decimals with a point and a unit (1.5K), and thousands plainly (1500)"
            raise self.error(node, f"{key}: {text!r} is ambiguous; {hint}")
        else:
            raise self.error(node, problem)
        return amount * 1024 ** " kmg".index(unit or " "), percent
