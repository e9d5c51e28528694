"""Holding the arenas that a firmware reserves against what its models need."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...records.models import Arena, Model, Pool, Verdict
from ...records.notice import Notice
from ...records.report import Item
from .arena import MARGIN
from .doubts import guessed
from .pools import assign_pools, role_of, spare
from .symbols import short_name, words_of


def compare(arena: Arena, reserved: int) -> Arena:
    if arena.estimate is not None and reserved < arena.estimate:
        return replace(arena, reserved=reserved, verdict="too-small")
    if arena.most is None or reserved < arena.most:
        return replace(arena, reserved=reserved)
    extra = spare(arena.most, reserved)
    verdict: Verdict = "oversized" if extra else "fits"
    return replace(arena, reserved=reserved, verdict=verdict, reclaimable=extra)


def assign_arenas(models: Sequence[Model], arenas: Sequence[Item]) -> list[Model]:
    """Each TFLite model with its arena, in one part or in two."""
    if not arenas:
        return list(models)
    kept, lent, plain = (
        [item for item in arenas if role_of(item) == role]
        for role in ("persistent", "non-persistent", None)
    )
    if len(arenas) > len(models):  # One part may be named for its role, and the other not.
        kept, lent = (kept, lent or plain) if kept else (plain, lent)
    assigned = []
    if kept and lent:
        for model, first, second in zip(
            models, _pair(models, kept), _pair(models, lent), strict=True
        ):
            model = assign_pools(model, {"persistent": first[:1], "non-persistent": second[:1]})
            assigned.append(_unless_certain(model, [first, second]))
        return assigned
    chosen = _pair(models, arenas)
    for model, choices in zip(models, chosen, strict=True):
        item, notes = choices[0], model.notes
        if sum(others[0] == item for others in chosen) > 1:
            notes += (f"Another model has the arena {short_name(item)} too.",)
        if len(arenas) > 1:
            names = ", ".join(map(short_name, arenas))
            notes += (f"Its arena is chosen by name and size from {names}.",)
        arena = replace(
            compare(model.arena, item.size), symbol=short_name(item), region=item.region
        )
        assigned.append(_unless_certain(replace(model, arena=arena, notes=notes), [choices]))
    return assigned


def assign_program_pools(program: Model, by_role: Mapping[str, list[Item]]) -> Model:
    allocators = [items for role, items in by_role.items() if role != "planned"]
    return _unless_certain(assign_pools(program, by_role), allocators)


def _unless_certain(model: Model, parts: Sequence[Sequence[Item]]) -> Model:
    """`parts` has the symbols that each part of the model's arena may be."""
    doubtful = [choices for choices in parts if choices[1:]]
    if not doubtful:
        return model
    smallest: dict[str | None, int] = {
        short_name(item): min(other.size for other in choices)
        for choices in doubtful
        for item in choices
    }
    return replace(model, arena=guessed(model.arena, smallest))


def _pair(models: Sequence[Model], arenas: Sequence[Item]) -> list[list[Item]]:
    """The arenas that each model may have, the likeliest first. A word that the names share settles
    it. Otherwise the neediest model left is taken to have the largest arena left."""
    chosen: dict[int, list[Item]] = {}
    for index, model in enumerate(models):
        scores = [len(words_of(model.name) & words_of(item.name)) for item in arenas]
        if max(scores) and scores.count(max(scores)) == 1:
            chosen[index] = [arenas[scores.index(max(scores))]]
    by_size = sorted(arenas, key=lambda item: -item.size)
    unclaimed = [item for item in by_size if [item] not in chosen.values()]
    left = list(unclaimed)
    for index in sorted(range(len(models)), key=lambda i: -(models[i].arena.estimate or 0)):
        if index not in chosen:
            choices = [left.pop(0), *unclaimed] if left else by_size
            chosen[index] = list(dict.fromkeys(choices))
    return [chosen[index] for index in range(len(models))]


def _pool_notice(model: Model, pool: Pool) -> Notice | None:
    needed = pool.estimate or pool.minimum
    if pool.reserved is None or pool.reserved >= needed:
        return None
    verb = "is" if pool.verdict == "too-small" else "may be"
    message = (
        f"the {pool.role} pool {pool.symbol} {verb} too small for {model.name}: it has "
        f"{pool.reserved:,} B, and needs {'an estimated' if pool.estimate else 'at least'} "
        f"{needed:,} B"
    )
    return Notice("arena-too-small", message + (f"; raise {pool.option}" if pool.option else ""))


def arena_notices(model: Model) -> list[Notice]:
    arena = model.arena
    if arena.pools:
        return [notice for pool in arena.pools if (notice := _pool_notice(model, pool))]
    if arena.verdict != "too-small" or arena.reserved is None or arena.estimate is None:
        return []
    verb = "is" if arena.estimate - arena.reserved > MARGIN else "may be"
    message = (
        f"the arena {arena.symbol} {verb} too small for {model.name}: it has {arena.reserved:,} B, "
        f"and AllocateTensors() needs an estimated {arena.estimate:,} B"
    )
    return [Notice("arena-too-small", message)]
