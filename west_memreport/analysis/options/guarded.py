"""The bytes that stand under options inside files, and what other values would do to them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property

from ...ledger.lines import FileLines, Lines, Place
from ...ledger.references.graph import SectionNode
from ...ledger.references.literals import Literals, Use
from ...ledger.references.removal import Removal, bits
from ...readers.c_source.brackets import PARENTHESES
from ...readers.c_source.calls import Calls
from ...readers.c_source.macros import Macros
from ...readers.c_source.statements import Guard, guards_in, if_around
from ...readers.c_source.text import STRING, CFile
from ...readers.conditions import Condition, holds, names_in
from ...readers.elf import SHF_EXECINSTR
from .source_tree import SourceTree

_CALLED = re.compile(r"\s*(\w+)\s*(?=\()")
_IN_TABLES = re.compile(r"SHELL_HELP\(")
"""Macros that expand to data. No line table leads to them, so they are searched for."""
_WORD, _STRING = re.compile(r"[A-Za-z_]\w*"), re.compile(STRING)
_PLAIN = re.compile(r'"([ -\[\]-~]*)')


class GuardedCode:
    """A stretch of source that is compiled only under a condition, and its bytes in the image."""

    def __init__(self, path: str, guard: Guard, lines: FileLines, scanner: GuardScanner) -> None:
        self.path, self.guard, self._lines, self._scanner = path, guard, lines, scanner
        self.file: CFile = scanner.macros.file(path)

    def _place(self, position: int) -> Place:
        """Its line and column. The first word of a line gets column 0, so that it also matches
        the rows of a compiler that gives no columns."""
        line = self.file.line_at(position)
        start = self.file.line_starts[line]
        return line, position - start + 1 if self.file.code[start:position].strip() else 0

    @cached_property
    def first(self) -> Place:
        return self._place(self.guard.start)

    @cached_property
    def last(self) -> Place:
        return self._place(self.guard.end)

    @property
    def line_numbers(self) -> tuple[int, int]:
        """Of its first line and its last, without the directives around it."""
        return self.first[0] + (self.guard.kind == "directive"), self.last[0]

    @property
    def text(self) -> str:
        """Without comments and literals."""
        return self.file.code[self.guard.start : self.guard.end]

    @cached_property
    def code(self) -> dict[SectionNode, int]:
        """Its code in each section, as a mask in which bit n stands for the byte at offset n."""
        masks: dict[SectionNode, int] = {}
        for node, start, end in self._lines.code_between(self.first, self.last):
            masks[node] = masks.get(node, 0) | bits(start, end)
        return masks

    @cached_property
    def members(self) -> list[tuple[SectionNode, int]]:
        """The bytes that it adds to variables, as members of their structures."""
        declared = self._lines.members if self.guard.kind == "directive" else {}
        lines = (line for line in declared if self.first[0] < line <= self.last[0])
        return [part for line in lines for part in declared[line]]

    @cached_property
    def definitions(self) -> list[SectionNode]:
        (first, column), (last, end) = self.first, self.last
        found = self._lines.defined_between(first + bool(column), last - (not end))
        in_function = self.guard.kind not in ("directive", "argument")
        return [node for _, node, static in found if static or not in_function]

    @cached_property
    def table_uses(self) -> list[Use]:
        """The pointers that it puts into a variable whose definition is around it."""
        if self.code or self.definitions or ";" in self.text:
            return []
        before = self._lines.defined_between(0, self.first[0])
        start = self.file.code.rfind(";", 0, self.guard.start) + 1
        # The statement around it is the last definition, whose type may end on the same line.
        line, ended = before[-1][0] if before else 0, self.file.line_at(start)
        is_open = ended < line or (ended == line and "=" in self.file.line(line).rpartition(";")[2])
        inside = before and before[-1][2] and is_open
        if not inside and self.guard.kind != "macro":
            return []
        words, texts = self._contents()
        uses = []
        if inside:
            rest = self.file.code[self.guard.end : self.file.code.find(";", self.guard.end)]
            words -= set(_WORD.findall(self.file.code[start : self.guard.start] + rest))
            for _, node, _ in self._lines.defined_between(line, line):
                strings = self._scanner.literals.used_by.get(node, {})
                for at, target, _ in node.uses:
                    name = strings[at].content.decode("latin-1") if at in strings else target.name
                    if name.rpartition(".")[2] in words:
                        uses.append((node, at))
        if not texts:
            return uses
        for node in self._scanner.data_of(self.path):
            strings = self._scanner.literals.used_by.get(node, {})
            uses += [(node, at) for at, text in strings.items() if text.content.startswith(texts)]
        return uses

    def _contents(self) -> tuple[set[str], tuple[bytes, ...]]:
        """The names in it, and the starts of its strings, including the strings in those of the
        file's own macros that it uses. A string that the rest of the file has too stays."""
        macros = self._scanner.macros
        words = set(_WORD.findall(self.text))
        text = self.file.text[self.guard.start : self.guard.end]
        for word in filter(str.isupper, words):
            for macro in macros.compiled(word, self.path):
                if macro.file is self.file:
                    text += self.file.text[macro.start : macro.start + len(macro.body)]
        starts = (_PLAIN.match(literal[:-1]) for literal in _STRING.findall(text))
        own = [start for start in starts if start and start[1][3:]]
        if self.guard.kind != "macro":  # Every call of such a macro goes with this one.
            own = [s for s in own if self.file.text.count(s[0]) <= text.count(s[0])]
        return words, tuple(start[1].encode() for start in own)

    @property
    def has_bytes(self) -> bool:
        return bool(self.code or self.definitions or self.members or self.table_uses)

    @property
    def is_lost(self) -> bool:
        """Whether it looks like rows of a table, and no table was found."""
        is_rows = self.guard.kind == "directive" and "," in self.text and ";" not in self.text
        return is_rows and "#" not in self.text and not self.has_bytes

    def take_out(self, removal: Removal) -> None:
        for node, mask in (*self.code.items(), *self.members):
            removal.parts[node] |= mask
        removal.nodes.update(self.definitions)
        removal.uses.update(self.table_uses)
        if self.guard.kind in ("directive", "argument"):
            first, last = self.line_numbers
            removal.uses.update(
                (n, at) for line, n, at in self._lines.handlers if first <= line <= last
            )

    def function_around(self) -> SectionNode | None:
        """The linked function that it is in, if its braces stand at the start of their lines."""
        before = self._lines.defined_between(0, self.first[0])
        line, node = next(((n, f) for n, f, static in reversed(before) if not static), (0, None))
        between = self.file.code[self.file.line_starts[line] : self.guard.start]
        return None if "\n}" in between else node


