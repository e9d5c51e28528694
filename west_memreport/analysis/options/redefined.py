"""Variables whose definitions would expand to something else under other values.

A line table leads only to the outermost macro of a definition, and an option may act several macros
deep. So the text is expanded with the old values and with the new, and the two are compared: a name
that vanishes is a variable or a reference that goes, and other bounds are another size.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from ...ledger.references.graph import SectionNode
from ...ledger.references.removal import Removal
from ...readers.c_source.brackets import BRACES, PARENTHESES
from ...readers.c_source.declarations import Array, Sizes, Structures, arrays_in
from ...readers.c_source.expansion import ANY, Expansion, Tokens
from ...readers.c_source.text import CFile
from .guarded import GuardedLines

_SIGN = re.compile(r"[;({]")
_CALL = re.compile(r"\s*[A-Z_]\w*\s*(?=\()")
_FOLLOWED_ELSEWHERE = re.compile(r"\s*(?:LOG_MODULE_|SHELL_(?!DEFINE))")
_NOT_CHOSEN = re.compile(r"[=(,] 0 (?:\) )?\? (?:& )?([\w@]+) :")
_SMALLEST, _LONGEST = 16, 4000


@dataclass(eq=False)
class _Site:
    """The statement that defines some variables, or that declares a member of some."""

    path: str
    start: int
    end: int
    holders: list[tuple[SectionNode, int]]
    """Each variable, with a bit for each byte of the member in it, or 0 for all of it."""
    options: frozenset[str] = frozenset()
    now: tuple[Tokens, Sizes] | None = None
    changes: dict[frozenset[tuple[str, str]], _Change] = field(default_factory=dict)


class _Change(NamedTuple):
    vanished: set[str]
    """The names that are no longer in the text."""
    unused: set[str]
    """Those that are still defined there, and no longer referred to."""
    ratios: list[tuple[str, Fraction | None]]
    """By an array's name, its new size over its old. None if it changes by an unknown amount."""


class Unsized(NamedTuple):
    """Bytes of a variable whose number would change, to one that was not worked out."""

    node: SectionNode
    name: str
    size: int


class Redefinitions:
    def __init__(
        self, guarded: GuardedLines, config: Mapping[str, str], names: Mapping[SectionNode, str]
    ) -> None:
        self._macros, self._names = guarded.macros, names
        self._as_built = Expansion(guarded.macros, config)
        self._structures = Structures(guarded.macros, guarded.headers)
        self._sites: dict[str, list[_Site]] = defaultdict(list)
        for site in self._every_site(guarded):
            text = guarded.macros.file(site.path).code[site.start : site.end]
            site.options = self._structures.options_in(text, site.path)
            for option in site.options:
                self._sites[option].append(site)

    def _every_site(self, guarded: GuardedLines) -> Iterator[_Site]:
        for path, lines in guarded.lines.files.items():
            variables: dict[int, list[tuple[SectionNode, int]]] = defaultdict(list)
            for line, node, static in lines.definitions:
                if static:
                    variables[line].append((node, 0))
            if not (variables or lines.members):
                continue
            file = self._macros.file(path)
            for line, holders in variables.items():
                size = sum(node.section.size for node, _ in holders if node.section)
                text = file.line(line)
                if text and size >= _SMALLEST and not _FOLLOWED_ELSEWHERE.match(text):
                    yield _Site(path, *_statement(file, line), holders)
            for line, holders in lines.members.items():
                text = file.line(line)
                if line not in variables and ("[" in text or _CALL.match(text)):
                    yield _Site(path, *_statement(file, line), holders)

    def apply(
        self, changed: Mapping[str, str], values: Mapping[str, str], removal: Removal
    ) -> tuple[set[SectionNode], list[Unsized]]:
        """Adds to a removal. Returns the variables that it gave a new size, and those that it
        could not."""
        resized, unsized = set(), []
        other = Expansion(self._macros, values)
        for site in dict.fromkeys(site for name in changed for site in self._sites.get(name, ())):
            holders = [pair for pair in site.holders if pair[0] not in removal.nodes]
            if not holders:
                continue
            change = self._change(site, changed, other)
            for node, mask in holders:
                name = self._names.get(node, "")
                if not mask:
                    self._cut(node, change, removal)
                whole = (1 << node.section.size) - 1 if node.section else 0
                size = ((mask or whole) & ~removal.parts.get(node, 0)).bit_count()
                ratios = [
                    ratio for array, ratio in change.ratios if mask or _is_among(name, [array])
                ]
                if size and ratios and ratios[0] is None:
                    unsized.append(Unsized(node, name or node.name, size))
                elif size and ratios and ratios[0] is not None:
                    removal.trimmed[node] += size - round(size * ratios[0])
                    resized.add(node)
        return resized, unsized

    def _cut(self, node: SectionNode, change: _Change, removal: Removal) -> None:
        if _is_among(self._names.get(node, ""), change.vanished):
            removal.nodes.add(node)
        if dropped := change.vanished | change.unused:
            for offset, target, _ in node.uses:
                if _is_among(self._names.get(target, ""), dropped):
                    removal.uses.add((node, offset))

    def _change(self, site: _Site, changed: Mapping[str, str], other: Expansion) -> _Change:
        key = frozenset((name, changed[name]) for name in site.options & changed.keys())
        if key not in site.changes:
            site.now = site.now or self._expanded(site, self._as_built)
            site.changes[key] = _compare(*site.now, *self._expanded(site, other))
        return site.changes[key]

    def _expanded(self, site: _Site, expansion: Expansion) -> tuple[Tokens, Sizes]:
        member = site.holders[0][0].member
        sizes = Sizes(
            expansion, self._structures, site.path, 8 if member and member.is_64_bit else 4
        )
        return expansion.between(site.path, site.start, site.end), sizes


