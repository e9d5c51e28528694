"""`memreport stack` against the marks and the calls of a run under QEMU, and against puncover.

    python benchmarks/stacks.py [--speed] BUILD_DIR...

Each is a finished Zephyr build for qemu_cortex_m3, mps2/an385 or qemu_riscv32. No mark may be
above its bound, and `--calls` must list every indirect call that the run makes. A build with a
shell is sent some fifty commands, and one with a network UDP and TCP on port 4242. puncover's
figures appear if it is installed and the build has CONFIG_STACK_USAGE=y. `--speed` times the first
build against Zephyr's size_report; the target is for one as large as `echo_server`. The exit status
is 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from emulator import marks_of
from measure import MEMREPORT, measure, verdict

sys.path.append(str(Path(__file__).resolve().parents[1]))

from tests.support.seen_calls import CallLog, missing_calls
from west_memreport.builds.image_files import ImageFiles
from west_memreport.builds.layout import find_images
from west_memreport.pipeline.stacks import stacks_in
from west_memreport.records.stacks import Stack


def puncover(files: ImageFiles, stacks: Sequence[Stack]) -> dict[str, int]:
    """Its deepest call tree under each entry."""
    program, entries = shutil.which("puncover"), {e for stack in stacks for e in stack.entries}
    if not program or "CONFIG_STACK_USAGE" not in files.config:
        return {}
    tools = files.cache["CMAKE_OBJDUMP"].removesuffix("objdump")
    command = [program, "--elf", str(files.elf), "--gcc_tools_base", tools, "--non-interactive"]
    command += ["--build_dir", str(files.build_dir), "--generate-report"]
    command += (f"--report-max-static-stack-usage={entry}" for entry in sorted(entries))
    with tempfile.TemporaryDirectory() as folder:
        # It needs every source file to lie below the current folder.
        report_name = f"--report-filename={folder}/report"
        subprocess.run([*command, report_name], cwd="/", capture_output=True, check=True)
        (report,) = json.loads(Path(folder, "report.json").read_text()).values()
    return {name: row["max_static_stack_size"] for name, row in report["stack_report"].items()}


def observe(files: ImageFiles, stacks: Sequence[Stack]) -> tuple[list[int], set[tuple[int, int]]]:
    """The marks and the indirect calls of a run. The log of its calls is read as it is written,
    because it can take gigabytes."""
    assert files.elf
    log = CallLog(files.elf, "CONFIG_RISCV" in files.config)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as reader:
        pipe = Path(folder, "calls")
        os.mkfifo(pipe)

        def read() -> set[tuple[int, int]]:
            with pipe.open() as lines:
                return log.read(lines)

        seen = reader.submit(read)
        with pipe.open("w"):  # It keeps the reader from waiting for a QEMU that does not start.
            marks = marks_of(files.elf, files.config, stacks, log.options(pipe))
        return marks, seen.result()


def compare(build: Path) -> tuple[list[tuple[Stack, float]], int]:
    """Each stack that was used, with its bound divided by its mark; and how many calls were
    made that are not listed."""
    files = find_images(build.resolve())[0]
    image = stacks_in(build, with_calls=True).images[0]
    stacks = [stack for stack in image.stacks if stack.address]
    (marks, seen), theirs, ratios = observe(files, stacks), puncover(files, stacks), []
    titles = "".join(f"{title:>7}" for title in ("size", "mark", "firm", "bound", "ratio"))
    print(f"{build}\n  {'stack':24}{titles}{'puncover':>10}")
    for stack, mark in zip(stacks, marks, strict=True):
        firm, bound = (n and n - stack.guard for n in (stack.firm, stack.bound))
        ratio = f"{bound / mark:.2f}" if bound and mark else None
        other = max((theirs[entry] for entry in stack.entries if entry in theirs), default="-")
        cells = "".join(f"{cell or '-':>7}" for cell in (stack.size, mark, firm, bound, ratio))
        print(f"  {stack.name:24}{cells}{other:>10}")
        if bound and mark:
            ratios.append((stack, bound / mark))
    missing = missing_calls(seen, image.calls)
    print(f"  {len(seen)} different indirect calls were made; {len(missing)} are not listed")
    for site, target in missing:
        print(f"    {site:#x} calls {target:#x}")
    return ratios, len(missing)


def speed(build: Path) -> bool:
    files = find_images(build)[0]
    assert files.elf
    zephyr = files.cache["ZEPHYR_BASE"]
    ours = measure((*MEMREPORT, "stack", build), 3)
    script = Path(zephyr, "scripts", "footprint", "size_report")
    with tempfile.TemporaryDirectory() as scratch:
        command = (sys.executable, script, "-k", files.elf, "-z", zephyr, "-o", scratch, "-d", "99")
        theirs = sum(measure((*command, kind)).cpu for kind in ("rom", "ram"))
    print(f"{build}\n  memreport stack  {ours}\n  size_report      {theirs:22.2f} s CPU")
    faster = verdict("times faster", theirs / ours.cpu, at_least=10)
    return verdict("MB", ours.megabytes, at_most=300) and faster


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="+", type=Path, metavar="BUILD_DIR")
    parser.add_argument("--speed", action="store_true")
    args = parser.parse_args()
    if args.speed:
        return 0 if speed(args.builds[0]) else 1
    by_build, missing = zip(*map(compare, args.builds), strict=True)
    threads = [ratio for found in by_build for stack, ratio in found if stack.entries]
    every = [ratio for found in by_build for _, ratio in found]
    shells = [ratio for stack, ratio in by_build[0] if "shell_thread" in stack.entries]
    print(f"{len(threads)} threads; the largest ratio is {max(threads):.2f}")
    met = [
        verdict("calls that are not listed", sum(missing), at_most=0),
        verdict("smallest bound over mark", min(every), at_least=1),
        verdict("median over threads", statistics.median(threads), at_most=2.5),
        *(verdict("the first build's shell", ratio, at_most=1.3) for ratio in shells),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
