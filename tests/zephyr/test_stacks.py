"""Stack bounds of real Zephyr, against the marks that its own kernel reports under QEMU."""

import json
import os
import re
import subprocess
import threading
from itertools import takewhile
from pathlib import Path

import pytest

from tests.support.needs import PROJECT, memreport, run, tool

ZEPHYR = os.environ.get("ZEPHYR_BASE")
pytestmark = [pytest.mark.zephyr, pytest.mark.skipif(not ZEPHYR, reason="ZEPHYR_BASE is not set")]


def test_every_stack_of_a_run_is_in_the_builds_report_with_a_bound_above_its_mark(tmp_path):
    tool("qemu-system-arm")
    arguments = (
        "-b",
        "qemu_cortex_m3",
        "-d",
        tmp_path,
        PROJECT / "samples" / "profile",
        "--format",
        "json",
    )
    options = (f"-DEXTRA_ZEPHYR_MODULES={PROJECT}", "-DCONFIG_MEMREPORT_STACKS=y")
    profile = json.loads(memreport("profile", *arguments, "--", *options, cwd=ZEPHYR).stdout)
    marks = {one["symbol"]: one for one in profile["usage"] if one["kind"] == "stack"}

    report = json.loads((tmp_path / "memreport.json").read_text())
    stacks = {stack["symbol"]: stack for stack in report["images"][0]["stacks"]}

    assert marks.keys() >= {"z_main_stack", "z_idle_stacks", "z_interrupt_stacks"}
    for symbol, mark in marks.items():
        stack = stacks[symbol]
        assert (stack["size"], stack["option"], stack["measured"]) == (
            mark["reserved"],
            mark["option"],
            mark["used"],
        )
        assert stack["bound"] >= mark["used"]
    assert json.loads(memreport("stack", tmp_path, "--format", "json").stdout)["images"][0][
        "stacks"
    ] == list(stacks.values())


def build(folder, *options, check=True):
    application = Path(__file__).with_name("hidden_paths")
    run(
        tool("west"),
        "build",
        "-b",
        "mps2/an385",
        "-d",
        folder,
        application,
        "--",
        *options,
        cwd=ZEPHYR,
        check=check,
    )
    return folder


def analysed(folder):
    result = json.loads(memreport("stack", folder, "--format", "json").stdout)
    stacks = {stack["symbol"]: stack for stack in result["images"][0]["stacks"]}
    return stacks, [warning["code"] for warning in result["warnings"]]


@pytest.fixture(scope="module")
def hidden_paths(tmp_path_factory):
    return build(tmp_path_factory.mktemp("hidden"))


def test_no_stack_is_below_the_mark_of_a_path_that_is_easy_to_miss(hidden_paths):
    command = [tool("qemu-system-arm"), "-M", "mps2-an385", "-nic", "none", "-nographic", "-kernel"]
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, hidden_paths / "zephyr" / "zephyr.elf"], **options) as qemu:
        (watchdog := threading.Timer(120, qemu.kill)).start()
        console = "".join(takewhile(lambda line: "DONE" not in line, qemu.stdout))
        watchdog.cancel()
        qemu.kill()
    marks = {name: int(used) for name, used in re.findall(r"MARK (\w+) (\d+)", console)}

    stacks, _ = analysed(hidden_paths)

    assert len(marks) == 7
    for symbol, mark in marks.items():
        assert 1000 < mark <= stacks[symbol]["bound"] <= 1.2 * mark, symbol


def test_this_zephyr_has_the_names_that_we_know_it_by(hidden_paths):
    stacks, warnings = analysed(hidden_paths)

    assert "unknown-kernel" not in warnings
    assert not any("port_isr" in one["text"] for one in stacks["z_interrupt_stacks"]["assumptions"])


def test_a_name_that_has_changed_is_a_warning(hidden_paths, tmp_path):
    renamed = [
        f"--redefine-sym={name}=other"
        for name in ("arm_irq_priority_set", "z_arm_irq_priority_set")
    ]
    elf = hidden_paths / "zephyr" / "zephyr.elf"
    run(
        tool("arm-none-eabi-objcopy"), renamed[0], renamed[1] + "_too", elf, tmp_path / "zephyr.elf"
    )

    assert "unknown-kernel" in analysed(tmp_path / "zephyr.elf")[1]


def test_a_build_that_overflowed_gets_the_bounds_of_one_that_fits(hidden_paths, tmp_path):
    stacks, warnings = analysed(build(tmp_path, "-DCONFIG_SRAM_SIZE=16", check=False))

    assert "scratch-link" in warnings
    bounds = {symbol: stack["bound"] for symbol, stack in analysed(hidden_paths)[0].items()}
    assert {symbol: stack["bound"] for symbol, stack in stacks.items()} == bounds
