"""Saying on stderr which budgets are broken, and which were not applied."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence

from ..base.messages import ERROR, WARNING, log
from ..records.budgets import BudgetResult

_LEVELS = {"failed": ERROR, "warned": WARNING}
_MOST = 10


def _named(result: BudgetResult) -> str:
    if result.outcome == "not_checked" and not (result.file or result.line):
        return f"the rule that {result.image or 'each build'} {result.rule}"
    return f"budget {result.rule}" + (f" (line {result.line})" if result.line else "")


def log_budget_results(results: Sequence[BudgetResult]) -> None:
    """In a build, whose summary has said which rules have no baseline."""
    for result in results:
        if result.outcome in _LEVELS:
            log.log(_LEVELS[result.outcome], "%s: %s", _named(result), result.message)
    log_unapplied([result for result in results if not result.awaits_baseline])


def log_unapplied(results: Sequence[BudgetResult], said: Sequence[str] = ()) -> None:
    """A status of 0 must not be taken for "every budget is kept". `said` are the warnings that have
    been given, which need no repeating for a rule that is in no file."""
    unchecked = dict.fromkeys(
        (_named(result), result.message)
        for result in results
        if result.outcome == "not_checked"
        and (result.line or not any(result.message in warning for warning in said))
    )
    for name, message in list(unchecked)[:_MOST]:
        log.warning("%s is not checked: %s", name, message)
    if len(unchecked) > _MOST:
        log.warning("%d more budgets are not checked", len(unchecked) - _MOST)
    if results and all(result.outcome == "not_applicable" for result in results):
        log.warning("no budget was applied: %s", results[0].message)


@contextlib.contextmanager
def keeping_the_status() -> Iterator[None]:
    """A reader that stops early, such as `head`, must not turn a failure into 0."""
    try:
        yield
    except BrokenPipeError:
        # Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
