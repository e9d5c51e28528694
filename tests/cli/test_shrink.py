"""`memreport shrink` on firmware of our own. Each plan is checked by a build of the test's."""

import json
import os
import signal
import subprocess
import sys
import time

import jsonschema
import pytest

from tests.support.configurable import Product, part
from tests.support.needs import PROJECT, memreport

PARTS = {
    "BOOT_BANNER": part("banner", 300),
    "KERNEL_SHELL": part("commands", 3000, 500),
    "SHELL_HISTORY": part("history", 2000, 2000),
    "TELEMETRY": part("telemetry", 6000),
    "CODEC": part("codec", 4000),
    "WATCHDOG": part("watchdog", 5000),
}
CALLS_CODEC = """
int codec_run(int);
int main(void) {
#ifdef CONFIG_CODEC
  codec_run(1);
#endif
  return 0;
}
"""


def product_of(folder, flash, parts=PARTS, **options):
    options = {"main": CALLS_CODEC, "conf": f"CONFIG_FLASH_SIZE={flash}\n", **options}
    return Product(folder, parts, **options)


def names(levers):
    return [name.removeprefix("CONFIG_") for lever in levers for name in lever["settings"]]


@pytest.fixture(scope="module")
def over(tmp_path_factory):
    """About 2,000 bytes too large."""
    product = product_of(tmp_path_factory.mktemp("a b"), 18)
    product.table, status = product.build(verb="memreport")
    product.summary = product.done.stderr
    assert status and product.table["FLASH"] > 18 << 10
    return product


@pytest.fixture(scope="module")
def roomy(tmp_path_factory):
    product = product_of(tmp_path_factory.mktemp("roomy"), 64)
    product.table, _ = product.build()
    return product


def test_levers_are_in_order_of_harm_and_spare_what_is_called_or_guards(over, tmp_path):
    before = over.scratch_builds
    image, done = over.shrink("--estimate")

    assert names(image["levers"]) == ["SHELL_HISTORY", "KERNEL_SHELL", "BOOT_BANNER", "TELEMETRY"]
    assert names(v for v in image["levers"] if not v["automatic"]) == ["TELEMETRY"]
    assert (done.returncode, image["plan"], over.scratch_builds) == (0, None, before)
    table, _ = over.build("-DCONFIG_KERNEL_SHELL=n", into=tmp_path)
    lever = image["levers"][1]
    assert not lever["measured"] and lever["loses"]
    for region, used in table.items():
        assert lever["saves"][region] == pytest.approx(over.table[region] - used, abs=8)


def test_the_least_harmful_lever_that_is_enough_is_proved_and_written(over, tmp_path):
    application = {p: p.read_bytes() for p in (over.folder / "app").rglob("*") if p.is_file()}
    image, done = over.shrink()
    plan = image["plan"]

    assert (done.returncode, plan["fits"], plan["builds"]) == (0, True, 2)
    assert plan["settings"] == {"CONFIG_KERNEL_SHELL": "n"}
    table, status = over.build(*plan["cmake_arguments"], into=tmp_path)
    assert (status, table) == (0, {r["name"]: r["used"] for r in plan["regions"]})
    (other,) = image["alternatives"]
    assert (
        "CONFIG_SHELL_HISTORY" in other["settings"]
        and "CONFIG_KERNEL_SHELL" not in other["settings"]
    )
    table, status = over.build(*other["cmake_arguments"], into=tmp_path / "other")
    assert (status, table) == (0, {r["name"]: r["used"] for r in other["regions"]})
    assert "# Loses: The shell's `kernel`" in (over.folder / "build-shrink.conf").read_text()
    assert application == {
        p: p.read_bytes() for p in (over.folder / "app").rglob("*") if p.is_file()
    }
    schema = json.loads((PROJECT / "west_memreport/schema/shrink.schema.json").read_text())
    jsonschema.validate(json.loads(done.stdout), schema)


