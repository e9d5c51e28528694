"""Time and memory at ten times the symbols, on generated firmware. Needs Arm's binutils.

python benchmarks/scale.py [--symbols 10000]
"""

from __future__ import annotations

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import MEMREPORT, measure, verdict

_PER_FILE = 100
_SCRIPT = """
MEMORY { FLASH (rx) : ORIGIN = 0, LENGTH = 256M  RAM (wx) : ORIGIN = 0x20000000, LENGTH = 256M }
SECTIONS {
  .text : { *(.text.*) } > FLASH
  .rodata : { *(.rodata.*) } > FLASH
  .data : { *(.data.*) } > RAM AT > FLASH
  .bss (NOLOAD) : { *(.bss.*) } > RAM
}
"""


def generate(folder: Path, symbols: int) -> Path:
    rng = random.Random(symbols)
    folder.mkdir()
    (folder / "fw.ld").write_text(_SCRIPT)
    objects = []
    for number in range(symbols // _PER_FILE):
        lines = []
        for index in range(_PER_FILE):
            kind = rng.choice(["text", "text", "text", "rodata", "data", "bss"])
            name, size = f"module{number}_{kind}{index}", 4 * rng.randint(1, 60)
            lines += [f".section .{kind}.{name}", f".globl {name}", f".type {name},%object"]
            lines += [f"{name}: .skip {size}", f".size {name},{size}"]
        lines += ['.section .rodata.str1.1,"aMS",%progbits,1', f'.asciz "module {number}"']
        (folder / f"m{number}.s").write_text("\n".join(lines) + "\n")
        objects.append(f"m{number}.o")
        assemble = ["arm-none-eabi-as", "-g", f"m{number}.s", "-o", objects[-1]]
        subprocess.run(assemble, cwd=folder, check=True)
    link = ["arm-none-eabi-ld", "-Tfw.ld", "-Map=fw.map", "-e0", "-o", "fw.elf", *objects]
    subprocess.run(link, cwd=folder, check=True)
    return folder / "fw.elf"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--symbols", type=int, default=10_000, help="in the smaller firmware")
    symbols = parser.parse_args().symbols
    costs = []
    with tempfile.TemporaryDirectory() as scratch:
        for count in (symbols, 10 * symbols):
            elf = generate(Path(scratch, str(count)), count)
            costs.append(measure([*MEMREPORT, "report", elf, "--output-dir", scratch], 3))
            print(f"{count:9,} symbols {costs[-1]}", flush=True)
    small, large = costs
    met = [
        verdict("time grows by", large.cpu / small.cpu, at_most=10),
        verdict("memory grows by", large.megabytes / small.megabytes, at_most=10),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
