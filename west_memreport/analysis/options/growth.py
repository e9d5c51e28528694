"""The code that other values would bring into a build, which can only be reckoned from its text."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from ...ledger.references.graph import SectionNode
from ...readers.c_source.macros import Macros
from .guarded import GuardedCode
from .source_tree import SourceTree

BYTES_PER_STATEMENT = 8
"""About what a statement of C takes on a 32-bit processor, when optimised for size."""
_OPTION = re.compile(r"CONFIG_\w+")
_TEST = re.compile(r"(?:if|_ifndef)\s*\([^)]*")
_BUFFER = re.compile(
    r"(?:^(?=\w)|\bstatic\b)(?![^\n;(=]*\b(?:const|extern|typedef)\b)[^\n;(){}=]*\["
    r"|\b(?:K_\w*(?:STACK|THREAD|HEAP|SLAB|MSGQ)|RING_BUF|NET_BUF_POOL)\w*_DE(?:FINE|CLARE)",
    re.M,
)
_OTHERWISE = re.compile(r"\belse|\bNOT\b|_ifndef")


class NewCode(NamedTuple):
    path: str
    text: str
    """As far as it would be compiled."""

    @property
    def size(self) -> int:
        return BYTES_PER_STATEMENT * (self.text.count(";") - self.text.count("ARG_UNUSED"))

    @property
    def has_buffer(self) -> bool:
        """Whether it defines an array, a stack or a pool that lasts."""
        return bool(_BUFFER.search(self.text))


class Growth:
    def __init__(self, tree: SourceTree, macros: Macros) -> None:
        self._tree, self._macros = tree, macros
        self._folders: dict[str, list[str]] = defaultdict(list)
        self._named: dict[str, set[str]] = {}
        self._when_off: dict[str, list[str]] = defaultdict(list)
        """By option, the folders that may add a file because it is off."""
        for folder in tree.walk.directories:
            text = tree.read(f"{folder}/CMakeLists.txt")
            for name in set(_OPTION.findall(text)):
                self._folders[name].append(folder)
            tests = " ".join(_TEST.findall(text)) if _OTHERWISE.search(text) else ""
            for name in set(_OPTION.findall(tests)):
                self._when_off[name].append(folder)

    def new_files(self, changed: Mapping[str, str], values: Mapping[str, str]) -> Iterator[NewCode]:
        """Each source file that would be compiled and is not now."""
        walk, folders = self._tree.walk, set[str]()
        for name, value in changed.items():
            folders.update((self._when_off if value == "n" else self._folders).get(name, ()))
        for folder in sorted(folders):
            if not walk.is_entered(folder, values):
                continue
            if folder not in self._named:
                self._named[folder] = walk.named_in(folder, self._tree.config)
            for path in sorted(walk.named_in(folder, values) - self._named[folder]):
                if text := self._tree.read(path):
                    yield NewCode(path, self._macros.compiled_text(path, 0, len(text) + 1, values))

    def new_lines(
        self,
        on: list[GuardedCode],
        off: list[GuardedCode],
        gone: Collection[SectionNode],
        dropped: Collection[str],
        values: Mapping[str, str],
    ) -> Iterator[NewCode]:
        """Each stretch that would be compiled and is not now. `dropped` are the files
        that would not be compiled at all."""
        covered: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for stretch in off:
            covered[stretch.path].append(stretch.guard[:2])
        for stretch in sorted(on, key=lambda s: (s.guard.start, -s.guard.end)):
            path, (start, end, _, kind) = stretch.path, stretch.guard
            if path in dropped or any(a <= start and end <= b for a, b in covered[path]):
                continue
            function = stretch.function_around()
            # What a header has outside a function is a declaration, or a stub that is inlined away.
            is_outside = kind == "directive" and not path.endswith((".h", ".hpp")) and not function
            if is_outside or (function and function not in gone):
                covered[path].append((start, end))
                yield NewCode(path, self._macros.compiled_text(path, start, end, values))
