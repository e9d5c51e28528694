"""Kconfig's `.config`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from ..base.files import read_optional
from ..base.patterns import lazy_pattern

# Both start with a newline, because `^` is far slower to find.
_SETTING = lazy_pattern(r"\n(?:((?:SB_)?CONFIG_\w+)=(.*)|# ((?:SB_)?CONFIG_\w+) is not set(?!.))")
_ASSIGNMENT = re.compile(r"\n((?:SB_)?CONFIG_\w+)=(.*)")


def read_as_spelt(path: Path | None) -> dict[str, str]:
    """Each value as the file spells it, and `n` for what is not set."""
    settings = _SETTING.findall("\n" + read_optional(path))
    return {name or unset: value or "n" for name, value, unset in settings}


def read_config(path: Path | None) -> dict[str, str]:
    """The options that are set, by full name, with strings unquoted."""
    return {
        name: _unquoted(value) if value.startswith('"') else value
        for name, value in _ASSIGNMENT.findall("\n" + read_optional(path))
    }


def _unquoted(value: str) -> str:
    return re.sub(r"\\(.)", r"\1", value[1:-1]) if "\\" in value else value[1:-1]


def config_int(config: Mapping[str, str], name: str) -> int | None:
    """An `int` or `hex` option's value."""
    value = config.get(name, "")
    try:
        return int(value, 16 if value.lower().startswith("0x") else 10)
    except ValueError:
        return None
