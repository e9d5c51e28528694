"""Where CMake files write while they configure, worked out without running them.

Nearly every branch is taken, so a variable has all the values that it may have.
"""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ...base.files import read_optional
from ...readers.cmake_language import Command, parse_cmake, words_of
from .writes import changes_a_repository, destinations, real

_UNKNOWN = "*"
_MOST_VALUES = 16
_MOST_DEPTH = 20
_REFERENCE = re.compile(r"\$(ENV|CACHE)?\{([^${}]*)}|\$<[^<>]*>")
_OF_THE_APPLICATION = (
    "CMAKE_SOURCE_DIR",
    "PROJECT_SOURCE_DIR",
    "APPLICATION_SOURCE_DIR",
    "APP_DIR",
)
_WRITES_ITS_SECOND = ("configure_file", "configure_package_config_file")
_KEYWORD = re.compile(r"COMMAND\w*|WORKING_DIRECTORY|TIMEOUT|(RESULTS?|INPUT|OUTPUT|ERROR)_\w+")
_ZEPHYRS_IF = re.compile(r"(add_subdirectory|include)_ifn?def")
_READS_ONLY = re.compile(r"git|date|uname|whoami", re.I)
_ASKS_GIT_FOR_A_FOLDER = re.compile(r"--(show-toplevel|git-path|(absolute-)?git-(common-)?dir)")
_parse = lru_cache(maxsize=512)(parse_cmake)


class WrittenPath(NamedTuple):
    pattern: str
    """An absolute path, with `*` for each part that is not known."""
    script: Path
    only_made: bool = False
    """It is a folder, which is left alone if it is there."""

    @property
    def path(self) -> Path:
        """As far as it is known."""
        known, unknown, _ = self.pattern.partition(_UNKNOWN)
        return real(os.path.dirname(known) if unknown else known)

    def exists(self) -> bool:
        pattern = _UNKNOWN.join(map(glob.escape, self.pattern.split(_UNKNOWN)))
        return any(glob.iglob(pattern))


