"""Retained cost: the estimate for turning an option off, which `options` and `why` share."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ...readers.kconfig import config_int
from .estimator import Estimate, Estimator, Outcome
from .switching import OFF

_LEVEL = re.compile(r"CONFIG_\w+_(?:LEVEL|DUMP)")
_HIGHEST_LEVEL = 4


def level_of(option: str, config: Mapping[str, str]) -> int:
    """0 unless it says how much is logged or checked."""
    level = config_int(config, option) or 0
    return level if 0 < level <= _HIGHEST_LEVEL and _LEVEL.fullmatch(option) else 0


def without(estimator: Estimator, option: str, config: Mapping[str, str]) -> Outcome | None:
    """With the option off, or its level at 0, whatever selects it. None if it is neither on nor a
    level."""
    if level_of(option, config):
        return lowered(estimator, option, 0)
    if config.get(option) != "y":
        return None
    outcome = estimator.outcome(estimator.evaluator.after({option: OFF}, force=True))
    if estimator.evaluator.choice_of(option):
        how = "it is one of a choice, and another would take its place"
        estimate = outcome.estimate._replace(saves=None, how=how, rough_because=None, in_part=None)
        return outcome._replace(estimate=estimate)
    return outcome


def why_unknown(estimate: Estimate) -> str | None:
    """With the figures of the regions that are known."""
    if estimate.saves is not None:
        return None
    known = [f"{size:,} B of {region}" for region, size in (estimate.in_part or {}).items() if size]
    return f"{estimate.how}, though about {' and '.join(known)} would go" if known else estimate.how


def lowered(estimator: Estimator, option: str, level: int) -> Outcome:
    return estimator.outcome(estimator.evaluator.after({option: str(level)}, force=True))
