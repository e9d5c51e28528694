"""Linker scripts, as far as they decide which region a section counts in."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ..base import observed
from ..base.dataclasses import dataclass, field
from ..base.errors import InputError
from ..base.files import read_text
from ..base.patterns import lazy_pattern
from .maps.link_map import MemoryRegion

_MAX_BYTES = 64 << 20
_MAX_INCLUDES = 1000
# Quoted names come first, because they can hold anything.
_COMMENT = re.compile(r'("[^"\n]*")|/\*.*?(?:\*/|\Z)|^[ \t]*#[^\n]*', re.S | re.M)
_INCLUDE = lazy_pattern(r'\bINCLUDE\s+(?:"([^"\n]+)"|([^\s;]+))')
_STRUCTURE = re.compile(r'"[^"\n]*"|[{}]')
_NAME = r'("[^"\n]+"|[\w.$-]+)'
_ALIAS = lazy_pattern(rf"\bREGION_ALIAS\s*\(\s*{_NAME}\s*,\s*{_NAME}\s*\)")
_ENTRY = re.compile(rf"ENTRY(?<!\wENTRY)\s*\(\s*{_NAME}\s*\)")
_SYMBOL = lazy_pattern(r"(?<![\w.$])([A-Za-z_$][\w.$]{0,200})\s*=(?!=)([^;{}]{1,2000});")
_MEMORY_ROW = re.compile(rf"(?<![\w.$-]){_NAME}\s*(?:\(([^()]*)\))?\s*:\s*(?:ORIGIN|org|o)\s*=")
_LENGTH = re.compile(r"\b(?:LENGTH|len|l)\s*=(?!=)")
_TRAILER = re.compile(
    rf"\s*(?:>\s*{_NAME})?\s*(?:AT\s*>\s*{_NAME})?(?:\s*:\s*\w+)*"
    r"(?:\s*=\s*(?:\w+|\([^{};:]*?\))(?:\s*(?:[-+*|&]|<<|>>)\s*\w+)*)?\s*,?"
)
_COMMAND = re.compile(r"\s*(?:ASSERT|ENTRY|PROVIDE|PROVIDE_HIDDEN|HIDDEN)\s*\(")
_TYPE = re.compile(
    r"\(\s*(NOLOAD|COPY|INFO|DSECT|OVERLAY|READONLY|TYPE\s*=\s*\w+|)"
    r"(?:(?<=READONLY)\s*\(\s*TYPE\s*=\s*\w+\s*\))?\s*\)"
)
_HEADER = re.compile(r'\s*("[^"]*"|[^\s(]+)(.*)', re.S)


@dataclass(frozen=True)
class ScriptSection:
    """One output section statement."""

    name: str
    region: str | None
    load_region: str | None
    """From `AT > REGION`."""
    has_address: bool
    has_load_address: bool
    """From `AT(address)`."""
    type: str | None
    """`NOLOAD`, `COPY`, ..."""
    align_with_input: bool
    body: str
    """What stands between its braces."""
    overlay: tuple[int, int] | None = None
    """In an OVERLAY: its place there, counted from 0, and the number of sections."""
    only_if_writable: bool | None = None
    """True for `ONLY_IF_RW`, False for `ONLY_IF_RO`."""

    @property
    def closes_overlay(self) -> bool:
        return self.overlay is not None and self.overlay[0] + 1 == self.overlay[1]


@dataclass
class Script:
    sections: list[ScriptSection] = field(default_factory=list)
    entry: str | None = None
    commands: str = ""
    """The text outside every block."""
    memory: list[tuple[str, str, str, str]] = field(default_factory=list)
    """Each region's name, attributes, and the expressions for its origin and length."""
    aliases: dict[str, str] = field(default_factory=dict)

    def regions(self, known_symbols: Mapping[str, int]) -> list[MemoryRegion] | None:
        """The MEMORY block worked out, for a map that lacks it; None if that cannot be done."""
        from .script_expression import evaluate

        symbols = dict(known_symbols)
        for name, expression in _SYMBOL.findall(self.commands):
            if name not in symbols and (value := evaluate(expression, symbols, {})) is not None:
                symbols[name] = value
        regions: dict[str, MemoryRegion] = {}
        for name, attributes, origin_text, size_text in self.memory:
            origin, size = (evaluate(text, symbols, regions) for text in (origin_text, size_text))
            if origin is None or size is None:
                return None
            regions[name] = MemoryRegion(name, origin, size, attributes)
        return list(regions.values())


