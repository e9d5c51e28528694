"""lld's map: a table whose last column is indented by level."""

from __future__ import annotations

import re
from pathlib import Path

from ...base.errors import InputError
from ...base.patterns import lazy_pattern
from .link_map import NOT_IN_MEMORY, LinkMap, MapSection, Row

_HEADER = re.compile(r" *VMA +LMA +Size +Align +Out +In +Symbol *\n")
#  8000100  8000100       18     4         app/libapp.a(main.c.obj):(.text.main)
_LINE = lazy_pattern(
    r" *([0-9a-f]{1,16}) +([0-9a-f]{1,16}) +([0-9a-f]{1,16}) +(\d{1,20}) ( *)(\S.*)"
)
_ASSIGNMENT = lazy_pattern(r"(?:(?:PROVIDE|HIDDEN|PROVIDE_HIDDEN) ?\( ?)?(\S+) [-+*/|&]?= (.*)")
_DATA_WORD = lazy_pattern(r"(BYTE|SHORT|LONG|QUAD) ?\(")


def recognises(text: str) -> bool:
    return bool(_HEADER.match(text))


def parse(text: str, path: Path) -> LinkMap:
    link_map = LinkMap("lld", [])
    section: MapSection | None = None
    marker = (-1, "")
    complete = False
    dot = None
    for line in text.split("\n"):
        row = _LINE.match(line)
        if not row:
            continue
        address, size, level, what = int(row[1], 16), int(row[3], 16), len(row[5]) // 8, row[6]
        assignment = _ASSIGNMENT.match(what) if level < 2 else None
        if assignment and assignment[1] != ".":
            link_map.script_symbols.add(assignment[1])
            marker = (address, assignment[1])
        elif level == 0:
            section = None
            complete |= what == ".shstrtab"
            if assignment:
                dot = address + size
            elif not NOT_IN_MEMORY.match(what) and "(" not in what:
                section = MapSection(what, address, size, int(row[2], 16), [], int(row[4]) or 1)
                section.dot_before, dot = dot, None
                link_map.sections.append(section)
        elif section is None:
            continue
        elif level > 1:
            if section.rows:
                section.rows[-1].add_symbol(address, what)
        elif assignment:
            section.moves_dot = True
            if not assignment[2].startswith("ALIGN") or "dummy" in section.name:
                name = marker[1] if marker[0] == address else ""
                section.rows.append(Row("reserved", name, address, size))
        elif _DATA_WORD.match(what):
            section.rows.append(Row("word", "", address, size))
        elif ":(" in what:
            file, _, name = what.partition(":(")
            # .eh_frame is listed in pieces: `main.o:(.eh_frame+0x18)`.
            name = re.sub(r"\+0x[0-9a-f]+$", "", name.removesuffix(")"))
            section.rows.append(Row("input", name, address, size, file, size))
    if not complete:
        raise InputError(path, "is cut off: the map ends before its last sections")
    for section in link_map.sections:
        section.clip_rows()
    return link_map