def test_an_unknown_option_is_taken_only_when_it_is_allowed(over):
    kept = ("--keep", "KERNEL_SHELL", "--keep=CONFIG_SHELL_HISTORY=y")
    done = over.run("shrink", *kept)
    assert done.returncode == 1
    assert "CONFIG_TELEMETRY=n" in done.stdout.partition("Left to you")[2]
    assert "--allow" in done.stdout
    assert "TELEMETRY" not in (over.folder / "build-shrink.conf").read_text()

    image, done = over.shrink(*kept, "--allow", "TELEMETRY,WATCHDOG")
    assert (done.returncode, image["plan"]["settings"]) == (0, {"CONFIG_TELEMETRY": "n"})
    assert "--allow CONFIG_WATCHDOG has no effect" in done.stderr


def test_a_target_out_of_reach_says_how_near_it_came(over, tmp_path):
    done = over.run("shrink", "--target", "flash=2K", "--output", tmp_path / "near.conf")

    table, _ = over.build(f"-DEXTRA_CONF_FILE={tmp_path / 'near.conf'}", into=tmp_path / "b")
    assert done.returncode == 1
    assert f"FLASH is {table['FLASH'] - 2048:,} B above the target" in done.stdout
    text = (tmp_path / "near.conf").read_text()
    assert "DOES NOT FIT" in text and "WATCHDOG" not in text and "CODEC" not in text


def test_an_overflow_s_summary_and_page_show_subsystems_levers_and_the_command(over):
    page = (over.build_dir / "memreport.html").read_text(encoding="utf-8")
    for text in (over.summary, page):
        assert "Largest subsystems" in text and "zephyr/subsys/telemetry" in text
        assert "CONFIG_KERNEL_SHELL=n" in text and "west memreport shrink" in text
    assert f"west memreport shrink -d '{over.build_dir}'" in over.summary


def test_a_build_that_fits_has_its_levers_measured_one_by_one(roomy, tmp_path):
    image, done = roomy.shrink("--builds", "2")

    measured = [lever for lever in image["levers"] if lever["measured"]]
    assert (done.returncode, names(measured)) == (0, ["SHELL_HISTORY", "KERNEL_SHELL"])
    assert (image["plan"]["settings"], image["plan"]["fits"]) == ({}, True)
    table, _ = roomy.build("-DCONFIG_SHELL_HISTORY=n", into=tmp_path)
    assert measured[0]["saves"] == {name: roomy.table[name] - table[name] for name in table}


def test_a_target_that_is_met_needs_no_build(roomy):
    image, done = roomy.shrink("--target", "FLASH=90%")
    assert (done.returncode, image["plan"]["builds"], image["plan"]["fits"]) == (0, 0, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "FLASH"], "is not of the form REGION=SIZE"),
        (["--target", "FLASH=lots"], "is not a size such as"),
        (["--target", "ROM=1K"], "has no region 'ROM'; it has FLASH, RAM"),
        (["--keep", "CONFIG_TELEMETY"], "did you mean 'CONFIG_TELEMETRY'"),
        (["--allow", "TELEMETY"], "--allow: the build has no CONFIG_TELEMETY"),
        (["--allow", "TELEMETRY", "--keep", "TELEMETRY"], "to both --keep and --allow"),
        (["--output", "app/prj.conf"], "would overwrite the input"),
        (["--output", "boot/CMakeLists.txt"], "was not written by shrink"),
        (["--output", "app"], "is a folder"),
        (["--output", "app/prj.conf/x"], "cannot be written"),
        (["--margin", "200%"], "--margin 200% leaves no room"),
        (["--margin", "64K"], "--margin leaves no room in FLASH, whose limit is 65,536 B"),
        (["--builds", "0"], "above 0"),
        (["--image", "boot"], "there is no image 'boot'"),
    ],
)
def test_bad_usage_is_refused_before_any_build(roomy, arguments, message):
    before = roomy.scratch_builds
    done = roomy.run("shrink", *arguments)
    assert (done.returncode, roomy.scratch_builds) == (2, before)
    assert message in done.stderr


def test_an_input_without_a_build_s_files_is_refused(over):
    done = memreport("shrink", "--estimate", over.build_dir / "memreport.json", check=False)
    assert (done.returncode, "need a Zephyr build directory" in done.stderr) == (2, True)


