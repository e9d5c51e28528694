"""Which of the library's files use which, from the symbols of their objects."""

import re

from tests.support.needs import PROJECT, run, tool


def _symbols(path, *flags):
    return {line.split()[-1] for line in run(tool("nm"), "-g", *flags, path).stdout.splitlines()}


def uses_between(objects):
    """Each pair of a source file and another whose function or variable it refers to."""
    home = {symbol: path for path in objects for symbol in _symbols(path, "--defined-only")}
    return {
        (user.stem, home[symbol].stem)
        for user in objects
        for symbol in _symbols(user, "--undefined-only") & home.keys()
    }


def not_downward(uses):
    """The uses that break the order which `core.h` draws."""
    header = (PROJECT / "runtime" / "src" / "core.h").read_text()
    lines = re.findall(r"^ \* {5}(\w+\.c.*)$", header, re.M)
    depth = {name: number for number, line in enumerate(lines) for name in line.split(", ")}
    return {(user, used) for user, used in uses if depth[user] >= depth[used]}
