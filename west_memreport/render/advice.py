"""Advice as text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..records.advice import Advice
from .document import Block, Heading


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
