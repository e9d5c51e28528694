"""Where the compiled text names each option, to tell how much of its effect can be seen."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from ...ledger.references.graph import SectionNode
from ...readers.c_source.text import CFile
from ...readers.elf import SHF_EXECINSTR
from .guarded import GuardedLines
from .source_tree import SourceTree

_OPTION = re.compile(r"CONFIG_\w+")
_LISTS_ALL = ("/autoconf.h", "/misc/generated/configs.c")
_TESTING_MACRO = re.compile(r"\b(?:IS_ENABLED|LOG_MODULE_\w+|BUILD_ASSERT)\b")
_HANDED_ON = re.compile(r"(?:\breturn|(?<!bool)\s\w+ =)[\s(!]*IS_ENABLED\($")
"""A test whose result decides something elsewhere. A `bool` is followed within its function."""
_MODELLED = re.compile(r"CONFIG_(?:\w+_LOG_LEVEL|LOG_(?:DEFAULT|MAX)_LEVEL|ASSERT(?:_LEVEL)?)")
"""What these do in Zephyr's own macros is known without reading them."""
_MIN_WITH_LINES = 0.75


class OptionMentions:
    def __init__(
        self,
        tree: SourceTree,
        guarded: GuardedLines | None,
        nodes_of: Mapping[str | None, Sequence[SectionNode]],
    ) -> None:
        self._tree, self._guarded = tree, guarded
        self._nodes = {
            path: nodes_of[name] for name, path in tree.paths.items() if name in nodes_of
        }
        self._paths: dict[str, list[str]] = defaultdict(list)
        for path in (*self._nodes, *(guarded.headers if guarded else tree.headers)):
            if not path.endswith(_LISTS_ALL):
                for name in set(_OPTION.findall(tree.read(path))):
                    self._paths[name].append(path)
        self.names = self._paths.keys()
        files = guarded.lines.files if guarded else {}
        self._with_lines = {path for path, lines in files.items() if lines.code}
        code = {path: _code_size(nodes) for path, nodes in self._nodes.items()}
        seen = sum(size for path, size in code.items() if path in self._with_lines)
        self.has_lines = seen >= _MIN_WITH_LINES * sum(code.values())
        """Whether nearly all the compiled code has a line table."""

    def _staying(
        self, options: Collection[str], gone: Collection[SectionNode]
    ) -> Iterator[tuple[str, str]]:
        for name in options:
            for path in self._paths.get(name, ()):
                nodes = self._nodes.get(path)
                if nodes is None or any(n.sizes and not n.merged and n not in gone for n in nodes):
                    yield path, name

    def first(
        self, options: Collection[str], gone: Collection[SectionNode], *, followed: bool
    ) -> tuple[str, str] | None:
        """A file that stays and names one of the options, and that option. Unless `followed`,
        only where the name does more than choose between lines of code."""
        found = sorted(self._staying(options, gone), key=lambda pair: pair[0] not in self._nodes)
        return next((pair for pair in found if followed or self._is_loose(*pair)), None)

    def _is_loose(self, path: str, name: str) -> bool:
        if not self.has_lines or _MODELLED.fullmatch(name):
            return not self.has_lines
        file = self._guarded.macros.file(path) if self._guarded else CFile(self._tree.read(path))
        code = file.code
        for match in re.finditer(name + r"\b", code):
            directive = file.directive_at(match.start())
            keyword = directive.keyword if directive else ""
            if keyword.startswith(("if", "elif")):
                continue
            line_start = code.rfind("\n", 0, match.start()) + 1
            if keyword == "define" or not _TESTING_MACRO.search(code, line_start, match.end()):
                return True
            if _HANDED_ON.search(code, line_start, match.start()):
                return True
        # A branch that chooses between macros acts wherever they are used.
        tested = (b for b in file.branches if any(name in test for test in b.tests))
        return any("define " in code[b.start : b.end] for b in tested)

    def without_lines(
        self, options: Collection[str], gone: Collection[SectionNode]
    ) -> tuple[int, str, str]:
        """The bytes of code that stay, may depend on the options and have no line table; and one
        such file, with the option."""
        sizes: dict[str, int] = {}
        example = ("", "")
        for path, name in self._staying(options, gone):
            if path in self._nodes and path not in self._with_lines and path not in sizes:
                sizes[path] = _code_size(node for node in self._nodes[path] if node not in gone)
                example = (path, name) if sizes[path] else example
        return sum(sizes.values()), *example


def _code_size(nodes: Iterable[SectionNode]) -> int:
    return sum(n.section.size for n in nodes if n.section and n.section.flags & SHF_EXECINSTR)
