"""What keeps an arena that reaches its estimate from being called large enough."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from ...records.models import Arena, Model, Pool
from ...records.report import Image
from .arena import MEASURE
from .pools import with_pools
from .target import Platform

_OPTIONS_PER_LAYER = 16
"""An operator's options hold at most four enums, which grow from one byte to four."""
_OTHER_VERSION = 1024
"""The least that is allowed for another version. One model took 768 B more with a newer one."""
_OTHER_KERNEL_FILE = re.compile(r"lite[/\\]micro[/\\]kernels[/\\](?!cmsis_nn|ethos_?u)(\w+)[/\\]")
_OTHER_KERNEL_LIBRARY = re.compile(
    r"(esp_nn|xa_nn|mli_krn|ceva_|muriscv_nn|riscv_nn|nds_nn|sli?_mvp)"
)
_USED_IN_TURN = ("non-persistent", "temporary")


def on_target(model: Model, image: Image, target: Platform) -> Model:
    """The model with what this firmware may add to its need."""
    arena = model.arena
    if arena.activations is None:
        return model
    if model.format == "executorch":
        if target.is_64_bit:
            arena = _allowing(arena, None, "This target has 64 bits; run the program to settle it.")
        return replace(model, arena=arena)
    if not target.is_like_measured and arena.records is not None:
        # No structure is more than twice as large with pointers of 64 bits.
        extra = arena.records + _OPTIONS_PER_LAYER * (model.layer_count or 0)
        cause = "has 64 bits" if target.is_64_bit else "is not known to be laid out as 32-bit Arm"
        doubt = f"This target {cause}, so the arena may need up to {extra:,} B more; {MEASURE}."
        arena = _allowing(arena, extra, doubt)
    if not target.has_measured_runtime:
        extra = max(_OTHER_VERSION, (arena.persistent or 0) // 4)
        doubt = (
            f"This TFLite Micro is not known to be that of Zephyr 4.3, so {extra:,} B more is "
            f"allowed for the arena; {MEASURE}."
        )
        arena = _allowing(arena, extra, doubt)
    if other := _other_kernels(image):
        doubt = (
            f"What the optimised kernels of {other} take from the arena is not known; {MEASURE}."
        )
        arena = _allowing(arena, None, doubt)
    if any("RecordingMicroAllocator" in item.name for item in image.items):
        arena = _allowing(arena, None, f"A RecordingMicroAllocator takes more of it; {MEASURE}.")
    return replace(model, arena=arena)


def _other_kernels(image: Image) -> str | None:
    files = {name for item in image.items for name in (item.source, item.object) if name}
    by_file = map(_OTHER_KERNEL_FILE.search, sorted(files))
    by_name = (_OTHER_KERNEL_LIBRARY.match(item.name) for item in image.items)
    found = next(filter(None, by_file), None) or next(filter(None, by_name), None)
    return found[1].rstrip("_") if found else None


def _allowing(arena: Arena, extra: int | None, doubt: str) -> Arena:
    def total(allowance: int | None) -> int | None:
        return None if allowance is None or extra is None else allowance + extra

    pools = tuple(replace(pool, allowance=total(pool.allowance)) for pool in arena.pools)
    return replace(
        arena, allowance=total(arena.allowance), doubts=(*arena.doubts, doubt), pools=pools
    )


def loaded_together(parts: Iterable[Arena | Pool]) -> int | None:
    """The most that one symbol must hold for all the models that have it."""
    listed = list(parts)
    needs = [part.most for part in listed]
    if None in needs:
        return None
    in_turn = all(isinstance(part, Pool) and part.role in _USED_IN_TURN for part in listed)
    return (max if in_turn else sum)(need or 0 for need in needs)


def with_sharing(models: Sequence[Model]) -> list[Model]:
    """Whether models that share an arena are loaded in turn or at once cannot be seen."""
    users: defaultdict[str | None, list[Arena | Pool]] = defaultdict(list)
    for model in models:
        for part in model.arena.pools or (model.arena,):
            users[part.symbol].append(part)
    users.pop(None, None)

    def holds_all(part: Arena | Pool) -> bool:
        need = loaded_together(users[part.symbol])
        return need is not None and need <= (part.reserved or 0)

    doubt = (
        "The arena is large enough if its models are loaded in turn, but may not be if they are "
        "loaded at once; check on the target that each AllocateTensors() succeeds."
    )
    return [
        replace(model, arena=doubted(model.arena, holds_all, doubt))
        if any(users.get(part.symbol, [])[1:] for part in model.arena.pools or (model.arena,))
        else model
        for model in models
    ]


def doubted(arena: Arena, is_enough: Callable[[Arena | Pool], bool], doubt: str) -> Arena:
    """The arena with nothing to spare. A part that was large enough stays so if `is_enough`."""
    parts = arena.pools or (arena,)
    unsure = [p for p in parts if p.verdict in ("fits", "oversized") and not is_enough(p)]
    if unsure:
        arena = replace(arena, doubts=(*arena.doubts, doubt))
    if arena.pools:
        pools = [replace(pool, verdict=None) if pool in unsure else pool for pool in arena.pools]
        arena = with_pools(arena, pools)
    elif unsure:
        arena = replace(arena, verdict=None)
    return without_spare(arena)


def without_spare(arena: Arena) -> Arena:
    pools = tuple(
        replace(
            pool, verdict="fits" if pool.verdict == "oversized" else pool.verdict, reclaimable=None
        )
        for pool in arena.pools
    )
    verdict = "fits" if arena.verdict == "oversized" else arena.verdict
    return replace(arena, pools=pools, verdict=verdict, reclaimable=None)


def guessed(arena: Arena, smallest: Mapping[str | None, int]) -> Arena:
    """An arena that was chosen by size is only large enough if any choice would be. `smallest` has,
    for each symbol that was in doubt, the size of the smallest that could take its place."""
    names = ", ".join(filter(None, smallest))
    doubt = f"Its arena may be any of {names}; name it after the model, or give it with --arena."

    def is_enough(part: Arena | Pool) -> bool:
        return part.symbol not in smallest or (part.most or 0) <= smallest[part.symbol]

    return doubted(replace(arena, is_guessed=True), is_enough, doubt)
