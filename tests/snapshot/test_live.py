"""`snapshot --gdb` against QEMU's server. The expected figures are those of small_kernel.c."""

import json
import os
import signal
import subprocess
import sys

import jsonschema
import pytest

from tests.support.needs import PROJECT
from tests.support.snapshots import RAM, RAM_SIZE, Qemu, Result, SmallKernel, refusal, until


def test_the_figures_are_those_that_the_firmware_set_up(kernel, build):
    with kernel.running() as qemu:
        result = Result(build, "--gdb", qemu.server)
        main = len(qemu.read(kernel.at("z_main_stack"), 1024).lstrip(b"\xaa"))
        assert qemu.is_running

    assert result.image["proved"]
    assert result.marks == {
        "z_interrupt_stacks": 128,
        "z_main_stack": main,
        "parked_stack": 300,
        "ended_stack": 200,
        "spare_stack": None,  # It has paint, but no thread.
    }
    heap = result.figures("frames", "size", "used", "peak", "free", "largest_free", "fragmentation")
    assert heap == (1024, 240, 400, 712, 84 * 8 - 4, round(5 / 89, 4))
    assert [block["size"] // 8 for block in result["frames"]["blocks"]] == [10, 5, 20, 84]
    assert result.figures("packets", "count", "used", "peak", "option") == (
        *(12, 3, 5, "CONFIG_PACKETS"),
    )
    assert (result.figures("records"), result.figures("events")) == ((3, 6), (2, None))
    schema = PROJECT / "west_memreport" / "schema" / "snapshot.schema.json"
    jsonschema.validate(result.document, json.loads(schema.read_text()))

    report = json.loads((build / "memreport.json").read_text())
    assert report["images"][0]["stacks"] == result.image["stacks"]
    assert report["profile"]["pools"] == result.image["pools"]
    saved = [path for path in build.rglob("*") if "memreport" in str(path) and path.is_file()]
    assert not any(b"s3cr3tky" in path.read_bytes() for path in saved)


def test_without_options_a_mark_and_a_peak_are_unknown_and_nothing_is_written(
    plain_kernel, tmp_path
):
    with plain_kernel.running() as qemu:
        qemu.command("stop")
        before = qemu.read(RAM, RAM_SIZE)
        result = Result(plain_kernel.as_build(tmp_path), "--gdb", qemu.server)
        assert (qemu.is_running, qemu.read(RAM, RAM_SIZE)) == (False, before)

    assert set(result.marks.values()) == {None}
    assert "CONFIG_INIT_STACKS" in result.usage["parked_stack"]["unknown"]
    assert result.figures("frames", "used", "peak", "suggested") == (240, None, None)
    assert result.figures("records", "used", "peak", "suggested") == (3, None, None)
    assert result.figures("packets") == (3, 5)


def test_paint_fills_only_what_lies_below_a_living_stack_pointer(plain_kernel, tmp_path):
    kernel, build = plain_kernel, plain_kernel.as_build(tmp_path)
    with kernel.running() as qemu:
        qemu.command("stop")
        registers = qemu.command("human-monitor-command", **{"command-line": "info registers"})
        pointer = int(registers.partition("R13=")[2][:8], 16)
        expected = bytearray(qemu.read(RAM, RAM_SIZE))
        free = {"z_interrupt_stacks": 1024, "parked_stack": 1024 - 96}
        for name, size in (free | {"z_main_stack": pointer - kernel.at("z_main_stack")}).items():
            expected[kernel.at(name) - RAM : kernel.at(name) - RAM + size] = b"\xaa" * size

        painted = Result(build, "--gdb", qemu.server, "--paint")
        assert qemu.read(RAM, RAM_SIZE) == expected
        assert set(painted.marks.values()) == {None}

        qemu.command("cont")
        qemu.write(kernel.at("depth"), b"\1")
        until(lambda: b"\x22" * 400 in qemu.read(kernel.at("z_main_stack"), 1024))
        qemu.write(kernel.at("depth"), b"\0")
        mark = len(qemu.read(kernel.at("z_main_stack"), 1024).lstrip(b"\xaa"))
        again = Result(build, "--gdb", qemu.server, "--paint")
        assert qemu.read(kernel.at("is_corrupted"), 4) == bytes(4)

        assert again.marks["z_main_stack"] == mark > 400
        assert (again.marks["parked_stack"], again.marks["ended_stack"]) == (96, None)
        assert again.usage["z_main_stack"]["painted"]

        # A stack that uses up its paint keeps its earlier mark only as a lower bound.
        qemu.write(kernel.at("parked_stack"), bytes(900))
        spent = Result(build, "--gdb", qemu.server)
        assert spent.usage["parked_stack"]["incomplete"] and "snapshot-no-paint" in spent.codes


def test_nothing_is_painted_while_the_processor_is_on_the_interrupt_stack(tmp_path):
    kernel = SmallKernel(tmp_path, "IN_A_HANDLER")
    with kernel.running() as qemu:
        message = refusal(kernel.as_build(tmp_path), "--gdb", qemu.server, "--paint")
        assert "nothing was painted" in message
        assert b"\xaa" * 8 not in qemu.read(RAM, RAM_SIZE) and qemu.is_running


def test_other_firmware_is_refused_and_left_running(plain_kernel, build):
    with plain_kernel.running() as qemu:
        assert "the code differs at" in refusal(build, "--gdb", qemu.server, "--paint")
        assert qemu.is_running and b"\xaa" * 8 not in qemu.read(RAM, RAM_SIZE)
    assert not (build / "memreport.json").exists()


def test_firmware_that_has_not_started_is_refused_and_left_halted(kernel, build):
    with Qemu("qemu-system-arm -machine mps2-an385", kernel.elf, "-S") as qemu:
        message = refusal(build, "--gdb", qemu.server)
        assert "has not started yet" in message and not qemu.is_running


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_watch_keeps_its_figures_and_leaves_the_target_running(
    kernel, build, ending
):
    with kernel.running() as qemu:
        command = [sys.executable, "-m", "west_memreport", "snapshot", build, "--gdb", qemu.server]
        with subprocess.Popen(
            [*command, "--watch", "600", "--interval", "0", "--format", "json"],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": str(PROJECT)},
            preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL),
        ) as watch:
            assert any(b"Highest" in line for line in watch.stderr)
            watch.send_signal(ending)
            output = watch.communicate(timeout=120)[0]
        assert watch.returncode == 130 and qemu.is_running
    assert json.loads(output)["images"][0]["pools"][0]["peak"] == 5
