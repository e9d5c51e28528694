"""Moves to a second bank on real Zephyr, applied as printed and run under QEMU."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.firmware import linker_table, write_files
from tests.support.needs import PROJECT, tool
from tests.support.workspace import Workspace

ZEPHYR = Path(os.environ.get("ZEPHYR_BASE", ""))
pytestmark = [
    pytest.mark.zephyr,
    pytest.mark.skipif(not (ZEPHYR / "Kconfig.zephyr").is_file(), reason="ZEPHYR_BASE is not set"),
    pytest.mark.xdist_group("zephyr"),
]
APPLICATION = {
    "CMakeLists.txt": """
cmake_minimum_required(VERSION 3.20.0)
find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(banks)
target_sources(app PRIVATE src/main.c)
""",
    "prj.conf": "CONFIG_MAIN_STACK_SIZE=16384\nCONFIG_REBOOT=y\n",
    "app.overlay": """
&sram0 { reg = <0x20000000 0x2000>; };
/ {
  memory@21000000 {
    compatible = "zephyr,memory-region", "mmio-sram";
    reg = <0x21000000 0x10000>;
    zephyr,memory-region = "BANK2";
  };
};
""",
    "src/main.c": """
#include <zephyr/kernel.h>
#include <zephyr/sys/reboot.h>
static volatile int history[4000];
static volatile int gains[3000] = {5, 7};
int main(void) {
  int local = 0;
  history[9] += gains[1];
  gains[0] += history[9];
  printk("sum %d, stack in bank %x\\n", gains[0], (unsigned)&local >> 24);
  sys_reboot(0);
}
""",
}


def test_an_overflow_is_mended_by_moves_alone_and_the_result_runs(tmp_path):
    qemu = tool("qemu-system-arm")
    workspace = Workspace(tmp_path, zephyr=ZEPHYR)
    workspace.env["EXTRA_ZEPHYR_MODULES"] = str(PROJECT)
    write_files(tmp_path / "app", APPLICATION)
    failed = workspace.west("build", "-b", "mps2/an385", "app", check=False)
    assert failed.returncode and "BANK2 has 65,536 B idle" in failed.output

    shrink = workspace.west("memreport", "shrink", "--moves", "--format=json")
    plan = json.loads(shrink.stdout)["images"][0]["plan"]
    table = linker_table(workspace.west("build", "--", *plan["cmake_arguments"]).stdout)

    assert (plan["fits"], plan["levers"]) == (True, [])
    assert all(table[region["name"]] == region["used"] for region in plan["regions"])
    command = [qemu, "-machine", "mps2-an385", "-nographic", "-nic", "none", "-no-reboot"]
    command += ["-kernel", tmp_path / "build/zephyr/zephyr.elf"]
    ran = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    assert b"sum 12, stack in bank 21" in ran.stdout
