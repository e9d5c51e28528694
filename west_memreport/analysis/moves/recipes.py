"""The lines that make a move."""

from __future__ import annotations

import posixpath
import re

from ...readers.objects import split_member

RELOCATION, CAN_RELOCATE = "CONFIG_CODE_DATA_RELOCATION", "CONFIG_ARCH_HAS_CODE_DATA_RELOCATION"

# Zephyr's relocation cannot name a stack's section, because that name has quotes in it. This
# section comes before the one that would take the stacks, and leaves the address as it found it.
_SNIPPET = """\
file(CONFIGURE OUTPUT {name}.ld CONTENT [[
{name}_dot = .;
.{name} (NOLOAD) : {{ {pattern}(.noinit.*) }} > {bank}
. = {name}_dot;
]])
zephyr_linker_sources(RAM_SECTIONS ${{CMAKE_CURRENT_BINARY_DIR}}/{name}.ld)"""


def quoted(text: str) -> str:
    """For use within CMake's quotes."""
    return re.sub(r'["$\\]', r"\\\g<0>", text)


def relocation(file: str, kind: str, section: str | None, bank: str) -> str:
    """Without a `section`, all the file's variables of that kind."""
    only = ' FILTER "^{}$"'.format(re.sub(r"\W", ".", section)) if section else ""
    flags = "NOKEEP NOCOPY" if kind == "rodata" else "NOKEEP"
    return (
        f"# This needs {RELOCATION}=y.\n"
        f'zephyr_code_relocate(FILES "{file}"{only} LOCATION {bank}_{kind.upper()} {flags})'
    )


def linker_snippet(object_name: str, bank: str) -> str:
    """For the stacks, heaps and pools of one object file, which nothing clears or fills."""
    archive, member = split_member(object_name)
    parts = [posixpath.basename(part) for part in (archive, member) if part]
    pattern = "*" + ":".join(re.sub(r"[^\w.]", "?", part) for part in parts)
    name = re.sub(r"\W+", "_", f"{bank}_{'_'.join(parts)}").lower()
    return _SNIPPET.format(name=name, pattern=pattern, bank=bank)


def attribute(variable: str, bank: str) -> str:
    return f"In the source, add this to the definition of {variable}: Z_GENERIC_SECTION({bank})"