def _compare(old: Tokens, before: Sizes, new: Tokens, after: Sizes) -> _Change:
    was, now = _names_in(old), _names_in(new)
    folded = _not_chosen(new) - _not_chosen(old)
    arrays: dict[str, Array] = {}
    for array in arrays_in(new):
        arrays.setdefault(array.name, array)
    ratios = []
    for name, bounds in arrays_in(old):
        if other := arrays.pop(name, None):
            olds, news = map(before.spelt_out, bounds), map(after.spelt_out, other.bounds)
            if pairs := [pair for pair in zip(olds, news, strict=False) if pair[0] != pair[1]]:
                first = before.product(pair[0] for pair in pairs)
                second = after.product(pair[1] for pair in pairs)
                ratio = Fraction(second, first) if first and second is not None else None
                ratios.append((name, ratio))
    return _Change(
        was.keys() - now.keys(),
        folded | {name for name in was if was[name] > now[name] == 1},
        ratios,
    )


def _names_in(tokens: Tokens) -> Counter[str]:
    return Counter(word for word in tokens if word.replace(ANY, "").isidentifier())


def _not_chosen(tokens: Tokens) -> set[str]:
    """The names in `IS_ENABLED(CONFIG_X) ? &name : NULL`, where the option is off."""
    return set(_NOT_CHOSEN.findall(" ".join(tokens)))


def _is_among(name: str, names: Collection[str]) -> bool:
    patterns = (other.replace(ANY, r"\w+") for other in names if ANY in other)
    return name in names or any(re.fullmatch(pattern, name) for pattern in patterns)


def _statement(file: CFile, line: int) -> tuple[int, int]:
    """Where the statement that starts on a line starts and ends. A macro's call may stand without
    a semicolon."""
    code, start = file.code, file.line_starts[line]
    at, limit = start, start + _LONGEST
    call = _CALL.match(code, start)
    arguments = call and PARENTHESES.match(code, call.end())
    if arguments and code.startswith("\n", arguments.end()):
        return start, arguments.end()
    while (sign := _SIGN.search(code, at, limit)) and sign[0] != ";":
        inner = (PARENTHESES if sign[0] == "(" else BRACES).match(code, sign.start())
        at = inner.end() if inner else sign.end()
    return start, sign.start() if sign else start
