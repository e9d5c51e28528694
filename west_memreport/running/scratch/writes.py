"""Which files a configured build writes outside its own directory, as far as its rules say."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from ...base.files import read_optional
from ...base.text import decode
from ...builds.failure import mtime
from ...builds.layout import images_of_build
from ...builds.zephyr_folders import read_domains
from ...readers.cmake_cache import read_cmake_cache

_WORD = re.compile(r"""&&|\|\||[;|]|>>?|(?:"[^"]*"|'[^']*'|\\ |[^\s;|>"'])+""")
_NINJA_OUTPUTS = re.compile(r"^build ((?:\$.|[^:$\n])+): (?!phony|RERUN_CMAKE)", re.M)
_MAKE_OUTPUT = re.compile(r"^([^\s#.](?:\\ |\S)*|\.\./\S+):(?: |$)", re.M)
_MAKE_DEFAULT = re.compile(r"^(?:\S*/)?all: (\S+\.dir)/all$", re.M)
_OUTPUT_FLAG = re.compile(
    r">>?|-o|-MF|-Map|--out(?:put|file)?(?:[-_](?:file|dir))?|--dest(?:ination)?"
)
_JOINED_OUTPUT = re.compile(r"(?:^|,)--?(?:Map|out(?:put|file)?(?:[-_](?:file|dir))?)[=,]([^,]+)")
_WRITES_ITS_LAST = re.compile(r"cp|mv|ln|install|tee|\S*objcopy|copy\w*|rename|create_\w+link")
_WRITES_EACH = re.compile(r"touch|rm|remove\w*|mkdir|make_directory")
_GIT = re.compile(r"(.*[/\\])?git(\.exe)?|\$\{GIT(_\w+)?}", re.I)
_GIT_QUESTION = re.compile(
    r"describe|rev-parse|rev-list|log|show|status|diff(-\w+)?|ls-\w+|name-rev|merge-base|cat-file"
    r"|show-ref|for-each-ref|--version|--get[-\w]*|get-url|--list|--show-current|--points-at"
)


def real(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(path))


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


class Writes:
    """No path here leads through a link."""

    def __init__(self, build_dir: Path) -> None:
        self._top = real(build_dir)
        self._folders = [self._top, *(self._top / name for name in read_domains(build_dir))]

    @cached_property
    def _commands(self) -> list[tuple[Path, list[str]]]:
        """Those of the default target, each with the folder where it runs."""
        return [
            command
            for folder in self._folders
            for line in _command_lines(folder)
            for command in _split(line, folder)
        ]

    @cached_property
    def declared(self) -> set[Path]:
        """The outputs of the rules, and the destinations of commands that are well known."""
        # Making a link, as Zephyr does to each folder of headers, writes nothing behind it.
        made = {folder / name for folder in self._folders for name in _rule_outputs(folder)}
        paths = {real(path.parent) / path.name for path in made}
        for where, words in self._commands:
            for path in (where / word for word in destinations(words)):
                paths.add(real(path.parent) / path.name if _makes_link(words) else real(path))
        return {path for path in paths if not path.is_char_device()}

    @cached_property
    def likely(self) -> set[Path]:
        """Also what any command names and has changed since the link, as a script's output has."""
        images = images_of_build(self._top)
        own = {real(path) for files in images for path in (files.elf, files.map) if path}
        linked = min(map(mtime, own), default=0)
        named = {
            where / word.rpartition("=")[2]
            for where, words in self._commands
            if linked and "-c" not in words
            for word in words[1:]
        }
        return self.declared | own | {real(path) for path in named if has_changed(path, linked)}

    @property
    def changes_a_repository(self) -> bool:
        return any(changes_a_repository(words) for _, words in self._commands)


def changes_a_repository(words: Sequence[str]) -> bool:
    """Whether a command is git's, and is not known to only ask."""
    return bool(_GIT.fullmatch(words[0])) and not any(map(_GIT_QUESTION.fullmatch, words[1:]))


def _makes_link(words: Sequence[str]) -> bool:
    return words[0] == "ln" or "create_symlink" in words[:3]


def has_changed(path: Path, since: int) -> bool:
    if not os.path.isdir(path):
        return os.path.isfile(path) and mtime(path) >= since
    return not (path / "CMakeLists.txt").exists() and any(
        mtime(file) >= since for file in path.glob("*") if file.is_file()
    )


def _make_files(folder: Path, name: str) -> Iterator[str]:
    for target in set(_MAKE_DEFAULT.findall(read_optional(folder / "CMakeFiles/Makefile2"))):
        yield read_optional(folder / target / name)


def _command_lines(folder: Path) -> Iterator[str]:
    ninja = read_cmake_cache(folder).get("CMAKE_MAKE_PROGRAM")
    if ninja and (folder / "build.ninja").is_file():
        command = [ninja, "-t", "commands"]
        done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
        yield from decode(done.stdout).splitlines()
    for text in _make_files(folder, "build.make"):
        yield from (line.lstrip("\t@") for line in text.splitlines() if line[:1] == "\t")
    for text in _make_files(folder, "link.txt"):
        yield from text.splitlines()


def ninja_words(text: str) -> list[str]:
    return [re.sub(r"\$(.)", r"\1", word) for word in re.findall(r"(?:\$.|\S)+", text)]


def _rule_outputs(folder: Path) -> Iterator[str]:
    for outputs in _NINJA_OUTPUTS.findall(read_optional(folder / "build.ninja")):
        yield from ninja_words(outputs.partition(" | ")[0])
    for text in _make_files(folder, "build.make"):
        yield from (name.replace("\\ ", " ") for name in _MAKE_OUTPUT.findall(text))


def _split(line: str, folder: Path) -> Iterator[tuple[Path, list[str]]]:
    words: list[str] = []
    line = re.sub(r'^\S*cmd\.exe /C "(.*)"$', r"\1", line)
    for word in (*_WORD.findall(line), ";"):
        if word not in ("&&", "||", ";", "|"):
            words.append(re.sub(r"""["']|\\(?= )""", "", word))
        elif words:
            if words[0] == "cd":
                folder = folder / words[-1]
            else:
                yield folder, words
            words = []


def destinations(words: Sequence[str]) -> Iterator[str]:
    for before, word in pairwise(words):
        if _OUTPUT_FLAG.fullmatch(before):
            yield word
        yield from _JOINED_OUTPUT.findall(word)
    tool, *rest = words[2:] if words[1:2] == ["-E"] and words[2:] else words
    tool = re.split(r"[/\\]", tool)[-1].removesuffix(".exe")
    operands = [word for word in rest if not word.startswith(("-", ">"))]
    if _WRITES_ITS_LAST.fullmatch(tool):
        yield from operands[-1:]
    elif _WRITES_EACH.fullmatch(tool):
        yield from operands
