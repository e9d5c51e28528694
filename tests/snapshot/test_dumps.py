"""Core dumps, raw images and logs, whole and damaged."""

import json
import random
import struct
from dataclasses import replace

import pytest

from tests.support.consoles import SPAN, console, dump
from tests.support.needs import memreport
from tests.support.snapshots import RAM, Result, SmallKernel, refusal
from west_memreport.analysis.snapshots.memory import memory_of
from west_memreport.pipeline.snapshots import Snapshots
from west_memreport.readers.memory_dumps import Part


def zephyr_dump(ram, reason=4):
    """The pieces that Zephyr hands to a backend, as its documentation lays them out."""
    registers = [struct.pack("<cHH", b"A", 2, 68), bytes(68)]
    block = [struct.pack("<cHII", b"M", 1, RAM, RAM + len(ram)), bytes(ram)]
    return [struct.pack("<2sHHBBI", b"ZE", 2, 3, 5, 0, reason), *registers, *block]


def logged(pieces):
    lines = [p[at : at + 32].hex() for p in pieces for at in range(0, len(p), 32)]
    return [f"\x1b[1;31m<err> coredump: #CD:{line}\x1b[0m" for line in ("BEGIN#", *lines, "END#")]


def written(path, content):
    path.write_bytes("\r\n".join(content).encode() if isinstance(content, list) else content)
    return path


@pytest.fixture
def ram(memory):
    return bytearray(memory[RAM])


@pytest.fixture
def of_ram(build, ram, tmp_path):
    return lambda *more: Result(build, "--ram", f"{RAM:#x}={written(tmp_path / 'ram', ram)}", *more)


def test_every_kind_of_dump_gives_the_same_figures(kernel, build, ram, of_ram, tmp_path):
    raw = of_ram()
    with kernel.running() as qemu:
        qemu.command("dump-guest-memory", paging=False, protocol=f"file:{tmp_path / 'elf'}")
    written(tmp_path / "binary", b"".join(zephyr_dump(ram)) + b"\xff" * 100)
    written(tmp_path / "log", ["*** Booting ***", *logged(zephyr_dump(ram)), "Halting"])

    assert raw.marks["parked_stack"] == 300 and raw.figures("frames") == (240, 400)
    assert not raw.image["proved"] and "snapshot-unproved" in raw.codes
    for name in ("elf", "binary", "log"):
        core = Result(build, "--core", tmp_path / name, "--fresh")
        assert (core.marks, core.image["heaps"]) == (raw.marks, raw.image["heaps"])
        assert core.image["pools"] == raw.image["pools"]
        assert ("profile-crash" in core.codes) == (name != "elf")


def test_a_raw_image_with_the_flash_is_proved(memory, of_ram, tmp_path):
    result = of_ram("--ram", f"0={written(tmp_path / 'flash', memory[0])}")
    assert result.image["proved"] and "snapshot-unproved" not in result.codes


@pytest.mark.parametrize("change", [{"shift": 8}, {"packets": 14}])
def test_ram_of_a_slightly_different_build_is_refused(ram, tmp_path, change):
    other = SmallKernel(tmp_path, "PAINTED", "STATISTICS", **change)
    message = refusal(other.as_build(tmp_path), "--ram", f"{RAM}={written(tmp_path / 'ram', ram)}")
    assert "is not of the firmware" in message


@pytest.mark.parametrize(
    ("address", "cause"), [(RAM + 4, "is not of the firmware"), (0x30000000, "none of the RAM")]
)
def test_an_image_at_the_wrong_address_is_refused(build, ram, tmp_path, address, cause):
    assert cause in refusal(build, "--ram", f"{address:#x}={written(tmp_path / 'ram', ram)}")


@pytest.mark.parametrize("slip", [-4, 4, 8])
def test_an_image_that_is_a_few_words_off_is_told_its_address(build, ram, tmp_path, slip):
    message = refusal(build, "--ram", f"{RAM + slip:#x}={written(tmp_path / 'ram', ram)}")
    assert f"if the image starts at {RAM:#x}" in message
    assert not (build / "memreport.json").exists()


@pytest.mark.parametrize("repeats", [0, 2])
def test_a_console_that_lost_or_repeated_a_line_is_refused(build, ram, tmp_path, repeats):
    lines = logged(zephyr_dump(ram))
    lines[200:201] *= repeats
    assert "lost or repeated" in refusal(build, "--core", written(tmp_path / "log", lines))


