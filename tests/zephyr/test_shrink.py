"""A plan of `shrink` on real Zephyr, applied as printed and run under QEMU."""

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
project(heap)
target_sources(app PRIVATE src/main.c)
""",
    "prj.conf": "CONFIG_HEAP_MEM_POOL_SIZE=16384\nCONFIG_REBOOT=y\n",
    "app.overlay": "&sram0 { reg = <0x20000000 0x4000>; };\n",
    "src/main.c": """
#include <zephyr/init.h>
#include <zephyr/kernel.h>
#include <zephyr/sys/reboot.h>
static atomic_t served, refused;
static void *volatile kept;
static void count(void *block) { atomic_inc(block ? &served : &refused); }
static __noinline void large(int ticks) {
  void *block = k_malloc(300);
  count(block);
  if (!block) { return; }
  k_sleep(K_TICKS(ticks));
  k_free(block);
}
static __noinline void small(int ticks) {
  void *block = k_calloc(5, 8);
  count(block);
  large(ticks);
  k_free(block);
}
static void work(void *ticks, void *b, void *c) {
  for (int n = 0; n < 20; n++) { large((int)ticks); small(n % 3); }
}
K_THREAD_DEFINE(first, 512, work, 1, 0, 0, 5, 0, 0);
K_THREAD_DEFINE(second, 512, work, 2, 0, 0, 6, 0, 0);
static int prepare(void) { count(kept = k_malloc(100)); return 0; }
SYS_INIT(prepare, APPLICATION, 0);
int main(void) {
  k_sleep(K_TICKS(5));
  count(kept = k_aligned_alloc(64, 24));
  k_thread_join(first, K_FOREVER);
  k_thread_join(second, K_FOREVER);
  printk("served %d, refused %d\\n", (int)served, (int)refused);
  sys_reboot(0);
}
""",
}


def test_an_overflow_is_mended_by_a_smaller_heap_that_still_serves_every_allocation(tmp_path):
    qemu = tool("qemu-system-arm")
    workspace = Workspace(tmp_path, zephyr=ZEPHYR)
    workspace.env["EXTRA_ZEPHYR_MODULES"] = str(PROJECT)
    write_files(tmp_path / "app", APPLICATION)
    assert workspace.west("build", "-b", "mps2/an385", "app", check=False).returncode

    shrink = workspace.west("memreport", "shrink", "--format=json")
    plan = json.loads(shrink.stdout)["images"][0]["plan"]
    table = linker_table(workspace.west("build", "--", *plan["cmake_arguments"]).stdout)

    assert (plan["fits"], plan["builds"]) == (True, 2)
    assert "CONFIG_HEAP_MEM_POOL_SIZE" in plan["settings"]
    assert {lever["loss"] for lever in plan["levers"]} <= {"nothing", "unused"}
    assert all(table[region["name"]] == region["used"] for region in plan["regions"])
    command = [qemu, "-machine", "mps2-an385", "-nographic", "-nic", "none", "-no-reboot"]
    command += ["-kernel", tmp_path / "build/zephyr/zephyr.elf"]
    ran = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    assert b"served 122, refused 0" in ran.stdout
