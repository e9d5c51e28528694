"""`check` never ends in 0 without applying a rule, unless it is told to accept that."""

import json
import os
import shutil
import subprocess
import sys
from xml.etree.ElementTree import fromstring

import pytest

from tests.support.firmware import SCRIPT, build, readelf_symbols
from tests.support.needs import PROJECT, memreport, run, tool

SOURCES = {
    "main.c": "int helper(int); int v = 1; int main(void) { return helper(v); }",
    "drivers/uart.c": "const char k[300] = {1}; int helper(int i) { return k[i]; }",
}


@pytest.fixture(scope="module")
def firmware(tmp_path_factory):
    return build(tmp_path_factory.mktemp("firmware"), SOURCES)


@pytest.fixture(scope="module")
def saved(firmware):
    return memreport("report", firmware.elf, "--format", "json").stdout


@pytest.fixture
def report_for(saved, tmp_path):
    """The firmware's report in a file, as if it had been built for a board."""

    def write(board):
        data = json.loads(saved)
        data["images"][0]["board"] = board
        path = tmp_path / f"{board}.json".replace("/", "_")
        path.write_text(json.dumps(data))
        return path

    return write


@pytest.fixture
def check(tmp_path):
    def run_check(subject, rules, *options):
        (tmp_path / "b.yaml").write_text(f"budgets: [{rules}]")
        return memreport("check", subject, "--budget", tmp_path / "b.yaml", *options, check=False)

    return run_check


def test_a_ban_passes_while_it_is_kept_and_fails_once_it_is_not(firmware, check):
    kept = check(firmware.elf, '{region: FLASH, path: "toolchain/**/*malloc*", max: 0}')
    broken = check(firmware.elf, '{region: FLASH, path: "**/uart.c", max: 0}')

    assert (kept.returncode, kept.stderr) == (0, "")
    assert "no such file is linked" in kept.stdout
    size = sum(readelf_symbols(firmware.elf)[name][1] for name in ("k", "helper"))
    assert broken.returncode == 1
    assert f"uses {size} B" in broken.stdout


@pytest.mark.parametrize("rule", ["max_growth: 0", "max_growth: 0}, {region: RAM, max: 100%"])
def test_a_rule_without_its_baseline_is_no_pass_unless_it_is_allowed(firmware, check, rule):
    done = check(firmware.elf, f"{{region: FLASH, {rule}}}", "--format", "json")

    assert (done.returncode, json.loads(done.stdout)["passed"]) == (2, False)
    assert "FLASH max_growth 0 (line 1) is not checked: no baseline was given" in done.stderr
    for options, status in (
        ("--strict", 1),
        ("--allow-missing", 0),
        ("--allow-missing --strict", 1),
    ):
        assert (
            check(firmware.elf, f"{{region: FLASH, {rule}}}", *options.split()).returncode == status
        )


def test_a_rule_that_only_warns_need_not_be_applied(firmware, check):
    assert check(firmware.elf, "{region: FLASH, max_growth: 0, warn: true}").returncode == 0


def test_a_rule_that_may_be_broken_is_an_error_in_junit(firmware, check, tmp_path):
    (tmp_path / "build.log").write_text(firmware.output)
    rules = "{symbol: malloc, max: 0}, {region: FLASH, max_growth: 0}"
    suite = fromstring(check(tmp_path / "build.log", rules, "--format", "junit").stdout)[0]
    assert [case[0].tag for case in suite] == ["error", "skipped"]
    assert (suite.get("errors"), suite.get("skipped")) == ("1", "1")


@pytest.mark.parametrize(
    "filler",
    [
        ".heap (NOLOAD) : { . = ORIGIN(RAM) + LENGTH(RAM); } > RAM",
        ".heap (NOLOAD) : { . = ORIGIN(RAM) + LENGTH(RAM) - 1K; } > RAM",
        ".stack ORIGIN(RAM) + LENGTH(RAM) - 1K (NOLOAD) : { . += 1K; } > RAM",
    ],
)
def test_growth_is_not_hidden_by_space_that_gives_way(tmp_path, check, filler):
    script = SCRIPT.rstrip()[:-1] + filler + "}"
    old, new = (
        build(
            tmp_path / name,
            {"a.c": f"char a[{size}]; int main(int i) {{ return a[i]++; }}"},
            script=script,
        )
        for name, size in (("old", 1000), ("new", 3000))
    )
    assert old.table["RAM"] == new.table["RAM"]
    (tmp_path / "old.log").write_text(old.output)

    def status(limit, baseline=old.elf):
        return check(
            new.elf, f"{{region: RAM, max_growth: {limit}}}", "--baseline", baseline
        ).returncode

    assert (status(1999), status(2000), status(1999, tmp_path / "old.log")) == (1, 0, 2)


def test_strict_passes_when_every_rule_was_applied(firmware, check):
    assert check(firmware.elf, "{region: FLASH, max: 100%}", "--strict").returncode == 0


