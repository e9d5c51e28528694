"""A new model's arena in the symbols of the model that it replaces."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ...records.models import Arena, Model, Pool
from ...records.report import Image
from .doubts import loaded_together, with_sharing, without_spare
from .fit_npu import scratch_region
from .fit_regions import Changes
from .pools import compare_pool, needs, with_pools
from .reserved import compare
from .symbols import short_name
from .target import main_region

_NOT_FOUND = (
    "The build's arena was not found, and may be on a heap or a stack that has no room for a "
    "larger one; make it a static array, or give its symbol with --arena."
)
_GUESSED = "Which of several symbols is the build's arena is not known; give it with --arena."


@dataclass
class PlacedArena:
    arena: Arena
    growth: int = 0
    scratch_region: str | None = None
    """Where an NPU would write."""
    notes: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    """Why it is not known to fit, whatever room its regions have."""


def _whole(arena: Arena) -> Pool:
    """An arena of one part."""
    return Pool(
        "persistent",
        arena.estimate or 0,
        arena.estimate,
        arena.reserved,
        arena.verdict,
        symbol=arena.symbol,
        region=arena.region,
        allowance=arena.allowance,
    )


def fit_arena(new: Model, image: Image, old: Model | None, changes: Changes) -> PlacedArena:
    """Each symbol keeps its size if it is large enough, unless only giving some back makes its
    region fit."""
    placed = PlacedArena(new.arena)
    if old and old.format != new.format:
        placed.notes.append(f"The arena and the runtime of {old.name} are taken to stay.")
        old = None
    had = old.arena if old else Arena()
    symbols = {part.symbol for part in had.pools or (had,)} - {None}
    sharing = [
        model
        for model in image.models
        if model is not old and symbols & {p.symbol for p in model.arena.pools or (model.arena,)}
    ]
    in_parts = bool(had.pools or new.arena.pools)
    old_parts = had.pools if in_parts else (_whole(had),)
    before = {pool.role: pool for pool in old_parts}

    def parts(model: Model) -> tuple[Pool, ...]:
        return needs(model, before) if in_parts else (_whole(model.arena),)

    pools = []
    for pool in parts(new):
        was = before.get(pool.role, Pool(pool.role, 0))
        users = [pool, *(p for model in sharing for p in parts(model) if p.role == pool.role)]
        # A program that needs no scratch memory runs without a temporary pool.
        is_optional = pool.role == "temporary" and not pool.minimum
        if old and was.reserved is None and not is_optional:
            _grow_unseen(placed, pool, was, image, changes)
        else:
            _grow(placed, users, was, image, changes)
        if was.reserved is not None:
            pool = compare_pool(pool, was.reserved)
        pools.append(replace(pool, symbol=was.symbol, region=was.region))

    if in_parts:
        placed.arena = with_pools(new.arena, pools)
    elif had.reserved is not None:
        placed.arena = replace(
            compare(new.arena, had.reserved), symbol=had.symbol, region=had.region
        )
    judged = with_sharing([replace(new, arena=placed.arena), *sharing])[0]
    # Only an arena with something to spare is known to have no other use.
    is_spare = any(part.reclaimable for part in had.pools or (had,))
    placed.arena = judged.arena if is_spare else without_spare(judged.arena)
    placed.scratch_region = scratch_region(judged) if old else main_region(image, "bss")
    if had.is_guessed:
        placed.reasons.append(_GUESSED)
    return placed


def _grow(
    placed: PlacedArena, users: list[Pool], was: Pool, image: Image, changes: Changes
) -> None:
    """Count a static array, or a new one. The first of its `users` is the new model."""
    region, room = was.region or main_region(image, "bss"), was.reserved or was.estimate or 0
    growth = max(user.most or user.estimate or user.minimum for user in users) - room
    least = max(user.minimum for user in users) - room
    together = loaded_together(users)
    most = None if together is None else together - room
    if growth < 0 and (users[0].estimate is None or not changes.overflows(region)):
        growth = 0
    if growth >= 0:
        least = max(0, least)
    # An arena is only called oversized once it is known that no other model can be loaded into it.
    if most is not None and (growth >= 0 or was.verdict != "oversized"):
        most = max(0, most)
    if users[1:] and together is not None and together > room + growth:
        placed.notes.append(
            f"The change is for models that use {was.symbol} in turn. Loaded at once, they may "
            f"need {together:,} B of it."
        )
    names = (was.symbol or "").split(", ")
    items = (i for i in image.items if i.region == region and short_name(i) in names)
    if item := next(items, None):
        changes.add(region, item.address, growth, least, most)
        for image_item in image.items:  # An array with a first value is stored too.
            if image_item.run_address == item.address and image_item.symbol == item.symbol:
                changes.add(image_item.region, image_item.address, growth, least, most)
    else:
        changes.add_new(region, "bss", growth, least, most)
    placed.growth += growth


def _grow_unseen(
    placed: PlacedArena, pool: Pool, was: Pool, image: Image, changes: Changes
) -> None:
    """Of an arena without a symbol, all that is known is that it holds the present model."""
    region = main_region(image, "bss")
    if pool.most is not None and pool.most <= (was.estimate or 0):
        changes.add_new(region, "bss", 0, 0, 0)
        return
    growth = max(0, (pool.estimate or pool.minimum) - (was.estimate or 0))
    changes.add_new(region, "bss", growth, 0, None)
    placed.growth += growth
    if _NOT_FOUND not in placed.reasons:
        placed.reasons.append(_NOT_FOUND)