class CMakeWrites:
    """`settings` are the cache's values, and `env` is the environment."""

    def __init__(
        self, application: Path, settings: Mapping[str, str], env: Mapping[str, str]
    ) -> None:
        self._application, self._settings, self._env = application, settings, env
        self._values = ChainMap({name: [value] for name, value in settings.items()})
        self._values.update({name: [application.as_posix()] for name in _OF_THE_APPLICATION})
        self._functions: dict[str, Command] = {}
        self._open: list[object] = []
        self._seen: set[Path] = set()
        self._script = self._folder = application
        self.places: list[WrittenPath] = []
        self.operands: set[Path] = set()
        """The paths that are handed to programs, which may read or write them."""
        self.may_write_anywhere = False
        """Whether a program is run that may change the application or its repository."""

    def read(self, scripts: Iterable[Path]) -> CMakeWrites:
        """Read the application's CMakeLists.txt, and then those scripts that it did not lead to."""
        self._include(self._application / "CMakeLists.txt", self._application, surely=True)
        for script in sorted(scripts, key=lambda s: (len(s.parts), s.name != "CMakeLists.txt", s)):
            if real(script) not in self._seen:
                with self._scope():
                    self._include(script, script.parent, surely=True)
        return self

    @contextlib.contextmanager
    def _scope(self) -> Iterator[None]:
        self._values = self._values.new_child()
        yield
        self._values = self._values.parents

    def _include(self, script: Path, folder: Path, *, surely: bool) -> None:
        before = self._script, self._folder
        self._script, self._folder = script, folder
        self._seen.add(real(script))
        here = {"CMAKE_CURRENT_LIST_DIR": script.parent, "CMAKE_CURRENT_SOURCE_DIR": folder}
        bound = {name: [path.as_posix()] for name, path in here.items()}
        self._enter(real(script), _parse(read_optional(script)), bound, surely=surely)
        self._script, self._folder = before

    def _enter(
        self, key: object, body: Sequence[Command], bound: dict[str, list[str]], *, surely: bool
    ) -> None:
        if key in self._open or len(self._open) > _MOST_DEPTH:
            return
        hidden = {name: self._values.get(name, []) for name in bound}
        self._open.append(key)
        self._values.update(bound)
        self._run(body, surely)
        self._values.update(hidden)
        self._open.pop()

    def _expand(self, word: str) -> list[str]:
        texts = [word]
        for _ in range(_MOST_VALUES):
            if not any(map(_REFERENCE.search, texts)):
                break
            texts = [new for text in texts for new in self._expand_first(text)][:_MOST_VALUES]
        return [part for text in texts for part in _REFERENCE.sub(_UNKNOWN, text).split(";")]

    def _expand_first(self, text: str) -> list[str]:
        if not (match := _REFERENCE.search(text)):
            return [text]
        values = [self._env.get(match[2], "")] if match[1] == "ENV" else self._values.get(match[2])
        if values and text.startswith(f"{match[0]}/"):  # An empty folder is not meant as the root.
            values = [value or _UNKNOWN for value in values]
        return [text[: match.start()] + v + text[match.end() :] for v in values or [_UNKNOWN]]

    def _all(self, words: Iterable[str]) -> list[str]:
        return [text for word in words for text in self._expand(word)]

    def _paths(self, words: Iterable[str], base: Path | None) -> list[str]:
        """Without a base, a relative path lies in the build directory."""
        return [
            os.path.join(base or "", text)
            for text in self._all(words)
            if os.path.isabs(text) or (base and text and not text.startswith(_UNKNOWN))
        ]

    def _write(self, words: Iterable[str], base: Path | None, *, only_made: bool = False) -> None:
        self.places += (
            WrittenPath(path, self._script, only_made) for path in self._paths(words, base)
        )

    def _set(self, name: str, values: Sequence[str], surely: bool) -> None:
        for variable in self._expand(name):
            earlier = [] if surely else self._values.get(variable, [])
            self._values[variable] = list(dict.fromkeys((*values, *earlier)))[:_MOST_VALUES]

    def _set_outside(self, name: str, values: Sequence[str], scope: int) -> None:
        """`scope` is 1 for the caller's variable, and -1 for the cache's."""
        outer = self._values.maps[min(scope, len(self._values.maps) - 1)]
        for variable in self._expand(name):
            outer[variable] = [*values, *outer.get(variable, [])][:_MOST_VALUES]

    def _run(self, commands: Iterable[Command], surely: bool) -> None:
        for command in commands:
            name = command.name
            words = words_of(command.arguments)
            first, *rest = [word.strip('"') for word in words] or [""]
            if _ZEPHYRS_IF.fullmatch(name):
                self._run([Command(name.rpartition("_")[0], " ".join(words[1:]), [])], surely=False)
            elif name in ("function", "macro"):
                self._functions[first.lower()] = command
                with self._scope(), self._scope():  # Its caller may be one that is not read.
                    self._call(first.lower(), [])
            elif name == "foreach":
                items = self._all(f"${{{w}}}" if "LISTS" in rest else w for w in rest)
                bound = {first: [_UNKNOWN] if "RANGE" in rest else items[:_MOST_VALUES]}
                self._enter(id(command), command.body, bound, surely=False)
            elif command.body:
                if not (first == "NOT" and self._holds(rest)):
                    self._run(command.body, surely=False)
            elif name == "include":
                modules = self._paths(["${CMAKE_MODULE_PATH}"], None)
                names = (first, *(f"{folder}/{first}.cmake" for folder in modules))
                for script in map(Path, self._paths(names, self._folder)):
                    self._include(script, self._folder, surely=surely)
            elif name == "add_subdirectory":
                for folder in map(Path, self._paths([first], self._folder)):
                    with self._scope():
                        self._include(folder / "CMakeLists.txt", folder, surely=True)
            elif name in self._functions:
                self._call(name, [first, *rest])
            elif name == "execute_process":
                self._execute([first, *rest])
            else:
                self._note_writes(name, first, rest)
                self._note_values(name, first, rest, surely)

    def _holds(self, condition: Sequence[str]) -> bool:
        """Only for the tests that guard a default value or a download."""
        match condition:
            case ["EXISTS", path]:
                return all(os.path.isabs(p) and os.path.exists(p) for p in self._expand(path))
            case ["DEFINED", name] | [name]:
                return os.path.isabs(self._settings.get(name, ""))
        return False

    def _call(self, name: str, arguments: Sequence[str]) -> None:
        kind, signature, body = self._functions[name]
        parameters = words_of(signature)[1:]
        given = [self._expand(word) for word in arguments]
        bound: dict[str, list[str]] = {parameter: [] for parameter in parameters}
        bound |= zip(parameters, given, strict=False)
        bound |= {f"ARGV{number}": values for number, values in enumerate(given)}
        bound["ARGN"] = self._all(arguments[len(parameters) :])
        with self._scope() if kind == "function" else contextlib.nullcontext():
            self._enter(name, body, bound, surely=kind == "function")

    def _note_values(self, name: str, first: str, rest: list[str], surely: bool) -> None:
        match [name, first, *rest]:
            case ["set", variable, value, "CACHE", *more]:
                if variable not in self._settings or "FORCE" in more:
                    self._set_outside(variable, self._expand(value), -1)
            case ["set", variable, *values, "PARENT_SCOPE"]:
                self._set_outside(variable, self._all(values), 1)
            case ["set", variable, *values]:
                self._set(variable, self._all(values), surely)
            case ["project", project, *_]:
                for variable in (f"{project}_SOURCE_DIR", "PROJECT_SOURCE_DIR"):
                    self._set(variable, [self._folder.as_posix()], surely)
            case ["list", "APPEND", variable, *values]:
                self._set(variable, self._all(values), surely=False)
            case ["get_filename_component", variable, path, "DIRECTORY" | "PATH", *_]:
                self._set(variable, [os.path.dirname(p) for p in self._expand(path)], surely)
            case ["get_filename_component", variable, path, "ABSOLUTE" | "REALPATH"] | [
                "file",
                "REAL_PATH" | "TO_CMAKE_PATH",
                path,
                variable,
            ]:
                self._set(variable, self._paths([path], self._folder), surely)
            case [_, variable, *_] if name.startswith("get_"):
                self._set(variable, [_UNKNOWN], surely)
            case ["cmake_path", "SET", variable, *_, path]:
                self._set(variable, self._expand(path), surely)
            case ["cmake_path", "APPEND", variable, *parts, "OUTPUT_VARIABLE", output]:
                self._set(output, self._expand("/".join((f"${{{variable}}}", *parts))), surely)
            case ["cmake_path" | "string", "APPEND", variable, *parts]:
                joint = "/" if name == "cmake_path" else ""
                self._set(variable, self._expand(joint.join((f"${{{variable}}}", *parts))), surely)
            case ["string", "CONCAT", variable, *parts]:
                self._set(variable, self._expand("".join(parts)), surely)

    def _note_writes(self, name: str, first: str, rest: list[str]) -> None:
        if name in _WRITES_ITS_SECOND:
            self._write(rest[:1], None)
        if name != "file":
            return
        if first in ("WRITE", "APPEND"):
            self._write(rest[:1], self._folder)
        elif first in ("TOUCH", "REMOVE", "REMOVE_RECURSE", "MAKE_DIRECTORY"):
            self._write(rest, self._folder, only_made=first == "MAKE_DIRECTORY")
        elif first in ("COPY_FILE", "RENAME", "DOWNLOAD", "CREATE_LINK"):
            self._write(rest[first != "RENAME" : 2], self._folder)
        else:
            self._write(_after(rest, "OUTPUT", "DESTINATION"), None)

    def _execute(self, words: list[str]) -> None:
        folders = self._paths(_after(words, "WORKING_DIRECTORY"), None)
        base = Path(folders[0]) if folders else None
        self._write(_after(words, "OUTPUT_FILE", "ERROR_FILE"), base)
        for start in (n + 1 for n, word in enumerate(words[:-1]) if word == "COMMAND"):
            ends = (n for n in range(start + 1, len(words)) if _KEYWORD.fullmatch(words[n]))
            command = words[start : next(ends, None)]
            only_made = bool({"mkdir", "make_directory"}.intersection(command[:3]))
            self._write(destinations(command), base, only_made=only_made)
            if changes_a_repository(command):
                self.may_write_anywhere = True
            elif not _READS_ONLY.search(command[0]):
                self.may_write_anywhere |= real(self._script).is_relative_to(self._application)
                values = (word.rpartition("=")[2] for word in command[1:])
                self.operands.update(map(real, (*self._paths(values, None), *folders)))
        names_a_folder = any(map(_ASKS_GIT_FOR_A_FOLDER.fullmatch, words))
        answer = self._application.as_posix() if names_a_folder else _UNKNOWN
        for variable in _after(words, "OUTPUT_VARIABLE"):
            self._set(variable, [answer], surely=False)


def _after(words: Sequence[str], *keywords: str) -> list[str]:
    return [word for before, word in pairwise(words) if before in keywords]
