"""The records that budgets add to a report."""

from __future__ import annotations

from typing import Literal

from ..base.dataclasses import dataclass
from .notice import Notice, without_home

Outcome = Literal["passed", "failed", "warned", "not_checked", "not_applicable"]
BaselineProblem = Literal["missing", "unusable"]
EXPECTED = "is expected"
"""The rule that a board which `check --expect` names has a build or a report."""

MEASURED_MARGIN = "min_measured_margin"
UNMEASURED = "this firmware has not been measured; run `memreport snapshot` or `memreport profile`"


@dataclass(frozen=True)
class BudgetResult:
    """One limit of one rule, held against one image."""

    rule: str
    """The rule in words."""
    line: int | None
    """In the budget file."""
    image: str | None
    region: str | None
    outcome: Outcome
    message: str
    actual: int | None = None
    limit: int | None = None
    file: str | None = None
    """The name of the budget file; null for a rule that needs none."""
    definition: str | None = None
    """For a growth rule, its YAML, so that a saved report can be held against another baseline."""
    warn: bool = False
    """The rule has `warn: true`."""
    baseline_problem: BaselineProblem | None = None
    """Why a growth rule was not checked: there is no baseline yet, or one was named and is of no
    use."""
    key: str | None = None
    """The limit's key in the budget file, such as `max` or `min_free`; null for a rule that needs
    no file, and in reports before 0.2.0."""
    path: str | None = None
    """The rule's `path`, if it has one."""
    option: str | None = None
    """The rule's `option`, if it has one."""
    symbol: str | None = None
    """The rule's `symbol`, if it has one."""

    def __post_init__(self) -> None:
        for name in ("rule", "message"):
            object.__setattr__(self, name, without_home(getattr(self, name)))
        if self.path:
            object.__setattr__(self, "path", without_home(self.path))

    @property
    def awaits_baseline(self) -> bool:
        return self.baseline_problem == "missing"

    @property
    def may_be_broken(self) -> bool:
        """It was not checked, although it does more than warn and is not waiting for a baseline."""
        return self.outcome == "not_checked" and not (self.warn or self.awaits_baseline)


@dataclass(frozen=True, kw_only=True)
class Check:
    """What `memreport check` prints."""

    schema_version: int = 1
    passed: bool
    """Every rule for this input was applied, and none failed."""
    warnings: tuple[Notice, ...] = ()
    budgets: tuple[BudgetResult, ...]
