"""`memreport check`."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

from ..analysis.budgets import check_budgets, link_results
from ..analysis.diff import diff_reports
from ..analysis.records import Check
from ..build.layout import build_root, images_of_build
from ..errors import MemreportError
from ..readers.budget_file import read_budget_file
from ..render.check import render_check
from ..render.report import render_report
from ..store import BUDGET_NAME, HTML_NAME, budget_files, write_reports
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
from .inputs import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser)
    parser.add_argument(
        "--budget",
        type=Path,
        metavar="FILE",
        help=f"the budget file (default: the build's own, else ./{BUDGET_NAME})",
    )
    parser.add_argument(
        "--baseline", type=Path, metavar="OLD", help="what growth rules compare with"
    )
    add_format(parser, (*FORMATS, "junit"))
    add_output_dir(parser)
    add_settings(parser, models_only=True)


def run(args: argparse.Namespace) -> int:
    path = input_path(args)
    budget_path, baseline_path = args.budget, args.baseline
    if not budget_path:
        build_dir = build_root(path) if path.is_dir() else None
        own = budget_files(images_of_build(build_dir)) if build_dir else {}
        budget_path = next(iter(own), Path(BUDGET_NAME))
        if own:
            baseline_path = baseline_path or own[budget_path][0].settings.baseline
        elif not budget_path.is_file():
            raise MemreportError(f"there is no {BUDGET_NAME} here; name one with --budget FILE")
    budget = read_budget_file(budget_path)
    report = load(path, settings_from(args))
    baseline = load(baseline_path) if baseline_path else None
    results = (*link_results(report), *check_budgets(report, budget, baseline))
    passed = all(result.outcome != "failed" for result in results)
    if args.output_dir or args.format == "html":
        changes = diff_reports(baseline, report) if baseline else None
        report = replace(report, budgets=results, changes=changes)
    if args.format == "html":
        emit(render_report(report, "html"))
    else:
        check = Check(passed=passed, warnings=report.warnings, budgets=results)
        emit(render_check(check, args.format or "text"))
    log_notices(report.warnings, name_images=len(report.images) > 1)
    if args.output_dir:
        write_reports(report, args.output_dir)
        show_page(args.output_dir / HTML_NAME)
    return 0 if passed else 1
