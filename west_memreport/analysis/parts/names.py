"""A symbol's name as the source spells it."""

from __future__ import annotations

from ...records.report import Item


def source_name(item: Item) -> str:
    """A symbol's name in its source, without namespaces, parameters and the compiler's suffixes."""
    return bare_name(item.name).rpartition("::")[2].partition(".")[0].partition("<")[0]


def bare_name(name: str) -> str:
    """`ns::clamp<int>` for `int ns::clamp<int>(int) const`."""
    name = name.replace("(anonymous namespace)::", "")
    depth, start = 0, 0
    for at, letter in enumerate(name):
        if name.startswith("operator", at) and not depth and not name[at + 8 : at + 9].isalnum():
            end = name.find("(", at + 9)
            return name[start : end if end > 0 else None]
        depth += (letter == "<") - (letter == ">")
        if letter == "(" and not depth and at:
            # A function's static variable is named after the function and its parameters.
            inner = name.rpartition(")::")[2] if ")::" in name else ""
            return bare_name(inner) if inner else name[start:at].strip()
        if letter == " " and not depth and name[at + 1 : at + 2] not in "([":
            start = at + 1
    return name[start:].partition(" [")[0]
