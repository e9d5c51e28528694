"""Budgets by Kconfig option."""

from dataclasses import replace

import pytest

from tests.support.firmware import write_files
from west_memreport.analysis.budgets.limits import Baseline
from west_memreport.analysis.budgets.rules import Subject, assess
from west_memreport.base.errors import InputError
from west_memreport.builds.image_files import ImageFiles
from west_memreport.readers.budget_file import read_budget_file
from west_memreport.records.options import OptionCost, SizedItem
from west_memreport.records.report import Image, Item, Region

CONFIG = """CONFIG_SHELL=y
CONFIG_SHELL_HISTORY=y
CONFIG_MAIN_STACK_SIZE=1024
CONFIG_BOOT_BANNER=y
# CONFIG_BT is not set
"""
KCONFIG = 'config BT\n\tbool "Bluetooth"\n\nconfig BT_MESH\n\tbool "Mesh"\n\tdepends on BT\n'


def image_with(history=200, parent="CONFIG_SHELL"):
    rows = (
        ("FLASH", "shell_run", 2960, "shell.c"),
        ("FLASH", "history_put", history, "history.c"),
        ("FLASH", "cmd_date", 40, "date.c"),
        ("FLASH", "main", 500, "main.c"),
        ("RAM", "shell_state", 64, "shell.c"),
        ("RAM", "z_main_stack", 1024, "init.c"),
    )
    items = tuple(Item(r, 0, n, s, s, "text", None, False, f, "code") for r, s, n, f in rows)
    stack = SizedItem("z_main_stack", "init.c", "RAM", 1024)
    options = (
        OptionCost("CONFIG_SHELL", "y", {}, {}, sources=("shell.c",)),
        OptionCost("CONFIG_SHELL_HISTORY", "y", {}, {}, parent=parent, sources=("history.c",)),
        OptionCost("CONFIG_DATE_SHELL", "y", {}, {}, parent="CONFIG_SHELL", sources=("date.c",)),
        OptionCost("CONFIG_MAIN_STACK_SIZE", "1024", {}, {}, sizes=(stack,)),
    )
    regions = (Region.of("FLASH", 0, 10_000, 3500 + history), Region.of("RAM", 0, 4096, 1088))
    return Image("app", "app", "dk", "abc", "ok", regions, items=items, options=options)


@pytest.fixture
def check(tmp_path):
    cache = f"ZEPHYR_BASE:PATH={(tmp_path / 'tree').as_posix()}\n"
    tree = {"tree/CMakeLists.txt": "project(ours)", "tree/Kconfig": KCONFIG}
    write_files(tmp_path, {"build/zephyr/.config": CONFIG, "build/CMakeCache.txt": cache, **tree})

    def result_of(rule, image=None, old=None, saved=False):
        (tmp_path / "b.yaml").write_text(f"budgets:\n- {{{rule}}}\n")
        files = None if saved else ImageFiles(build_dir=tmp_path / "build")
        subject = Subject(image or image_with(), Baseline(old), files=files)
        (result,) = assess(read_budget_file(tmp_path / "b.yaml"), [subject], in_build=True)
        return result

    return result_of


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(
    ("rule", "last_good", "first_bad"),
    [
        ("option: CONFIG_SHELL, region: FLASH, max: {}", 3200, 3199),
        ("option: SHELL, region: FLASH, max: {}", "32%", "31.99%"),
        ("option: CONFIG_SHELL, max: {}", 3264, 3263),
        ("option: 'CONFIG_SHELL*', region: FLASH, max: {}", 3200, 3199),
        ("option: CONFIG_SHELL_HISTORY, max: {}", 200, 0),
        ("option: CONFIG_MAIN_STACK_SIZE, region: RAM, max: {}", 1024, 1023),
        ("option: CONFIG_SHELL, region: FLASH, max_growth: {}", 50, 49),
    ],
)
def test_an_option_counts_its_files_and_those_below_it(check, rule, last_good, first_bad, saved):
    old = image_with(150, parent=None)
    results = [check(rule.format(n), old=old, saved=saved) for n in (last_good, first_bad)]
    assert [result.outcome for result in results] == ["passed", "failed"]


def test_an_option_that_is_named_after_another_counts_towards_it(check):
    result = check("option: CONFIG_SHELL, region: FLASH, max: 3K", image_with(parent=None))
    assert (result.outcome, result.actual) == ("failed", 3200)


@pytest.mark.parametrize("name", ["CONFIG_BT", "CONFIG_BT_MESH"])
def test_an_option_that_exists_and_is_off_passes(check, name):
    result = check(f"option: {name}, max: 0")
    assert (result.outcome, result.message) == ("passed", f"{name} is off")


@pytest.mark.parametrize(
    ("name", "meant"),
    [("CONFIG_SHEL", "CONFIG_SHELL"), ("shell", "CONFIG_SHELL"), ("BT_MSH", "CONFIG_BT_MESH")],
)
def test_a_mistyped_option_is_an_error(check, name, meant):
    with pytest.raises(InputError, match=rf"b\.yaml:2: there is no option .*mean '{meant}'"):
        check(f"option: {name}, max: 0")


def test_an_option_without_files_breaks_a_ban_and_has_no_known_cost(check):
    assert check("option: CONFIG_BOOT_BANNER, max: 0").outcome == "failed"
    assert check("option: CONFIG_BOOT_BANNER, max: 1K").outcome == "not_checked"


def test_a_rule_is_not_checked_where_the_input_cannot_tell(check, tmp_path):
    assert check("option: CONFIG_BT, max: 0", saved=True).outcome == "not_checked"
    without_costs = replace(image_with(), options=())
    assert check("option: CONFIG_SHELL, max: 1M", without_costs).outcome == "not_checked"
    (tmp_path / "tree" / "CMakeLists.txt").unlink()
    assert check("option: CONFIG_BT, max: 0").outcome == "passed"
    assert "off or mistyped" in check("option: CONFIG_BT_MESH, max: 0").message
