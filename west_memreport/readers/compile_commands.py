"""`compile_commands.json`: which source file each object came from."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ..base.files import read_optional

_OUTPUT = re.compile(r' -o +(?:"([^"]+)"|(\S+))')


class Compilation(NamedTuple):
    directory: str
    source: str
    object: str
    """Both paths are as the build wrote them: absolute, or relative to `directory`."""


def read_compile_commands(build_dir: Path | None) -> Sequence[Compilation]:
    """Empty if the file is absent or damaged, since DWARF can stand in for it."""
    return _parse(read_optional(build_dir / "compile_commands.json")) if build_dir else ()


@lru_cache(maxsize=1)  # A report asks twice: for the ledger, and for the options' costs.
def _parse(text: str) -> Sequence[Compilation]:
    try:
        entries = json.loads(text)
    except (ValueError, RecursionError):
        return ()
    if not isinstance(entries, list):
        return ()
    compilations = []
    for entry in entries:
        try:
            if "command" in entry:
                at = entry["command"].rindex(" -o ")
                match = _OUTPUT.match(entry["command"], at)
                output = match[1] or match[2] if match else ""
            else:
                output = entry["arguments"][entry["arguments"].index("-o") + 1]
            compilations.append(
                Compilation(entry["directory"] + "", entry["file"] + "", output + "")
            )
        except (AttributeError, LookupError, TypeError, ValueError):
            continue
    return tuple(compilations)
