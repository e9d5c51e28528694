"""`memreport check`."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..analysis.budgets.bans import is_vouched_for
from ..analysis.diff import diff_reports
from ..base.errors import InputError, MemreportError
from ..base.revisions import revision_in
from ..builds.image_files import BUDGET_NAME, ImageFiles
from ..pipeline.analyzer import files_of
from ..pipeline.baselines import baseline_problem, refuse_own_baseline
from ..pipeline.budgeting import misnamed_files
from ..pipeline.checking import (
    Checking,
    files_behind,
    never_applied,
    results_without_a_file,
    with_the_rest_of_its_build,
)
from ..pipeline.report_files import write_reports
from ..records.budgets import BudgetResult, Check
from ..records.diff import RECORD_WARNINGS
from ..records.notice import Notice
from ..records.report import Report
from ..render.check import render_check
from ..render.pull_request import render_summary
from ..render.report import render_report
from ..running.recorded import read_recorded
from ..running.staleness import stale_results
from .arguments import (
    FORMATS,
    add_format,
    add_input,
    add_output_dir,
    add_settings,
    input_path,
    settings_from,
)
from .console import emit, log_notices, show_page
from .inputs import load, load_beside, load_for_diff
from .verdicts import keeping_the_status, log_unapplied

_APPLIED = ("passed", "warned", "failed")


def _named_path(text: str) -> Path:
    """A variable that is not set would make the current directory the baseline."""
    if not text:
        raise argparse.ArgumentTypeError("it is empty")
    return Path(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser)
    parser.add_argument(
        "--budget",
        type=Path,
        action="append",
        metavar="FILE",
        help=f"a budget file; may be repeated (default: the build's own, and ./{BUDGET_NAME})",
    )
    parser.add_argument(
        "--baseline",
        type=_named_path,
        metavar="OLD",
        help="what to compare with, such as git:main... (default: the build's own setting)",
    )
    parser.add_argument(
        "--expect",
        action="append",
        default=[],
        metavar="BOARD",
        help="fail unless the input has this board, or a build in this folder; may be repeated",
    )
    parser.add_argument(
        "--allow-missing",
        action="store_true",
        help="accept that there is no baseline yet, no budget file, or no image that a rule names",
    )
    parser.add_argument(
        "--strict",
        action="store_true",
        help="exit with 1 even if a rule that was not checked only warns or has no baseline yet",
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
    report = with_the_rest_of_its_build(report, files, read_recorded)
    baseline, of_baseline = _baseline(args, path, report, files)
    checking = Checking(report, files, args.budget or (), baseline, read_recorded)
    of_files = checking.results()
    # A record does not say whether its build had a budget.
    if not of_files and (args.budget or revision_in(path) is not None or not args.allow_missing):
        raise checking.why_there_is_no_rule()
    fitting = results_without_a_file(report, args.expect)
    results = tuple(
        dict.fromkeys((*fitting, *stale_results(files or files_behind(path)), *of_files))
    )
    outcomes = {result.outcome for result in results}
    # With --expect the input is complete, so no other job applies the rule.
    unused = never_applied(results) if args.expect or not args.allow_missing else []
    unused = [r for r in unused if not (args.allow_missing and is_vouched_for(r.message))]
    passed = not (unused or outcomes & {"failed", "not_checked"} or outcomes.isdisjoint(_APPLIED))
    notices = (*of_baseline, *checking.budgeting.notices)
    notices += () if args.budget else tuple(misnamed_files(files))
    report = replace(report, warnings=tuple(dict.fromkeys((*report.warnings, *notices))))

    if args.output_dir or args.format in ("html", "markdown"):
        compared_with = checking.budgeting.baseline
        if not compared_with and args.baseline and revision_in(args.baseline) is not None:
            with contextlib.suppress(InputError):  # A record that settles no rule can still inform.
                compared_with = load_for_diff(args.baseline, path, report)
        changes = diff_reports(compared_with, report) if compared_with else None
        report = replace(report, budgets=results, changes=changes)
    with keeping_the_status():
        emit(_render(report, Check(passed=passed, warnings=report.warnings, budgets=results), args))
    log_notices(report.warnings, name_images=len(report.images) > 1)
    log_unapplied(results, said=[notice.message for notice in report.warnings])
    if args.output_dir:
        show_page(write_reports(report, args.output_dir, "check"))
    if "failed" in outcomes:
        return 1
    _refuse_what_was_not_applied(results, unused, args)
    return int(args.strict and not passed)


def _refuse_what_was_not_applied(
    results: Sequence[BudgetResult], unused: Sequence[BudgetResult], args: argparse.Namespace
) -> None:
    for result in unused:
        advice = "if the rule is for another build, add --allow-missing"
        if args.expect:
            advice += ", and put a letter of its name in brackets"
        cause = f"{result.message}{' Or, ' if result.message.endswith('?') else '; '}{advice}"
        raise InputError(result.file or BUDGET_NAME, cause, result.line)
    if any(result.may_be_broken for result in results):
        raise MemreportError("a budget may be broken: the inputs lack what is needed to check it")
    waiting = any(result.baseline_problem and not result.warn for result in results)
    if waiting and not (args.allow_missing or args.strict):
        advice = "name one with --baseline, or accept a first run with --allow-missing"
        raise MemreportError(f"a budget may be broken: a growth rule has no baseline; {advice}")


def _baseline(
    args: argparse.Namespace, path: Path, report: Report, files: Mapping[str, ImageFiles]
) -> tuple[Report | InputError | None, list[Notice]]:
    """The baseline that the command names, or what is wrong with it."""
    if not args.baseline:
        return None, []
    try:
        refuse_own_baseline(args.baseline, files.values())
        if str(path) != "-" and args.baseline.resolve() == path.resolve():
            raise InputError(args.baseline, "is the input itself, so nothing can have grown")
    except InputError as error:
        return error, [Notice("bad-baseline", baseline_problem(error))]
    try:
        baseline = load_beside(args.baseline, path, report)
    except InputError as error:
        # CI names a revision whether or not any rule needs it.
        if revision_in(args.baseline) is None or not args.allow_missing:
            raise
        return error, [Notice("bad-baseline", baseline_problem(error))]
    return baseline, [notice for notice in baseline.warnings if notice.code in RECORD_WARNINGS]


def _render(report: Report, check: Check, args: argparse.Namespace) -> str:
    is_folder = any(image.build for image in report.images)
    if args.format == "markdown" and (is_folder or report.changes or args.allow_missing):
        return render_summary(report, report.changes, check.budgets)
    if args.format == "html":
        return render_report(report, "html")
    return render_check(check, args.format or "text")
