"""Everything that one link left behind, loaded and checked against each other."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cached_property

from ..base import observed
from ..base.dataclasses import dataclass, field
from ..base.errors import InputError
from ..base.patterns import lazy_pattern
from ..builds.image_files import ImageFiles
from ..readers.elf import SHF_EXECINSTR, SHF_WRITE, STB_GLOBAL, Elf, ElfSection, read_elf
from ..readers.maps.formats import UnsupportedMapError, read_map
from ..readers.maps.link_map import LinkMap, Row
from ..readers.objects import ObjectFiles, is_lto_object
from ..readers.script import Script, read_script
from ..records.notice import Notice

ZEROED_INPUT = re.compile(r"\.(s|t|l)?bss\b|\.s?common|COMMON|\.gnu\.linkonce\.s?b\.")
_READ_ONLY_INPUT = lazy_pattern(r"\.(text|s?rodata|literal|ARM\.ex|eh_frame|gcc_except_table)")


@dataclass(frozen=True)
class InputFlags:
    allocated: bool
    has_content: bool
    writable: bool
    code: bool


@dataclass
class Link:
    """At least one of `elf` and `map` is set, and they belong together."""

    files: ImageFiles
    elf: Elf | None
    map: LinkMap | None
    notices: list[Notice] = field(default_factory=list)
    _input_sections: dict[Row, tuple[Elf, ElfSection] | None] = field(default_factory=dict)

    def warn(self, code: str, message: str) -> None:
        notice = Notice(code, message, self.files.name)
        if notice not in self.notices:
            self.notices.append(notice)

    @cached_property
    def arguments(self) -> list[str]:
        """The link command, if this is a CMake build."""
        from ..readers.link_command import link_arguments

        files = self.files
        if files.build_dir and files.target:
            return link_arguments(files.build_dir, files.target)
        return []

    @cached_property
    def objects(self) -> ObjectFiles:
        files = self.files
        return ObjectFiles(files.link_dir, files.build_dir, files.cache.get("CMAKE_CACHEFILE_DIR"))

    @cached_property
    def script(self) -> Script | None:
        """The linker script, unless it is missing or plainly not the one that was used."""
        locate = self.objects.path
        search = [self.files.link_dir]
        if self.files.script:
            paths = [self.files.script]
        else:
            from ..readers.link_command import option_values

            search += map(locate, option_values(self.arguments, "-L", "--library-path"))
            paths = []
            for name in option_values(self.arguments, "-T", "--script"):
                places = (locate(name), *(folder / name for folder in search if folder))
                paths += [path for path in places if path and observed.is_file(path)][:1]
        try:
            script = read_script(paths, [folder for folder in search if folder])
        except InputError as error:
            self.warn("bad-script", f"{error.path.rpartition('/')[2]}: {error.cause}")
            return None
        if self.map and self.map.regions and not (script.sections or script.memory):
            return None
        if not self.map or not script.sections:
            return script if paths else None
        declared = {section.name for section in script.sections}
        known = [section.name in declared for section in self.map.sections if section.size]
        regions = {row[0] for row in script.memory}
        if self.map.regions and regions and regions != {r.name for r in self.map.regions}:
            return None
        return script if any(known) or not known else None

    @cached_property
    def _rows_by_object(self) -> dict[str | None, list[Row]]:
        rows = defaultdict(list)
        if self.map:
            for section in self.map.sections:
                for row in section.rows:
                    rows[row.object].append(row)
        return rows

    def input_section(self, row: Row) -> tuple[Elf, ElfSection] | None:
        """The object file and section behind a row of the map, if that file is at hand."""
        if row not in self._input_sections:
            if not row.object or is_lto_object(row.object):
                return None
            self._match_rows(self._rows_by_object[row.object], self.objects.open(row.object))
        return self._input_sections.get(row)

    def input_flags(self, row: Row) -> InputFlags:
        """From the object file, or as far as the section's name tells."""
        if found := self.input_section(row):
            section = found[1]
            flags = section.flags
            return InputFlags(
                section.allocated,
                section.has_content,
                bool(flags & SHF_WRITE),
                bool(flags & SHF_EXECINSTR),
            )
        zeroed, constant = ZEROED_INPUT.match(row.name), _READ_ONLY_INPUT.match(row.name)
        known = zeroed or constant or row.name.startswith(".data")
        return InputFlags(bool(known), not zeroed, not constant, row.name.startswith(".text"))

    def remember_input_section(self, row: Row, member: Elf, section: ElfSection) -> None:
        """For a row that the map does not list."""
        self._input_sections[row] = (member, section)

    def _match_rows(self, rows: list[Row], members: list[Elf]) -> None:
        # An archive can hold two members of one name, and an object two sections of one name.
        free: dict[str, list[tuple[Elf, ElfSection]]] = defaultdict(list)
        gone = []
        if self.map and len(members) > 1:
            gone = self.map.discarded(rows[0].object or "")[::-1]
        for member in members:
            for section in member.sections:
                if gone[-1:] == [section.name]:
                    gone.pop()
                else:
                    free[section.name].append((member, section))
        previous = None
        for row in rows:
            if candidates := free.get(row.name):
                best = candidates.pop(_likeliest(row, candidates, previous))
                self._input_sections[row], previous = best, best[0]
            else:
                self._input_sections[row] = None


