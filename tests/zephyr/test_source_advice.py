"""Each kind of advice on a real application, applied and rebuilt."""

import json
import shutil
from types import SimpleNamespace

import pytest

from tests.support.advice_edits import EDITS
from tests.support.data_logger import APPLICATION, SOURCE
from tests.support.firmware import linker_table
from tests.support.needs import NEEDS_ZEPHYR, PROJECT, ZEPHYR
from tests.support.workspace import Workspace

pytestmark = NEEDS_ZEPHYR


def test_advice_is_within_15_percent_and_an_overflow_shows_it(tmp_path):
    workspace = Workspace(tmp_path, zephyr=ZEPHYR)
    workspace.env["EXTRA_ZEPHYR_MODULES"] = str(PROJECT)
    shutil.copytree(APPLICATION, tmp_path / "app")

    def build(source, *arguments, check=True):
        (tmp_path / "app/src/main.c").write_text(source, encoding="utf-8")
        return workspace.west("build", *arguments, check=check)

    before = linker_table(build(SOURCE, "-b", "qemu_cortex_m3", "app").stdout)
    shrink = workspace.west("memreport", "shrink", "--estimate", "--format=json")
    listed = json.loads(shrink.stdout)["images"][0]["advice"]
    every = [SimpleNamespace(**advice) for advice in listed if advice["source"]]
    assert sorted(advice.kind for advice in every) == sorted(EDITS)
    for advice in every:
        after = linker_table(build(EDITS[advice.kind](SOURCE, advice)).stdout)
        for region, estimate in advice.saves.items():
            assert estimate == pytest.approx(before[region] - after[region], rel=0.15), advice.kind

    too_large = SOURCE.replace("history[200]", "history[1300]")
    failed = build(too_large, "--", "-DCONFIG_MEMREPORT_DETAILS=y", check=False)
    assert failed.returncode and "app/src/main.c:10: reorder record" in failed.output
    (image,) = json.loads((tmp_path / "build/memreport.json").read_text())["images"]
    (history,) = (match for match in image["details"] if match["name"] == "history")
    assert (history["size"], history["repacked_size"]) == (1300 * 40, 1300 * 24)