def read_script(paths: Sequence[Path], search: Sequence[Path] = ()) -> Script:
    """The scripts of one link, with the files that they INCLUDE from the `search` folders."""
    budget = iter(range(_MAX_INCLUDES))

    def load(path: Path, depth: int) -> str:
        if next(budget, None) is None or depth > 16:
            raise InputError(path, "is included too often or too deeply")

        def included(match: re.Match[str]) -> str:
            name = match[1] or match[2]
            places = (folder / name for folder in (*search, path.parent))
            found = next(filter(observed.is_file, places), None)
            return load(found, depth + 1) if found else ""

        text = _COMMENT.sub(lambda match: match[1] or " ", read_text(path, _MAX_BYTES))
        return _INCLUDE.sub(included, text) if "INCLUDE" in text else text

    return parse_script("\n".join(load(path, 0) for path in paths))


def parse_script(text: str) -> Script:
    """A script with no comments in it. What is not understood is passed over."""
    script = Script()
    blocks = list(_blocks(text))
    script.commands = "\n".join(before for before, _ in blocks)
    if "REGION_ALIAS" in script.commands:
        script.aliases = {a.strip('"'): b.strip('"') for a, b in _ALIAS.findall(script.commands)}
    if entries := _ENTRY.findall(text):
        script.entry = entries[-1].strip('"')
    for before, body in blocks:
        if before.rstrip().endswith("MEMORY"):
            script.memory += _memory_rows(body)
        elif before.rstrip().endswith("SECTIONS"):
            script.sections += _sections(body, script.aliases)
    return script


def _blocks(text: str) -> Iterator[tuple[str, str]]:
    """Each outermost `{ body }` with the text before it, and last the text after them all."""
    depth = start = opened = 0
    for match in _STRUCTURE.finditer(text):
        if match[0] == "{":
            depth += 1
            if depth == 1:
                opened = match.start()
        elif match[0] == "}" and depth:
            depth -= 1
            if depth == 0:
                yield text[start:opened], text[opened + 1 : match.start()]
                start = match.end()
    yield text[start:], ""


def _memory_rows(body: str) -> Iterator[tuple[str, str, str, str]]:
    rows = list(_MEMORY_ROW.finditer(body))
    for row, end in zip(rows, [*(r.start() for r in rows[1:]), len(body)], strict=False):
        origin, *size = _LENGTH.split(body[row.end() : end], maxsplit=1)
        yield row[1].strip('"'), row[2] or "", origin.strip(", \t\n"), "".join(size).strip(", \t\n")


def _sections(text: str, aliases: Mapping[str, str]) -> Iterator[ScriptSection]:
    blocks = list(_blocks(text))
    skip = 0
    for (before, body), (after, _) in zip(blocks, blocks[1:], strict=False):  # noqa: RUF007
        trailer = _TRAILER.match(after)
        assert trailer  # every part of it is optional
        header, skip = _last_statement(before[skip:]), trailer.end()
        region, load_region = (
            aliases.get(name.strip('"'), name.strip('"')) if name else None
            for name in trailer.groups()
        )
        left, right = _split_at_colon(header)
        named = _HEADER.match(left)
        if not named:
            continue
        kind = _TYPE.search(named[2])
        members = [(named[1], body)]
        if is_overlay := named[1] == "OVERLAY":
            members = [(b.split()[-1], inner) for b, inner in [*_blocks(body)][:-1] if b.split()]
        for number, (name, inner) in enumerate(members):
            yield ScriptSection(
                name=name.strip('"'),
                region=region,
                load_region=load_region,
                has_address=number > 0 or bool(_TYPE.sub("", named[2]).strip()),
                has_load_address=bool(re.search(r"\bAT\s*\(", right)),
                type=(kind[1] or None) if kind else None,
                align_with_input="ALIGN_WITH_INPUT" in right,
                body=inner,
                overlay=(number, len(members)) if is_overlay else None,
                only_if_writable="ONLY_IF_RW" in right if "ONLY_IF_R" in right else None,
            )


def _split_at_colon(header: str) -> tuple[str, str]:
    """Around the statement's own colon; `a ? b : c` can stand on either side of it."""
    depth = 0
    for position in range(len(header) - 1, -1, -1):
        depth += (header[position] == ")") - (header[position] == "(")
        if header[position] == ":" and not depth:
            return header[:position], header[position + 1 :]
    return "", ""


def _last_statement(text: str) -> str:
    """What is left after the assignments and commands that stand before a section's name."""
    text = re.sub(r'"[^"\n]*"', lambda match: re.sub(r"[;()]", " ", match[0]), text)
    text = text.rpartition(";")[2]
    while command := _COMMAND.match(text):  # These need no semicolon.
        depth = 1
        for position in range(command.end(), len(text)):
            depth += (text[position] == "(") - (text[position] == ")")
            if not depth:
                break
        else:
            return ""
        text = text[position + 1 :]
    return text
