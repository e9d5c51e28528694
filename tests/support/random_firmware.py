"""Assembly files and a linker script from a seed, for any architecture."""

import random
from dataclasses import dataclass, field

from tests.support.firmware import Firmware, lld, write_files
from tests.support.needs import run, tool

# The binutils prefix, the assembler's flags and the linker's.
TARGETS = {
    "arm": ("arm-none-eabi-", [], []),
    "arm-big-endian": ("arm-none-eabi-", ["-EB"], ["-EB"]),
    "aarch64": ("aarch64-linux-gnu-", [], []),
    "aarch64-big-endian": ("aarch64-linux-gnu-", ["-EB"], ["-EB"]),
    "riscv32": ("riscv64-unknown-elf-", ["-march=rv32i", "-mabi=ilp32"], ["-melf32lriscv"]),
    "riscv64": ("riscv64-unknown-elf-", [], []),
    "xtensa": ("xtensa-lx106-elf-", [], []),
    "x86": ("x86_64-linux-gnu-", ["--32"], ["-melf_i386"]),
    "x86-64": ("x86_64-linux-gnu-", [], []),
}
_KINDS = {
    "text": '"ax",%progbits',
    "rodata": '"a",%progbits',
    "data": '"aw",%progbits',
    "fast": '"aw",%progbits',
    "far": '"a",%progbits',
    "bss": '"aw",%nobits',
    "noinit": '"aw",%progbits',
    "tbss": '"awT",%nobits',
}


@dataclass
class Plan:
    files: dict = field(default_factory=dict)
    symbols: dict = field(default_factory=dict)
    """The size and object file of each symbol."""


def plan(seed, *, for_lld=False, overflow=False):
    rng = random.Random(seed)
    result = Plan()
    kinds = ["text", "rodata", "data", "bss"]
    kinds += [kind for kind in ("fast", "far", "noinit", "tbss") if rng.random() < 0.5]
    for number in range(rng.randint(2, 4)):
        lines = []
        for index, kind in enumerate([*kinds, *rng.choices(kinds, k=rng.randint(0, 8))]):
            name = f"{kind}_{number}_{index}" + "_long" * rng.randint(0, 4)
            size = rng.choice([4, 8, 20, 100, 444]) + (kind != "text") * rng.randint(0, 3)
            lines += [
                f".section .{kind}.{name},{_KINDS[kind]}",
                f".balign {rng.choice([4, 4, 16, 64])}",
            ]
            lines += [f".globl {name}"] * rng.randint(0, 1)
            lines += [f".type {name},%object", f"{name}:"]
            lines += [
                f".skip {size}" if "bss" in kind else f".fill {size},1,7",
                f".size {name},{size}",
            ]
            if kind != "tbss":
                result.symbols[name] = (size, f"f{number}.o")
        lines += [f'.section .rodata.f{number}.str1.1,"aMS",%progbits,1']
        lines += [f'.asciz "message {rng.randint(0, 6)}"' for _ in range(rng.randint(1, 3))]
        result.files[f"f{number}.s"] = "\n".join(lines) + "\n"
    result.files["fw.ld"] = _script(rng, kinds, for_lld, overflow)
    return result


def _script(rng, kinds, for_lld, overflow):
    in_ram = not overflow and rng.random() < 0.15
    rom = "RAM" if in_ram else "FLASH"
    small = rng.choice(["FLASH", "RAM"]) if overflow else None
    size = {name: "16" if name == small else "(64 * 1K)" for name in ("FLASH", "RAM")}
    regions = [
        f"FLASH (rx) : ORIGIN = {rng.choice(['0', '0x08000000', '0x10000 + 0x200'])}, LENGTH = {size['FLASH']}",
        f"RAM (wx) : ORIGIN = 0x20000000, LENGTH = {size['RAM']}",
        "TCM (wx) : org = ORIGIN(RAM) + 0x100000, len = 0x8000",
        "EXT (r) : ORIGIN = 0x60000000, LENGTH = 8M",
    ]
    if rng.random() < 0.4:
        regions.insert(rng.randint(0, 1), "SRAM0 : ORIGIN = 0x20000000, LENGTH = 64K")

    def section(kind, region, load="", *, noload=False):
        options = ["", "", f"ALIGN({rng.choice([8, 256])})"] + ["ALIGN_WITH_INPUT"] * (not for_lld)
        tail = rng.choice(["", "", ". = ALIGN(32);", ". += 40;"] + ["LONG(5)"] * (kind == "rodata"))
        name = rng.choice([f".{kind}", f"{kind}_area_with_a_long_name"])
        return (
            f"{name} {'(NOLOAD)' * noload} : {rng.choice(options)} "
            f"{{ _{kind}_start = .; *(.{kind}.*) {tail * (kind != 'tbss')} }} > {region} {load}"
        )

    stored = "" if in_ram else "AT > FLASH"
    sections = [section("text", rng.choice([rom, "CODE"])), section("rodata", rom)]
    if rng.random() < 0.5:
        sections.append(f".empty : {{ *(.nothing) {rng.choice(['', '. = ALIGN(4);'])} }} > {rom}")
    if "far" in kinds:
        sections.append(section("far", "EXT"))
    sections.append(section("data", "RAM", stored))
    if "tbss" in kinds:
        sections.append(section("tbss", "RAM", "" if for_lld else stored))
    if "fast" in kinds:
        sections.append(section("fast", "TCM", rng.choice([f"AT > {rom}", "AT > EXT"])))
    zeroed = ["", "AT > RAM", stored]
    sections.append(section("bss", "RAM", rng.choice(zeroed), noload=rng.random() < 0.7))
    if "noinit" in kinds:
        sections.append(section("noinit", "RAM", rng.choice(zeroed), noload=True))
    if rng.random() < 0.5:
        sections.append(".heap (NOLOAD) : { . += 0x200; } > RAM")
    rows = "\n  ".join
    return (
        f'/* a }} in a comment */\nMEMORY {{\n  {rows(regions)}\n}}\nREGION_ALIAS("CODE", {rom});\n'
        f"SECTIONS {{\n  {rows(sections)}\n  /DISCARD/ : {{ *(.note*) *(.xt.*) }}\n}}\n"
    )


def link(folder, firmware_plan, target, *, use_lld=False, check=True, env=None):
    prefix, assembler_flags, linker_flags = TARGETS[target]
    write_files(folder, firmware_plan.files)
    objects = [name[:-1] + "o" for name in firmware_plan.files if name.endswith(".s")]
    for name in objects:
        run(tool(prefix + "as"), *assembler_flags, name[:-1] + "s", "-o", name, cwd=folder)
    linker = [lld()] if use_lld else [tool(prefix + "ld"), *linker_flags]
    arguments = ["-Tfw.ld", "-Map=fw.map", "--print-memory-usage", "-e0", "-o", "fw.elf"]
    done = run(*linker, *arguments, *objects, cwd=folder, check=check, env=env)
    return Firmware(folder, done.stdout + done.stderr)
