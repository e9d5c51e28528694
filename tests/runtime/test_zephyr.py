"""The library in real Zephyr, through `memreport profile`."""

import json
import os
import re
from pathlib import Path

import pytest

from tests.runtime.call_direction import not_downward, uses_between
from tests.support.needs import PROJECT, memreport, run, tool

SAMPLE = PROJECT / "samples" / "profile"
ZEPHYR = os.environ.get("ZEPHYR_BASE")
CHUNK_OVERHEAD, FRAME_OVERHEAD, TICK_MS = 16, 32, 10

pytestmark = [pytest.mark.zephyr, pytest.mark.skipif(not ZEPHYR, reason="ZEPHYR_BASE is not set")]


def profile(board, application, build_dir, *options, settings=(), env=None):
    arguments = ("-b", board, "-d", build_dir, application, "--format", "json", *options)
    module = f"-DEXTRA_ZEPHYR_MODULES={PROJECT}"
    done = memreport("profile", *arguments, "--", module, *settings, cwd=ZEPHYR, env=env)
    data = json.loads(done.stdout)
    return data, {case["function"]: case for case in data["cases"]}, done.stderr


def reported(build_dir):
    return json.loads((build_dir / "memreport.json").read_text())["profile"]


def test_under_qemu_the_sample_s_spans_are_right_and_join_the_report_until_stale(tmp_path):
    tool("qemu-system-arm")
    data, cases, _ = profile("qemu_cortex_m3", SAMPLE, tmp_path)
    assert 4096 <= cases["allocate"]["memory_peak"] <= 4096 + CHUNK_OVERHEAD
    assert cases["allocate"]["memory_change"] == 0
    assert 1024 <= cases["use_stack"]["stack_used"] <= 1024 + FRAME_OVERHEAD
    assert (
        50 <= cases["sleep"]["latency_min_ms"] <= cases["sleep"]["latency_max_ms"] <= 51 + TICK_MS
    )
    assert (data["emulated"], data["warnings"]) == (True, [])
    options = {usage["name"]: usage["option"] for usage in data["usage"]}
    assert options["main"] == "CONFIG_MAIN_STACK_SIZE"
    assert options["k_malloc"] == "CONFIG_HEAP_MEM_POOL_SIZE"
    assert not (tmp_path / "qemu.pid").exists()

    assert reported(tmp_path)["cases"] == data["cases"]
    run(tool("west"), "build", "-d", tmp_path, "--", "-DCONFIG_MAIN_STACK_SIZE=2048", cwd=ZEPHYR)
    assert reported(tmp_path) is None


def test_on_native_sim_the_sample_has_heap_and_sleep_but_no_stacks(tmp_path):
    env = {**os.environ, "ZEPHYR_TOOLCHAIN_VARIANT": "host"}
    data, cases, _ = profile("native_sim/native/64", SAMPLE, tmp_path, env=env)
    assert 4096 <= cases["allocate"]["memory_peak"] <= 4096 + CHUNK_OVERHEAD
    assert 50 <= cases["sleep"]["latency_mean_ms"] <= 50 + TICK_MS
    assert cases["use_stack"]["stack_used"] is None
    assert data["elf_sha256"] and not data["warnings"]


def test_stacks_agree_with_the_thread_analyzer_and_a_crash_dumps(tmp_path):
    tool("qemu-system-arm")
    application = Path(__file__).with_name("zephyr_app")
    data, cases, console = profile("qemu_cortex_m3", application, tmp_path, "--dumps", "2")

    rows = re.findall(r"(\w+) +: STACK: unused \d+ usage (\d+) / (\d+)", console)
    analyzer = {name: (int(used), int(size)) for name, used, size in rows}
    ours = {u["name"]: (u["used"], u["reserved"]) for u in data["usage"] if u["kind"] == "stack"}
    assert ours.keys() == analyzer.keys()
    # The crash came later, and its handler ran on the interrupt stack.
    assert {**ours, "ISR0": None} == {**analyzer, "ISR0": None}
    assert cases["after_deeper"]["stack_high_water"] == analyzer["main"][0]

    assert 1024 <= cases["after_deeper"]["stack_used"] <= 1024 + FRAME_OVERHEAD
    for name, size in {"realloc": 6000, "worker": 1000, "interrupt": 200, "bystander": 0}.items():
        assert size <= cases[name]["memory_peak"] <= size + CHUNK_OVERHEAD, name
    assert 800_000 <= cases["long"]["latency_mean_ms"] <= 800_001 + TICK_MS
    *alarms, crash, open_span = data["warnings"]
    assert (crash["code"], open_span["code"]) == ("profile-crash", "profile-open-span")
    assert all("STACK interrupts IS IN DOUBT" in alarm["message"] for alarm in alarms)


def test_the_library_calls_only_downward_and_leaves_out_its_own_thread(tmp_path):
    tool("qemu-system-arm")
    settings = ["-DCONFIG_MEMREPORT_PROFILE=y", "-DCONFIG_MEMREPORT_PROFILE_AUTO_DUMP_MS=100"]
    application = PROJECT / "samples" / "zephyr_app"
    data, _, _ = profile("qemu_cortex_m3", application, tmp_path, settings=settings)
    stacks = {usage["name"] for usage in data["usage"] if usage["kind"] == "stack"}
    assert stacks == {"main", "idle", "ISR0"}

    uses = uses_between(list(tmp_path.glob("**/memreport_profile.dir/**/*.obj")))
    assert {("spans.c", "zephyr_heaps.c"), ("zephyr_heaps.c", "open_spans.c")} <= uses
    assert not not_downward(uses)
