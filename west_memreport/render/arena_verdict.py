"""An arena's verdict in words, for the text formats and for the page."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ..records.models import Arena, Model, Pool


class ArenaVerdict(NamedTuple):
    words: str
    size: int | None = None
    """An estimate that stands before the words. The page shows it in the reader's unit."""


LARGE_ENOUGH = ArenaVerdict("large enough, by estimate")


def arena_verdict(model: Model) -> ArenaVerdict | None:
    """None if there is nothing to judge. What a microTVM model needs is never estimated."""
    arena = model.arena
    if model.format == "microtvm":
        return None
    if arena.verdict == "too-small" and not arena.pools:
        missing = (arena.estimate or 0) - (arena.reserved or 0)
        return ArenaVerdict("too small", missing if missing > 0 else None)
    return pool_verdict(arena)


def pool_verdict(part: Pool | Arena) -> ArenaVerdict | None:
    if part.verdict == "too-small":
        return ArenaVerdict("too small")
    if part.verdict is None:
        return None if part.reserved is None else ArenaVerdict("may be too small")
    return (
        ArenaVerdict("could be given back", part.reclaimable) if part.reclaimable else LARGE_ENOUGH
    )
