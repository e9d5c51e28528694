"""Every rule that is in force for the input of `check`, whatever kind of input it is."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..analysis.budgets.fitting import link_results
from ..analysis.budgets.rules import assess
from ..analysis.budgets.selection import is_called, is_on
from ..base.errors import InputError, MemreportError
from ..builds.image_files import BUDGET_NAME, ImageFiles
from ..builds.layout import build_root, images_beside, images_of_build
from ..readers.budget_file import BudgetFile, read_budget_file, read_definition
from ..records.budgets import EXPECTED, UNMEASURED, BudgetResult, Outcome
from ..records.report import Report
from .analyzer import combine
from .budgeting import Budgeting, budget_files, budgets_of_build, misnamed_files
from .image import ImageAnalysis
from .inputs import RevisionReader

_WITHOUT_FIGURES = {"unreadable-build": "can be read", "not-built": "is built"}


class Checking:
    """The files that the user names replace all others. Otherwise each build is held to its own,
    which a saved report brings with it, and all are held to the one in the current directory."""

    def __init__(
        self,
        report: Report,
        files: Mapping[str, ImageFiles],
        named: Sequence[Path],
        baseline: Report | InputError | None,
        read_revision: RevisionReader,
    ) -> None:
        self._report, self._files, self._named = report, files, named
        here = [Path(BUDGET_NAME)] if Path(BUDGET_NAME).is_file() else []
        self._common = [read_budget_file(path) for path in dict.fromkeys(named or here)]
        facts = [fact for budget in self._common for fact in budget.facts]
        self._has_baseline = baseline is not None
        self.budgeting = Budgeting(report, files, read_revision, baseline=baseline, facts=facts)

    def results(self) -> list[BudgetResult]:
        """Of the budget files. Empty if none of them has a rule."""
        applied = [r for budget in self._common for r in self._apply(budget)]
        if not self._named:
            for path, names in self._own_files().items():
                applied += self._apply(read_budget_file(path), names)
        saved = [self._as_of_now(result) for result in self._report.budgets]
        return list(dict.fromkeys(self._with_saved(applied, saved)))

    def why_there_is_no_rule(self) -> MemreportError:
        paths = [budget.path for budget in self._common]
        paths += filter(None, (files.budget_file for files in self._files.values()))
        if paths:
            cause = "has only `stacks:` facts; add a `budgets:` list to check"
            return InputError(paths[0], cause)
        near = "".join(f"{notice.message}; " for notice in misnamed_files(self._files))
        return MemreportError(f"{near}there is no {BUDGET_NAME} here; name one with --budget FILE")

    def _apply(self, budget: BudgetFile, names: Collection[str] = ()) -> Iterator[BudgetResult]:
        subjects = self.budgeting.subjects(lambda image: not names or image.name in names)
        return assess(budget, subjects, in_build=True)

    def _own_files(self) -> dict[Path, set[str]]:
        """The names of the images that each covers. One file can serve many builds."""
        builds: dict[str | None, dict[str, ImageFiles]] = {}
        for image in self.budgeting.images:
            if files := self._files.get(image.name):
                builds.setdefault(image.build, {})[image.name] = files
        common = {budget.path.resolve() for budget in self._common}
        covered: dict[Path, set[str]] = {}
        for images in builds.values():
            for path, users in budget_files(list(images.values())).items():
                names = {name for name, files in images.items() if any(files is u for u in users)}
                if not path.exists():  # The build may have been made on another machine.
                    cause = f"is the budget of {min(names)}, and is missing; use --budget"
                    raise InputError(path, cause)
                if path.resolve() not in common:
                    covered.setdefault(path, set()).update(names)
        return covered

    def _as_of_now(self, saved: BudgetResult) -> BudgetResult:
        """A saved report's result, with growth measured from this command's baseline."""
        if saved.message == UNMEASURED:  # A build lets that pass, and a check must not.
            return replace(saved, outcome="not_checked")
        if self._has_baseline and saved.definition and saved.image:
            if saved.outcome != "not_applicable":
                return self._measured_again(saved, saved.definition, saved.image)
        elif self._has_baseline and " max_growth " in saved.rule:
            cause = "the report does not have the rule; make it again, or name the budget file"
            return replace(saved, outcome="not_checked", message=cause, actual=None, limit=None)
        # BUDGET_WARN_ONLY is for the build alone. The first release did not say which it was.
        is_broken = saved.outcome == "warned" and not saved.warn and saved.file
        return replace(saved, outcome="failed") if is_broken else saved

    def _measured_again(self, saved: BudgetResult, definition: str, image: str) -> BudgetResult:
        path = Path(saved.file or BUDGET_NAME)
        # The build has matched the rule's image and board, and knew more names than a report does.
        rule = replace(read_definition(definition, path), image=None, board=None)
        try:
            results = list(self._apply(BudgetFile(path, (rule,)), [image]))
        except InputError as error:
            return replace(saved, outcome="not_checked", message=error.cause, baseline_problem=None)
        worst = min(results, key=lambda result: result.outcome in ("passed", "not_applicable"))
        return replace(worst, rule=saved.rule, line=saved.line, image=image, definition=definition)

    def _with_saved(
        self, applied: Sequence[BudgetResult], saved: Sequence[BudgetResult]
    ) -> list[BudgetResult]:
        """Where the report lacks what a rule needs, its build may have settled that same rule."""
        settled = {
            (result.rule, result.image): result
            for result in saved
            # A stack's result depends on the facts too.
            if result.outcome in ("passed", "failed", "warned")
            and not result.rule.startswith("stack ")
        }
        results = []
        for result in applied:
            known = settled.get((result.rule, result.image))
            if known and result.outcome == "not_checked":
                broken: Outcome = "warned" if result.warn else "failed"
                outcome: Outcome = "passed" if known.outcome == "passed" else broken
                result = replace(known, outcome=outcome, line=result.line, file=result.file)
            results.append(result)
        repeated = {(r.rule, r.image, r.warn) for r in results}
        own = [r for r in saved if (r.rule, r.image, r.warn) not in repeated]
        return results if self._named else [*results, *own]


def with_the_rest_of_its_build(
    report: Report, files: Mapping[str, ImageFiles], read_revision: RevisionReader
) -> Report:
    """One image of a build, with what the budget files of the build's other images say of it."""
    if not files or any(image.build for image in report.images):
        return report
    every = images_beside(next(iter(files.values())))
    others = [other for other in every if other.name not in files]
    if not any(other.budget_file for other in others) or not files.keys() & {f.name for f in every}:
        return report
    analysed = [ImageAnalysis(other).report for other in others if other.has_run]
    results, _ = budgets_of_build(combine([report, *analysed]), every, read_revision)
    return replace(report, budgets=tuple(result for result in results if result.image in files))