@pytest.mark.parametrize("rule", ["max: 18K", "min_free: 46K", "path: zephyr/subsys, max: 18K"])
def test_a_broken_budget_is_a_target(tmp_path, rule):
    product = product_of(tmp_path, 64)
    (tmp_path / "app/memreport.yaml").write_text(f"budgets: [{{region: FLASH, {rule}}}]")
    product.build()
    plan = product.shrink()[0]["plan"]
    assert (plan["fits"], plan["settings"]) == (True, {"CONFIG_KERNEL_SHELL": "n"})


@pytest.mark.parametrize(
    ("baseline", "fits"), [("", True), ('CONFIG_MEMREPORT_BASELINE="lost.json"', False)]
)
def test_a_budget_that_was_not_checked_is_no_fit_unless_it_only_lacks_a_baseline(
    tmp_path, baseline, fits
):
    kconfig = 'config MEMREPORT_BASELINE\n\tstring "Baseline"\n'
    product = product_of(tmp_path, 18, kconfig=kconfig, conf=f"CONFIG_FLASH_SIZE=18\n{baseline}\n")
    (tmp_path / "app/memreport.yaml").write_text("budgets: [{region: FLASH, max_growth: 1K}]")
    product.build()

    image, done = product.shrink()

    plan = image["plan"]
    assert plan["settings"] == {"CONFIG_KERNEL_SHELL": "n"}
    assert (plan["fits"], done.returncode, bool(plan["unchecked"])) == (fits, not fits, not fits)
    assert ("NOT SHOWN TO FIT" in (tmp_path / "build-shrink.conf").read_text()) != fits


def test_what_only_the_rebuilt_configuration_shows_to_go_drops_the_lever(tmp_path):
    # The estimate does not expand Kconfig's macros, so it misses this dependency.
    kconfig = 'same = $(1)\nconfig TELEMETRY\n\tbool "T"\n\tdefault y\n\tdepends on $(same,KERNEL_SHELL)\n'
    product = product_of(tmp_path, 18, kconfig=kconfig)
    product.build()

    plan = product.shrink()[0]["plan"]

    (dropped,) = plan["dropped"]
    assert dropped["settings"] == {"CONFIG_KERNEL_SHELL": "n"}
    assert "CONFIG_TELEMETRY" in dropped["reason"]
    assert product.build(*plan["cmake_arguments"], into=tmp_path / "check")[1] == 0
    assert "CONFIG_TELEMETRY=y" in (tmp_path / "check/zephyr/.config").read_text()


def test_a_lever_that_does_not_compile_is_found_dropped_and_named(tmp_path):
    guard = "#if CONFIG_BOOT_BANNER + 0 == 0\n#error no good\n#endif"
    product = product_of(tmp_path, 16, {**PARTS, "WATCHDOG": part("watchdog", 4200, more=guard)})
    product.build()
    image, done = product.shrink("--allow", "TELEMETRY")

    (dropped,) = image["plan"]["dropped"]
    assert dropped["settings"] == {"CONFIG_BOOT_BANNER": "n"} and "no good" in dropped["reason"]
    assert done.returncode == 0
    assert product.build(*image["plan"]["cmake_arguments"], into=tmp_path / "check")[1] == 0


def test_a_value_on_the_command_line_is_changed_last_and_on_the_command_line(tmp_path):
    product = product_of(tmp_path, 18)
    product.build("-DCONFIG_KERNEL_SHELL=y")
    assert "CONFIG_KERNEL_SHELL" not in product.shrink()[0]["plan"]["settings"]

    image, done = product.shrink("--keep", "SHELL_HISTORY,TELEMETRY")
    assert "-DCONFIG_KERNEL_SHELL=n" in image["plan"]["cmake_arguments"]
    assert "beats a fragment" in done.stderr


def test_a_second_run_keeps_the_values_that_the_build_has_from_the_first(tmp_path):
    product = product_of(tmp_path, 18)
    product.build()
    arguments = product.shrink()[0]["plan"]["cmake_arguments"]
    product.build(*arguments)

    plan = product.shrink("--target", "FLASH=12K", "--allow", "TELEMETRY")[0]["plan"]

    assert plan["cmake_arguments"] == arguments
    assert (tmp_path / "build-shrink.conf").read_text().count("A build with these values") == 1
    assert product.build(*arguments)[0] == {r["name"]: r["used"] for r in plan["regions"]}


