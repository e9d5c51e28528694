"""What a link keeps without being referred to, and the names that it redirects."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...base.files import read_optional
from ...readers.elf import ElfSection
from ...readers.link_command import option_values
from ...readers.objects import split_member
from ...readers.wildcards import matches
from ..link import Link
from ..linkers import linker_of

HANDLER = "interrupt handler"
_SHT_NOTE, _SHF_GNU_RETAIN = 7, 0x200000
_ARRAYS = (14, 15, 16)  # SHT_INIT_ARRAY, SHT_FINI_ARRAY, SHT_PREINIT_ARRAY
_KEEP = re.compile(r"\bKEEP\s*\(")
_TOKEN = re.compile(r'"[^"]*"|[()]|[^\s(),;"]+')
_SORTS = ("SORT", "REVERSE")
_ALIAS = re.compile(r"(?<![\w.$])([A-Za-z_$][\w.$]*) ?= ?([A-Za-z_$][\w.$]*)\s*(?:[;)]|$)", re.M)
_MAP_ASSIGNMENT = re.compile(r"\n {16}0x\w+ {16,}(\S.* = [A-Za-z_$].*)")


class _Keep(NamedTuple):
    section: str
    file: str
    excluded: tuple[str, ...]
    output: str


class LinkRoots:
    def __init__(self, link: Link) -> None:
        script, arguments = link.script, link.arguments
        self._linker = linker_of(link)
        self.collects = "--gc-sections" in arguments
        self.wrapped = set(option_values(arguments, "--wrap=", "--wrap"))
        sections = script.sections if script else []
        texts = [script.commands if script else "", *(section.body for section in sections)]
        # Only the map shows what a compiler's specs file passes on, as picolibc's does for printf.
        texts += _MAP_ASSIGNMENT.findall(read_optional(link.files.map))
        texts += option_values(arguments, "--defsym=", "--defsym")
        self.aliases = dict(pair for text in texts if "=" in text for pair in _ALIAS.findall(text))
        """From assignments such as `PROVIDE(a = b)`."""

        entries = [e for e in option_values(arguments, "-e", "--entry") if e.isidentifier()]
        self.entry = entries[-1] if entries else (script and script.entry) or "_start"
        self.symbols = {self.entry: "entry point"}
        """The symbols that are roots, each with its reason."""
        wanted = option_values(arguments, "-u", "--undefined")
        wanted += option_values(arguments, "--require-defined=", "--require-defined")
        for name in wanted:
            self.symbols.setdefault(name, "named by -u in the link command")
        for names in re.findall(r"\bEXTERN\s*\(([^)]*)\)", script.commands if script else ""):
            for name in _TOKEN.findall(names):
                self.symbols.setdefault(name.strip('"'), "EXTERN in the linker script")

        self._keeps: dict[str, list[_Keep]] = defaultdict(list)
        for section in sections:
            for start in _KEEP.finditer(section.body):
                for keep in _read_keep(section.body, start.end(), section.name):
                    self._keeps[re.split(r"[*?\[]", keep.section)[0]].append(keep)
        self._prefixes = tuple(self._keeps)

    def reason_to_keep(self, section: ElfSection, file: str) -> str | None:
        name = section.name
        if name.startswith(self._prefixes):
            for prefix in filter(name.startswith, self._prefixes):
                for keep in self._keeps[prefix]:
                    named = matches(name, keep.section) and _is_file(file, keep.file)
                    excluded = keep.excluded if self._linker.keep_excludes_files else ()
                    if named and not any(_is_file(file, pattern) for pattern in excluded):
                        if name.startswith(".intList"):  # Zephyr's note of an IRQ_CONNECT().
                            return HANDLER
                        return f"KEEP in section {keep.output}"
        if section.flags & _SHF_GNU_RETAIN:
            return "the retain attribute"
        if section.type == _SHT_NOTE or name == ".eh_frame":
            return "the linker always keeps it"
        by_name = self._linker.keeps_by_name(name)
        return "a constructor or destructor" if by_name or section.type in _ARRAYS else None


def _is_file(name: str, pattern: str) -> bool:
    if pattern == "*":
        return True
    file, member = split_member(name)
    archive, colon, inner = pattern.rpartition(":")
    if not colon:
        return matches(file, pattern) or matches(member or "", pattern)
    if not archive:
        return member is None and matches(file, inner)
    return member is not None and matches(file, archive) and matches(member, inner or "*")


def _read_keep(text: str, start: int, output: str) -> Iterator[_Keep]:
    """`KEEP(EXCLUDE_FILE(a) file(SORT(b) EXCLUDE_FILE(c) d))`, from after its first parenthesis."""
    file: str | None = None
    always: tuple[str, ...] = ()
    excluded: list[str] = []
    opened = ["KEEP"]
    previous, any_section = "", False
    for match in _TOKEN.finditer(text, start):
        token = match[0].strip('"')
        if token == "(":
            opened.append(previous)
        elif token == ")":
            opened.pop()
            if not opened:
                break
        elif opened[-1] == "EXCLUDE_FILE":
            excluded.append(token)
        elif opened[-1] == "INPUT_SECTION_FLAGS" or token.startswith(_SORTS):
            pass
        elif token not in ("EXCLUDE_FILE", "INPUT_SECTION_FLAGS"):
            if file is None:
                file, always = token, tuple(excluded)
            else:
                any_section = True
                yield _Keep(token, file, (*always, *excluded), output)
            excluded = []
        previous = token
    if file and not any_section:
        yield _Keep("*", file, always, output)
