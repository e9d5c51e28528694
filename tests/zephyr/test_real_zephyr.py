"""Real builds with the Zephyr that ZEPHYR_BASE names, and the toolchain that its environment does.

They need the `hal_nordic` and `cmsis_6` modules (`cmsis` before Zephyr 4.2), and for sysbuild
`mcuboot` and `mbedtls`. The tests of a class share one build directory and run in order.
"""

import json
import re
import shutil
import sys
from dataclasses import replace

import pytest

from tests.support.firmware import assert_tiles, linker_table, used
from tests.support.needs import NEEDS_ZEPHYR, PROJECT, ZEPHYR, run
from tests.support.workspace import Workspace
from west_memreport import analyze
from west_memreport.pipeline.refresh import refresh
from west_memreport.running.boards import BoardRoots, board_targets, complete_board

NRF5340_SECTOR = 4096
pytestmark = NEEDS_ZEPHYR


class Application:
    """A copy of the sample, with the module in EXTRA_ZEPHYR_MODULES."""

    def __init__(self, folder):
        self.workspace = Workspace(folder, zephyr=ZEPHYR)
        self.workspace.env["EXTRA_ZEPHYR_MODULES"] = str(PROJECT)
        self.source, self.build_dir = folder / "app", folder / "build"
        shutil.copytree(PROJECT / "samples" / "zephyr_app", self.source)
        (self.source / "memreport.yaml").unlink()
        self.original = (self.source / "src" / "main.c").read_text()
        self.west = self.workspace.west

    def add(self, declarations="", statement=""):
        text = self.original.replace("int main(void)\n{", f"{declarations}\nint main(void)\n{{")
        (self.source / "src" / "main.c").write_text(
            text.replace("return 0;", f"{statement} return 0;")
        )

    def add_arrays(self, *, flash=0, ram=0):
        text = f"const char big_table[{flash}] = {{1}};\n" * bool(flash)
        text += f"static char big_buffer[{ram}] __noinit;\n" * bool(ram)
        uses = ["big_table"] * bool(flash) + ["big_buffer"] * bool(ram)
        self.add(text, "".join(f'printk("%p", (void *){name});' for name in uses))

    @property
    def report(self):
        return json.loads((self.build_dir / "memreport.json").read_text())

    @property
    def image(self):
        return self.report["images"][0]


@pytest.fixture(scope="class")
def app(tmp_path_factory):
    return Application(tmp_path_factory.mktemp("zephyr"))


def overflows(output):
    return {n: int(b) for n, b in re.findall(r"region `(\w+)' overflowed by (\d+) byte", output)}


def over(image):
    return {r["name"]: r["overflowed_by"] for r in image["regions"] if r["overflowed_by"]}