def test_sources_that_are_newer_than_the_build_are_built_first(tmp_path):
    product = product_of(tmp_path, 64)
    product.build()
    (tmp_path / "app/prj.conf").write_text("CONFIG_FLASH_SIZE=18\n")
    plan = product.shrink("--builds", "2")[0]["plan"]
    assert (plan["builds"], plan["settings"]) == (2, {"CONFIG_KERNEL_SHELL": "n"})


def test_the_image_of_a_sysbuild_that_overflows_is_the_one_that_is_shrunk(tmp_path):
    product = product_of(tmp_path, 18, sysbuild=True)
    assert product.build()[1]
    image, _ = product.shrink()

    assert image["name"] == "boot"
    assert {os.path.basename(path) for path in product.scratch_builds} == {"boot"}
    assert image["plan"]["cmake_arguments"][0].startswith("-Dboot_EXTRA_CONF_FILE=")
    assert product.build(*image["plan"]["cmake_arguments"])[1] == 0


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_keeps_what_was_measured(roomy, tmp_path):
    before = len(roomy.scratch_builds)
    arguments = ("shrink", roomy.build_dir, "--format=json", "--output", tmp_path / "kept.conf")
    with subprocess.Popen(
        [sys.executable, "-m", "west_memreport", *arguments],
        cwd=roomy.folder,
        env=roomy.workspace.env,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while len(roomy.scratch_builds) < before + 2 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        (image,) = json.load(process.stdout)["images"]

    assert (process.returncode, image["plan"]["finished"]) == (130, False)
    assert "#CONFIG_SHELL_HISTORY=n" in (tmp_path / "kept.conf").read_text()


def test_try_ends_with_whether_the_result_fits(over, tmp_path):
    table, _ = over.build("-DCONFIG_BOOT_BANNER=n", into=tmp_path)
    last = over.run("try", "BOOT_BANNER=n").stderr.splitlines()[-1]
    assert last.startswith(
        f"The result does not fit: FLASH is over by {table['FLASH'] - 18432:,} B"
    )

    done = over.run("try", "TELEMETRY=n", "--top", "1")
    assert done.stderr.splitlines()[-1].startswith("The result fits: FLASH has")
    assert "telemetry_table" in done.stdout and "telemetry_run" not in done.stdout


@pytest.mark.skipif(os.name == "nt", reason="needs a shell script")
def test_a_scratch_build_runs_west_with_the_python_of_the_build(tmp_path):
    python, calls = tmp_path / "python", tmp_path / "calls.log"
    python.write_text(f'#!/bin/sh\necho "$@" >> "{calls}"\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    product = product_of(tmp_path, 64)
    product.build(f"-DWEST_PYTHON={python}")

    assert product.run("try", "BOOT_BANNER=n").returncode == 0

    assert calls.read_text().count("-m west build") == 2


def test_a_margin_that_is_given_is_a_target(over):
    image, done = over.shrink("--margin", "2K", "--builds", "2")
    assert done.returncode == 0
    assert all(region["free"] >= 2048 for region in image["plan"]["regions"])
    assert over.run("shrink", "--margin", "lots").returncode == 2


@pytest.mark.parametrize(("target", "reachable"), [("17K", True), ("2K", False)])
def test_an_estimate_says_whether_a_target_looks_reachable(over, target, reachable):
    outlook = over.shrink("--estimate", f"--target=FLASH={target}")[0]["outlook"]
    assert (outlook["reachable"], outlook["short"]["FLASH"] <= 0) == (reachable, reachable)
    assert "KERNEL_SHELL" in names(outlook["levers"])


def test_an_overflow_s_summary_is_short_and_says_if_its_levers_are_not_enough(over, tmp_path):
    assert "these options together are enough" in over.summary
    product = product_of(tmp_path, 8)
    product.build(verb="memreport")
    summary = product.done.stderr.partition("DOES NOT FIT")[2]
    assert "NOT enough: they leave FLASH" in summary and len(summary.splitlines()) <= 25
    page = (product.build_dir / "memreport.html").read_text(encoding="utf-8")
    assert page.index("What could make it fit") < page.index("Largest subsystems")