def test_a_baseline_of_another_board_is_warned_of_and_does_not_pass(report_for, check):
    old, new = report_for("mps2/an385"), report_for("qemu_cortex_m3")

    done = check(new, "{region: FLASH, max_growth: 0}", "--baseline", old, "--format", "markdown")

    assert done.returncode == 2 and "passed" not in done.stdout
    assert "not growth" in done.stdout
    assert "the baseline is for mps2/an385, not qemu_cortex_m3" in done.stderr
    assert "is for mps2/an385, not qemu_cortex_m3" in memreport("diff", old, new).stderr


def test_a_build_that_is_its_own_baseline_does_not_pass(firmware, check):
    done = check(
        firmware.elf,
        "{region: FLASH, max_growth: 0}",
        "--baseline",
        firmware.elf,
        "--allow-missing",
    )
    assert done.returncode == 2 and "is this build's own" in done.stderr


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("path: '**/uart.c', max: 0", "no source files"),
        ("board: dk, max: 1", "does not say which board"),
    ],
)
def test_a_log_cannot_pass_a_rule_that_needs_more(firmware, check, tmp_path, rule, words):
    (tmp_path / "build.log").write_text(firmware.output)

    done = check(tmp_path / "build.log", f"{{region: FLASH, {rule}}}")

    assert done.returncode == 2
    assert words in done.stderr


def test_without_the_script_a_region_that_shares_its_addresses_does_not_pass(tmp_path, check):
    script = SCRIPT.replace(
        "  RAM (rwx)", "  SRAM0 (rwx) : ORIGIN = 0x20000000, LENGTH = 16K\n  RAM (rwx)"
    )
    firmware = build(
        tmp_path / "fw", {"a.c": "char a[3000]; int main(int i) { return a[i]++; }"}, script=script
    )
    assert (firmware.table["SRAM0"], firmware.table["RAM"]) == (0, 3000)
    (firmware.folder / "fw.ld").unlink()

    assert check(firmware.elf, "{region: RAM, max: 2999}").returncode in (1, 2)
    assert check(firmware.elf, "{region: FLASH, max: 1K}").returncode == 0


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("ninja: build stopped: subcommand failed.\n", 2),
        ("make[2]: *** [main.o] Error 1\n", 2),
        ("app (dk): DOES NOT FIT\n", 2),
        ("ninja: build stopped: subcommand failed.\n{table}", 0),
    ],
)
def test_a_log_of_a_build_that_went_wrong_after_its_table_does_not_pass(
    firmware, check, tmp_path, ending, status
):
    (tmp_path / "build.log").write_text(firmware.output + ending.format(table=firmware.output))
    assert check(tmp_path / "build.log", "{region: FLASH, max: 100%}").returncode == status


def test_a_ban_on_a_model_needs_the_elf(firmware, check, tmp_path):
    shutil.copy(firmware.map, tmp_path)
    assert check(firmware.elf, "{model: '*', max_flash: 0}").returncode == 0
    assert check(tmp_path / "fw.map", "{model: '*', max_flash: 0}").returncode == 2


def test_each_of_several_budget_files_is_applied(firmware, check, tmp_path):
    (tmp_path / "kept.yaml").write_text("budgets: [{region: FLASH, max: 100%}]")
    done = check(firmware.elf, "{region: FLASH, max: 1}", "--budget", tmp_path / "kept.yaml")
    assert done.returncode == 1
    assert "1 failed, 1 passed" in done.stdout


@pytest.mark.skipif(os.name == "nt", reason="Windows has no broken-pipe error")
def test_a_reader_that_stops_early_does_not_turn_a_failure_into_0(firmware, tmp_path):
    (tmp_path / "memreport.yaml").write_text("budgets: [{region: FLASH, max: 1}]")
    read, write = os.pipe()
    os.close(read)
    with open(write, "wb") as closed:
        done = subprocess.run(
            [sys.executable, "-m", "west_memreport", "check", firmware.elf],
            stdout=closed,
            stderr=subprocess.PIPE,
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(PROJECT)},
        )
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize("data", [100, 1000])
def test_data_stored_with_an_address_counts_though_the_linker_leaves_it_out(tmp_path, check, data):
    source = f"const char k[3800] = {{1}}; char v[{data}] = {{2}};"
    firmware = build(
        tmp_path,
        {"a.c": source + "int main(int i, char **a) { return k[i] + v[i]; }"},
        script="""MEMORY { FLASH (rx) : ORIGIN = 0x8000000, LENGTH = 4K
                           RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4K }
        ENTRY(main)
        SECTIONS { .text : { *(.text*) *(.rodata*) . = ALIGN(4); end_of_text = .; } > FLASH
                   .data : AT(end_of_text) { *(.data*) } > RAM }""",
    )
    run(tool("arm-none-eabi-objcopy"), "-Obinary", firmware.elf, tmp_path / "fw.bin")
    size = (tmp_path / "fw.bin").stat().st_size
    assert firmware.table["FLASH"] < size

    unrelated = check(firmware.elf, "{region: RAM, max: 100%}")
    limited = check(firmware.elf, f"{{region: FLASH, max: {size - 1}}}")

    assert unrelated.returncode == int(size > 4096)
    assert (f"ends {size - 4096:,} B past FLASH" in unrelated.stdout) == (size > 4096)
    assert limited.returncode == 1
    assert f"uses {size:,} B, 1 B over" in limited.stdout
