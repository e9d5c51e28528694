"""Why a build failed: through its commit, or through the machine."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from ...base.errors import MemreportError

_ERROR = re.compile(r"error\b|undefined reference", re.I)
_OF_THE_SOURCES = re.compile(r":\d+:\d+: error: |undefined reference|multiple definition")
_QUOTED_SOURCE = re.compile(r"\d* *\||.*(#error|#warning|static assertion|: warning:|: note:)")
_OUT_OF_ROOM = re.compile(r"No space left|quota exceeded|not enough space on the disk", re.I)
_OF_THE_MACHINE = re.compile(
    r"File too large|File size limit|Input/output error|Read-only file system|Too many open files"
    r"|Cannot allocate memory|out of memory|memory exhausted|MemoryError|std::bad_alloc"
    r"|Resource temporarily unavailable|Stale file handle|paging file is too small"
    r"|\bKilled\b|\bTerminated$|signal terminated program|terminated (with|by) signal"
    r"|interrupted by user|time limit exceeded|\*\*\* .* Error (127|137|143)$|code=(127|137|143)\]"
    r"|command not found|sh: .*: not found$|is not recognized as an internal|cannot execute"
    r"|^\S*make(\[\d+\])?: [^*]*: No such file|/env: .*No such file|error while loading shared"
    r"|ModuleNotFoundError|Could NOT find|Could not find \w+ using|-NOTFOUND"
    r"|was not found in the PATH"
    r"|not a full path to an existing compiler|Could not resolve host|Couldn't resolve host"
    r"|Failed to (clone|connect)|Each download failed|[Ll]icen[cs]e (checkout|server|check failed)"
)
_LEAST_ROOM = 16 << 20


class NotTheCommitError(MemreportError):
    """A commit has no figures, and nothing shows that it is to blame."""


class Output:
    """What a build that failed has printed."""

    def __init__(self, text: str) -> None:
        self._lines = [line.strip() for line in text.splitlines() if line.strip()]
        # A command line or a line of source can hold any words.
        self._said = [s for s in self._lines if len(s) < 500 and not _QUOTED_SOURCE.match(s)]

    @property
    def first_error(self) -> str:
        lines = self._lines
        at = next((n for n, s in enumerate(lines) if _ERROR.search(s) and len(s) < 500), None)
        # CMake gives the place in one line, and the cause in the next.
        count = 2 if at is not None and lines[at].endswith(":") else 1
        return (
            " ".join(lines[-1:] if at is None else lines[at : at + count]) or "it printed nothing"
        )

    @property
    def blames_the_sources(self) -> bool:
        return any(map(_OF_THE_SOURCES.search, self._lines))

    def raise_for_the_machine(self, folder: Path) -> None:
        """`folder` is where the build ran. A full disk ends the whole run, as it would go on."""
        full = next(filter(_OUT_OF_ROOM.search, self._said), None)
        if full or shutil.disk_usage(folder).free < _LEAST_ROOM:
            raise MemreportError(
                f"the disk of {folder} is full, so the commit is not marked; free some room or "
                f"set TMPDIR, and run the command again: {full or self.first_error}"
            )
        # Configuring reports what it did not find, and goes on.
        failures = (line for line in self._said if not line.startswith("-- "))
        if line := next(filter(_OF_THE_MACHINE.search, failures), None):
            raise NotTheCommitError(line)
