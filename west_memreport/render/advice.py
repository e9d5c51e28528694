"""Advice as text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..records.advice import Advice
from ..records.levers import Lever, Remedy
from ..records.report import Image
from .document import Block, Heading


class _Brief(NamedTuple):
    change: str
    loses: str


_BRIEFLY = {
    "zeros": _Brief("set {} in code", "Nothing, if it is set before its first use."),
    "const": _Brief("make {} const", "Nothing."),
    "padding": _Brief("reorder {}", "Any stored or sent layout of it."),
    "inlining": _Brief("do not inline {}", "The time of a call."),
    "double": _Brief("use float in {}", "Precision."),
}


def briefly(advice: Advice) -> tuple[str, str]:
    """The change and what it loses, for a row among the levers."""
    change, loses = _BRIEFLY.get(advice.kind or "", _Brief("{}", advice.how))
    words = change.format(advice.name or advice.what)
    return f"{advice.source}: {words}" if advice.source else words, loses


def short_regions(image: Image) -> list[str]:
    """Those that overflow. If none does, the image is too large for its slot."""
    return [r.name for r in image.regions if r.overflowed_by or r.stored_beyond] or ["FLASH"]


def among_levers(
    levers: Sequence[Lever], advice: Sequence[Advice], regions: Sequence[str]
) -> list[Lever | Advice]:
    """Each piece of advice goes before the first lever that saves less in those regions."""

    def saving(way: Lever | Advice) -> int:
        return sum((way.saves or {}).get(region, 0) for region in regions)

    ways: list[Lever | Advice] = list(levers)
    for one in advice:
        smaller = (at for at, way in enumerate(ways) if saving(way) < saving(one))
        ways.insert(next(smaller, len(ways)), one)
    return ways


def reach_in_words(remedy: Remedy) -> str:
    """Whether its levers are enough, and that the savings are estimates."""
    if remedy.short:
        left = " and ".join(f"{name} {size:,} B over" for name, size in remedy.short.items())
        if not remedy.levers:
            return f"No option whose loss is known is estimated to help, which leaves {left}."
        return f"By estimate, these options together are NOT enough: they leave {left}."
    if remedy.levers and remedy.short is not None:
        return "By estimate, these options together are enough."
    return "These savings are estimates, and they overlap." * bool(remedy.levers or remedy.advice)


def idle_in_words(remedy: Remedy) -> str:
    banks = " and ".join(f"{name} has {size:,} B" for name, size in remedy.idle.items())
    if remedy.movable is None:
        return f"{banks} idle, which `shrink --moves` can try to use."
    if remedy.movable_to and not remedy.movable:
        bank, size = max(remedy.movable_to.items(), key=lambda pair: pair[1])
        return (
            f"{banks} idle. If you know that {bank} is safe to use, "
            f"`shrink --move-to {bank}` can try to move {size:,} B there."
        )
    if not remedy.movable:
        return f"{banks} idle, but nothing is known to be safe to move there."
    return f"{banks} idle, and `shrink --moves` can try to move {remedy.movable:,} B there."


def saving_in_words(advice: Advice) -> str:
    if advice.saves is None:
        return "an unknown amount"
    return "about " + " and ".join(f"{size:,} B of {name}" for name, size in advice.saves.items())


def advice_blocks(advice: Sequence[Advice]) -> Iterator[Block]:
    if advice:
        yield Heading("With a change of source (each saving is an estimate)")
    for one in advice:
        yield f"  {one.source}: {one.what}" if one.source else f"  {one.what}"
        yield f"    Saves {saving_in_words(one)}. {one.how}"
