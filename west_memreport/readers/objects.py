"""The object files that a map names, opened on demand."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

from ..base.errors import InputError
from ..base.patterns import lazy_pattern
from .archive import read_archive
from .elf import Elf, read_elf

_LTO = lazy_pattern(r"\.ltrans\d*\.(ltrans\.)?o\b|(^|[/\\.])lto\.(tmp|o|\d+\.o)\b|\.lto\.[^/\\]*$")
_ARCHIVE_SUFFIX = re.compile(r"\.(a|lib|rlib)\(")


def split_member(name: str) -> tuple[str, str | None]:
    """`lib.a(member.o)` as its two parts; a plain object has no member."""
    if name.endswith(")"):
        suffix = _ARCHIVE_SUFFIX.search(name)
        cut = suffix.end() - 1 if suffix else name.rfind("(")
        if cut > 0:
            return name[:cut], name[cut + 1 : -1]
    return name, None


def is_lto_object(name: str) -> bool:
    """Whether this is a temporary file of link-time optimisation, which says nothing of sources."""
    return ("lto" in name or "ltrans" in name) and bool(_LTO.search(name))


class ObjectFiles:
    """Finds objects from the directory that the linker ran in.

    `recorded_dir` is the path that `build_dir` had at link time, so that a moved build works.
    """

    def __init__(
        self, link_dir: Path | None, build_dir: Path | None = None, recorded_dir: str | None = None
    ) -> None:
        self._link_dir, self._build_dir = link_dir, build_dir
        self._recorded = recorded_dir.replace("\\", "/").rstrip("/") + "/" if recorded_dir else None
        self._archives: dict[str, dict[str, list[memoryview]]] = {}
        self._opened: dict[str, list[Elf]] = {}

    def path(self, name: str) -> Path | None:
        """Where a file that the map names is now."""
        if self._link_dir is None or "\0" in name:
            return None
        name = name.replace("\\", "/")
        if name.startswith("//"):  # Opening another machine's share would use the network.
            return None
        if self._build_dir and self._recorded and name.startswith(self._recorded):
            return self._build_dir / name.removeprefix(self._recorded)
        return self._link_dir / name

    def members(self, archive: str) -> dict[str, list[memoryview]]:
        """An archive's contents by member name; empty if it cannot be read."""
        if archive not in self._archives:
            members = self._archives[archive] = {}
            if path := self.path(archive):
                with contextlib.suppress(InputError):
                    for name, content in read_archive(path):
                        members.setdefault(name, []).append(content)
        return self._archives[archive]

    def open(self, name: str) -> list[Elf]:
        """The objects of that name: none if absent or damaged, several if an archive repeats it."""
        if name not in self._opened:
            file, member = split_member(name)
            try:
                if member is not None:
                    found = [Elf(bytes(c), Path(name)) for c in self.members(file).get(member, ())]
                else:
                    found = [read_elf(path)] if (path := self.path(file)) else []
                for elf in found:
                    _ = elf.symbols
            except InputError:
                found = []
            self._opened[name] = found
        return self._opened[name]
