"""The `.conf` file that a plan is written to."""

from __future__ import annotations

import os
import re
import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path

from ...base.errors import InputError
from ...base.files import read_optional, write_atomic
from ...builds.image_files import ImageFiles
from ...records.levers import Lever
from ...records.shrink import Plan
from ...render.document import printable
from ...render.shrink import saving_words, verdict_words

_MARK = "# Written by `memreport shrink`, for EXTRA_CONF_FILE."
_RESULT = re.compile(r"^# A build with these values uses .*\n(# .*\n)*", re.M)
"""What an earlier run says of its build, which the new values outdate."""


def _comment(text: str) -> list[str]:
    return textwrap.wrap(printable(text), 100, initial_indent="# ", subsequent_indent="# ")


class Fragment:
    """Checked before the search, so that no builds are wasted on a file that cannot be written."""

    def __init__(self, path: Path, files: ImageFiles, prefix: str) -> None:
        """`prefix` is what a sysbuild image's variables start with."""
        self.path, self._prefix = Path(os.path.abspath(path)), prefix
        if self.path.is_dir():
            raise InputError(path, "is a folder; --output takes the name of a file")
        earlier = read_optional(self.path)
        if self.path.exists() and self.path.stat().st_size and not earlier.startswith(_MARK):
            raise InputError(path, "exists, and was not written by shrink; choose another --output")
        folder = next(parent for parent in self.path.parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise InputError(path, "cannot be written; choose another --output")
        given = files.cache.get("EXTRA_CONF_FILE", "") or _from_sysbuild(files, prefix)
        self._others = [name for name in given.split(";") if name]
        application = Path(files.cache.get("APPLICATION_SOURCE_DIR", ""))
        self._in_use = any((application / n).resolve() == self.path.resolve() for n in self._others)
        # The build stands on what an earlier run wrote here, so that has to stay.
        self._earlier = _RESULT.sub("", earlier).splitlines()[1:] if self._in_use else []

    def cmake_arguments(self, pinned: Mapping[str, str]) -> tuple[str, ...]:
        """`pinned` are the plan's values that the command line would override."""
        names = [*self._others, *([] if self._in_use else [self.path.as_posix()])]
        values = {"EXTRA_CONF_FILE": ";".join(names), **pinned}
        return self.defines(values)

    def defines(self, values: Mapping[str, str]) -> tuple[str, ...]:
        return tuple(f"-D{self._prefix}{name}={value}" for name, value in values.items())

    def write(self, plan: Plan, offered: Iterable[Lever] = ()) -> None:
        """`offered` levers are written as comments."""
        replaced = tuple(f"{name}=" for name in plan.settings)
        lines = [_MARK, *(line for line in self._earlier if not line.startswith(replaced))]
        lines += [""] * bool(self._earlier)
        uses = ", ".join(f"{r.name} {r.used:,} B" for r in plan.regions if r.used)
        verdict = ": ".join(filter(None, (verdict_words(plan), "; ".join(plan.unmet))))
        lines += _comment(f"A build with these values uses {uses}, and {verdict}.")
        written: set[str] = set()
        of_levers = {name for lever in plan.levers for name in lever.settings}
        if plan.snippet:
            lines += ["", *_comment(f"That build also has the moves of {Path(plan.snippet).name}.")]
            lines += [f"{n}={value}" for n, value in plan.settings.items() if n not in of_levers]
        for levers, mark in ((plan.levers, ""), (offered, "#")):
            for lever in levers:
                lines += ["", *_comment(f"Loses: {lever.loses}"), *_comment(saving_words(lever))]
                lines += [f"{mark}{n}={v}" for n, v in lever.settings.items() if n not in written]
                written |= set() if mark else lever.settings.keys()
        write_atomic(self.path, "\n".join(lines) + "\n")


def _from_sysbuild(files: ImageFiles, prefix: str) -> str:
    """Sysbuild keeps an image's variables in its own cache. The main image's need no prefix."""
    if not (prefix and files.build_dir):
        return ""
    cache = ImageFiles(build_dir=files.build_dir.parent).cache
    plain = cache.get("EXTRA_CONF_FILE", "") if files.role == "app" else ""
    return cache.get(f"{prefix}EXTRA_CONF_FILE", plain)
