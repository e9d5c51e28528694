"""Firmware of our own, built with real compilers and linkers, and what binutils says about it."""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from tests.support.needs import PROJECT, run, tool

SCRIPT = """
MEMORY {
  FLASH (rx) : ORIGIN = 0x08000000, LENGTH = 64K
  RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 16K
}
ENTRY(main)
SECTIONS {
  .text : { *(.text*) } > FLASH
  .rodata : { *(.rodata*) } > FLASH
  .ARM.extab : { *(.ARM.extab*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
  .data : { *(.data*) *(.ramfunc*) } > RAM AT > FLASH
  .bss (NOLOAD) : { *(.bss*) *(COMMON) } > RAM AT > RAM
}
"""
ARM = ("-mcpu=cortex-m4", "-mthumb", "-Os", "-ffreestanding")
PER_SYMBOL = ("-ffunction-sections", "-fdata-sections")


def lld():
    """An lld that prints the memory table, which came in version 17."""
    for name in (*(f"ld.lld-{version}" for version in range(25, 16, -1)), "ld.lld"):
        if shutil.which(name) and "print-memory-usage" in run(name, "--help").stdout:
            return shutil.which(name)
    return tool("ld.lld-19")


@dataclass
class Firmware:
    folder: Path
    output: str
    """What the linker printed."""

    @property
    def elf(self):
        return self.folder / "fw.elf"

    @property
    def map(self):
        return self.folder / "fw.map"

    @property
    def table(self):
        return linker_table(self.output)


def linker_table(output):
    """Bytes used by region, read here so that the product's parser is not its own witness."""
    rows = re.findall(r"^ *(\w+): +(\d+) ([KMG]?B) +\d+ [KMG]?B", output, re.M)
    shifts = {"B": 0, "KB": 10, "MB": 20, "GB": 30}
    return {name: int(count) << shifts[unit] for name, count, unit in rows}


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def build(folder, sources, *, script=SCRIPT, flags=(), link=(), use_lld=False, check=True):
    """Compile `sources` (name to text) for Cortex-M with debug information, and link them."""
    write_files(folder, {**sources, "fw.ld": script})
    gcc = tool("arm-none-eabi-gcc")
    options = (*ARM, *PER_SYMBOL, "-g", *flags)
    objects = [f"{name}.o" for name in sources]
    for name in sources:
        run(gcc, *options, "-c", name, "-o", f"{name}.o", cwd=folder)
    arguments = ["-Tfw.ld", "-Map=fw.map", "--print-memory-usage", "--gc-sections", *link]
    if use_lld:
        command = [lld(), *arguments, *objects]
    else:
        command = [gcc, *options, "-nostdlib", *(f"-Wl,{a}" for a in arguments), *objects, "-lgcc"]
    done = run(*command, "-o", "fw.elf", cwd=folder, check=check)
    return Firmware(folder, done.stdout + done.stderr)


def readelf_symbols(elf):
    """Address and size of each sized function and variable, by name."""
    output = run(tool("readelf"), "-sW", elf).stdout
    rows = re.findall(r"\d+: ([0-9a-f]+) +(\w+) (FUNC|OBJECT) +\w+ +\w+ +\d+ (\S+)", output)
    return {name: (int(address, 16), int(size, 0)) for address, size, _, name in rows}


def sections_in(readelf_output):
    """Name, address and size of each section that takes memory, from `readelf -S`."""
    pattern = r"\] (\S+) +[A-Z]\S+ +([0-9a-f]{8,}) [0-9a-f]+ ([0-9a-f]+) [0-9a-f]+ +([A-Za-z]*) "
    rows = re.findall(pattern, readelf_output)
    return [(n, int(a, 16), int(s, 16)) for n, a, s, flags in rows if "A" in flags and int(s, 16)]


def assert_tiles(image):
    """The ledger's invariant: each region's items cover `[origin, origin + used)` exactly once."""
    for region in image.regions:
        cursor = region.origin
        for item in (item for item in image.items if item.region == region.name):
            assert (item.address, item.size > 0) == (cursor, True), item
            cursor += item.size
        assert cursor == region.origin + region.used, region


def used(image):
    return {region.name: region.used for region in image.regions}


def codes(report):
    return {notice.code for notice in report.warnings}


def item_named(image, name, region=None):
    (item,) = (i for i in image.items if name in (i.name, i.symbol) and region in (None, i.region))
    return item


class Project:
    """A copy of the bare-metal sample, built by CMake through the hook."""

    def __init__(self, folder, generator="Ninja"):
        self.source, self.build_dir, self.generator = folder / "source", folder / "build", generator
        shutil.copytree(PROJECT / "samples" / "bare_metal", self.source)
        (self.source / "memreport.yaml").unlink()
        tool("arm-none-eabi-gcc")
        tool("ninja" if "Ninja" in generator else "make")

    def edit(self, name, old, new):
        text = (self.source / name).read_text()
        assert old in text
        (self.source / name).write_text(text.replace(old, new))

    def configure(self, *options, hook=PROJECT / "cmake" / "memreport.cmake"):
        places = ("-S", self.source, "-B", self.build_dir, "-G", self.generator)
        return run(tool("cmake"), *places, f"-DMEMREPORT_CMAKE={hook}", *options)

    def build(self, *options, check=True, **settings):
        if not self.build_dir.exists():
            self.configure()
        done = run(tool("cmake"), "--build", self.build_dir, *options, check=check, **settings)
        done.output = done.stdout + done.stderr
        return done

    @property
    def report(self):
        return json.loads((self.build_dir / "memreport.json").read_text())