def test_what_a_cut_off_dump_lacks_is_unknown(kernel, build, ram, tmp_path):
    lines = logged(zephyr_dump(ram))[: (kernel.at("z_interrupt_stacks") - RAM) // 32]
    result = Result(build, "--core", written(tmp_path / "log", lines))
    assert "snapshot-cut-off" in result.codes and result.figures("packets") == (3, 5)
    assert "not in the dump" in result.usage["z_interrupt_stacks"]["unknown"]


@pytest.mark.parametrize("content", [b"", b"ZE\2\0", b"hello", b"#CD:BEGIN#\n#CD:5a4\n#CD:END#"])
def test_a_file_that_is_no_dump_is_named(build, tmp_path, content):
    assert str(tmp_path / "core") in refusal(build, "--core", written(tmp_path / "core", content))


def test_an_overflow_is_named_and_the_stack_below_it_has_no_mark(kernel, ram, of_ram):
    start = kernel.at("parked_stack") - RAM
    ram[start - 40 : start + 1024] = bytes(1064)
    below = next(name for name, (at, size) in kernel.symbols.items() if at + size == RAM + start)

    result = of_ram()

    stack = result.stacks["parked_stack"]
    assert (stack["overflowed"], stack["measured"], stack["verdict"]) == (
        True,
        1024,
        "can overflow",
    )
    assert "stack-overflowed" in result.codes
    assert result.marks[below] is None and "overflow of" in result.usage[below]["unknown"]


def test_a_frame_that_jumped_over_the_paint_is_an_overflow(kernel, ram, of_ram):
    struct.pack_into("<I", ram, kernel.at("parked") - RAM + 16, kernel.at("parked_stack") - 64)
    assert of_ram().stacks["parked_stack"]["overflowed"]


def test_a_failed_stack_check_is_an_overflow_of_the_running_thread(build, ram, tmp_path):
    core = written(tmp_path / "core", b"".join(zephyr_dump(ram, reason=2)))
    stacks = Result(build, "--core", core).stacks
    assert [name for name, stack in stacks.items() if stack["overflowed"]] == ["z_main_stack"]


def test_a_sentinel_is_no_paint_and_a_broken_one_is_an_overflow(kernel, ram, tmp_path):
    for name in ("parked_stack", "z_main_stack"):
        ram[kernel.at(name) - RAM : kernel.at(name) - RAM + 4] = b"\xf0" * 4
    build = kernel.as_build(tmp_path, STACK_SENTINEL="y")
    result = Result(build, "--ram", f"{RAM}={written(tmp_path / 'ram', ram)}")
    assert result.marks["parked_stack"] == 300 and result.stacks["ended_stack"]["overflowed"]


@pytest.mark.parametrize(
    ("holder", "reason", "caught"),
    [
        ("ended_stack", 2, ["ended_stack"]),
        ("z_interrupt_stacks", 2, ["ended_stack"]),
        ("ended_stack", 0, []),
    ],
)
def test_an_overflow_is_named_after_the_kernel_has_mended_the_sentinel(
    kernel, ram, tmp_path, holder, reason, caught
):
    for name in ("parked_stack", "z_main_stack", "ended_stack"):
        ram[kernel.at(name) - RAM : kernel.at(name) - RAM + 4] = b"\xf0" * 4
    after_svc = (kernel.at("z_check_stack_sentinel") & ~1) + 4
    frame = (reason, 0xF0F0F0F0, kernel.at("ended_stack"), 2, 0, 0, after_svc, 1 << 24)
    struct.pack_into("<8I", ram, kernel.at(holder) - RAM + 960, *frame)
    build = kernel.as_build(tmp_path, STACK_SENTINEL="y")
    stacks = Result(build, "--ram", f"{RAM}={written(tmp_path / 'ram', ram)}").stacks
    assert [name for name, stack in stacks.items() if stack["overflowed"]] == caught


def forget_the_ended_thread(kernel, ram):
    struct.pack_into("<III", ram, kernel.at("ended") - RAM + 8, 0, 0, 0)


def test_a_stack_whose_thread_has_moved_on_is_read_if_it_was_seen_in_use(
    kernel, build, ram, of_ram, tmp_path
):
    rule = ["stack: ended_stack, min_measured_margin: 50%"]
    of_ram()
    assert outcomes(build, rule, tmp_path) == ["passed"]
    forget_the_ended_thread(kernel, ram)
    ram[kernel.at("ended_stack") - RAM + 1024 - 700] = 0
    assert of_ram().marks["ended_stack"] == 700
    assert outcomes(build, rule, tmp_path) == ["failed"]


def test_paint_without_a_thread_counts_if_this_firmware_started_one_there(kernel, ram, of_ram):
    forget_the_ended_thread(kernel, ram)
    assert of_ram().marks["ended_stack"] is None
    top = kernel.at("ended_stack") - RAM + 1024
    struct.pack_into("<I", ram, top - 12, kernel.at("z_thread_entry") + 4)
    assert of_ram("--fresh").marks["ended_stack"] == 200


@pytest.mark.parametrize("paint", [b"\xaa" * 900, bytes(900)])
def test_a_mark_that_fell_or_was_lost_passes_no_rule(kernel, build, ram, of_ram, tmp_path, paint):
    of_ram()
    forget_the_ended_thread(kernel, ram)
    ram[kernel.at("ended_stack") - RAM : kernel.at("ended_stack") - RAM + 900] = paint
    assert of_ram().marks["ended_stack"] == 200
    rules = [f"stack: ended_stack, min_measured_margin: {margin}" for margin in (824, 825)]
    assert outcomes(build, rules, tmp_path) == ["not_checked", "failed"]


def test_a_heap_is_made_smaller_only_with_its_extent(kernel, ram, of_ram):
    keys = ("peak", "extent", "suggested", "measured_only")
    assert of_ram().figures("frames", *keys) == (400, None, None, 640)
    # Once, the free end began at chunk 60 of 127. The first block is at chunk 8.
    struct.pack_into("<HH", ram, kernel.at("kheap_frames") - RAM + 8 * 60, 17, 2 * 67)
    _, extent, suggested, alone = of_ram("--fresh").figures("frames", *keys)
    assert (extent, alone) == (8 * 52, 640) and 1.25 * extent + 64 < suggested <= 1024


def test_snapshots_of_several_devices_keep_the_highest(kernel, ram, of_ram):
    deepest = kernel.at("parked_stack") - RAM + 1024 - 700
    ram[deepest] = 0
    assert of_ram().marks["parked_stack"] == 700
    ram[deepest] = 0xAA
    second = of_ram()
    assert (second.marks["parked_stack"], second.image["snapshots"]) == (700, 2)
    assert of_ram("--fresh").marks["parked_stack"] == 300


def test_damage_to_any_word_of_a_heap_or_pool_gives_its_figures_or_a_named_unknown(
    kernel, build, ram
):
    """A counter that nothing else repeats, such as a peak, cannot be checked against a small
    change. So each word gets a wild value, or a pointer that closes a loop."""
    sampler, chance = Snapshots(build, None).sampler, random.Random(1)

    def sampled(content):
        profile = sampler.sample(memory_of([Part(RAM, bytes(content))], "little")).profile
        return [replace(part, most_seen=None) for part in (*profile.heaps, *profile.pools)]

    whole, unknowns = sampled(ram), 0
    names = ("frames", "kheap_frames", "packets", "_net_buf_packets", "records", "record_blocks")
    for start, size in (kernel.symbols[name] for name in (*names, "events")):
        for address in range(start, start + size, 4):
            for value in (0xFFFFFFFF, address, chance.getrandbits(32) | 0x40004000):
                damaged = bytearray(ram)
                struct.pack_into("<I", damaged, address - RAM, value)
                for found, expected in zip(sampled(damaged), whole, strict=True):
                    assert found == expected or (found.unknown and found.used is found.peak is None)
                    unknowns += bool(found.unknown)
    assert unknowns > 100


def shell_line(thread, name, size, used):
    figures = f"unused {size - used:4}\tusage {used:4} / {size:4} ({100 * used // size:2} %)"
    return f"{thread:#x} {name:32} (real size {size:4}):\t{figures}"


def test_a_log_gives_the_highest_mark_of_each_stack_that_can_be_told(kernel, build, tmp_path):
    lines = [
        "uart:~$ kernel thread stacks",
        shell_line(kernel.at("z_interrupt_stacks"), "IRQ 00", 1024, 100),
        shell_line(kernel.at("parked"), "parked_stack", 1024, 300),
        shell_line(kernel.at("ended"), "a stranger", 1024, 900),
        "[00:00:05.000,000] <inf> thread_analyzer:  parked_stack        : STACK: unused 524 "
        "usage 500 / 1024 (48 %); CPU: 0 %",
        "                     : PRIV_STACK: unused 24 usage 1000 / 1024 (97 %)",
        "12:00:01.5 ->  ISR0                : STACK: unused 824 usage 200 / 1024 (19 %)",
        " ended_stack         : unused 924 usage 10 / 1024 (9 %)",
        " spare_stack         : unable to get stack space (-134)",
        " spare_stack         : unused 0 usage 1024 / 1024 (100 %)",
    ]
    result = Result(build, "--log", written(tmp_path / "log", lines))

    marks = {name: mark for name, mark in result.marks.items() if mark is not None}
    assert marks == {"z_interrupt_stacks": 200, "parked_stack": 500}
    assert {"snapshot-unpaired", "snapshot-damaged-lines", "snapshot-unproved"} <= {*result.codes}


def test_a_log_of_other_firmware_is_refused(kernel, build, tmp_path):
    for line in (
        shell_line(kernel.at("z_interrupt_stacks") + 8, "IRQ 00", 1024, 200),
        shell_line(kernel.at("parked") + 8, "parked_stack", 1024, 200),
        " nobody              : unused 924 usage 100 / 1024 (9 %)",
    ):
        assert "not of the firmware" in refusal(build, "--log", written(tmp_path / "log", [line]))


def outcomes(target, rules, folder):
    (folder / "rules.yaml").write_text("budgets:\n" + "".join(f"  - {{{r}}}\n" for r in rules))
    done = memreport(
        "check", target, "--budget", folder / "rules.yaml", "--format=json", check=False
    )
    return [result["outcome"] for result in json.loads(done.stdout)["budgets"]]


def test_a_measured_margin_passes_only_on_a_mark_or_a_peak(build, of_ram, tmp_path):
    expected = {
        "stack: parked_stack, min_measured_margin: 724": "passed",
        "stack: parked_stack, min_measured_margin: 725": "failed",
        "stack: spare_stack, min_measured_margin: 0": "not_checked",
        "heap: frames, min_measured_margin: 552": "passed",
        "heap: frames, min_measured_margin: 553": "failed",
        "pool: packets, min_measured_margin: 50%": "passed",
        "pool: packets, min_measured_margin: 8": "failed",
        "pool: events, min_measured_margin: 1": "not_checked",
        "pool: events, min_measured_margin: 5": "failed",
    }
    assert set(outcomes(build, expected, tmp_path)) == {"not_checked"}
    of_ram()
    for target in (build, build / "memreport.json"):
        assert outcomes(target, expected, tmp_path) == list(expected.values())


def test_a_measured_margin_lets_new_firmware_be_built_but_not_pass_a_check(build, tmp_path):
    (tmp_path / "app" / "memreport.yaml").write_text(
        "budgets: [{pool: '*', min_measured_margin: 1}]"
    )
    memreport("report", build)
    (result,) = json.loads((build / "memreport.json").read_text())["budgets"]
    assert result["outcome"] == "not_applicable"
    for target in (build, build / "memreport.json"):
        assert memreport("check", target, check=False, cwd=tmp_path).returncode == 2


def test_a_profile_and_snapshots_are_one_record_and_neither_replaces_the_other(
    kernel, of_ram, build, tmp_path
):
    with (build / "zephyr" / ".config").open("a") as config:
        config.write("CONFIG_MEMREPORT_PROFILE=y\n")
    of_ram()
    marks = {"parked_stack": 400, "ended_stack": 100}
    lines = (f"stack name={n} used={u} size=1024 at={kernel.at(n)}" for n, u in marks.items())
    log = written(tmp_path / "log", console(dump(SPAN.format("work"), *lines)))
    memreport("profile", "--log", log, "-d", build)

    for _ in range(2):
        profile = json.loads((build / "memreport.json").read_text())["profile"]
        used = [(one["symbol"], one["used"]) for one in profile["usage"] if one["symbol"] in marks]
        assert sorted(used) == [("ended_stack", 200), ("parked_stack", 400)]
        assert (len(profile["cases"]), len(profile["pools"])) == (1, 3)
        of_ram("--fresh")
