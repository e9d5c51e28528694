"""Headings, paragraphs and tables, written as console text, Markdown or CSV.

Every string is plain text; this module alone escapes it for each format.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from ..base.dataclasses import dataclass
from ..base.patterns import lazy_pattern

Cell = str | int | float | None

MARKDOWN_LIMIT = 60_000
"""GitHub takes 65,536 characters in a comment; this leaves room for text around ours."""

# Controls, and what hides or reorders text. The two joiners stay, as some scripts need them.
_CONTROL = lazy_pattern(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff\ufff9-\ufffb"
    r"\U000e0000-\U000e007f]"
)
# A spreadsheet runs a cell that starts like a formula. One that splits at semicolons starts a cell
# after each, and heeds no quote that opened in the middle of its cell.
_FORMULA = lazy_pattern(r'(?:^|(?<=;))(?=[ "]*[=+@-])')
# Besides Markdown's own marks, `$` starts maths, and GitLab colours `{+text+}`.
_MARKDOWN = lazy_pattern(r"[\\`*\[\]|~$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|\{(?=[+-])")
# GitHub and GitLab look for these in the rendered text, where no escape is left to stop them. Each
# match ends at the place where a space of no width does.
_LIVE = lazy_pattern(
    r"""
      (?<![A-Za-z0-9])[@#](?=\w)          # @name
    | @(?=[\w.-]{1,255}\.[A-Za-z])        # an e-mail address
    | [#!$&](?=\d) | \b(?:GH|GL|CVE)-(?=\d)  # #12, group/project!12, GH-12
    | [%~](?=[\w"])                       # GitLab's milestones and labels
    | :(?=//|[\w+-]{1,64}:(?!:))          # a URL, or an :emoji:
    | (?<![A-Za-z0-9])www(?=\.)
    """,
    re.X | re.I,
)
# At the start of a line: a heading, a list, a rule, or one of GitLab's quick actions.
_BLOCK_MARK = lazy_pattern(r"^(\d{1,9}(?=[.)](?: |$))|(?=[#/]|[-+](?: |$)|--))")


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    align: str = ""
    """`l` or `r` for each column; columns past its end are left-aligned."""


@dataclass(frozen=True)
class Folded:
    """In Markdown, blocks that show after a click on the title."""

    title: str
    blocks: Sequence[Block]


Block = Heading | Table | Folded | str


def byte_count(size: int | None) -> str:
    return "unknown" if size is None else f"{size:,} B"


def signed_bytes(delta: int | None) -> str:
    return "unknown" if delta is None else f"{delta:+,} B" if delta else "0 B"


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction * 100:.2f}%"


def printable(text: str) -> str:
    """`text` with the characters that could steer a terminal spelt out."""
    if text.isascii() and text.isprintable():
        return text
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def _cell(value: Cell) -> str:
    if value is None:
        return "-"
    if isinstance(value, str):
        return printable(value)
    return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"


def to_text(blocks: Iterable[Block]) -> str:
    """Aligned columns for a terminal."""
    lines: list[str] = []
    previous = None
    for block in blocks:
        if isinstance(block, Heading):
            lines += ["", printable(block.text)] if lines else [printable(block.text)]
        elif isinstance(block, Table):
            lines += [""] * isinstance(previous, Table)
            rows = [[_cell(cell) for cell in row] for row in (block.columns, *block.rows)]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            align = block.align.ljust(len(widths), "l")
            if not any(block.columns):
                del rows[0]
            for row in rows:
                cells = zip(row, widths, align, strict=False)
                padded = (c.rjust(w) if a == "r" else c.ljust(w) for c, w, a in cells)
                lines.append(("  " + "  ".join(padded)).rstrip())
        elif isinstance(block, Folded):
            lines += ["", *to_text([Heading(block.title), *block.blocks]).splitlines()]
        else:
            lines.append(printable(block))
        previous = block
    return "".join(line + "\n" for line in lines)


def _markdown(value: Cell, *, in_html: bool = False) -> str:
    text = _LIVE.sub("\\g<0>\u200b", _cell(value))
    text = text if in_html else _MARKDOWN.sub(r"\\\g<0>", text)
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return text.replace("\u200b", "&ZeroWidthSpace;")


def _paragraph(text: str) -> str:
    text = _markdown(text.strip())
    # GitLab reads a quick action from the source, so the line must not start with its slash.
    return _BLOCK_MARK.sub(r"\1\\", text)


def to_markdown(blocks: Iterable[Block], limit: int | None = None) -> str:
    """GitHub-flavoured Markdown, cut at a line to at most `limit` bytes."""
    parts = []
    for block in blocks:
        if isinstance(block, Heading):
            parts.append(f"### {_markdown(block.text)}")
        elif isinstance(block, Table):
            align = block.align.ljust(len(block.columns), "l")
            rows = [[_markdown(cell) for cell in row] for row in (block.columns, *block.rows)]
            rows.insert(1, ["---:" if a == "r" else "---" for a in align])
            parts.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
        elif isinstance(block, Folded):
            title, body = _markdown(block.title, in_html=True), to_markdown(block.blocks)
            parts.append(f"<details><summary>{title}</summary>\n\n{body}\n</details>")
        else:
            parts.append(_paragraph(block))
    text = "\n\n".join(parts) + "\n"
    data = text.encode("utf-8", "replace")
    if limit is None or len(data) <= limit:
        return text
    note = "\n\nCut short here. The JSON and HTML formats have everything.\n"
    return data[: limit - len(note)].rpartition(b"\n")[0].decode() + note


def _csv_cell(value: Cell) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(value)
    text = _FORMULA.sub("'", printable(value))
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;]', text) else text


def to_csv(table: Table) -> str:
    """Numbers stay bare, and what is unknown is an empty cell."""
    lines = (",".join(map(_csv_cell, row)) or '""' for row in (table.columns, *table.rows))
    return "".join(f"{line}\n" for line in lines)
