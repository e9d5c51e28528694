"""An application on real Zephyr that overflows, to be shrunk and then run under QEMU."""

import json
import subprocess

from tests.support.firmware import linker_table, write_files
from tests.support.needs import PROJECT, ZEPHYR, tool
from tests.support.workspace import Workspace

PROJECT_FILE = """
cmake_minimum_required(VERSION 3.20.0)
find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(banks)
file(GLOB sources src/*.c)
target_sources(app PRIVATE ${sources})
"""


class Application:
    def __init__(self, folder, files, sysbuild=False):
        self._qemu, self.folder = tool("qemu-system-arm"), folder
        self._workspace = Workspace(folder, zephyr=ZEPHYR)
        self._workspace.env["EXTRA_ZEPHYR_MODULES"] = str(PROJECT)
        self._image = folder / "build" / ("app" if sysbuild else "")
        write_files(folder / "app", {"CMakeLists.txt": PROJECT_FILE, **files})
        self._kind = "--sysbuild" if sysbuild else "--no-sysbuild"
        self.failed = self.build("-b", "mps2/an385", "app")
        assert self.failed.returncode

    def build(self, *arguments):
        return self._workspace.west("build", self._kind, *arguments, check=False)

    def shrink_and_apply(self, *arguments):
        """The image of the JSON, once a build with its arguments has given its figures."""
        done = self._workspace.west("memreport", "shrink", "--format=json", *arguments)
        image = json.loads(done.stdout)["images"][0]
        applied = self.build("--", *image["plan"]["cmake_arguments"])
        assert image["plan"]["fits"] and not applied.returncode, applied.output
        table = linker_table(applied.stdout)
        assert all(table[region["name"]] == region["used"] for region in image["plan"]["regions"])
        return image

    def run(self):
        command = [self._qemu, "-machine", "mps2-an385", "-nographic", "-nic", "none", "-no-reboot"]
        command += ["-kernel", self._image / "zephyr/zephyr.elf"]
        ran = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
        return ran.stdout.decode()