def _likeliest(row: Row, candidates: list[tuple[Elf, ElfSection]], previous: Elf | None) -> int:
    """Which of the sections of its name a row is. `previous` is the object of the row before."""
    if len(candidates) == 1:
        return 0
    scores = [
        (section.size == row.input_size, _defines(member, row), member is previous)
        for member, section in candidates[:64]
    ]
    return scores.index(max(scores))


def _defines(member: Elf, row: Row) -> bool:
    names = {name for _, name in row.symbols}
    return any(s.binding == STB_GLOBAL and s.section and s.name in names for s in member.symbols)


def load_link(files: ImageFiles) -> Link:
    """A file that cannot be used is a warning if the other can stand in, else an InputError."""
    link = Link(files, None, None)
    errors: list[tuple[str, InputError]] = []
    try:
        if files.elf:
            elf = read_elf(files.elf)
            _ = elf.named_symbols
            link.elf = elf
    except InputError as error:
        errors.append(("bad-elf", error))
    try:
        link.map = read_map(files.map) if files.map else None
    except InputError as error:
        code = "unsupported-map" if isinstance(error, UnsupportedMapError) else "bad-map"
        errors.append((code, error))
    for code, problem in errors:
        named_by_user = files.given and problem.path == str(files.given)
        if not (link.elf or link.map) or (named_by_user and code != "unsupported-map"):
            raise problem
        name, other = (files.elf, "map") if code == "bad-elf" else (files.map, "ELF")
        link.warn(code, f"{name and name.name} {problem.cause}; the {other} is used alone")
    if link.elf and link.map and (difference := _difference(link.elf, link.map)):
        assert files.elf and files.map
        keep_map = files.given == files.map
        link.warn(
            "map-mismatch",
            f"{files.map.name} is not from the same link as {files.elf.name} ({difference}); "
            f"the {'map' if keep_map else 'ELF'} is used alone",
        )
        link.elf, link.map = (None, link.map) if keep_map else (link.elf, None)
    return link


def _difference(elf: Elf, link_map: LinkMap) -> str | None:
    places = {(s.name, s.address, s.size) for s in link_map.sections}
    names = {name for name, _, _ in places}
    sized = [section for section in elf.sections if section.allocated and section.size]
    # objcopy can add a section after the link, so only the sections of both count.
    shared = [section for section in sized if section.name in names]
    if sized and not shared:
        return "they share no section"
    for section in shared:
        if (section.name, section.address, section.size) not in places:
            return f"section {section.name} differs"
    if elf.relocatable or not link_map.only_globals:
        return None
    addresses = {s.name: s.address for s in elf.named_symbols if s.binding == STB_GLOBAL and s.size}
    for map_section in link_map.sections:
        for row in map_section.rows:
            if not row.size or row.size != row.input_size:
                continue  # Merging or relaxing has moved its symbols.
            for address, name in row.symbols:
                if addresses.get(name, address) | 1 != address | 1:
                    return f"{name} has another address"
    return None
