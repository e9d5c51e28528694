"""The link command of a CMake target, from Ninja's or Make's files."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from ..base import observed
from ..base.files import read_optional

# A backslash escapes only what a shell treats specially. Otherwise it is Windows's slash.
_ESCAPED = r"""\\[ "'$`()&;#]"""
_PART = re.compile(rf""""((?:\\"|[^"])*)"|'([^']*)'|({_ESCAPED}|[^\s"])""")
_WORD = re.compile(f"(?:{_PART.pattern})+")


def link_arguments(build_dir: Path, target: str) -> list[str]:
    """The target's link arguments with `-Wl,` lists spread out; empty if they are not found."""
    text = _from_ninja(build_dir, target) or _from_make(build_dir, target)
    arguments: list[str] = []
    for match in _WORD.finditer(text):
        word = _PART.sub(_unquoted, match[0])
        if word.startswith("-Wl,"):
            arguments += word.split(",")[1:]
        elif word != "-Xlinker":
            arguments.append(word)
    return arguments


def _unquoted(part: re.Match[str]) -> str:
    if part[1] is not None:
        return re.sub(r'\\(["$`])', r"\1", part[1])
    return part[2] if part[2] is not None else part[3][-1]


def option_values(arguments: Sequence[str], short: str, long: str) -> list[str]:
    """The values of an option spelt `-Tx`, `-T x`, `--script=x` or `--script x`."""
    values = []
    for word, following in zip(arguments, [*arguments[1:], ""], strict=False):
        if word in (short, long, long[1:]):
            values.append(following)
        elif word.startswith((f"{long}=", f"{long[1:]}=")):
            values.append(word.partition("=")[2])
        elif word.startswith(short):
            values.append(word[len(short) :])
    return values


def _from_ninja(build_dir: Path, target: str) -> str:
    # CMake spells a character that Ninja does not allow in a rule's name as `.` and its code.
    rule = re.sub(r"[^A-Za-z0-9_-]", lambda match: f".{ord(match[0]):02x}", target)
    statement = re.compile(rf"_EXECUTABLE_LINKER__{re.escape(rule)}(?:_[A-Za-z]*)? .*((?:\n  .*)*)")
    for file in (build_dir / "build.ninja", *observed.glob(build_dir, "CMakeFiles/impl-*.ninja")):
        if found := statement.search(read_optional(file)):
            values = re.findall(
                r"\n  (?:FLAGS|LINK_FLAGS|LINK_PATH|LINK_LIBRARIES) = (.*)", found[1]
            )
            return re.sub(r"\$([ :$])", r"\1", " ".join(values))
    return ""


def _from_make(build_dir: Path, target: str) -> str:
    for folder in read_optional(build_dir / "CMakeFiles" / "TargetDirectories.txt").splitlines():
        parent, found, _ = folder.rpartition(f"/CMakeFiles/{target}.dir")
        if found:
            # The list holds the paths of configure time, and the build may have moved since.
            parts = Path(parent).parts
            for start in range(len(parts), 0, -1):
                file = build_dir.joinpath(*parts[start:], "CMakeFiles", f"{target}.dir", "link.txt")
                if text := read_optional(file):
                    return text
    return ""
