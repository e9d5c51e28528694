"""The history of a real Zephyr application, in a repository that is a Zephyr module too."""

import json

from tests.support.firmware import linker_table
from tests.support.needs import NEEDS_ZEPHYR, PROJECT, ZEPHYR
from tests.support.repository import Repo, used_in
from tests.support.workspace import Workspace

pytestmark = NEEDS_ZEPHYR
FILES = {
    "zephyr/module.yml": "build: {cmake: lib}",
    "lib/CMakeLists.txt": "zephyr_library()\nzephyr_library_sources(sensor.c)",
    "app/CMakeLists.txt": "cmake_minimum_required(VERSION 3.20.0)\nfind_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})\nproject(app)\ntarget_sources(app PRIVATE main.c)",
    "app/main.c": "int sense(int); volatile int n; int main(void) { return sense(n); }",
    "app/prj.conf": 'CONFIG_MEMREPORT_BASELINE="git:HEAD~"',
    "app/memreport.yaml": "budgets: [{region: FLASH, max_growth: 1K}]",
}


def sensor(size):
    return {
        "lib/sensor.c": f"const char table[{size}] = {{1}}; int sense(int n) {{ return table[n]; }}"
    }


def test_a_past_commit_is_built_with_its_own_module_and_serves_as_the_baseline(tmp_path):
    workspace = Workspace(tmp_path, zephyr=ZEPHYR)
    repo = Repo(tmp_path / "product")
    modules = f"-DEXTRA_ZEPHYR_MODULES={PROJECT};{repo.path}"
    repo.commit("Start", {**FILES, **sensor(64)})
    first = workspace.west("build", "-b", "qemu_cortex_m3", repo.path / "app", "--", modules)
    repo.commit("Calibrate", sensor(4160))
    assert (
        "is newer than the build"
        in workspace.west("memreport", "history", "record", check=False).stderr
    )
    second = workspace.west("build")
    assert "nothing is recorded" in second.output

    workspace.west("memreport", "history", "record")
    history = workspace.west("memreport", "history", "build", "HEAD", "--format", "json").stdout
    images = [commit["images"][0] for commit in json.loads(history)["commits"]]

    assert list(map(used_in, images)) == [linker_table(done.output) for done in (first, second)]
    changes = [(c["name"], c["change"], c["delta"]) for c in images[1]["changes"] if c["source"]]
    assert changes == [("table", "grown", 4096)]
    third = workspace.west("build", check=False)
    assert third.returncode and "grew by 4,096 B" in third.output
