"""Keeping the place of a copy of the sources out of the image, where `__FILE__` would put it."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...base.files import read_optional, write_atomic
from ...builds.layout import images_of_build
from ...readers.elf import read_elf

_MAP = re.compile(r'-f(?:macro|file)-prefix-map=([^="]+)=([^\s"\\]*)')
_TAKES_IT = (
    "$<OR:$<COMPILE_LANG_AND_ID:C,GNU,Clang>,$<COMPILE_LANG_AND_ID:CXX,GNU,Clang>>,"
    "$<VERSION_GREATER_EQUAL:$<C_COMPILER_VERSION>,$<IF:$<C_COMPILER_ID:GNU>,8,10>>"
)


def _maps_in(build_dir: Path) -> list[tuple[str, str]]:
    folders = (files.build_dir for files in images_of_build(build_dir) if files.build_dir)
    text = read_optional(next(folders, build_dir) / "compile_commands.json")
    return list(dict.fromkeys(_MAP.findall(text)))


def _flags(maps: Sequence[tuple[str, str]], copies: Mapping[Path, Path]) -> list[str]:
    """Each copy is spelt as the user's build spells its original. The build's own flags come
    later, and win."""
    flags = []
    for copy, original in copies.items():
        spelt = original.as_posix()
        old, new = next((m for m in reversed(maps) if spelt.startswith(m[0])), ("", ""))
        flags.append(f"-fmacro-prefix-map={copy.as_posix()}={new}{spelt.removeprefix(old)}")
    return flags


def for_zephyr(theirs: Path, copies: Mapping[Path, Path], arguments: Sequence[str]) -> list[str]:
    """What to add to the arguments of `west build`. `copies` gives each folder's original."""
    if not (maps := _maps_in(theirs)):  # The compiler may not know the flag.
        return []
    name = "-DEXTRA_CPPFLAGS="
    given = [word.removeprefix(name) for word in arguments if word.startswith(name)]
    own = given[-1] if given else os.environ.get("EXTRA_CPPFLAGS", "")
    flags = _flags(maps, copies)
    return [name + (";".join((own, *flags)) if ";" in own else f"{own} {shlex.join(flags)}")]


def for_cmake(theirs: Path, copies: Mapping[Path, Path], script: Path, own: str | None) -> str:
    """The argument for CMake, which needs the file `script`. `own` is the user's own script."""
    flags = _flags(_maps_in(theirs), copies)
    lines = [f"add_compile_options([==[$<$<AND:{_TAKES_IT}>:{flag}>]==])\n" for flag in flags]
    write_atomic(script, [*lines, *([f"include([==[{own}]==])\n"] if own else [])])
    return f"-DCMAKE_PROJECT_INCLUDE={script.as_posix()}"


def is_in_an_image(folder: Path, build_dir: Path) -> bool:
    """Whether the path of a folder takes up room in one of a build's images."""
    elves = (read_elf(files.elf) for files in images_of_build(build_dir) if files.elf)
    path = os.fsencode(folder.as_posix())
    return any(path in elf.content(s) for elf in elves for s in elf.sections if s.allocated)
