"""The conditions under which CMake files add each source file to a build.

The files are read, never run. The walk takes the branches that the build's options took, and both
branches of any other condition. It only explains files that are known to have been compiled, so a
branch too many does little harm.
"""

from __future__ import annotations

import posixpath
import re
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable, Mapping, MutableMapping

from .cmake_language import Command, parse_cmake, words_of
from .conditions import Condition, all_of, holds, parse
from .wildcards import matches

Guard = tuple[Condition, ...]
"""Conditions that all hold, outermost first."""
_Value = tuple[str, Guard]
"""A list's element, and the conditions under which it was put there."""
_Variables = MutableMapping[str, list[_Value]]

_UNKNOWN = "\0"
"""Stands for a variable whose value is not known."""
_SOURCE = re.compile(r"\.(?:c|cc|cpp|cxx|c\+\+|C|s|S|asm)\b")
_REFERENCE = re.compile(r"\$(ENV|CACHE)?\{([^${}]*)\}")
_INDIRECT = re.compile(r"\$\{(\w*(?:\$\{\w+\}\w*)?)\}")
_IF_OPTION = re.compile(r"\$<\$<BOOL:\$\{(CONFIG_\w+)\}>:([^<>]+)>")
_NAMES_ONLY = re.compile(
    "propert|relocate|message|custom_|configure_file|compile_|include_dir|generate_|get_filename"
    "|^(string|execute_process|try_compile|cmake_\\w+|install|assert\\w*)$"
)
"""Commands that can name a source file without adding it."""
_OPERATORS = {
    "NOT": "!", "AND": "&&", "OR": "||", "EQUAL": "==", "STREQUAL": "==", "LESS": "<",
    "GREATER": ">", "LESS_EQUAL": "<=", "GREATER_EQUAL": ">=", "MATCHES": "?", "IN_LIST": "?",
}  # fmt: skip
_FILE_TESTS = ("EXISTS", "TARGET", "COMMAND", "POLICY", "IS_DIRECTORY", "IS_ABSOLUTE", "TEST")
_MAX_DEPTH, _MAX_COMMANDS, _MAX_VALUES, _MAX_WORD = 60, 100_000, 5000, 4096


