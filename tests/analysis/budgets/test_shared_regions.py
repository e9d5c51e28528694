"""Limits on a region whose memory is filled under another name."""

import pytest

from tests.support.budget_results import check_budgets
from west_memreport.analysis.levers.goals import limits_of, parse_target, shortfall_of
from west_memreport.base.errors import MemreportError
from west_memreport.ledger.shared_memory import with_shared_memory
from west_memreport.readers.budget_file import read_budget_file
from west_memreport.records.report import Image, Item, Region, Report


def report(used=600, other=("SRAM0", 0, 1000, 0)):
    regions = with_shared_memory([Region.of("RAM", 0, 1000, used), Region.of(*other)], ())
    items = (Item("RAM", 0, used, "f", "f", "bss", None, False, "app/main.c", "bss"),)
    image = Image("app", "app", None, None, "ok", regions, items=items, aliases=())
    return Report(images=(image,))


@pytest.mark.parametrize(
    ("rule", "last_good", "first_bad"),
    [
        ("max: {}", "600", "599"),
        ("max: {}", "60%", "59.9%"),
        ("min_free: {}", "400", "401"),
        ("max_growth: {}", "100", "99"),
        ("path: app, max: {}", "600", "599"),
    ],
)
def test_a_budget_counts_all_that_lies_in_the_memory(tmp_path, rule, last_good, first_bad):
    path = tmp_path / "b.yaml"
    rules = (f"- {{region: SRAM0, {rule.format(n)}}}\n" for n in (last_good, first_bad))
    path.write_text("budgets:\n" + "".join(rules))
    results = check_budgets(report(), read_budget_file(path), baseline=report(500))
    assert [result.outcome for result in results] == ["passed", "failed"]


def test_a_target_on_an_empty_alias_is_refused_with_the_region_to_use():
    with pytest.raises(MemreportError, match="set the target on RAM"):
        limits_of([parse_target("SRAM0=100")], report().images[0])


def test_a_target_counts_a_region_that_lies_inside_its_own():
    (image,) = report(other=("TOP", 900, 100, 50)).images
    limits = limits_of([parse_target("RAM=64%")], image)
    assert shortfall_of(image, (), limits).short["RAM"] == 600 + 50 - 640