class GuardScanner:
    """Finds the guards in an image's sources. `headers` are the files whose macros it follows."""

    def __init__(self, tree: SourceTree, literals: Literals, headers: Iterable[str]) -> None:
        self.tree, self.literals = tree, literals
        self.headers = sorted(set(headers) - set(tree.paths.values()))
        self.macros = Macros(self.headers, tree.read, tree.config)
        self.calls = Calls(self.macros)
        self._written: dict[str, list[Guard]] = {}
        self._data: dict[str | None, list[SectionNode]] = defaultdict(list)
        for node in literals.used_by:
            if node.section and not node.section.flags & SHF_EXECINSTR:
                self._data[tree.paths.get(node.source or "")].append(node)

    def data_of(self, path: str) -> list[SectionNode]:
        """The file's variables that point to strings."""
        return self._data.get(path, [])

    def guarded_code(self, lines: Lines) -> Iterator[GuardedCode]:
        for path, own in lines.files.items():
            if not self.tree.read(path):
                continue
            if path not in self._written:
                self._written[path] = list(guards_in(path, self.macros, self.tree.config))
            for guard in (*self._written[path], *self._calls_in(path, own)):
                yield GuardedCode(path, guard, own, self)

    def _calls_in(self, path: str, lines: FileLines) -> Iterator[Guard]:
        """The calls of macros that an option can empty. The compiler gives all the code of such a
        call the place of the macro's name, so only places that have code are looked at."""
        file = self.macros.file(path)
        code, starts = file.code, file.line_starts
        places = (*lines.code, *((line, 0) for line, _, static in lines.definitions if static))
        positions = [starts[n] + max(0, column - 1) for n, column in places if n < len(starts)]
        positions += [match.start() for match in _IN_TABLES.finditer(code)]
        found: dict[str, dict[int, int]] = defaultdict(dict)
        for position in positions:
            if call := _CALLED.match(code, position):
                found[call[1]][call.start(1)] = call.end()
        for name, calls in found.items():
            if not (effect := self.calls.effect(name, path)):
                continue
            for start, opening in calls.items():
                if arguments := PARENTHESES.match(code, opening):
                    guard = Guard(start, arguments.end(), effect.condition, effect.kind)
                    yield guard
                    if test := if_around(code, guard):
                        yield test


class GuardedLines:
    """All the guarded code of an image, by its condition."""

    def __init__(self, lines: Lines, literals: Literals, tree: SourceTree) -> None:
        self.lines, self.literals = lines, literals
        scanner = GuardScanner(tree, literals, (*tree.headers, *lines.named_files()))
        self.scanner = scanner
        self.headers, self.macros, self.calls = scanner.headers, scanner.macros, scanner.calls
        self.stretches: dict[Condition, list[GuardedCode]] = defaultdict(list)
        for stretch in scanner.guarded_code(lines):
            self.stretches[stretch.guard.condition].append(stretch)
        self.conditions: dict[str, list[Condition]] = defaultdict(list)
        """By each option that they name."""
        for condition in self.stretches:
            for name in set(names_in(condition)):
                self.conditions[name].append(condition)
        self._now = {condition: holds(condition, tree.config) for condition in self.stretches}

    def flipped(
        self, changed: Collection[str], values: Mapping[str, str]
    ) -> tuple[list[GuardedCode], list[GuardedCode]]:
        """The stretches that these values would leave out, and those that they would bring in."""
        off: list[GuardedCode] = []
        on: list[GuardedCode] = []
        for condition in dict.fromkeys(c for n in changed for c in self.conditions.get(n, ())):
            was_out, is_out = self._now[condition] is False, holds(condition, values) is False
            if was_out != is_out:
                (off if is_out else on).extend(self.stretches[condition])
        return off, on

    def compiled(self, kind: str, values: Mapping[str, str]) -> Iterator[GuardedCode]:
        """The calls of one kind that have code now, and would with these values."""
        for condition, stretches in self.stretches.items():
            if self._now[condition] is not False and holds(condition, values) is not False:
                yield from (stretch for stretch in stretches if stretch.guard.kind == kind)
