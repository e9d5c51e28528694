"""`memreport show` against Zephyr's size_report, GDB and addr2line.

    python benchmarks/show.py BUILD_DIR             # time and memory
    python benchmarks/show.py --accuracy BUILD_DIR  # every variable and every function

The targets are for a build as large as `echo_server`. The exit status is 1 if one is missed.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from measure import CHECKOUT, MEMREPORT, measure, verdict

from west_memreport.pipeline.image import ImageAnalysis
from west_memreport.pipeline.inputs import open_images
from west_memreport.records.owners import is_own


def speed(build: Path, analysis: ImageAnalysis, runs: int, more: list[str]) -> bool:
    files, symbols = analysis.files, analysis.parts.program.symbols
    assert files.elf
    zephyr = files.cache["ZEPHYR_BASE"]
    script = Path(zephyr, "scripts", "footprint", "size_report")
    with tempfile.TemporaryDirectory() as scratch:
        arguments = ("-k", files.elf, "-z", zephyr, "-o", scratch, "-d", "99")
        theirs = sum(measure([sys.executable, script, *arguments, k]).cpu for k in ("rom", "ram"))
    print(f"size_report takes {theirs:.1f} s of CPU")
    names = [
        max(chosen, key=lambda item: item.size).name
        for among in (symbols, [item for item in symbols if is_own(item.source)])
        for kind in ("code", "data", "bss")
        if (chosen := [item for item in among if item.kind == kind])
    ]
    met = []
    for name in dict.fromkeys((*names, *more)):
        cost = measure([*MEMREPORT, "show", build, name], runs)
        print(f"{name:32}{cost}")
        met.append(verdict("times faster", theirs / cost.cpu, at_least=40))
        met.append(verdict("MB", cost.megabytes, at_most=200))
    return all(met)


def accuracy(analysis: ImageAnalysis, addr2line: str) -> bool:
    sys.path.insert(0, str(CHECKOUT))
    from tests.support.part_oracles import compare_inlining, compare_layouts

    elf = analysis.files.elf
    results = {
        "variables, against GDB": compare_layouts(analysis, elf),
        "functions, against addr2line": compare_inlining(analysis, elf, addr2line),
    }
    for what, found in results.items():
        print(f"{what}: {len(found.same):,} are the same, and {len(found.different):,} differ")
        print(*(f"  {difference}\n" for difference in found.different), sep="", end="")
        if found.unknown:
            print(f"  It has nothing for {len(found.unknown):,}: {', '.join(found.unknown)}")
    return not any(found.different for found in results.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, metavar="BUILD_DIR")
    parser.add_argument("--accuracy", action="store_true")
    parser.add_argument("--addr2line", default="arm-none-eabi-addr2line", metavar="PROGRAM")
    parser.add_argument("--runs", type=int, default=5, help="of each quick command")
    parser.add_argument(
        "--names",
        nargs="*",
        default=[
            "tcp_in",
            "struct net_context",
            "sys_dlist_remove",
            "struct k_sem",
            "data",
            "init",
        ],
        help="to time besides the largest symbols",
    )
    args = parser.parse_args()
    analysis = open_images(args.build, None, "is no build directory")[0]
    if args.accuracy:
        return 0 if accuracy(analysis, args.addr2line) else 1
    return 0 if speed(args.build, analysis, args.runs, args.names) else 1


if __name__ == "__main__":
    sys.exit(main())
