"""A first `memreport snapshot` against `memreport stack`, and how long a further sample halts.

    python benchmarks/snapshot.py BUILD_DIR

The build is a finished one for a board of emulator.py; the targets are for `echo_server`. Each
command runs on a fresh copy of it, with no cache. The exit status is 1 if a target is missed.
"""

from __future__ import annotations

import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from emulator import drive, emulated
from measure import MEMREPORT, Cost, measure, verdict

from west_memreport.builds.layout import find_images
from west_memreport.builds.state import STATE
from west_memreport.pipeline.snapshots import Snapshots
from west_memreport.running.debug_target import debug_target
from west_memreport.running.sampling import Sampling

_RUNS, _SAMPLES = 3, 20


def first_run(build: Path, verb: str, *arguments: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        unwanted = shutil.ignore_patterns(STATE, "memreport.*")
        copy = shutil.copytree(build, Path(folder, "build"), symlinks=True, ignore=unwanted)
        return measure((*MEMREPORT, verb, copy, *arguments))


def sample_times(elf: Path, port: int) -> list[float]:
    """From the request to halt until the request to run, as a watch takes them."""
    with debug_target("127.0.0.1", port, 30) as target:
        sampling, times = Sampling(target, Snapshots(elf, None)), []
        for _ in range(_SAMPLES):
            target.wait(0.05)
            start = time.perf_counter()
            sampling.sample(thorough=False)
            times.append(1000 * (time.perf_counter() - start))
        return times


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    files = find_images(build)[0]
    assert files.elf
    with emulated(files.elf, files.config) as run:
        drive(run.qemu, False, run.echo_port)
        server = f"127.0.0.1:{run.gdb_port}"
        pairs = [
            (first_run(build, "stack"), first_run(build, "snapshot", "--gdb", server))
            for _ in range(_RUNS)
        ]
        times = sample_times(files.elf, run.gdb_port)
    for stack, snapshot in pairs:
        print(f"  stack     {stack}\n  snapshot  {snapshot}")
    print(f"  a further sample: {statistics.median(times):.0f} ms, at worst {max(times):.0f} ms")
    ratio = statistics.median(snapshot.cpu / stack.cpu for stack, snapshot in pairs)
    met = [
        verdict("times as long as stack", ratio, at_most=2),
        verdict("MB", max(snapshot.megabytes for _, snapshot in pairs), at_most=300),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
