"""Advice: a saving that is the user's to make."""

from __future__ import annotations

from ..base.dataclasses import dataclass


@dataclass(frozen=True)
class Advice:
    """A saving that needs a change of source, or that no build can prove to be safe."""

    what: str
    how: str
    saves: dict[str, int] | None
    """An estimate of what it can save, by region; null if it is not known."""
    source: str | None = None
    """The file and line to change, as in `app/src/main.c:12`."""
    kind: str | None = None
    """`zeros`, `const`, `padding`, `inlining`, `double`, `copies` or `model`."""
    name: str | None = None
    """What to give `memreport show`."""
