"""The `path` of a budget rule: which source files it selects, and why it may select none."""

from __future__ import annotations

import re
from collections.abc import Collection

from ...base.errors import did_you_mean
from .bans import LETTER_IN_BRACKETS, how_to_vouch, is_vouched_for

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_ROOTS = ("app", "zephyr", "build", "toolchain", "modules", "external")


def _tidy(glob: str) -> str:
    glob = LETTER_IN_BRACKETS.sub(r"\1", glob)
    return re.sub("/+", "/", glob.replace("\\", "/")).removeprefix("./").rstrip("/")


def _translate(glob: str) -> str:
    glob = re.sub(r"(\*\*/)+", "**/", glob)
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", re.sub(r"\*{3,}", "**", glob))
    return "".join(_WILDCARDS.get(part) or re.escape(part) for part in parts)


def path_pattern(glob: str) -> re.Pattern[str]:
    """`*` and `?` stay within a folder and `**` does not; a folder matches everything in it."""
    return re.compile(_translate(_tidy(glob)) + "(?:/.*)?")


def matches_any(glob: str, sources: Collection[str]) -> bool:
    return any(map(path_pattern(glob).fullmatch, sources))


def fixed_folders(glob: str) -> str:
    """The folders that a pattern starts with, up to its last part or its first wildcard."""
    return "".join(re.split(r"[*?]", _tidy(glob))[0].rpartition("/")[:2])


def nearest_path(glob: str, sources: Collection[str]) -> str:
    """A clause that names the linked file or folder most like `glob`, or nothing."""
    wild = "/**" if glob.endswith("/**") else ""
    depth = glob.count("/") + 1 - bool(wild)
    return did_you_mean(glob, {"/".join(s.split("/")[:depth]) + wild for s in sources})


def mistake_in_ban(glob: str, sources: Collection[str]) -> str | None:
    """The advice for a ban that matches nothing, if the linked files show it to be mistyped."""
    is_meant, glob = is_vouched_for(glob), _tidy(glob)
    if re.match(r"/|[A-Za-z]:/|~|\.\./", glob) or re.search(r"[\[{|,;]", glob):
        return (
            "; write one path as the report does, such as 'app/**', with no wildcards but * and ?"
        )
    if is_meant:
        return None
    if matches_any(glob.lower(), [source.lower() for source in sources]):
        return "; it differs from a linked path only in capitals"
    first = glob.partition("/")[0]
    roots = {*_ROOTS, *(source.partition("/")[0] for source in sources)}
    if first in roots or first.startswith("**"):
        return _mistyped_folder(glob, sources)
    if matches_any(f"**/{glob}", sources):
        return f"; a path starts at the top, as 'app/src' does; did you mean '**/{glob}'?"
    if "*" in first and "/" not in glob:
        return f"; `*` stays within a folder; did you mean '**/{glob}'?"
    return did_you_mean(first, [root for root in roots if _is_typo(first, root)]) or None


def _mistyped_folder(glob: str, sources: Collection[str]) -> str | None:
    """Advice if a folder of the pattern is not linked and one beside it is spelt almost alike.
    Files are left alone, since `printf.c` and `sprintf.c` are as near as any typo."""
    parts = glob.split("/")
    for depth, part in enumerate(parts):
        if depth and not re.search(r"[*?.]", part):
            above = "/".join(parts[:depth])
            inside = re.compile(_translate(f"{above}/") + "([^/]+)/")
            folders = {found[1] for source in sources if (found := inside.match(source))}
            near = sorted(folder for folder in folders if _is_typo(part, folder, 0.88))
            if near and not matches_any(f"{above}/{part}", sources):
                meant = "/".join([above, near[0], *parts[depth + 1 :]])
                return f"; did you mean {meant!r}? Or, {how_to_vouch(glob)}"
    return None


def _is_typo(word: str, known: str, likeness: float = 0.8) -> bool:
    """Names that differ in a number, such as `nrf5340` and `nrf5341`, are of different things."""
    from difflib import SequenceMatcher

    if re.findall(r"\d+", word) != re.findall(r"\d+", known):
        return False
    return SequenceMatcher(None, word, known).ratio() >= likeness
