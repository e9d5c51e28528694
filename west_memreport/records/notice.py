"""The warning record, shared by every kind of output."""

from __future__ import annotations

import os
import re

from ..base.dataclasses import dataclass

_SLASH = r"[/\\]+"
_ANY_HOME = (
    rf"(?:[A-Za-z]:)?(?:{_SLASH}(?:var|usr|mnt{_SLASH}\w))?{_SLASH}(?:home|Users){_SLASH}"
    rf"(?:[^/\\:;'\"\n]+(?={_SLASH})|[^/\\:;,'\"\s]+)|/root"
)


def without_home(text: str) -> str:
    """A message with `~` for each home directory, whose name is its user's. Reports are shared."""
    if "/" not in text and "\\" not in text:
        return text
    home = os.path.expanduser("~")
    own = [
        _SLASH.join(map(re.escape, re.split(_SLASH, path.rstrip("/\\"))))
        for path in sorted({home, os.path.realpath(home)}, key=len, reverse=True)
        if os.path.isabs(home) and os.path.basename(path.rstrip("/\\"))
    ]
    for pattern in (*own, _ANY_HOME):
        whole = rf"(?<![\w.~*/\\])(?:{pattern})(?![\w-]|\.\w)"
        text = re.sub(whole, "~", text, flags=re.I if os.name == "nt" else 0)
    return text


@dataclass(frozen=True)
class Notice:
    """Something that limits a result or needs the user's attention."""

    code: str
    """Stable, for programs: `no-map`, `table-mismatch`, ..."""
    message: str
    image: str | None = None
    """The image that it is about, if it is about one."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", without_home(self.message))
