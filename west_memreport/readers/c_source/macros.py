"""A build's macros, and C's tests as conditions over Kconfig options.

No preprocessor runs, so a macro has every definition that the files give it, each under the
condition of the `#if`s around it.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from ..conditions import Condition, all_of, any_of, holds, negated
from .text import DEFINE, DIRECTIVE_LINE, Branch, CFile, is_parenthesised, split_outside

_DEFINITION = re.compile(r"(\([^)]*\))?(.*)")
_DEFINED = re.compile(r"defined\b\s*\(?\s*(\w+)\s*\)?")
_ENABLED = re.compile(r"IS_ENABLED\s*\(\s*(\w+)\s*\)")
_COMPARISON = re.compile(r"\(?\s*(\w+)\s*\)?\s*([<>]=?|[!=]=)\s*\(?\s*(\w+)\s*\)?")
_NUMBER = re.compile(r"(0[xX][0-9a-fA-F]+|\d+)[uUlL]*")
_USE = re.compile(r"([A-Z_][A-Z0-9_]*)\s*")
_MAX_DEPTH, _MAX_TEST, _MAX_DEFINITIONS = 12, 4000, 16


class Macro(NamedTuple):
    """One definition."""

    when: Condition
    takes_arguments: bool
    body: str
    """Without comments and literals."""
    file: CFile
    start: int
    """Of the body."""

    @property
    def parameters(self) -> list[str]:
        """If it takes arguments. The last ends in `...` if it takes all the rest."""
        code = self.file.code
        listed = code[code.rfind("(", 0, self.start) + 1 : self.start - 1]
        return ["__VA_ARGS__..." if p.strip() == "..." else p.strip() for p in listed.split(",")]


class Macros:
    """`path` in each method is the file that uses the name, whose own definitions come first."""

    def __init__(
        self, headers: Iterable[str], read: Callable[[str], str], config: Mapping[str, str]
    ) -> None:
        self.read, self._config = read, config
        self._files: dict[str, CFile] = {}
        self._own: dict[str, set[str]] = {}
        self._homes: dict[str, list[str]] = defaultdict(list)
        self._definitions: dict[tuple[str, str], list[Macro]] = {}
        self._tests: dict[tuple[str, str], Condition] = {}
        self._depth = 0
        for path in headers:
            for name in self._names_in(path):
                self._homes[name].append(path)

    def file(self, path: str) -> CFile:
        if path not in self._files:
            self._files[path] = CFile(self.read(path))
        return self._files[path]

    def _names_in(self, path: str) -> set[str]:
        if path not in self._own:
            self._own[path] = set(DEFINE.findall(self.read(path)))
        return self._own[path]

    def homes(self, name: str, path: str) -> list[str]:
        """The files that define it."""
        return [path] if name in self._names_in(path) else self._homes.get(name, [])

    def definitions(self, name: str, path: str) -> list[Macro]:
        homes = self.homes(name, path)
        found = [macro for home in homes[:_MAX_DEFINITIONS] for macro in self._in(name, home)]
        return found if len(found) < _MAX_DEFINITIONS else []

    def _in(self, name: str, path: str) -> list[Macro]:
        if (name, path) not in self._definitions:
            # An include guard's test names the macro that is being looked up.
            self._definitions[name, path] = []
            file, found = self.file(path), []
            for position in file.defines.get(name, ()):
                if rest := _DEFINITION.match(file.code, position):
                    around = file.branches_around(position)
                    when = all_of(self.taken(branch, path) for branch in around)
                    found.append(Macro(when, bool(rest[1]), rest[2], file, rest.start(2)))
            self._definitions[name, path] = found
        return self._definitions[name, path]

    def compiled(self, name: str, path: str) -> list[Macro]:
        """The definitions that this build can have used."""
        macros = self.definitions(name, path)
        return [macro for macro in macros if holds(macro.when, self._config) is not False]

    def is_compiled(self, path: str, position: int) -> bool | None:
        """Whether the preprocessor reaches a place. None if the options do not decide that."""
        file = self.file(path)
        around = [b for b in file.branches_around(position) if not file.is_include_guard(b)]
        return holds(all_of(self.taken(branch, path) for branch in around), self._config)

    def compiled_text(self, path: str, start: int, end: int, values: Mapping[str, str]) -> str:
        """A part of a file, without its directives and the branches that the values leave out."""
        file = self.file(path)
        pieces, done = [], start
        for branch in file.branches if "#" in file.code[start:end] else ():
            if done < branch.start < end and holds(self.taken(branch, path), values) is False:
                pieces.append(file.code[done : branch.start])
                done = branch.end
        return DIRECTIVE_LINE.sub(" ", "".join((*pieces, file.code[done:end])))

    def taken(self, branch: Branch, path: str) -> Condition:
        """When the preprocessor takes a branch that it reaches."""
        if len(branch.tests) == 1:
            return self.test(branch.tests[0], path)
        *earlier, own = (self.test(text, path) for text in branch.tests)
        return all_of((*map(negated, earlier), own))

    def test(self, text: str, path: str) -> Condition:
        """A C expression's truth. Parts of it that options do not decide are None."""
        if (text, path) not in self._tests:
            if self._depth >= _MAX_DEPTH or len(text) > _MAX_TEST:
                return None
            self._depth += 1
            self._tests[text, path] = self._parse(text.strip(), path)
            self._depth -= 1
        return self._tests[text, path]

    def _parse(self, text: str, path: str) -> Condition:
        if "?" in text and split_outside(text, "?")[1:]:
            return None
        for sign, join in (("||", any_of), ("&&", all_of)):
            if sign in text and (parts := split_outside(text, sign))[1:]:
                return join(self.test(part, path) for part in parts)
        if match := _COMPARISON.fullmatch(text):
            return self._compare(match[1], match[2], match[3], path)
        if text.startswith("!"):
            return negated(self.test(text[1:], path))
        if is_parenthesised(text):
            return self.test(text[1:-1], path)
        if match := _DEFINED.fullmatch(text):
            return self._is_defined(match[1], path)
        if match := _ENABLED.fullmatch(text):
            return self.test(match[1], path)
        if number := _NUMBER.fullmatch(text):
            return number[1].strip("0xX") != ""
        use = _USE.match(text)
        if not use or not (use.end() == len(text) or is_parenthesised(text[use.end() :])):
            return None
        if use[1].startswith("CONFIG_") and self._is_option(use[1], path):
            return use[1]
        macros = self.definitions(use[1], path)
        terms = [all_of((macro.when, self.test(macro.body, path))) for macro in macros]
        return any_of(terms) if self._is_known(macros) else None

    def _is_option(self, name: str, path: str) -> bool:
        """Some files define a macro of their own that is spelt like an option."""
        return name in self._config or not self.homes(name, path)

    def _is_known(self, macros: list[Macro]) -> bool:
        """If none was compiled, the command line or a header that is not known may define it."""
        return any(holds(macro.when, self._config) is not False for macro in macros)

    def _is_defined(self, name: str, path: str) -> Condition:
        if name.startswith("CONFIG_") and self._is_option(name, path):
            return ("set", name)
        if name == "__DOXYGEN__":
            return False
        if name.rstrip("_").endswith("_H"):
            return None
        macros = self.definitions(name, path)
        return any_of(macro.when for macro in macros) if self._is_known(macros) else None

    def value(self, word: str, path: str) -> str | None:
        """The number or the option that a word stands for in this build."""
        for _ in range(_MAX_DEPTH):
            word = word.strip("() \t")
            if word == "K_HEAP_MEM_POOL_SIZE" and self._is_heap_as_set:
                return "CONFIG_HEAP_MEM_POOL_SIZE"
            if number := _NUMBER.fullmatch(word):
                return number[1]
            if word.startswith("CONFIG_") and word.isidentifier() and self._is_option(word, path):
                return word
            bodies = {macro.body.strip() for macro in self.compiled(word, path)}
            if len(bodies) != 1:
                break
            word = bodies.pop()
        return None

    @cached_property
    def _is_heap_as_set(self) -> bool:
        """Zephyr's CMake files define the heap's size, and raise it to what subsystems ask for."""
        config = self._config
        shares = (config[n] for n in config if n.startswith("CONFIG_HEAP_MEM_POOL_ADD_SIZE_"))
        return "CONFIG_HEAP_MEM_POOL_IGNORE_MIN" in config or set(shares) <= {"0"}

    def _compare(self, first: str, sign: str, second: str, path: str) -> Condition:
        left, right = self.value(first, path), self.value(second, path)
        if left is None or right is None:
            return None
        test = (sign, left, right)
        options = [word for word in (left, right) if word.startswith("CONFIG_")]
        if len(options) != 1:
            return test if options else holds(test, {})
        # The preprocessor reads an option that is not set as 0.
        is_set = ("set", options[0])
        as_zero = holds(test, {options[0]: "0"})
        return any_of((negated(is_set), test)) if as_zero else all_of((is_set, test))
