"""`memreport check`."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ..analysis.budgets.fitting import link_results
from ..analysis.budgets.rules import Assessment
from ..analysis.diff import diff_reports
from ..base.errors import InputError, MemreportError
from ..base.revisions import NoRecordError
from ..builds.image_files import BUDGET_NAME, ImageFiles
from ..pipeline.analyzer import files_of
from ..pipeline.budgeting import Budgeting, baseline_problem, is_part_of, misnamed_files
from ..pipeline.report_files import write_reports
from ..readers.budget_file import has_only_facts, read_budget_file
from ..records.budgets import BudgetResult, Check
from ..records.diff import RECORD_WARNINGS
from ..records.notice import Notice
from ..records.report import Report
from ..render.check import render_check
from ..render.pull_request import render_summary
from ..render.report import render_report
from .arguments import (
    FORMATS,
    add_format,
    add_input,
    add_output_dir,
    add_settings,
    input_path,
    settings_from,
)
from .console import emit, log, log_notices, show_page
from .inputs import load, load_beside
from .verdicts import keeping_the_status, log_unapplied

_ONLY_FACTS = "has only `stacks:` facts; add a `budgets:` list to check"
_APPLIED = ("passed", "warned", "failed")


class _NoBudgetError(MemreportError):
    pass


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser)
    parser.add_argument(
        "--budget",
        type=Path,
        action="append",
        metavar="FILE",
        help=f"a budget file; may be repeated (default: the build's own, else ./{BUDGET_NAME})",
    )
    parser.add_argument(
        "--baseline",
        type=Path,
        metavar="OLD",
        help="what to compare with, such as git:main... (default: the build's own setting)",
    )
    parser.add_argument(
        "--strict",
        action="store_true",
        help="exit with 1 if a rule was not checked, such as one that has no baseline",
    )
    parser.add_argument(
        "--allow-missing",
        action="store_true",
        help="go on without a budget file, a git: baseline's record, or a rule's board or image",
    )
    add_format(parser, (*FORMATS, "junit"))
    add_output_dir(parser)
    add_settings(parser, models_only=True)


def run(args: argparse.Namespace) -> int:
    path = input_path(args)
    if str(path) == str(args.baseline) == "-":
        raise MemreportError("only one of INPUT and --baseline can be standard input")
    report = load(path, settings_from(args))
    files = files_of(path, report)
    if args.baseline and is_part_of(args.baseline, files.values()):
        log.warning("the baseline is the build that is being checked, so nothing can have grown")
    baseline, of_baseline = _baseline(args, path, report)
    budgeting = Budgeting(report, files, baseline=baseline, may_lack_record=args.allow_missing)
    try:
        assessments = _assess(budgeting, files, args.budget, partial=args.allow_missing)
    except _NoBudgetError:
        if not args.allow_missing:
            raise
        assessments = [Assessment(list(report.budgets))]  # What saved reports bring with them.
    unread = [
        BudgetResult("can be read", None, None, None, "not_checked", notice.message)
        for notice in report.warnings
        if notice.code == "unreadable-build"
    ]
    applied = dict.fromkeys(result for each in assessments for result in each.results)
    results = (*link_results(report), *unread, *applied)
    outcomes = {result.outcome for result in results}
    passed = not outcomes & {"failed", "not_checked"} and not outcomes.isdisjoint(_APPLIED)
    notices = (*of_baseline, *budgeting.notices, *(() if args.budget else misnamed_files(files)))
    report = replace(report, warnings=tuple(dict.fromkeys((*report.warnings, *notices))))

    if args.output_dir or args.format in ("html", "markdown"):
        changes = diff_reports(budgeting.baseline, report) if budgeting.baseline else None
        report = replace(report, budgets=results, changes=changes)
    with keeping_the_status():
        emit(_render(report, Check(passed=passed, warnings=report.warnings, budgets=results), args))
    log_notices(report.warnings, name_images=len(report.images) > 1)
    log_unapplied(results)
    if args.output_dir:
        show_page(write_reports(report, args.output_dir, "check"))
    if "failed" in outcomes:
        return 1
    if unread or any(each.undecided for each in assessments):
        raise MemreportError("a budget may be broken: the inputs lack what is needed to check it")
    return int(args.strict and not passed)


def _baseline(
    args: argparse.Namespace, path: Path, report: Report
) -> tuple[Report | None, list[Notice]]:
    try:
        baseline = load_beside(args.baseline, path, report) if args.baseline else None
    except NoRecordError as error:
        if not args.allow_missing:
            raise
        return None, [Notice("bad-baseline", baseline_problem(error))]
    return baseline, [n for n in baseline.warnings if n.code in RECORD_WARNINGS] if baseline else []


def _render(report: Report, check: Check, args: argparse.Namespace) -> str:
    is_folder = any(image.build for image in report.images)
    if args.format == "markdown" and (is_folder or report.changes or args.allow_missing):
        return render_summary(report, report.changes, check.budgets)
    if args.format == "html":
        return render_report(report, "html")
    return render_check(check, args.format or "text")


def _assess(
    budgeting: Budgeting,
    files: Mapping[str, ImageFiles],
    given: list[Path] | None,
    *,
    partial: bool,
) -> list[Assessment]:
    """Each image is held to its own file, as in its build. One without is held to the
    application's, and all the builds of a folder to the file in the current directory.
    With `partial` there are other builds elsewhere, for which a rule may be meant."""

    def apply(path: Path, names: set[str] | None = None, *, in_build: bool = partial) -> Assessment:
        budget = read_budget_file(path)
        return budgeting.apply(budget, lambda i: not names or i.name in names, in_build=in_build)

    if given:
        if all(map(has_only_facts, given)):
            raise _NoBudgetError(f"{given[0]}: {_ONLY_FACTS}")
        return [apply(path) for path in given if not has_only_facts(path)]
    own: dict[Path, set[str]] = {}
    for name, image_files in files.items():
        if (path := image_files.budget_file) and not has_only_facts(path):
            own.setdefault(path, set()).add(name)
    here = Path(BUDGET_NAME)
    has_here = here.is_file() and not has_only_facts(here)
    if not (own or has_here):
        for path in (*(image_files.budget_file for image_files in files.values()), here):
            if path and has_only_facts(path):
                raise _NoBudgetError(f"{path}: {_ONLY_FACTS}")
        near = "".join(f"{notice.message}; " for notice in misnamed_files(files))
        raise _NoBudgetError(f"{near}there is no {BUDGET_NAME} here; name one with --budget FILE")
    if not any(image.build for image in budgeting.images):
        if not own:
            return [apply(here)]
        next(iter(own.values())).update(set(files).difference(*own.values()))
        return [apply(path, names) for path, names in own.items()]

    assessments = [apply(here)] if has_here else []
    for path, names in own.items():
        if not (has_here and here.resolve() == path.resolve()):
            if not path.is_file():  # The builds were made on another machine.
                raise InputError(
                    path, f"is the budget of {min(names)}, and is missing; use --budget"
                )
            assessments.append(apply(path, names, in_build=True))
    if not has_here:
        covered = {i.build for i in budgeting.images if any(i.name in n for n in own.values())}
        left = [i.name for i in budgeting.images if i.build not in covered]
        text = "it has no budget file"
        rows = [BudgetResult(BUDGET_NAME, None, n, None, "not_applicable", text) for n in left]
        assessments.append(Assessment(rows))
    return assessments
