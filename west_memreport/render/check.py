"""Budget results in each format."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from ..records.budgets import BudgetResult, Check, Outcome
from ..records.diff import BASELINE_WARNINGS
from ..records.serial import to_json
from .document import MARKDOWN_LIMIT, Block, Heading, Table, printable, to_csv, to_markdown, to_text
from .summary import budget_table

_CSV_FIELDS = ("image", "region", "rule", "line", "outcome", "actual", "limit", "message")
WORST_FIRST: tuple[Outcome, ...] = ("failed", "warned", "not_checked", "passed", "not_applicable")


def render_check(check: Check, format: str) -> str:
    if format == "json":
        return to_json(check)
    if format == "junit":
        return _junit(check)
    if format == "csv":
        return to_csv(
            Table(_CSV_FIELDS, [[getattr(r, f) for f in _CSV_FIELDS] for r in check.budgets])
        )
    results = sorted(check.budgets, key=lambda result: WORST_FIRST.index(result.outcome))
    blocks: list[Block] = [
        Heading(budget_headline(results)),
        *[budget_table(results)] * bool(results),
    ]
    if format == "markdown":  # It is posted where stderr is not seen.
        blocks += (n.message for n in check.warnings if n.code in BASELINE_WARNINGS)
    return to_markdown(blocks, MARKDOWN_LIMIT) if format == "markdown" else to_text(blocks)


def budget_headline(results: Sequence[BudgetResult]) -> str:
    return f"Budgets: {outcome_counts(results) or 'none'}"


def routine_line(results: Sequence[BudgetResult]) -> str | None:
    """All that a build has to say of budgets that are kept or have no baseline yet."""
    others = [result for result in results if not result.awaits_baseline]
    if any(result.outcome not in ("passed", "not_applicable") for result in others):
        return None
    waiting = [result for result in results if result.awaits_baseline]
    parts = [outcome_counts(others)] if others else []
    if waiting:
        more = f" and {len(waiting) - 1} more" * (len(waiting) > 1)
        parts.append(f"{waiting[0].rule}{more} not checked: {waiting[0].message}")
    return f"Budgets: {'; '.join(parts)}"


def outcome_counts(results: Sequence[BudgetResult]) -> str:
    """`1 not checked, 2 passed`, with the worst first."""
    counts = Counter(result.outcome for result in results)
    return ", ".join(f"{counts[o]} {o.replace('_', ' ')}" for o in WORST_FIRST if counts[o])


def _xml(text: str) -> str:
    return re.sub("[\ud800-\udfff\ufffe\uffff]", "?", printable(text))


def _junit(check: Check) -> str:
    from xml.etree import ElementTree  # A build needs only the headline.

    counts = Counter(result.outcome for result in check.budgets)
    errors = sum(result.may_be_broken for result in check.budgets)
    totals = {
        "name": "memreport",
        "tests": str(len(check.budgets)),
        "failures": str(counts["failed"]),
        "errors": str(errors),
    }
    root = ElementTree.Element("testsuites", totals)
    skipped = str(counts["not_checked"] + counts["not_applicable"] - errors)
    suite = ElementTree.SubElement(root, "testsuite", totals, skipped=skipped)
    for result in check.budgets:
        message = _xml(result.message)
        case = ElementTree.SubElement(
            suite, "testcase", classname=_xml(result.image or "memreport"), name=_xml(result.rule)
        )
        if result.outcome == "failed":
            ElementTree.SubElement(case, "failure", message=message).text = message
        elif result.may_be_broken:
            ElementTree.SubElement(case, "error", message=message).text = message
        elif result.outcome in ("not_checked", "not_applicable"):
            ElementTree.SubElement(case, "skipped", message=message)
        else:
            prefix = "warning: " if result.outcome == "warned" else ""
            ElementTree.SubElement(case, "system-out").text = prefix + message
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
