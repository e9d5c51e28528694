"""`options`, `why` and `try` on a real Zephyr build."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from tests.support.firmware import linker_table
from tests.support.kconfig_oracle import ask_kconfiglib, differences
from tests.support.needs import memreport, run, tool
from west_memreport import analyze
from west_memreport.builds.layout import find_images
from west_memreport.ledger.link import load_link
from west_memreport.ledger.references.graph import ReferenceGraph

ZEPHYR = os.environ.get("ZEPHYR_BASE")

pytestmark = [pytest.mark.zephyr, pytest.mark.skipif(not ZEPHYR, reason="ZEPHYR_BASE is not set")]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The build directory and the linker's table. One value comes from the command line and one
    is changed as menuconfig does it, and `try` has to keep both."""
    folder = tmp_path_factory.mktemp("options") / "app"
    shutil.copytree(Path(__file__).with_name("zephyr_app"), folder)
    west = (tool("west"), "build", "-d", folder / "build")
    given = ("--", "-DCONFIG_MAIN_STACK_SIZE=1536")
    run(*west, "-b", "qemu_cortex_m3", folder, "--cmake-only", *given, cwd=ZEPHYR)
    config = folder / "build" / "zephyr" / ".config"
    shutil.copy(config, config.with_name(".config.old"))
    config.write_text(re.sub(r"(CONFIG_ISR_STACK_SIZE)=\d+", r"\1=3072", config.read_text()))
    return folder / "build", linker_table(run(*west, cwd=ZEPHYR).stdout)


def costs_of(build):
    (image,) = json.loads(memreport("options", build, "--format", "json").stdout)["images"]
    return {cost["name"]: cost for cost in image["options"]}, image


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_the_graph_reaches_exactly_what_the_linker_kept(built):
    graph = ReferenceGraph(load_link(find_images(built[0])[0]))
    assert (graph.unexplained, graph.surplus, graph.opaque) == ([], [], [])


def test_options_own_their_files_and_size_their_buffers(built):
    build, table = built
    costs, image = costs_of(build)
    checksum = costs["CONFIG_APP_CHECKSUM"]
    assert checksum["sources"] == ["app/src/checksum.c"]
    assert (checksum["prompt"], checksum["rough"]) == ("Print a checksum at boot", False)
    assert checksum["own"]["RAM"] == 300
    assert costs["CONFIG_CRC"]["selected_by"] == ["CONFIG_APP_CHECKSUM"]
    assert costs["CONFIG_CRC"]["rough"]
    assert costs["CONFIG_APP_BLOCK_SIZE"]["parent"] == "CONFIG_APP_CHECKSUM"
    sized = {name: [(i["symbol"], i["size"]) for i in c["sizes"]] for name, c in costs.items()}
    assert sized["CONFIG_APP_BLOCK_SIZE"] == [("block", 300)]
    assert sized["CONFIG_MAIN_STACK_SIZE"] == [("z_main_stack", 1536)]
    for region, rest in image["not_charged"].items():
        assert rest + sum(cost["own"].get(region, 0) for cost in costs.values()) == table[region]
    in_report = {cost.name: cost.own for cost in analyze(build).images[0].options if cost.own}
    assert in_report == {name: cost["own"] for name, cost in costs.items() if cost["own"]}


def test_why_names_the_option_that_pulls_a_function_in(built):
    done = memreport("why", built[0], "crc32_ieee_update", "--format", "json")
    (answer,) = json.loads(done.stdout)["answers"]
    assert [step["name"] for step in answer["chain"]][1:] == [
        "print_checksum",
        "crc32_ieee",
        "crc32_ieee_update",
    ]
    assert [step["option"] for step in answer["chain"]][1:3] == [
        "CONFIG_APP_CHECKSUM",
        "CONFIG_CRC",
    ]


def test_try_measures_what_options_predicts_and_leaves_the_build_alone(built, tmp_path):
    build, table = built
    retained = costs_of(build)[0]["CONFIG_APP_CHECKSUM"]["retained"]
    before = snapshot(build.parent)
    changes = ("CONFIG_APP_CHECKSUM=n", "CONFIG_APP_BLOCK_SIZE=512")
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    done = memreport("try", *changes, "-d", build, "--format", "json", env=env)
    diff = json.loads(done.stdout)
    deltas = {region["name"]: region["delta"] for region in diff["images"][0]["regions"]}
    assert deltas == {name: used - table[name] for name, used in linker_table(done.stderr).items()}
    # The padding between the sections that stay changes too.
    assert deltas["FLASH"] == pytest.approx(-retained["FLASH"], abs=16)
    assert deltas["RAM"] == pytest.approx(-300, abs=8)
    (warning,) = diff["warnings"]
    assert "CONFIG_APP_BLOCK_SIZE=512" in warning["message"]
    assert "depends on CONFIG_APP_CHECKSUM" in warning["message"]
    assert "also changed CONFIG_CRC=n" in done.stderr
    assert snapshot(build.parent) == before
    assert not list(tmp_path.glob("memreport-*"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            "CONFIG_CRC=n",
            "did not take CONFIG_CRC=n, and has y: it is selected by CONFIG_APP_CHECKSUM",
        ),
        ("CONFIG_APP_CHEKSUM=n", "did you mean 'CONFIG_APP_CHECKSUM'"),
    ],
)
def test_try_says_why_a_value_cannot_be_set(built, change, message):
    done = memreport("try", change, "-d", built[0], check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr.splitlines()[-1]


def test_turning_any_option_off_changes_what_zephyr_s_kconfiglib_changes(tmp_path):
    sample = ("-b", "qemu_cortex_m3", "samples/subsys/shell/shell_module", "--cmake-only")
    run(tool("west"), "build", "-d", tmp_path, *sample, cwd=ZEPHYR)
    answers = ask_kconfiglib(tmp_path, values="n")
    assert len(answers["changes"]) > 100
    assert "CONFIG_LOG_BACKEND_UART" in answers["changes"]["CONFIG_SHELL=n"]
    assert differences(tmp_path, answers) == {}
