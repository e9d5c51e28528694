"""`profile` suggests no stack size below the bound, and no reduction without a bound."""

import csv
import json
from dataclasses import replace

import pytest

from tests.support.needs import memreport
from tests.support.rare_path import as_build, console_of, rare_path_program
from west_memreport.analysis.levers.sizes import stack_levers
from west_memreport.analysis.profiles.bounds import with_bounds
from west_memreport.analysis.stacks.measured import with_measured
from west_memreport.records.profile import Profile, Usage
from west_memreport.records.stacks import Stack


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return rare_path_program(tmp_path_factory.mktemp("firmware"))


@pytest.fixture(scope="module")
def marks(program):
    return program.marks()


def rows_of(markdown):
    lines = (line for line in markdown.splitlines() if line.startswith("| stack "))
    return {line.split(" | ")[1]: line for line in lines}


def test_each_row_says_how_its_suggestion_stands_to_the_bound(program, marks, tmp_path):
    build, log = as_build(program, tmp_path), console_of(program, marks, tmp_path / "log")
    done = memreport("profile", "--log", log, "-d", build, "--output", tmp_path / "out.json")
    rows = rows_of(done.stdout)
    usage = {one["name"]: one for one in json.loads((tmp_path / "out.json").read_text())["usage"]}

    sensor = usage["sensor"]
    assert marks["sensor"] < sensor["measured_only"] < 400 + 200 + 1400 < sensor["bound"]
    assert sensor["bound"] <= sensor["suggested"] < sensor["bound"] + 64
    assert sum(step["frame"] for step in sensor["path"]) == sensor["bound"]
    assert "a path that this run did not take" in rows["sensor"]
    assert "on_error" in sensor["caution"] and "log_failure (1,4" in sensor["caution"]

    assert marks["blink"] <= usage["blink"]["bound"] < usage["blink"]["suggested"]
    assert (usage["blink"]["caution"], usage["blink"]["path"]) == (None, [])

    assert "rests on an assumption: walk is recursive" in rows["parser"]

    assert usage["codec"]["bound"] is usage["codec"]["suggested"] is None
    assert marks["codec"] < usage["codec"]["measured_only"] < usage["codec"]["reserved"]
    assert "the bound is unknown" in rows["codec"] and "variable-length" in rows["codec"]

    # The build did not ask for stacks, and its report keeps them when it is written again.
    for _ in range(2):
        (image,) = json.loads((build / "memreport.json").read_text())["images"]
        measured = {stack["name"]: stack["measured"] for stack in image["stacks"]}
        assert {name: measured[f"{name}_stack"] for name in marks} == marks
        assert 'data-view="stacks"' in (build / "memreport.html").read_text("utf-8")
        memreport("report", build)


def test_a_mark_above_the_bound_is_a_loud_warning(program, tmp_path):
    build, log = as_build(program, tmp_path), console_of(program, {"blink": 1500}, tmp_path / "log")
    done = memreport("profile", "--log", log, "-d", build, "--strict", check=False)
    assert done.returncode == 1
    assert "THE BOUND OF STACK blink_stack IS WRONG: a run used 1,500 B" in done.stderr
    assert "THE RUN WENT ABOVE THE BOUND" in rows_of(done.stdout)["blink"]
    warnings = json.loads((build / "memreport.json").read_text())["warnings"]
    assert [warning["code"] for warning in warnings].count("mark-above-bound") == 1


@pytest.mark.parametrize(("beyond", "alarms"), [(0, 0), (4, 1)])
def test_the_sentinel_that_zephyr_counts_as_used_is_counted_once(program, tmp_path, beyond, alarms):
    build = as_build(program, tmp_path, STACK_SENTINEL="y")

    def blink():
        (image,) = json.loads(memreport("stack", build, "--format=json").stdout)["images"]
        return next(stack for stack in image["stacks"] if stack["name"] == "blink_stack")

    used = blink()["bound"] + beyond
    log = console_of(program, {"blink": used}, tmp_path / "log")
    assert memreport("profile", "--log", log, "-d", build).stderr.count("IS WRONG") == alarms
    assert (blink()["measured"], blink()["guard"]) == (used - 4, 4)


@pytest.mark.parametrize(("fatal_bound", "state"), [(1600, "IS IN DOUBT"), (1400, "IS WRONG")])
def test_a_crash_leaves_a_passed_bound_in_doubt_if_it_can_explain_the_mark(fatal_bound, state):
    stack = Stack(
        "a", "a_stack", 2048, None, 500, None, 512, "holds", address=64, fatal_bound=fatal_bound
    )
    usage = [Usage("stack", "a", 2048, 1500, symbol="a_stack", address=64)]

    (stack,), (notice,) = with_measured([stack], usage, crashed=True)

    assert (stack.verdict, stack.bound) == ("unknown", None)
    assert f"THE BOUND OF STACK a {state}" in notice.message


def test_without_a_build_each_stack_says_that_its_bound_is_unknown(program, marks, tmp_path):
    log = console_of(program, marks, tmp_path / "log")
    options = ("--format", "csv", "--table", "usage")
    done = memreport("profile", "--log", log, *options, cwd=tmp_path)
    rows = list(csv.DictReader(done.stdout.splitlines()))
    assert [row["bound_bytes"] + row["suggested_bytes"] for row in rows] == [""] * len(marks)
    assert all("the bound is unknown" in row["caution"] for row in rows)


@pytest.mark.parametrize(("fatal_bound", "suggested"), [(500, 576), (1500, 1728), (9000, 2048)])
def test_a_suggestion_keeps_the_room_for_a_fatal_error(fatal_bound, suggested):
    stack = Stack("a", "s", 2048, None, 500, 100, 512, "holds", address=64, fatal_bound=fatal_bound)
    usage = Usage("stack", "a", 2048, 100, 256, symbol="s", address=64)

    once = with_bounds(Profile("target", usage=(usage,)), [stack])

    assert (once.usage[0].suggested, once.usage[0].measured_only) == (suggested, 256)
    assert with_bounds(once, [stack]) == once
    levers = stack_levers([replace(stack, option="CONFIG_S")], {"CONFIG_S": "2048"})
    assert next((int(c.lever.settings["CONFIG_S"]) for c in levers), 2048) == suggested
