"""Whether a build ran to its end, when its ELF files are gone and only the maps can tell.

A failed link removes its ELF too, and leaves an earlier build's final map beside its own.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from ..base.files import read_optional
from ..base.patterns import lazy_pattern
from .failure import mtime

ONE_LINK = 2 * 10**9
"""A link's ELF and maps are written within this many nanoseconds."""

_OUTPUT = lazy_pattern(r"^OUTPUT\((.*) (\S+)\)$", re.M)
_MEMORY = lazy_pattern(r"^(?!IDT_LIST)(\w+) +(0x[0-9a-f]+) +(0x[0-9a-f]+)(?: +[!a-z]+)?$", re.M)
# An input section of one of the build's own libraries. The objects that each stage generates are
# in no archive, and the toolchain's archives have absolute paths.
_INPUT = lazy_pattern(
    r"^ (\.(?:text|rodata|data|bss|noinit)\S*)\s+0x[0-9a-f]+ +(0x[0-9a-f]+) "
    r"(?![/\\]|\w:|\.\.|.*isr_tables)(.*\.a\(.*\))$",
    re.M,
)
# These change an instruction's length with its address, which differs between the stages.
_RELAXING = lazy_pattern(r"riscv|xtensa")
# LTO's objects have random names, and lld has a table of its own. Both list only what was kept.
_LTO_INPUT = lazy_pattern(
    r"^ (\.(?:text|rodata|data|bss|noinit)\S*)\s+0x[0-9a-f]+ +(0x[0-9a-f]+) .*\.ltrans\d*\.o$",
    re.M,
)
_LLD_INPUT = lazy_pattern(
    r"^ *[0-9a-f]+ +[0-9a-f]+ +([0-9a-f]+) +\d+ +"
    r"(?!.*isr_tables).*(?:\.a\(.*\)|lto\S*\.o|lto\.tmp):"
    r"\((\.(?:text|rodata|data|bss|noinit)[^)]*)\)$",
    re.M,
)
_RENUMBERED = lazy_pattern(r"\.(?:lto_priv\.|llvm\.)?\d+")
_LOGGED = lazy_pattern(r"^\d+\t\d+\t(\d+)\t([^\t]+)\t", re.M)
_MERGED = lazy_pattern(r"\.(?:str|cst)\d")


def unfinished_stage(maps: Mapping[str, Path], final_map: Path, *, timed: bool) -> str | None:
    """The stage at which the latest build stopped, or None if it led to `final_map`, which Zephyr
    copies from the last stage's map. `timed` says that the files' times are the build's own."""
    if timed and (later := [s for s in maps if mtime(maps[s]) > mtime(final_map) + ONE_LINK]):
        return max(reversed(later), key=lambda stage: mtime(maps[stage]))
    final = read_optional(final_map)
    output = _OUTPUT.search(final)
    relaxed = bool(_RELAXING.search(output[2]) if output else ".riscv.attributes" in final)
    final_inputs = _inputs(final, relaxed)
    final_kept = _kept(final, relaxed)
    stopped, latest = None, final_inputs
    for stage, path in maps.items():
        text = read_optional(path)
        if text == final:
            continue
        inputs, own = _inputs(text, relaxed), _OUTPUT.search(text)
        if stopped and inputs != latest:
            break  # Left by a build before the one that stopped.
        is_last = stage == "zephyr_final" or (own and output and own[1] == output[1])
        if is_last or inputs != final_inputs or not _kept(text, relaxed) <= final_kept:
            stopped, latest = stage, inputs
    return stopped


def compiled_since(build_dir: Path, elf_name: str, final_map: Path) -> bool:
    """Whether Ninja's log has an input of the last good link that is newer than that link. The
    log keeps the build's own times, and has only commands that succeeded."""
    log = read_optional(build_dir / ".ninja_log")
    times = {output: int(time) for time, output in _LOGGED.findall(log)}
    linked = times.get(f"zephyr/{elf_name}")
    later = [
        output
        for output, time in times.items()
        if linked and time > linked and output.endswith((".obj", ".a"))
    ]
    final = read_optional(final_map) if later else ""
    return any(output in final for output in later)


def _kept(text: str, relaxed: bool) -> set[tuple[str, str]]:
    """The sections of a link with LTO or lld. A later stage keeps all that an earlier one does."""
    sections = _LTO_INPUT.findall(text) if ".ltrans" in text else []
    if text.lstrip().startswith("VMA"):
        sections = [(name, size) for size, name in _LLD_INPUT.findall(text)]
    return {
        (_RENUMBERED.sub("", name), "" if relaxed and name.startswith(".text") else size)
        for name, size in sections
        if not _MERGED.search(name) and int(size, 16)
    }


def _inputs(text: str, relaxed: bool) -> set[tuple[str, ...]]:
    """What every stage of one build is given alike: the memories, and the input sections, whether
    the link kept them or not."""
    sections = {
        (name, "" if relaxed and name.startswith(".text") else size, member)
        for name, size, member in _INPUT.findall(text)
        if not _MERGED.search(name) and int(size, 16)
    }
    # Below the memories' last row, Zephyr's output sections look like them, and can move.
    return {*sections, *_MEMORY.findall(text.partition("\n*default*")[0])}
