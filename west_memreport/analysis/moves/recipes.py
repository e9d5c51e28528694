"""The lines that make a move."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...readers.objects import split_member

RELOCATION, CAN_RELOCATE = "CONFIG_CODE_DATA_RELOCATION", "CONFIG_ARCH_HAS_CODE_DATA_RELOCATION"
_SET_UP_BY = {"bss": "bss_zeroing_relocation", "data": "data_copy_xip_relocation"}

# Zephyr's relocation cannot name a stack's section, because that name has quotes in it, and it sets
# a variable up before external memory works. This section comes before the one that would take
# those bytes, and leaves the address as it found it.
_SECTION = """\
file(CONFIGURE OUTPUT {name}.ld CONTENT [[
{name}_dot = .;
.{name}{kind} : {{ {content} }} > {bank}
. = {name}_dot;
]])
zephyr_linker_sources({place} ${{CMAKE_CURRENT_BINARY_DIR}}/{name}.ld)"""
_CLEARING = """
file(CONFIGURE OUTPUT {name}.c CONTENT [[
#include <string.h>
#include <zephyr/init.h>
extern char {name}_start[], {name}_end[];
static int {name}_clear(void)
{{
  memset({name}_start, 0, {name}_end - {name}_start);
  return 0;
}}
SYS_INIT({name}_clear, APPLICATION, 99);
]])
target_sources(app PRIVATE ${{CMAKE_CURRENT_BINARY_DIR}}/{name}.c)"""


class Recipe(NamedTuple):
    lines: str
    settings: Mapping[str, str]
    set_up_by: str | None = None
    """The function that clears or fills what has moved."""


def quoted(text: str) -> str:
    """For use within CMake's quotes."""
    return re.sub(r'["$\\]', r"\\\g<0>", text)


def relocation(file: str, kind: str, section: str | None, bank: str) -> Recipe:
    """Without a `section`, all the file's variables of that kind."""
    only = ' FILTER "^{}$"'.format(re.sub(r"\W", ".", section)) if section else ""
    call = f'zephyr_code_relocate(FILES "{file}"{only} LOCATION {bank}_{kind.upper()} NOKEEP)'
    return _needing({RELOCATION: "y"}, call, _SET_UP_BY[kind])


def buffers(object_name: str, bank: str) -> Recipe:
    """For the stacks, heaps and pools of one object file, which nothing clears or fills."""
    name, content = _name(bank, object_name), f"{_pattern(object_name)}(.noinit.*)"
    return Recipe(_ram_section(name, content, bank), {})


def external_ram(object_name: str, sections: Sequence[str], bank: str) -> Recipe:
    """For variables that start as zero. They are cleared after the drivers have started."""
    name = _name(bank, object_name, sections[0])
    content = f"{name}_start = .; {_inputs(object_name, sections)} {name}_end = .;"
    lines = _ram_section(name, content, bank) + _CLEARING.format(name=name)
    return Recipe(lines, {}, f"{name}_clear")


def second_flash(
    object_name: str, sections: Sequence[str], bank: str, config: Mapping[str, str]
) -> Recipe:
    name, content = _name(bank, object_name, sections[0]), _inputs(object_name, sections)
    lines = _SECTION.format(name=name, kind="", content=content, bank=bank, place="ROM_SECTIONS")
    # A file that fills the gap between the two flashes can take gigabytes.
    settings = {"CONFIG_BUILD_OUTPUT_BIN": "n", "CONFIG_BUILD_OUTPUT_HEX": "y"}
    if "CONFIG_BUILD_GAP_FILL_PATTERN" not in config:  # An older Zephyr fills every format.
        settings["CONFIG_BUILD_NO_GAP_FILL"] = "y"
    settings |= {
        name: "n" for name in config if re.fullmatch(r"CONFIG_BUILD_OUTPUT_\w+_FILL", name)
    }
    return _needing(settings, lines)


def _needing(settings: Mapping[str, str], lines: str, set_up_by: str | None = None) -> Recipe:
    values = ", ".join(f"{name}={value}" for name, value in settings.items())
    return Recipe(f"# This needs {values}.\n{lines}", settings, set_up_by)


def _ram_section(name: str, content: str, bank: str) -> str:
    return _SECTION.format(
        name=name, kind=" (NOLOAD)", content=content, bank=bank, place="RAM_SECTIONS"
    )


def _file_names(object_name: str) -> list[str]:
    return [posixpath.basename(part) for part in split_member(object_name) if part]


def _name(bank: str, object_name: str, section: str = "") -> str:
    words = " ".join(("memreport", bank, *_file_names(object_name), section))
    return "_".join(re.findall(r"\w+", words, re.A))


def _wildcard(name: str) -> str:
    return re.sub(r"[^\w.]", "?", name, flags=re.A)


def _pattern(object_name: str) -> str:
    return "*" + ":".join(map(_wildcard, _file_names(object_name)))


def _inputs(object_name: str, sections: Sequence[str]) -> str:
    return f"{_pattern(object_name)}({' '.join(map(_wildcard, sections))})"
