"""The same sources, built for Thumb or RISC-V by GCC or clang."""

from typing import NamedTuple

from tests.support.firmware import PER_SYMBOL, SCRIPT, Firmware, lld, write_files
from tests.support.needs import run, tool
from west_memreport.pipeline.inputs import open_images

LAYOUT = (
    SCRIPT.replace("*(.data*)", "*(.data* .sdata*)")
    .replace("*(.bss*)", "*(.bss* .sbss*)")
    .replace("*(.rodata*)", "*(.rodata* .srodata*)")
)
TOO_SMALL = LAYOUT.replace("LENGTH = 64K", "LENGTH = 16")


class Toolchain(NamedTuple):
    compiler: str
    flags: tuple[str, ...]
    addr2line: str


TOOLCHAINS = {
    "gcc": Toolchain(
        "arm-none-eabi-gcc", ("-mcpu=cortex-m3", "-mthumb"), "arm-none-eabi-addr2line"
    ),
    "gcc-m0": Toolchain(
        "arm-none-eabi-gcc", ("-mcpu=cortex-m0", "-mthumb"), "arm-none-eabi-addr2line"
    ),
    "gcc-fpu": Toolchain(
        "arm-none-eabi-gcc",
        ("-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"),
        "arm-none-eabi-addr2line",
    ),
    "riscv": Toolchain(
        "riscv64-unknown-elf-gcc",
        ("-march=rv32imac", "-mabi=ilp32"),
        "riscv64-unknown-elf-addr2line",
    ),
    "clang": Toolchain("clang", ("--target=thumbv7m-none-eabi",), "llvm-addr2line"),
}


def build_with(name, folder, sources, *flags, script=LAYOUT, libraries=("-lgcc",)):
    """With the script `TOO_SMALL` the link fails, and leaves only its map."""
    write_files(folder, {**sources, "fw.ld": script})
    toolchain = TOOLCHAINS[name]
    command = (tool(toolchain.compiler), *toolchain.flags, *PER_SYMBOL, "-g", "-Os", *flags)
    compiled = [file for file in sources if not file.endswith(".h")]
    for file in compiled:
        cxx = ("-fno-exceptions", "-fno-rtti") if file.endswith(".cpp") else ()
        run(*command, *cxx, "-c", file, "-o", f"{file}.o", cwd=folder)
    arguments = ("-Tfw.ld", "-Map=fw.map", "--print-memory-usage", "--gc-sections")
    objects = [f"{file}.o" for file in compiled]
    if name == "clang":
        link = (lld(), *arguments, *objects)
    else:
        link = (*command, "-nostdlib", *(f"-Wl,{a}" for a in arguments), *objects, *libraries)
    done = run(*link, "-o", "fw.elf", cwd=folder, check=script is not TOO_SMALL)
    return Firmware(folder, done.stdout + done.stderr)


def analysis_of(firmware):
    return open_images(firmware.elf if firmware.elf.exists() else firmware.map, None, "")[0]