def files_behind(saved: Path) -> dict[str, ImageFiles]:
    """The images of the build, if a saved report is that build's own and still lies in it."""
    is_own = saved.name == "memreport.json" and saved.is_file()
    root = build_root(saved.parent) if is_own else None
    return {files.name: files for files in images_of_build(root)} if root else {}


def results_without_a_file(report: Report, expected: Sequence[str]) -> Iterator[BudgetResult]:
    """Each image has to be there, to link and to fit, whatever the budget files say."""
    yield from link_results(report)
    for notice in report.warnings:
        if rule := _WITHOUT_FIGURES.get(notice.code):
            yield BudgetResult(rule, None, notice.image, None, "not_checked", notice.message)
    for name in dict.fromkeys(expected):
        folders = (image.build for image in report.images if image.build)
        if not (is_called(name, folders) or any(is_on(name, i.board) for i in report.images)):
            message = f"{name} has no build and no report"
            yield BudgetResult(EXPECTED, None, name, None, "failed", message)


def never_applied(results: Sequence[BudgetResult]) -> list[BudgetResult]:
    """A result of each rule that is for no image of the input."""
    applied = {(r.file, r.line, r.rule) for r in results if r.outcome != "not_applicable"}
    unused = {(r.file, r.line, r.rule): r for r in results if r.line}
    return [result for key, result in unused.items() if key not in applied]
