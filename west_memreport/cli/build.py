"""`west memreport` with no verb: build, then report."""

from __future__ import annotations

import argparse

from ..base.errors import MemreportError
from ..base.messages import log
from ..builds.layout import images_of_build
from ..pipeline.budgeting import must_keep_a_budget, stopping_results
from ..pipeline.report_files import HTML_NAME, write_reports
from ..render.report import render_report
from ..running.west_build import build_and_report
from ..running.workspace import (
    BuildRequest,
)
from .arguments import add_format, add_open, add_output_dir, add_settings, settings_from
from .console import emit, show_page
from .hook import log_summary
from .main import verb_list
from .verdicts import keeping_the_status, log_budget_results, log_unapplied

PASSES_ON_ARGUMENTS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [-b BOARD] [APP] [west build arguments] [options] [-- CMake arguments]\n"
        "       %(prog)s VERB ..."
    )
    parser.epilog = (
        f"{verb_list()}\n\nEvery other argument goes to `west build`. A bare board name such as "
        f"nrf5340dk is completed.\n`{parser.prog} VERB --help` describes a verb."
    )
    add_open(parser)
    add_format(parser)
    add_output_dir(parser)
    add_settings(parser)


def run(args: argparse.Namespace) -> int:
    outcome = build_and_report(args.rest, to_stderr=bool(args.format), settings=settings_from(args))
    images = images_of_build(outcome.build_dir) if outcome.is_built else []
    if not outcome.report:
        if not outcome.status and must_keep_a_budget(images):
            raise MemreportError("the build has a memory budget, which could not be checked")
        return outcome.status
    log_summary(outcome.report, outcome.build_dir, budgets=True)
    # The budget step has failed the build already, unless the build is without the hook.
    domains = BuildRequest.parse(args.rest).domains
    results = [r for r in outcome.report.budgets if not domains or r.image in domains]
    broken = bool(stopping_results(results, images))
    (log_unapplied if outcome.status else log_budget_results)(results)
    status = outcome.status or int(broken)
    page = outcome.build_dir / HTML_NAME
    try:
        if args.output_dir:
            page = write_reports(outcome.report, args.output_dir, "report")
        if args.format:
            with keeping_the_status():
                emit(render_report(outcome.report, args.format))
    except MemreportError as error:
        log.error("%s", error)
        return status or 2
    show_page(page, open_it=args.open)
    return status
