"""A budget's results for a report that is in memory."""

from west_memreport.analysis.budgets import rules
from west_memreport.analysis.budgets.subjects import Subject


def check_budgets(report, budget, baseline=None, *, in_build=False, warn_only=False):
    subjects = [
        Subject(
            image,
            old,
            has_map=rules.has_map(report, image),
            warn_only=warn_only,
            stripped=rules.is_stripped(report, image),
            has_script=rules.has_script(report, image),
        )
        for image, old in zip(
            report.images, rules.baselines_of(report.images, baseline), strict=True
        )
    ]
    return tuple(rules.assess(budget, subjects, in_build=in_build))
