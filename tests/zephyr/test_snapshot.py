"""`snapshot` on real Zephyr under QEMU, against the figures that its own kernel prints."""

import os
import re
from pathlib import Path

import pytest

from tests.support.needs import run, tool
from tests.support.snapshots import Qemu, Result, until

ZEPHYR = os.environ.get("ZEPHYR_BASE")
pytestmark = [pytest.mark.zephyr, pytest.mark.skipif(not ZEPHYR, reason="ZEPHYR_BASE is not set")]
MACHINE = "qemu-system-arm -machine mps2-an385"


def build(folder, *options):
    application = Path(__file__).with_name("snapshot_app")
    arguments = ("-b", "mps2/an385", "-d", folder, application, "--", *options)
    run(tool("west"), "build", *arguments, cwd=ZEPHYR)
    return folder / "zephyr" / "zephyr.elf"


def marks_of(result):
    return {usage["name"]: (usage["used"], usage["reserved"]) for usage in result.usage.values()}


@pytest.mark.parametrize("guard", ["HW_STACK_PROTECTION", "STACK_SENTINEL"])
def test_a_target_its_log_and_its_core_dump_give_zephyrs_own_figures(tmp_path, guard):
    elf = build(tmp_path, "-DEXTRA_CONF_FILE=statistics.conf", f"-DCONFIG_{guard}=y")
    with Qemu(MACHINE, elf) as qemu:
        until(lambda: b"press a key" in qemu.console)
        live = Result(elf, "--gdb", qemu.server)
        qemu.type("x")
        until(lambda: b"#CD:END#" in qemu.console)
        crashed = Result(elf, "--gdb", qemu.server)
    (tmp_path / "console").write_bytes(qemu.console)
    printed = qemu.console.decode().replace("ISR0", "interrupts")
    logged, core = (Result(elf, source, tmp_path / "console") for source in ("--log", "--core"))

    rows = re.findall(r"(\w+) *: STACK: unused \d+ usage (\d+) / (\d+)", printed)
    assert marks_of(live) == marks_of(logged) == {n: (int(u), int(s)) for n, u, s in rows}
    assert {name for name, _, _ in rows} - {"sysworkq"} == {"worker", "idle", "main", "interrupts"}
    assert marks_of(core) == marks_of(crashed)
    parts = re.findall(r"^(heap|pool) (\w+) ([\d ]+)", printed, re.M)
    assert len(parts) == 4
    for kind, name, figures in parts:
        keys = ("used", "peak", "free") if kind == "heap" else ("used", "peak")
        assert live.figures(name, *keys) == tuple(map(int, figures.split()))
        assert core[name] == live[name]
    assert live.figures("events") == (3, None)


def test_painting_gives_marks_and_harms_no_thread(tmp_path):
    elf = build(tmp_path, "-DCONFIG_STACK_SENTINEL=y")
    with Qemu(MACHINE, elf) as qemu:
        until(lambda: b"round 1" in qemu.console)
        assert set(Result(tmp_path, "--gdb", qemu.server).marks.values()) == {None}
        Result(tmp_path, "--gdb", qemu.server, "--paint")
        rounds = qemu.console.count(b"round")
        until(lambda: qemu.console.count(b"round") > rounds + 3)
        result = Result(tmp_path, "--gdb", qemu.server)

    worker = result.stacks["_k_thread_stack_worker"]
    assert 400 + 64 < worker["measured"] <= worker["bound"]
    assert result.marks["z_interrupt_stacks"] and result.marks["z_main_stack"] is None
    assert b"CORRUPTED" not in qemu.console and b"FATAL" not in qemu.console
    assert (result.figures("packets"), result.figures("records")) == ((3, 7), (2, None))
