"""Places where a true figure could leave a false impression, or the reader could get lost."""

from dataclasses import replace

import pytest

from tests.render.page.reports import (
    FLASH,
    IN_FLASH,
    cells,
    details,
    folder_report,
    full_report,
    image,
    row,
    tree,
)
from tests.support.firmware import build
from west_memreport import Settings, analyze
from west_memreport.analysis.diff import diff_reports
from west_memreport.records.flash import Partition
from west_memreport.records.models import Weights
from west_memreport.records.report import Report


def code(name, size, source):
    return name, size, source, "code", ".text"


def ranking(page, title):
    entries = page.locator(".ranking", has=page.get_by_text(title, exact=True)).first.locator("li")
    script = "es => es.map(e => [e.querySelector('.name').textContent, Number(e.querySelector('[data-bytes]').dataset.bytes)])"
    return [tuple(entry) for entry in entries.evaluate_all(script)]


def test_the_largest_owners_keep_a_folder_of_many_small_parts_and_add_up(show):
    bluetooth = "zephyr/subsys/bluetooth"
    controller = [
        code(f"c{n}", 1500, f"{bluetooth}/controller/d{n % 20}/f{n}.c") for n in range(40)
    ]
    host = [code(f"h{n}", 4000, f"{bluetooth}/host/f{n}.c") for n in range(5)]
    drivers = [code(f"d{n}", 900, f"zephyr/drivers/d{n}/f.c") for n in range(9)]
    firmware = image((*controller, *host, *drivers, *IN_FLASH))
    page = show(Report(images=(firmware,)))

    owners = ranking(page, "Largest owners")
    assert owners[:2] == [(f"{bluetooth}/controller", 60_000), (f"{bluetooth}/host", 20_000)]
    assert sum(size for _, size in owners) == firmware.regions[0].used
    assert ranking(page, "Largest subsystems")[0] == (bluetooth, 80_000)


@pytest.mark.parametrize("parent", ["primary", None])
def test_nested_partitions_are_shown_inside_their_parent(show, parent):
    partitions = (
        Partition("app", "flash0", FLASH + 512, 65024, parent=parent),
        Partition("boot", "flash0", FLASH - 65536, 65536),
        Partition("pad", "flash0", FLASH, 512, parent=parent),
        Partition("primary", "flash0", FLASH, 65536),
    )
    page = show(Report(images=(replace(image(), partitions=partitions),)), "view=map")

    rows = cells(page.locator('[data-table="partitions"] tbody tr'))
    assert [(line[0], line[1], line[-1]) for line in rows] == [
        ("boot", "-", "65,536 B"),
        ("primary", "-", "65,536 B"),
        ("pad", "primary", "of which 512 B"),
        ("app", "primary", "of which 65,024 B"),
    ]
    assert page.locator(".strip b").all_inner_texts() == ["boot", "primary"]


@pytest.mark.parametrize("others", [1, 12])
def test_a_search_that_finds_nothing_here_names_the_image_that_has_it(show, others):
    boot = image((code("swap_run", 50, "boot/swap.c"), *IN_FLASH), name="mcuboot")
    report = Report(images=(image(), *folder_report(others - 1).images, boot))
    page = show(report, "view=explore&region=*&q=swap_run")

    assert page.inner_text(".empty h2") == "Nothing in app matches “swap_run”"
    page.locator(".empty").get_by_role("link", name="1 more in mcuboot").click()
    row(page, "swap_run").wait_for()


def test_would_free_counts_the_ram_that_only_a_function_keeps(show, tmp_path):
    source = "char buffer[4000]; __attribute__((noipa)) int work(int n) { return buffer[n]++; } int main(int n) { return work(n); }"
    report = analyze(build(tmp_path, {"main.c": source}).elf, Settings(references=True))
    page = show(report, "view=explore&region=FLASH&q=work")
    row(page, "work").click()
    assert "4,000 B in RAM" in details(page)["Would free"]


def test_in_a_narrow_window_the_details_leave_the_row_in_sight_and_escape_closes_them(show):
    page = show(full_report(), "view=explore&region=FLASH&group=none", width=600)
    page.locator(".tree-table").focus()
    for key in ("Home", "ArrowDown", "End"):
        page.keyboard.press(key)
        chosen, panel = (
            page.locator(s).bounding_box() for s in ('[aria-selected="true"]', ".details")
        )
        assert chosen["y"] > 0 and chosen["y"] + chosen["height"] <= panel["y"]

    page.keyboard.press("Escape")
    assert page.locator(".details.of-leaf").count() == 0


@pytest.mark.parametrize(
    ("start", "link", "title"),
    [
        ("view=explore&region=FLASH&q=tcp_input", "net_init", "net_init"),
        ("view=changes&q=tcp_input", "Show in Explore", "FLASH"),
    ],
)
def test_the_focus_stays_in_the_details_after_a_link_there(show, start, link, title):
    page = show(full_report(), start)
    row(page, "tcp_input").click()
    page.locator(".details").get_by_role("link", name=link).first.press("Enter")
    page.locator(".details h2", has_text=title).wait_for()
    assert page.evaluate("document.activeElement.matches('.details')")


@pytest.mark.parametrize(
    "pasted", ["CONFIG_NET_TCP=y", "-DCONFIG_NET_TCP=y", "# CONFIG_NET_TCP is not set"]
)
def test_a_pasted_setting_finds_its_option(show, pasted):
    page = show(full_report(), "view=explore")
    page.fill("#search", pasted)
    assert [name for name, _ in tree(page)] == ["tcp_input", "tcp_output"]


def test_the_summaries_of_changes_show_what_shrank_among_larger_growth(show):
    grown = [code(f"new{n}", 900 + n, "app/src/new.c") for n in range(8)]
    old, new = image((code("gone", 70, "app/src/old.c"), *IN_FLASH)), image((*grown, *IN_FLASH))
    report = Report(
        images=(new,), changes=diff_reports(Report(images=(old,)), Report(images=(new,)))
    )

    assert ranking(show(report), "Largest changes")[-1] == ("gone FLASH · old.c", -70)
    assert details(show(report, "view=changes"))["Shrank"] == "-70 B in 1 change: gone -70 B"


def test_a_compiled_model_says_that_its_original_weights_are_unknown(show):
    report = full_report()
    model = replace(report.images[0].models[0], compiled=True, weights=Weights(5600, None, 5000))
    page = show(
        replace(report, images=(replace(report.images[0], models=(model,)),)), "view=models"
    )

    text = page.locator(".comparison", has_text="Weights").first.inner_text()
    assert "All constants" not in text and "The original weights are unknown" in text