class TestOneImage:
    def test_a_bare_board_name_builds_and_equals_the_linkers_table(self, app):
        done = app.west("memreport", "-b", "nrf5340dk", "app")

        assert "board nrf5340dk is nrf5340dk/nrf5340/cpuapp" in done.stderr
        (image,) = analyze(app.build_dir / "memreport.json").images
        assert used(image) == linker_table(done.stdout)
        assert_tiles(image)
        assert app.report["warnings"] == []
        assert all(i.source for i in image.items if i.kind in ("code", "rodata", "data", "bss"))
        assert any(re.search(r"__device_dts_ord_\d+ \(/soc/.*uart@", i.name) for i in image.items)
        for folder in (app.build_dir, app.build_dir / "zephyr"):
            assert (folder / "memreport.html").is_file()

    def test_switching_commands_does_no_work(self, app):
        assert "no work to do" in app.west("build").stdout
        again = app.west("memreport", "-b", "nrf5340dk")
        assert "no work to do" in again.stdout
        assert "FLASH" in again.stderr

    def test_a_rebuild_is_brief_and_has_the_options_of_a_fresh_analysis(self, app):
        (app.source / "src" / "main.c").write_text("\n" + app.original)

        output = app.west("build").output

        ours = re.search(r"^app \(nrf5340dk.*^Report: ", output, re.M | re.S)[0]
        assert len(ours.splitlines()) == 3 and "no change in size" in ours
        (fresh,), (kept,) = (analyze(app.build_dir / n).images for n in (".", "memreport.json"))
        assert kept.options == fresh.options != ()

    @pytest.mark.parametrize("command", ["build", "memreport"])
    @pytest.mark.parametrize(("flash", "ram"), [(0, 500_000), (1_100_000, 0), (1_200_000, 600_000)])
    def test_an_overflow_has_the_linkers_amounts_and_its_culprit(self, app, command, flash, ram):
        app.add_arrays(flash=flash, ram=ram)

        done = app.west(command, check=False)

        assert done.returncode == 1
        assert (app.image["status"], app.image["elf_sha256"]) == ("overflow", None)
        assert over(app.image) == overflows(done.output) != {}
        changed = {change["source"] for change in app.report["changes"]["images"][0]["changes"]}
        assert changed <= {"app/src/main.c", None}
        for region, name in (("FLASH", "big_table"), ("RAM", "big_buffer")):
            if region in over(app.image):
                assert f"Largest in {region}: {name} " in done.output
                assert re.search(rf"Symbol +Source.*\n +{region} +\+[\d,]+ B +{name} ", done.output)

    @pytest.mark.parametrize(
        ("command", "statement"),
        [("build", "extern void absent(void); absent();"), ("memreport", "not C at all;")],
    )
    def test_another_failure_is_not_shown_as_the_older_build(self, app, command, statement):
        app.add(statement=statement)

        assert app.west(command, check=False).returncode == 1

        assert (app.image["status"], app.image["elf_sha256"]) == ("failed", None)
        assert analyze(app.build_dir).images[0].status == "failed"

    def test_a_broken_budget_fails_each_build_until_it_is_mended(self, app):
        app.add()
        app.west("build")
        budget = app.source / "memreport.yaml"
        budget.write_text(
            "budgets:\n- {region: RAM, max: 1K}\n- {region: X, max: 1, board: other}\n"
        )
        for command in ("build", "memreport"):
            done = app.west(command, check=False)
            assert (done.returncode, app.image["status"]) == (1, "ok")
            assert "Linking" not in done.stdout
        budget.write_text(budget.read_text().replace("1K", "50%"))
        app.west("build")
        assert [result["outcome"] for result in app.report["budgets"]] == [
            "passed",
            "not_applicable",
        ]

    def test_a_build_of_the_elf_alone_applies_the_budget(self, app):
        budget = app.source / "memreport.yaml"
        budget.write_text("budgets: [{symbol: arch_irq_lock, max: 0}]")
        app.add("\n")

        done = app.west("build", "-t", "zephyr_final", check=False)

        budget.unlink()
        assert done.returncode == 1 and "arch_irq_lock is inlined in" in done.output

    @pytest.mark.parametrize("name", ["src/main.c", "prj.conf"])
    def test_a_build_that_stops_before_its_link_leaves_no_earlier_report(self, app, name):
        text = (app.source / name).read_text()
        (app.source / name).write_text(f"{text}\nCONFIG_NO_SUCH_OPTION=y\n")

        assert app.west("build", check=False).returncode == 1

        assert not list(app.build_dir.glob("memreport.*"))
        assert app.west("memreport", "check", "--allow-missing", check=False).returncode == 1
        (app.source / name).write_text(text)
        app.west("build")
        assert app.image["status"] == "ok"

    def test_a_pristine_build_keeps_the_last_good_report(self, app):
        app.add_arrays(flash=1000)

        app.west("memreport", "-p", "-b", "nrf5340dk", "app")

        largest = app.report["changes"]["images"][0]["changes"][0]
        assert (largest["name"], largest["delta"]) == ("big_table", 1000)

    def test_turning_the_hook_off_leaves_the_firmware_as_it_was(self, app):
        firmware = app.build_dir / "zephyr" / "zephyr.bin"
        with_hook = firmware.read_bytes()

        app.west("build", "--", "-DCONFIG_MEMREPORT=n")

        assert firmware.read_bytes() == with_hook
        assert not (app.build_dir / "memreport.json").exists()


