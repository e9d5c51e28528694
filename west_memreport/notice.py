"""The warning record, shared by every kind of output."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Notice:
    """Something that limits a result or needs the user's attention."""

    code: str
    """Stable, for programs: `no-map`, `table-mismatch`, ..."""
    message: str
    image: str | None = None
    """The image that it is about, if it is about one."""
