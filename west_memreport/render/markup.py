"""HTML from nested calls. Every plain string is escaped, so users' text stays text."""

from __future__ import annotations

import binascii
import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

_STATIC = Path(__file__).parent / "static"
_VOID = ("input", "link", "meta")


class Html(str):
    """Finished markup. Adding to it or formatting it gives a plain string, which is text again."""


Content: TypeAlias = "str | int | Iterable[Content] | None"


def _escaped(text: str) -> str:
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return text.replace('"', "&#34;").replace("'", "&#39;")


def _markup(content: Content) -> str:
    if isinstance(content, Html):
        return content
    if isinstance(content, (str, int)):
        return _escaped(str(content))
    return "" if content is None else "".join(map(_markup, content))


def tag(selector: str, /, *content: Content, **attributes: str | int | bool | None) -> Html:
    """An element, as in `tag("td.num", 12, data_label="Used")`. Classes follow the name as in CSS.
    An attribute that is True has no value, and one that is False or None is left out."""
    name, _, classes = selector.partition(".")
    start = f'{name} class="{_escaped(classes.replace(".", " "))}"' if classes else name
    for key, value in attributes.items():
        if value is not None and value is not False:
            start += " " + key.replace("_", "-")
            start += "" if value is True else f'="{_escaped(str(value))}"'
    return Html(f"<{start}>" if name in _VOID else f"<{start}>{_markup(content)}</{name}>")


def joined(separator: str, parts: Iterable[Content]) -> Html:
    return Html(_escaped(separator).join(map(_markup, parts)))


def static(name: str) -> str:
    """One of our own styles or scripts."""
    return (_STATIC / name).read_text(encoding="utf-8")


def json_element(name: str, json_text: str) -> Html:
    """Data for the page's script. Without a `<`, nothing in it can end the element."""
    safe = json_text.replace("<", "\\u003c")
    return Html(f'<script type="application/json" id="{name}">{safe}</script>\n')


def page_parts(
    *, title: str, icon: str, style: str, script: str, body: Content, data: Iterable[Html],
    start: str | None = None,
) -> tuple[str, ...]:  # fmt: skip
    """A whole page, which may run only `script` and can load nothing. It comes in parts, because
    the data can be too large to copy."""
    digest = binascii.b2a_base64(hashlib.sha256(script.encode()).digest(), newline=False).decode()
    policy = (
        "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
        f"script-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    )
    head = (
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        Html(f'<meta http-equiv="Content-Security-Policy" content="{policy}">'),
        tag("title", title),
        tag("link", rel="icon", href=icon),
    )
    opening = f'<body data-start="{_escaped(start)}">' if start else "<body>"
    return (
        _writable('<!doctype html>\n<html lang="en">\n<head>\n' + joined("\n", head)),
        f"\n<style>{style}</style>\n</head>\n",
        _writable(f"{opening}\n{_markup(body)}\n"),
        *data,
        f'<script type="module">{script}</script>\n</body>\n</html>',
    )


def _writable(text: str) -> str:
    """A file name that is not UTF-8 reaches us with lone surrogates, which cannot be written."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
