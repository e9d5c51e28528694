"""The source file of each piece, from the cheapest evidence that has it.

In order: the compile commands; a prebuilt library's member; the object's own STT_FILE symbol;
DWARF; the function that a section is named after; and last, whoever points at the bytes.
"""

from __future__ import annotations

import posixpath
from collections import defaultdict
from functools import cache, cached_property
from typing import TYPE_CHECKING

from ..base.errors import InputError
from ..base.files import read_bytes
from ..base.requirements import install_hint
from ..readers.compile_commands import Compilation, read_compile_commands
from ..readers.elf import STT_FILE, Elf
from ..readers.maps.link_map import Row
from ..readers.objects import is_lto_object, split_member
from ..records.report import OWNERLESS
from .kinds import LINKER_OBJECTS
from .link import Link
from .paths import PathNames, normalise
from .pieces import Piece

if TYPE_CHECKING:
    from ..readers.dwarf import DebugSources


class SourceFinder:
    def __init__(self, link: Link) -> None:
        self._link = link
        files = link.files
        self._link_dir = ""
        recorded = files.cache.get("CMAKE_CACHEFILE_DIR")
        if recorded and files.build_dir and files.link_dir:
            inside = files.link_dir.is_relative_to(files.build_dir)
            below = files.link_dir.relative_to(files.build_dir).as_posix() if inside else "."
            self._link_dir = normalise(below, recorded)
        self._by_file_name: dict[str, list[Compilation]] = defaultdict(list)
        for entry in read_compile_commands(files.build_dir):
            entry = entry._replace(object=normalise(entry.object, entry.directory))
            self._by_file_name[posixpath.basename(entry.object)].append(entry)
        self._known: dict[tuple[str, int], str | None] = {}
        self._candidates: dict[str, list[Compilation]] = {}

    @cached_property
    def names(self) -> PathNames:
        if self._link.files.cache:
            return PathNames.of_build(self._link.files)
        if not self._debug or not self._link.elf:
            return PathNames((), None)
        main = next((s for s in self._link.elf.named_symbols if s.name == "main"), None)
        unit = self._debug.unit_at(main.address, main.name) if main else None
        return PathNames.of_units(self._debug.units, unit)

    @cached_property
    def _debug(self) -> DebugSources | None:
        from ..readers.dwarf import read_debug_sources

        if not self._link.elf:
            return None
        try:
            debug = read_debug_sources(self._link.elf, lto_only=bool(self._by_file_name))
        except ModuleNotFoundError as error:
            hint = install_hint(error.name, portable=True)
            self._link.warn("missing-package", f"debug information is not read, because {hint}")
            return None
        if debug.damaged:
            self._link.warn("bad-dwarf", "part of the debug information cannot be read")
        return debug

    def of_row(self, row: Row) -> str | None:
        """The source of a row's object, where the object alone decides it."""
        name = row.object
        if not name or name in LINKER_OBJECTS:
            return None
        if name not in self._candidates:
            self._candidates[name] = [] if is_lto_object(name) else self._compiled_as(name)
        member = None
        if len(self._candidates[name]) > 1 and (found := self._link.input_section(row)):
            member = found[0]
        key = (name, id(member))
        if key not in self._known:
            self._known[key] = None if is_lto_object(name) else self._find(name, member)
        return self._known[key]

    def _compiled_as(self, name: str) -> list[Compilation]:
        file, member = split_member(name)
        file = normalise(file, self._link_dir)
        entries = self._by_file_name.get(posixpath.basename(normalise(member or file)), [])
        if member is None:
            return [entry for entry in entries if entry.object == file]
        if not entries or self.names.prebuilt(name, self._link_dir):
            return []
        # An archive is usually named after the target whose folder holds its objects.
        target = posixpath.basename(file).removeprefix("lib").rpartition(".")[0]
        return [entry for entry in entries if f"/{target}.dir/" in entry.object] or entries

    def _find(self, name: str, member: Elf | None) -> str | None:
        entries = self._candidates[name]
        if member:
            entries = [entry for entry in entries if self._content(entry) == member.data]
        if len({entry.source for entry in entries}) == 1:
            return self.names.source(entries[0].source, entries[0].directory)
        if prebuilt := self.names.prebuilt(name, self._link_dir):
            return prebuilt
        if not self._by_file_name or entries or split_member(name)[1]:
            return None
        # Zephyr links some objects that objcopy made from compiled ones.
        symbols = (symbol for elf in self._link.objects.open(name) for symbol in elf.symbols)
        file_name = next((s.name for s in symbols if s.type == STT_FILE and s.name), "")
        if not file_name and self._link.objects.open(name):
            # It wraps a generated table, such as x86's page tables, and is its own source.
            return self.names.source(name, self._link_dir)
        file_name = posixpath.basename(normalise(file_name))
        like = [e for s in (".o", ".obj") for e in self._by_file_name.get(file_name + s, ())]
        if len({entry.source for entry in like}) == 1:
            return self.names.source(like[0].source, like[0].directory)
        return None

    def _content(self, entry: Compilation) -> bytes | None:
        try:
            return read_bytes(path) if (path := self._link.objects.path(entry.object)) else None
        except InputError:
            return None

    def assign(self, pieces: list[Piece]) -> None:
        """Set `source` on every piece for which there is direct evidence."""
        settled: dict[str | None, str | None] = {}
        for piece in pieces:
            if not (row := piece.row):
                continue
            if row.object in settled:
                piece.source = settled[row.object]
            else:
                piece.source = self.of_row(row)
                # Where two objects have one name, each row has to be looked up by itself.
                if len(self._candidates.get(row.object or "", ())) < 2:
                    settled[row.object] = piece.source
        open_pieces = [piece for piece in pieces if needs_owner(piece)]
        if not open_pieces:
            return
        elf = self._link.elf
        if elf and not elf.relocatable and self._debug:
            source_of = cache(self.names.source)
            for piece in open_pieces:
                if unit := self._debug.unit_at(piece.address, piece.symbol):
                    piece.source = source_of(unit[1], unit[0])
        self._spread(pieces, [piece for piece in open_pieces if piece.source is None])

    def _spread(self, pieces: list[Piece], open_pieces: list[Piece]) -> None:
        """Bytes share the source of the function that they are named after, or of their object."""
        by_symbol: dict[str, set[str]] = defaultdict(set)
        by_object: dict[str, set[str]] = defaultdict(set)
        by_file: dict[str, set[str]] = defaultdict(set)
        wanted = {piece.of.partition(".")[0] for piece in open_pieces if piece.of}
        for piece in pieces:
            if piece.source:
                for name in (piece.symbol or "", *piece.aliases):
                    if (stem := name.partition(".")[0]) in wanted:
                        by_symbol[name].add(piece.source)
                        by_symbol[stem].add(piece.source)
                if piece.row and piece.row.object:
                    by_object[piece.row.object].add(piece.source)
        by_object = {name: found for name, found in by_object.items() if not is_lto_object(name)}
        if self._debug:
            for directory, name in self._debug.units:
                by_file[posixpath.basename(normalise(name))].add(self.names.source(name, directory))
        by_symbol.pop("", None)
        for piece in open_pieces:
            choices = (
                by_object.get((piece.row and piece.row.object) or ""),
                by_symbol.get(piece.of or ""),
                by_symbol.get((piece.of or "").partition(".")[0]),
                by_file.get(piece.file or ""),
            )
            for choice in choices:
                if choice and len(choice) == 1:
                    (piece.source,) = choice
                    break


def needs_owner(piece: Piece) -> bool:
    return piece.source is None and piece.kind not in OWNERLESS
