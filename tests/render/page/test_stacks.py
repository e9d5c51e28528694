"""The Stacks view, and a profile's suggestions beside the bounds, on firmware that was run."""

import json

import pytest

from tests.render.page.reports import cells, save_csv, tab, table, tabs
from tests.support.needs import memreport
from tests.support.rare_path import STACK_SIZE, as_build, console_of, rare_path_program
from west_memreport import analyze


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return rare_path_program(tmp_path_factory.mktemp("firmware"))


@pytest.fixture(scope="module")
def profiled(program, tmp_path_factory):
    """The page of a build that did not ask for stacks, after `profile`; and `stack`'s figures."""
    folder = tmp_path_factory.mktemp("profiled")
    build, marks = as_build(program, folder), program.marks()
    memreport("profile", "--log", console_of(program, marks, folder / "log"), "-d", build)
    (image,) = json.loads(memreport("stack", build, "--format", "json").stdout)["images"]
    return build / "memreport.html", {stack["name"]: stack for stack in image["stacks"]}, marks


def test_reserved_bound_and_measured_stand_side_by_side_in_bytes(show, profiled):
    path, stacks, marks = profiled
    page = show(path)
    over = [name for name, stack in stacks.items() if stack["verdict"] == "can overflow"]
    assert "sensor_stack" in over
    assert f"{len(over)} can overflow, 1 unknown" in page.inner_text(".remark")
    page.get_by_role("button", name="KiB").click()
    tab(page, "Stacks")
    assert page.inner_text("#view h2") == f"{len(over)} of {len(stacks)} stacks can overflow"
    rows = {line[0]: line[1:2] + line[3:6] for line in table(page, "stacks")}
    assert set(list(rows)[: len(over)]) == set(over)
    for name in ("sensor", "blink", "parser"):
        bound = stacks[f"{name}_stack"]["bound"]
        assert rows[f"{name}_stack"] == [
            f"{n:,} B" for n in (STACK_SIZE, bound, marks[name], STACK_SIZE - bound)
        ]
    assert rows["codec_stack"][1].startswith("≥ ") and rows["codec_stack"][3] == "-"
    assert {line["name"]: line["bound"] for line in save_csv(page, "stacks")}["codec_stack"] == ""


def test_spare_bytes_sort_and_stay_sorted(show, profiled):
    page = show(profiled[0], "view=stacks")
    page.get_by_role("button", name="Spare").click()
    page.reload()
    spare = [int(line["spare"]) for line in save_csv(page, "stacks") if line["spare"]]
    assert len(spare) > 2 and spare == sorted(spare, reverse=True)


@pytest.mark.parametrize("width", [400, 1280])
def test_a_click_shows_the_path_and_the_lines_that_settle_its_assumptions(show, profiled, width):
    path, stacks, _ = profiled
    page = show(path, "view=stacks", width=width)
    page.locator("tr", has_text="sensor_stack").locator('[data-key="spare"]').click()
    steps = table(page, "path")
    assert [step[2] for step in steps[:3]] == ["sensor", "on_error", "log_failure"]
    assert steps[-1][1] == f"{stacks['sensor_stack']['bound']:,} B"
    assert 0 <= page.locator(".stack h2").bounding_box()["y"] < 900

    page.get_by_role("link", name="parser_stack").press("Enter")
    page.reload()
    assert page.locator(".settle").all_inner_texts() == ["- {recursion: walk, depth: TIMES}"]
    page.get_by_role("link", name="codec_stack").click()
    assert dict(cells(page.locator(".stack .facts > div")))["Bound"].startswith("unknown")
    assert page.inner_text(".settle") == "- {dynamic: codec, size: BYTES}"
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_shared_link_and_the_keyboard_both_arrive_at_the_next_step(show, profiled):
    path, stacks, _ = profiled
    page = show(path, "view=stacks&select=sensor_stack", width=400)

    def arrived_at():
        assert 0 <= page.locator(".stack .next").bounding_box()["y"] < 900
        assert page.evaluate("document.activeElement.matches('.stack')")
        return page.inner_text(".stack .next")

    assert f"make its size {stacks['sensor_stack']['suggested']} at " in arrived_at()
    page.get_by_role("link", name="codec_stack").press("Enter")
    assert "- {dynamic: codec, size: BYTES}" in arrived_at()


def test_what_there_is_to_save_stops_at_the_bound(show, profiled):
    path, stacks, _ = profiled
    page = show(path, "view=runtime", width=400)
    caution = page.locator(".caution", has_text="did not take").bounding_box()
    assert caution["x"] + caution["width"] < 400
    rows = {line["name"]: line for line in save_csv(page, "usage")}
    assert int(rows["blink"]["to_save"]) == STACK_SIZE - int(rows["blink"]["suggested"]) > 0
    assert int(rows["sensor"]["to_save"]) == STACK_SIZE - int(rows["sensor"]["suggested"]) < 0
    assert int(rows["sensor"]["suggested"]) >= stacks["sensor_stack"]["bound"]
    assert rows["codec"]["to_save"] == ""
    assert "did not take" in rows["sensor"]["caution"]
    assert "the bound is unknown" in rows["codec"]["caution"]


def test_a_report_without_stacks_says_how_to_get_them(show, program):
    page = show(analyze(program.elf), "view=stacks")
    assert "Stacks" not in tabs(page)
    assert "memreport report --stacks" in page.inner_text("#overview")
