"""Patterns for a pair of brackets with all that it holds. They are slow to compile, so they stand
apart from what a plain build imports."""

from __future__ import annotations

import re

_MAX_NESTING = 20


def _balanced(opening: str, closing: str) -> re.Pattern[str]:
    other = f"[^{opening}{closing}]*"
    pattern = f"\\{opening}{other}\\{closing}"
    for _ in range(_MAX_NESTING):
        pattern = f"\\{opening}{other}(?:{pattern}{other})*\\{closing}"
    return re.compile(pattern)


PARENTHESES, BRACES = _balanced("(", ")"), _balanced("{", "}")
