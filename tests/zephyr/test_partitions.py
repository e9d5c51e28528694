"""A real application that runs into its storage partition. It needs the `hal_stm32` module."""

import json
import re

from tests.support.firmware import linker_table, write_files
from tests.support.needs import NEEDS_ZEPHYR, PROJECT, ZEPHYR
from tests.support.workspace import Workspace

pytestmark = NEEDS_ZEPHYR

OPTIONS = ("FLASH", "FLASH_MAP", "NVS", "SETTINGS", "SETTINGS_NVS", "LOG")
CMAKE = """cmake_minimum_required(VERSION 3.20.0)
find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(saver)
target_sources(app PRIVATE main.c)
"""
MAIN = """#include <zephyr/settings/settings.h>
static const char table[%d] = {1};
int main(void)
{
    const char *volatile value = table;
    return settings_subsys_init() || settings_save_one("a/b", value, 1);
}
"""


def test_an_image_in_its_storage_partition_fails_check_until_it_is_shrunk(tmp_path):
    workspace = Workspace(tmp_path, zephyr=ZEPHYR)
    workspace.env["EXTRA_ZEPHYR_MODULES"] = str(PROJECT)
    west, config = workspace.west, "".join(f"CONFIG_{name}=y\n" for name in OPTIONS)
    write_files(tmp_path / "app", {"CMakeLists.txt": CMAKE, "prj.conf": config})
    write_files(tmp_path, {"rules.yaml": "budgets: [{region: RAM, max: 100%}]"})
    check = ("memreport", "check", "--budget", "rules.yaml")

    def build(size, *arguments):
        write_files(tmp_path / "app", {"main.c": MAIN % size})
        done = west("build", "-b", "nucleo_g071rb", "app", *arguments)
        return linker_table(done.stdout)["FLASH"], done.output

    small, output = build(1000)
    board = (ZEPHYR / "boards/st/nucleo_g071rb/nucleo_g071rb.dts").read_text()
    storage = int(re.search(r"storage_partition: partition@(\w+)", board)[1], 16)
    assert f"FLASH has {storage - small:,} B free before storage" in output
    size = 1000 + storage - small + 1200
    large, output = build(size)
    assert "DOES NOT FIT" in output and f"FLASH is over by {large - storage:,} B" in output
    assert west(*check, check=False).returncode == 1

    (image,) = json.loads(west("memreport", "shrink", "--format=json").stdout)["images"]

    assert build(size, "--", *image["plan"]["cmake_arguments"])[0] <= storage
    assert west(*check, check=False).returncode == 0