class SourceWalk:
    """Walks CMake directories and collects `ways`: for each compiled file, the guard of each
    command that adds it."""

    def __init__(
        self,
        compiled: Iterable[str],
        config: Mapping[str, str],
        variables: Mapping[str, str],
        read: Callable[[str], str],
    ) -> None:
        self.ways: dict[str, list[Guard]] = defaultdict(list)
        self.directories: dict[str, Guard] = {}
        self._guessed: dict[str, list[Guard]] = defaultdict(list)
        self._compiled = set(compiled)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in sorted(self._compiled):
            self._by_name[posixpath.basename(path)].append(path)
        self._config, self._given, self._read = config, variables, read
        self._functions: dict[str, Command] = {}
        self._including: list[str] = []
        self._parsed: dict[str, list[Command]] = {}
        self._named: set[str] | None = None
        self._depth = self._commands = 0

    def enter(
        self, directory: str, guard: Guard = (), outer: _Variables | None = None, **variables: str
    ) -> None:
        """Walk a directory's CMakeLists.txt, as `add_subdirectory` does."""
        if directory in self.directories or not (text := self._read(f"{directory}/CMakeLists.txt")):
            return
        self.directories[directory] = guard
        variables |= dict.fromkeys(
            ("CMAKE_CURRENT_SOURCE_DIR", "CMAKE_CURRENT_LIST_DIR"), directory
        )
        own: _Variables = {name: [(value, ())] for name, value in variables.items()}
        if directory not in self._parsed:
            self._parsed[directory] = parse_cmake(text)
        self._run(self._parsed[directory], guard, ChainMap(own, {} if outer is None else outer))

    def is_entered(self, directory: str, values: Mapping[str, str]) -> bool:
        """Whether a directory that was walked would be with other values."""
        return holds(all_of(self.directories[directory]), values) is not False

    def named_in(self, directory: str, values: Mapping[str, str]) -> set[str]:
        """The files that a directory would add with other values, whether compiled or not, with
        those of the directories below it that have not been walked."""
        walk = SourceWalk((), values, self._given, self._read)
        walk.directories = {d: guard for d, guard in self.directories.items() if d != directory}
        walk._named, walk._parsed = set(), self._parsed
        walk.enter(directory)
        return walk._named

    def finish(self) -> dict[str, Condition]:
        """Each explained file's condition. A directory that was added through an unknown
        variable is walked last, under the guard of the directory above it."""
        for path in sorted(self._compiled - self.ways.keys()):
            above: list[str] = []
            while (path := posixpath.dirname(path)) not in self.directories and path not in above:
                above.append(path)
            guard = self.directories.get(path)
            if guard is None:
                continue
            for directory in reversed(above):
                self.enter(directory, guard)
                guard = self.directories.get(directory, guard)
        conditions = {}
        for path, guards in (self._guessed | self.ways).items():
            ways = [all_of(guard) for guard in dict.fromkeys(guards)]
            conditions[path] = ("or", *ways) if len(ways) > 1 else ways[0]
        return conditions

    def _run(self, commands: list[Command], guard: Guard, scope: _Variables) -> Condition:
        """Returns the condition under which the commands did not `return()`."""
        if self._depth >= _MAX_DEPTH:
            return True
        self._depth += 1
        start = len(guard)
        earlier: Guard = ()  # that no earlier branch of this `if` was taken
        for command in commands:
            self._commands += 1
            name = command.name
            if name == "return" or self._commands > _MAX_COMMANDS:
                guard += (False,)
                break
            if name in ("if", "elseif", "else"):
                earlier = () if name == "if" else earlier
                test = self._test(command.arguments, scope) if name != "else" else True
                branch = (*earlier, test)
                earlier += (("not", test),)
                if holds(all_of(branch), self._config) is False:
                    goes_on: Condition = not any(c.name == "return" for c in command.body)
                else:
                    goes_on = self._run(command.body, guard + _decisive(branch), scope)
                if goes_on is not True:
                    skipped = ("not", all_of(branch))
                    guard += (skipped if goes_on is False else ("or", skipped, goes_on),)
                    if holds(guard[-1], self._config) is False:
                        break
            elif name in ("function", "macro"):
                self._functions["".join(command.arguments.split()[:1]).lower()] = command
            elif name == "foreach":
                self._loop(command, guard, scope)
            elif name == "while":
                self._run(command.body, guard, scope)
            else:
                self._command(name, command.arguments, guard, scope)
        self._depth -= 1
        return all_of(guard[start:])

    def _command(self, name: str, arguments: str, guard: Guard, scope: _Variables) -> None:
        if name.endswith(("_ifdef", "_ifndef")):
            name, _, kind = name.rpartition("_")
            toggle, arguments = [*arguments.split(None, 1), "", ""][:2]
            toggle = self._text(toggle, scope) if "$" in toggle else toggle
            test: Condition = toggle if toggle.startswith("CONFIG_") else None
            test = test if kind == "ifdef" else ("not", test)
            if holds(test, self._config) is False:
                return
            guard += _decisive((test,))
        if name in ("set", "list", "file", "add_subdirectory", "include"):
            if values := self._values(arguments, scope):
                getattr(self, f"_{name}")(values, guard, scope)
        elif name in self._functions:
            self._call(self._functions[name], self._values(arguments, scope), guard, scope)
        elif ("${" in arguments or _SOURCE.search(arguments)) and not _NAMES_ONLY.search(name):
            self._add(self._values(arguments, scope), guard, scope)

    def _add(self, values: list[_Value], guard: Guard, scope: _Variables) -> None:
        for word, own in values:
            if self._named is not None and _SOURCE.search(word) and _UNKNOWN not in word:
                self._named.add(self._path(word, scope))
            candidates = self._by_name.get(word.rpartition("/")[2])
            if not candidates:
                continue
            way = guard + tuple(term for term in own if term not in guard)
            if _UNKNOWN in word:
                tail = word.rpartition(_UNKNOWN)[2]
                alike = [path for path in candidates if path.endswith(tail)]
                if len(alike) == 1:
                    self._guessed[alike[0]].append(way)
            elif (path := self._path(word, scope)) in self._compiled:
                self.ways[path].append(way)

    def _set(self, values: list[_Value], guard: Guard, scope: _Variables) -> None:
        words = [word for word, _ in values]
        end = words.index("CACHE") if "CACHE" in words else len(words)
        if words[-1] == "PARENT_SCOPE" and isinstance(scope, ChainMap):
            scope, end = scope.maps[1], end - 1
        if "CACHE" not in words or words[0] not in self._given:
            scope[words[0]] = _guarded(values[1:end], guard)

    def _list(self, values: list[_Value], guard: Guard, scope: _Variables) -> None:
        if len(values) > 2 and values[0][0] in ("APPEND", "PREPEND", "INSERT"):
            name = values[1][0]
            scope[name] = (scope.get(name, []) + _guarded(values[2:], guard))[:_MAX_VALUES]

    def _file(self, values: list[_Value], guard: Guard, scope: _Variables) -> None:
        if len(values) < 3 or values[0][0] not in ("GLOB", "GLOB_RECURSE"):
            return
        patterns = [self._path(word, scope) for word, _ in values[2:] if "." in word]
        scope[values[1][0]] = [
            (path, guard)
            for pattern in patterns
            if _SOURCE.search(pattern) or pattern.endswith("*")
            for path in sorted(self._compiled)
            if matches(path, pattern)
            and (values[0][0] == "GLOB_RECURSE" or path.count("/") == pattern.count("/"))
        ]

    def _add_subdirectory(self, values: list[_Value], guard: Guard, scope: _Variables) -> None:
        word, own = values[0]
        if _UNKNOWN not in word:
            self.enter(self._path(word, scope), guard + own, scope)

    def _include(self, values: list[_Value], guard: Guard, scope: _Variables) -> None:
        path = self._path(values[0][0], scope)
        if _UNKNOWN in path or path in self._including or not path.endswith((".cmake", ".txt")):
            return
        text = self._read(path)
        if _SOURCE.search(text) or "add_subdirectory" in text or "_DIR " in text:
            outer = scope["CMAKE_CURRENT_LIST_DIR"]
            scope["CMAKE_CURRENT_LIST_DIR"] = [(posixpath.dirname(path), ())]
            self._including.append(path)
            self._run(parse_cmake(text), guard, scope)
            self._including.pop()
            scope["CMAKE_CURRENT_LIST_DIR"] = outer

    def _loop(self, command: Command, guard: Guard, scope: _Variables) -> None:
        values = self._values(command.arguments, scope) if _may_matter(command) else []
        words = [word for word, _ in values]
        items = values[1:]
        if words[1:3] == ["IN", "LISTS"]:
            items = [value for name in words[3:] for value in self._variable(name, scope)]
        elif words[1:3] == ["IN", "ITEMS"]:
            items = values[3:]
        for word, own in items:
            scope[words[0]] = [(word, ())]
            self._run(command.body, guard + tuple(t for t in own if t not in guard), scope)

    def _call(
        self, function: Command, values: list[_Value], guard: Guard, scope: _Variables
    ) -> None:
        names = function.arguments.split()[1:]
        bound = {name: [value] for name, value in zip(names, values, strict=False)}
        bound |= {"ARGV": values, "ARGN": values[len(names) :]}
        bound |= {f"ARGV{number}": [value] for number, value in enumerate(values[:4])}
        if function.name == "macro":
            scope.update(bound)
        self._run(
            function.body, guard, scope if function.name == "macro" else ChainMap(bound, scope)
        )
        # The body may have handed its arguments on in a way that is not followed.
        paths = [(self._path(word, scope), own) for word, own in values if _SOURCE.search(word)]
        for path, own in paths:
            if path in self._compiled:
                self._guessed[path].append(guard + own)

    def _test(self, arguments: str, scope: _Variables) -> Condition:
        if "CONFIG_" not in arguments and "${" not in arguments:
            return None
        tokens: list[str] = []
        for word in words_of(arguments):
            if tokens and tokens[-1] in _FILE_TESTS:
                tokens[-1] = _UNKNOWN
            elif word != "DEFINED":
                tokens.append(_OPERATORS.get(word, word))

        def operand(word: str) -> Condition:
            name = word.strip('"')
            # `${CONFIG_X}` and `${${toggle}}` test the option, as its bare name does.
            whole = _INDIRECT.fullmatch(name)
            if whole and (inner := self._text(whole[1], scope)).startswith("CONFIG_"):
                return inner
            text = self._text(name, scope) if "$" in name else name
            literal = word.startswith('"') or text.isdigit() or text == "y"
            known = text.startswith("CONFIG_") or (literal and "$" not in name)
            return text if known and _UNKNOWN not in text else None

        return parse(tokens, operand)

    def _variable(self, name: str, scope: _Variables) -> list[_Value]:
        if (values := scope.get(name)) is not None:
            return values
        if name.startswith("CONFIG_"):
            return [(self._config.get(name, ""), ())]
        return [(self._given.get(name, _UNKNOWN), ())]

    def _text(self, word: str, scope: _Variables) -> str:
        def value(match: re.Match[str]) -> str:
            return ";".join(text for text, _ in self._variable(match[2], scope))[:_MAX_WORD]

        for _ in range(3):  # References nest.
            if "{" in word and len(word) < _MAX_WORD:
                word = _REFERENCE.sub(value, word)
        return word

    def _values(self, arguments: str, scope: _Variables) -> list[_Value]:
        values: list[_Value] = []
        for word in words_of(arguments):
            word = word.replace('"', "")
            own: Guard = ()
            if "$" not in word and ";" not in word:
                values.append((word, own))
            elif whole := _REFERENCE.fullmatch(word):
                values += self._variable(whole[2], scope)
            else:
                if option := _IF_OPTION.fullmatch(word):
                    own, word = (option[1],), option[2]
                values += [(part, own) for part in self._text(word, scope).split(";")]
        return values[:_MAX_VALUES]

    def _path(self, word: str, scope: _Variables) -> str:
        word = word.replace("\\", "/")
        if not (word.startswith(("/", _UNKNOWN)) or word[1:3] == ":/"):
            word = f"{self._text('${CMAKE_CURRENT_SOURCE_DIR}', scope)}/{word}"
        return posixpath.normpath(word)


def _decisive(conditions: Guard) -> Guard:
    """Without the conditions that say nothing about options."""
    return tuple(c for c in conditions if c not in (True, None, ("not", None)))


def _guarded(values: list[_Value], guard: Guard) -> list[_Value]:
    return [(word, own + tuple(t for t in guard if t not in own)) for word, own in values]


def _may_matter(block: Command) -> bool:
    """Whether a block can add a file, or a directory."""
    return any(
        any(part in command.name for part in ("source", "subdirectory", "return"))
        or command.name in ("list", "set", "include")
        or _SOURCE.search(command.arguments)
        or _may_matter(command)
        for command in block.body
    )
