"""Arenas in several parts: TFLite Micro's two, and ExecuTorch's pools."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ...records.models import Arena, Model, Pool, Verdict
from ...records.report import Item
from .arena import MARGIN
from .planner import align
from .symbols import large_variables, short_name

_HEADROOM = 0.10
_WORTH_RECLAIMING = 1024
_ROLES = {
    "non-persistent": r"non_?persistent|arena.*(scratch|volatile)|(scratch|volatile).*arena",
    "persistent": r"persistent",
    "method": r"method.*(alloc|pool|arena|mem|buf)",
    "temporary": r"(^|_|\b)te?mp(orary)?_?(alloc|pool|arena)",
    "planned": r"planned",
}
_PROGRAM_ROLES = ("method", "temporary", "planned")


def spare(estimate: int, reserved: int) -> int | None:
    """Far too large is when, after leaving a tenth to spare, a KiB and a fifth of it could go."""
    size = reserved - align(round(estimate * (1 + _HEADROOM)))
    return size if size >= max(_WORTH_RECLAIMING, reserved // 5) else None


def role_of(item: Item) -> str | None:
    name = short_name(item)
    return next((role for role, text in _ROLES.items() if re.search(text, name, re.I)), None)


def likely_pools(items: Iterable[Item]) -> list[Item]:
    """ExecuTorch's pools, by their names."""
    return [item for item in large_variables(items) if role_of(item) in _PROGRAM_ROLES]


def two_parts(arena: Arena) -> tuple[Pool, ...]:
    """What TFLite Micro needs when it is given a persistent and a non-persistent arena."""
    if arena.persistent is None or arena.non_persistent is None:
        return Pool("persistent", 0), Pool("non-persistent", 0)
    parts = (
        Pool("persistent", max(0, arena.persistent - MARGIN), align(arena.persistent) + MARGIN),
        Pool("non-persistent", arena.activations or 0, align(arena.non_persistent) + MARGIN),
    )
    return tuple(replace(part, allowance=arena.allowance) for part in parts)


def needs(model: Model, roles: Iterable[str]) -> tuple[Pool, ...]:
    """A model's pools, for a firmware that has symbols in these roles."""
    if model.format != "executorch":
        return two_parts(model.arena)
    pools = model.arena.pools
    if "planned" not in roles or len(pools) != 2:
        return pools
    method, temporary = pools
    planned = sum(align(size) for entry in model.methods for size in entry.planned)
    rest = None if method.estimate is None else method.estimate - planned
    return (
        replace(method, minimum=0, estimate=rest),
        Pool("planned", method.minimum, planned, allowance=0),
        temporary,
    )


def compare_pool(pool: Pool, reserved: int) -> Pool:
    verdict: Verdict | None = None
    extra = None
    if reserved < pool.minimum:
        verdict = "too-small"
    elif pool.most is not None and reserved >= pool.most:
        extra = spare(pool.most, reserved)
        verdict = "oversized" if extra else "fits"
    return replace(pool, reserved=reserved, verdict=verdict, reclaimable=extra)


def with_pools(arena: Arena, pools: Sequence[Pool]) -> Arena:
    """The arena as the sum of its pools. It is only large enough if every one is."""
    found = [pool for pool in pools if pool.reserved is not None]
    if not found:
        return replace(arena, pools=tuple(pools))
    # A program that needs no scratch memory runs without a temporary pool.
    verdicts = {p.verdict for p in pools if p in found or p.minimum or p.estimate is None}
    worst_first: tuple[Verdict | None, ...] = ("too-small", None, "oversized", "fits")
    verdict = next(word for word in worst_first if word in verdicts)
    extra = sum(pool.reclaimable or 0 for pool in found)
    return replace(
        arena,
        pools=tuple(pools),
        reserved=sum(pool.reserved or 0 for pool in found),
        verdict=verdict,
        reclaimable=extra if verdict == "oversized" else None,
        symbol=", ".join(pool.symbol or "" for pool in found),
        region=found[0].region,
    )


def program_roles(items: Iterable[Item]) -> dict[str, list[Item]]:
    """ExecuTorch's pools by role. Where the user has named symbols that say nothing of theirs, the
    first is the method pool."""
    by_role: dict[str, list[Item]] = {}
    unnamed = []
    for item in items:
        if role := role_of(item):
            by_role.setdefault(role, []).append(item)
        else:
            unnamed.append(item)
    open_roles = [role for role in ("method", "temporary") if role not in by_role]
    return by_role | {role: [item] for role, item in zip(open_roles, unnamed, strict=False)}


def assign_pools(model: Model, by_role: Mapping[str, list[Item]]) -> Model:
    """The model with a symbol for each of its pools, where one has that role."""
    pools = []
    for pool in needs(model, by_role):
        if chosen := by_role.get(pool.role):
            # Each planned buffer may have an array, but an allocator takes just one.
            chosen = chosen if pool.role == "planned" else [max(chosen, key=lambda i: i.size)]
            pool = compare_pool(pool, sum(item.size for item in chosen))
            symbol = ", ".join(map(short_name, chosen))
            pool = replace(pool, symbol=symbol, region=chosen[0].region)
        pools.append(pool)
    return replace(model, arena=with_pools(model.arena, pools))