class TestSysbuild:
    def test_each_image_has_its_own_table_from_a_plain_build(self, app):
        (app.source / "sysbuild.conf").write_text("SB_CONFIG_BOOTLOADER_MCUBOOT=y\n")

        done = app.west("build", "-b", "nrf5340dk/nrf5340/cpuapp", "--sysbuild", "app")

        steps = re.split(r"Performing build step for '(\w+)'", done.stdout)[1:]
        tables = dict(zip(steps[::2], map(linker_table, steps[1::2]), strict=True))
        images = analyze(app.build_dir / "memreport.json").images
        assert {image.name: used(image) for image in images} == tables
        assert {p.name: p.image for p in images[0].partitions if p.image} == {
            "mcuboot": "mcuboot",
            "image-0": "app",
        }
        assert (app.build_dir / "mcuboot" / "zephyr" / "memreport.html").is_file()

    def test_a_rule_in_the_applications_file_fails_the_bootloaders_step(self, app):
        budget = app.source / "memreport.yaml"
        budget.write_text("budgets: [{image: mcuboot, region: FLASH, max: 1K}]")

        done = app.west("build", check=False)

        budget.unlink()
        assert done.returncode == 1 and "error: budget FLASH max 1K in mcuboot" in done.output
        app.west("build")

    def test_a_table_is_held_only_against_the_domain_that_printed_it(self, app):
        bootloader = analyze(app.build_dir).images[1]
        regions = tuple(replace(region, used=region.used + 1) for region in bootloader.regions)
        table = replace(bootloader, name="app", regions=regions)

        report = refresh(app.build_dir, tables=[table], write=False)

        assert {(w.code, w.image) for w in report.warnings} == {("table-mismatch", "app")}

    def test_the_headroom_ends_at_the_largest_image_that_mcuboot_can_swap(self, app, tmp_path):
        folder = app.build_dir / "app"
        sign = re.search(
            r"\S+imgtool\S* sign [^&]*?(?= \S+zephyr\.bin)", (folder / "build.ninja").read_text()
        )
        payload = (folder / "zephyr" / "zephyr.bin").read_bytes()
        (tmp_path / "in.bin").write_bytes(payload + bytes(app.image["slot"]["headroom"]))

        run(sys.executable, *sign[0].split(), "in.bin", "out.bin", cwd=tmp_path)

        # Swap by move and by offset each keep one sector for the trailer, and one to swap through.
        slot = int(re.search(r"--slot-size (\w+)", sign[0])[1], 0)
        assert (tmp_path / "out.bin").stat().st_size == slot - 2 * NRF5340_SECTOR

    @pytest.mark.parametrize("arguments", [("build",), ("memreport", "--domain", "app")])
    def test_the_combined_report_shows_the_image_that_failed(self, app, arguments):
        app.add_arrays(ram=500_000 + 8 * len(arguments))

        done = app.west(*arguments, check=False)

        assert [image["status"] for image in app.report["images"]] == ["overflow", "ok"]
        assert over(app.image) == overflows(done.output)

    def test_a_compile_error_fails_only_its_own_image(self, app):
        app.add(statement="not C at all;")
        app.west("memreport", check=False)
        assert [image["status"] for image in app.report["images"]] == ["failed", "ok"]


@pytest.mark.parametrize("sysbuild", ["--no-sysbuild", "--sysbuild"])
def test_the_fragment_that_shrink_writes_makes_an_overflow_link(tmp_path, sysbuild):
    app = Application(tmp_path)
    with (app.source / "prj.conf").open("a") as file:
        file.write("CONFIG_ASSERT=y\nCONFIG_LOG=y\nCONFIG_FLASH_SIZE=24\n")
    failed = app.west("build", sysbuild, "-b", "qemu_cortex_m3", "app", check=False)
    assert list(overflows(failed.output)) == ["FLASH"]
    assert "west memreport shrink" in failed.output

    (image,) = json.loads(app.west("memreport", "shrink", "--format=json").stdout)["images"]

    done = app.west("build", sysbuild, "--", *image["plan"]["cmake_arguments"])
    assert linker_table(done.stdout)["FLASH"] <= 24 * 1024


def test_board_names_are_completed_as_zephyr_lists_them():
    roots = BoardRoots.of(ZEPHYR, [], [])
    roots_arguments = [f"--{kind}-root={ZEPHYR}" for kind in ("board", "soc", "arch")]
    script = ZEPHYR / "scripts" / "list_boards.py"
    listing = run(
        sys.executable, script, *roots_arguments, "--cmakeformat={NAME}|{QUALIFIERS}"
    ).stdout
    listed = {
        n.split(";")[1]: q.split(";")[1:] for n, q in (row.split("|") for row in listing.split())
    }
    expected = {
        "nrf5340dk": "nrf5340dk/nrf5340/cpuapp",
        "nrf52840dk": "nrf52840dk/nrf52840",
        "nrf54l15dk": "nrf54l15dk/nrf54l15/cpuapp",
        "nrf9160dk@0.14.0": "nrf9160dk@0.14.0/nrf9160",
        "qemu_cortex_m3": "qemu_cortex_m3",
        "native_sim": "native_sim",
    }
    assert {name: complete_board(name, roots) for name in expected} == expected
    for name in [*sorted(listed)[::40], "nrf5340dk", "nrf54l15dk", "native_sim"]:
        assert sorted(board_targets(name, roots)[1]) == sorted(listed[name]), name
