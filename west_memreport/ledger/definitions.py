"""All that a link could have taken in, and the functions that it holds only as inlined copies."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from ..readers.compile_commands import read_compile_commands
from ..readers.elf import STT_FILE, STT_SECTION
from ..readers.inlined_functions import DescribedFunctions, InlinedCopy, read_functions
from ..readers.objects import is_lto_object, split_member
from .kinds import LINKER_OBJECTS
from .link import Link
from .sources import SourceFinder

_COMPILED = re.compile(r"\.(c|cc|cpp|cxx|c\+\+|s|asm|rs)$", re.I)


class LinkDefinitions:
    """Each part is read when it is first asked for, because libraries are large."""

    def __init__(self, link: Link) -> None:
        self._link = link

    @cached_property
    def _input_files(self) -> list[str]:
        """lld's map names only the files that gave something, so its command is read too."""
        link_map = self._link.map
        if not link_map:
            return []
        rows = (row.object for section in link_map.sections for row in section.rows)
        named = [word for word in self._link.arguments if word.endswith((".a", ".o", ".obj"))]
        files = (split_member(name)[0] for name in (*link_map.inputs, *rows, *named) if name)
        return [file for file in dict.fromkeys(files) if not _is_temporary(file)]

    def _objects_in(self, file: str) -> list[str]:
        return [f"{file}({member})" for member in self._link.objects.members(file)] or [file]

    @cached_property
    def is_complete(self) -> bool:
        """Whether every object file and library of the link is still at hand."""
        paths = [self._link.objects.path(file) for file in self._input_files]
        return bool(paths) and all(path and path.is_file() for path in paths)

    @cached_property
    def symbols(self) -> set[str]:
        """Every name in the link's objects and libraries, whether the linker kept it or not."""
        objects = (name for file in self._input_files for name in self._objects_in(file))
        # An object that is compiled for LTO has its names only in its debug information.
        return (self._functions.symbols if self._functions else set()) | {
            symbol.name
            for name in objects
            for elf in self._link.objects.open(name)
            for symbol in elf.named_symbols
            if symbol.name and symbol.type not in (STT_FILE, STT_SECTION)
        }

    @property
    def has_source_tree(self) -> bool:
        folders = self._sources.names.folders() if self._link.files.cache else []
        return self.is_complete and bool(folders) and all(map(os.path.isdir, folders))

    @cached_property
    def _sources(self) -> SourceFinder:
        return SourceFinder(self._link)

    def source_paths(self, prefix: str) -> Iterator[str]:
        """The files that could own bytes, as a report names them: those that the build compiled,
        the libraries' members, and the source files that start with `prefix` in its folders."""
        names, files = self._sources.names, self._link.files
        for compilation in read_compile_commands(files.build_dir):
            yield names.source(compilation.source, compilation.directory)
        for file in self._input_files:
            members = (names.prebuilt(name, str(files.link_dir)) for name in self._objects_in(file))
            yield from filter(None, members)
        if not files.cache:
            return
        for folder in names.folders(prefix):
            for parent, children, entries in os.walk(folder):
                children[:] = [name for name in children if not name.startswith(".")]
                compiled = filter(_COMPILED.search, entries)
                yield from (names.source(Path(parent, name).as_posix()) for name in compiled)

    @cached_property
    def _functions(self) -> DescribedFunctions | None:
        return read_functions(self._link.elf) if self._link.elf else None

    @property
    def inlined(self) -> list[InlinedCopy] | None:
        """None without the debug information that tells."""
        return self._functions.inlined if self._functions else None


def _is_temporary(file: str) -> bool:
    return file in LINKER_OBJECTS or is_lto_object(file) or file.endswith(".debug.temp.o")
