"""Which of the levers that are left to the user would spare a plan its worst step of loss."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...records.levers import Lever
from .candidate import Candidate, in_order
from .choosing import Chooser, dearest_first
from .forecast import Choice, Forecast


def worth_allowing(
    forecast: Forecast, candidates: Sequence[Candidate], plan: Choice, *, fits: bool
) -> tuple[Lever, ...]:
    """Only levers that lose nothing if the user is right to allow them. For a plan that does not
    fit, they are those with which it looks able to."""
    worst = next(iter(dearest_first(plan)), None) if fits else None
    if fits and not (worst and worst.is_harmful):
        return ()
    step = worst.lever.step if worst else "feature"
    originals = {
        replace(c, lever=replace(c.lever, loss=step), accepted=c.accepted | c.doubts): c
        for c in candidates
        if c.may_be_spare and not c.lever.automatic
    }
    milder = [c for c in candidates if c.lever.automatic and (not worst or c.tier < worst.tier)]
    chooser = Chooser(forecast, 0)
    choice = chooser.choose([*milder, *originals]) if originals else Choice()
    if chooser.gap(choice):
        return ()
    return tuple(c.lever for c in in_order(originals[c] for c in choice if c in originals))
