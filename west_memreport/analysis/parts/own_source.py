"""The text of the application's files, for what a compiler leaves no trace of."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from functools import cached_property

from ...ledger.paths import normalise
from ...readers.c_source.text import DIRECTIVE_LINE
from ...readers.debug_info.shapes import Site
from ...records.owners import is_own
from .binaries import Binary
from .program import Program

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include\s*[<"]([^>"\n]+)', re.M)
_CPP_SUFFIXES = (".cpp", ".cc", ".cxx", ".c++", ".C")


class OwnSource:
    """Code is without comments and literals, and has every branch of an `#if`."""

    def __init__(self, program: Program) -> None:
        self._program = program

    @cached_property
    def _compiled(self) -> dict[str, list[str]]:
        """Each source file, with the headers that its debug information names."""
        program = self._program
        found = {path: list[str]() for name, path in program.tree.paths.items() if is_own(name)}
        binaries = [*program.binaries, *self._discarded_objects()]
        for unit in (unit for binary in binaries for unit in binary.units):
            if not unit.is_link_time and is_own(program.source_of(unit)):
                paths = (normalise(file, unit.path[0]) for file in program.outline(unit).files)
                found[normalise(unit.path[1], unit.path[0])] = list(filter(program.owns, paths))
        return found

    def _discarded_objects(self) -> list[Binary]:
        """The linker drops the debug information of a file from which it keeps nothing."""
        link = self._program.link
        if not link.map:
            return []
        kept = {item.object for item in self._program.symbols}
        names = (n for n in link.map.inputs if n.endswith((".o", ".obj")) and n not in kept)
        return [Binary(elf) for name in names for elf in link.objects.open(name)]

    @cached_property
    def _folders(self) -> list[str]:
        """Where an included file may be. One that has only macros is in no debug information."""
        program = self._program
        named = (path for headers in self._compiled.values() for path in headers)
        folders = set()
        for path in {*self._compiled, *named, *filter(program.owns, program.tree.headers)}:
            while (folder := posixpath.dirname(path)) != path and program.owns(path):
                folders |= {folder, f"{folder}/include", f"{folder}/inc"}
                path = folder
        return sorted(folders)

    def _with_headers(self, sources: Iterable[str]) -> list[str]:
        read = self._program.tree.read
        found = list(dict.fromkeys(p for s in sources for p in (s, *self._compiled[s])))
        tried: set[str] = set()
        for path in found:
            for name in _INCLUDE.findall(read(path)):
                places = {normalise(name, at) for at in (posixpath.dirname(path), *self._folders)}
                found += (p for p in sorted(places - tried) if p not in found and read(p))
                tried |= places
        return found

    @cached_property
    def paths(self) -> list[str]:
        return self._with_headers(self._compiled)

    @cached_property
    def cpp_paths(self) -> list[str]:
        """Those that are compiled as C++."""
        return self._with_headers(path for path in self._compiled if path.endswith(_CPP_SUFFIXES))

    def is_unit(self, path: str) -> bool:
        """Whether a file is compiled, and not included."""
        return path in self._compiled

    @cached_property
    def is_at_hand(self) -> bool:
        return bool(self._compiled) and all(map(self._program.tree.read, self._compiled))

    @cached_property
    def code(self) -> str:
        return "".join(self._program.file(path).code for path in self.paths)

    @cached_property
    def cpp_code(self) -> str:
        return "".join(self._program.file(path).code for path in self.cpp_paths)

    def declarations(self, name: str | None, site: Site | None) -> list[tuple[str, str]]:
        """What stands before and after a name, in each statement that has it on a line. Where a
        macro makes the name, the whole statement is given as what stands before."""
        position = self._program.position(site)
        file = self._program.file(position.path) if position else None
        if not (position and file and (line := file.line(position.line))):
            return []
        code, start = file.code, file.line_starts[position.line]
        word = rf"\b{re.escape(name)}\b" if name else "(?!)"
        spans = [found.span() for found in re.finditer(word, line)]
        if not spans:
            end = code.find(";", start + len(line.rstrip()) - 1)
            return [(code[start : max(end, start + len(line))], "")]
        found = []
        for left, right in spans:
            first = max(code.rfind(sign, 0, start + left) for sign in ";{}") + 1
            before = DIRECTIVE_LINE.sub("", code[first : start + left])
            found.append((before, code[start + right : code.find(";", start + right) + 1]))
        return found
