"""The bytes that stand under options inside files, and what other values would do to them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from ...ledger.lines import FileLines, Lines, Place
from ...ledger.references.graph import SectionNode
from ...ledger.references.literals import Literals, Use
from ...ledger.references.removal import Removal, bits
from ...readers.c_source.brackets import PARENTHESES
from ...readers.c_source.calls import Calls
from ...readers.c_source.macros import Macros
from ...readers.c_source.statements import Guard, guards_in
from ...readers.c_source.text import STRING, CFile
from ...readers.conditions import Condition, holds, names_in
from ...readers.elf import SHF_EXECINSTR
from .source_tree import SourceTree

_CALLED = re.compile(r"\s*(\w+)\s*(?=\()")
_IN_TABLES = re.compile(r"SHELL_HELP\(")
"""Macros that stand for data, to which no line table leads."""
_WORD, _STRING = re.compile(r"[A-Za-z_]\w*"), re.compile(STRING)
_PLAIN = re.compile(r'"([ -\[\]-~]*)')


class GuardedCode:
    """A guard in its file, and what it has in the image."""

    def __init__(self, path: str, guard: Guard, owner: GuardedLines) -> None:
        self.path, self.guard, self._owner = path, guard, owner
        self.file: CFile = owner.macros.file(path)
        self._lines: FileLines = owner.lines.files[path]

    def _place(self, position: int) -> Place:
        """A column of 0 for the first word of a line, since a compiler may give no columns."""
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
        """In each section, a bit for each byte."""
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
                strings = self._owner.literals.used_by.get(node, {})
                for at, target, _ in node.uses:
                    name = strings[at].content.decode("latin-1") if at in strings else target.name
                    if name.rpartition(".")[2] in words:
                        uses.append((node, at))
        for node in self._owner.data_of(self.path) if texts else ():
            strings = self._owner.literals.used_by.get(node, {})
            uses += [(node, at) for at, text in strings.items() if text.content.startswith(texts)]
        return uses

    def _contents(self) -> tuple[set[str], tuple[bytes, ...]]:
        """Its names and how its strings start, with those of the file's own macros in it."""
        macros = self._owner.macros
        words = set(_WORD.findall(self.text))
        text = self.file.text[self.guard.start : self.guard.end]
        for word in words:
            for macro in macros.compiled(word, self.path) if word.isupper() else ():
                if macro.file is self.file:
                    text += self.file.text[macro.start : macro.start + len(macro.body)]
        starts = (_PLAIN.match(literal[:-1]) for literal in _STRING.findall(text))
        return words, tuple(start[1].encode() for start in starts if start and start[1][3:])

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

    def function_around(self) -> SectionNode | None:
        """The linked function that it is in, if its braces stand at the start of their lines."""
        before = self._lines.defined_between(0, self.first[0])
        line, node = next(((n, f) for n, f, static in reversed(before) if not static), (0, None))
        between = self.file.code[self.file.line_starts[line] : self.guard.start]
        return None if "\n}" in between else node


class GuardedLines:
    def __init__(self, lines: Lines, literals: Literals, tree: SourceTree) -> None:
        self.lines, self.literals, self._config = lines, literals, tree.config
        compiled = set(tree.paths.values())
        named = (
            path for sites in lines.objects for files in sites.files.values() for path in files
        )
        self.headers = sorted({*tree.headers, *named} - compiled)
        self.macros = Macros(self.headers, tree.read, tree.config)
        self.calls = Calls(self.macros)
        self._names = {path: name for name, path in tree.paths.items()}
        self._data: dict[str | None, list[SectionNode]] = defaultdict(list)
        for node in literals.used_by:
            if node.section and not node.section.flags & SHF_EXECINSTR:
                self._data[node.source].append(node)
        self.stretches: dict[Condition, list[GuardedCode]] = defaultdict(list)
        for path in list(lines.files):
            if tree.read(path):
                for guard in (*guards_in(path, self.macros, tree.config), *self._calls_in(path)):
                    self.stretches[guard.condition].append(GuardedCode(path, guard, self))
        self.conditions: dict[str, list[Condition]] = defaultdict(list)
        """By each option that they name."""
        for condition in self.stretches:
            for name in set(names_in(condition)):
                self.conditions[name].append(condition)
        self._now = {condition: holds(condition, tree.config) for condition in self.stretches}

    def data_of(self, path: str) -> list[SectionNode]:
        """The file's variables that point to strings."""
        return self._data[self._names[path]] if path in self._names else []

    def _calls_in(self, path: str) -> Iterator[Guard]:
        """The compiler gives all the code of a macro's call the place of the macro's name."""
        file, lines = self.macros.file(path), self.lines.files[path]
        code, starts = file.code, file.line_starts
        places = (*lines.code, *((line, 0) for line, _, static in lines.definitions if static))
        positions = [starts[n] + max(0, column - 1) for n, column in places if n < len(starts)]
        positions += [match.start() for match in _IN_TABLES.finditer(code)]
        found: dict[str, dict[int, int]] = defaultdict(dict)
        for position in positions:
            if call := _CALLED.match(code, position):
                found[call[1]][call.start(1)] = call.end()
        for name, calls in found.items():
            effect = self.calls.effect(name, path)
            for start, opening in calls.items() if effect else ():
                if effect and (arguments := PARENTHESES.match(code, opening)):
                    yield Guard(start, arguments.end(), effect.condition, effect.kind)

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
