"""What the hook adds to a one-file rebuild of a Zephyr application.

    python benchmarks/hook.py APPLICATION -b BOARD

Run it where `west build` works and has this module. A copy of the application is built twice, with
and without the hook. Then its `src/main.c` is changed again and again, and the two are rebuilt in
turn. The exit status is 1 if the target is missed.
"""

from __future__ import annotations

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import Cost, measure, verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("application", type=Path, metavar="APPLICATION")
    parser.add_argument("-b", "--board", required=True)
    parser.add_argument("--runs", type=int, default=15)
    args = parser.parse_args()
    times: dict[str, list[Cost]] = {"OFF": [], "ON": []}
    with tempfile.TemporaryDirectory() as scratch:
        source = shutil.copytree(args.application, Path(scratch, "source"))
        for switch in times:
            build = ["west", "build", "-b", args.board, "-d", f"{scratch}/{switch}", source]
            subprocess.run([*build, "--", f"-DMEMREPORT={switch}"], check=True, capture_output=True)
        if not Path(scratch, "ON", "memreport.html").is_file():
            sys.exit("the build wrote no report; is west-memreport among its modules?")
        for number in range(args.runs):
            for switch, taken in times.items():
                with (source / "src" / "main.c").open("a") as file:
                    file.write(f"int edit_{switch}_{number};\n")
                taken.append(measure(["cmake", "--build", f"{scratch}/{switch}"]))
    for switch, taken in times.items():
        cpu, wall = [cost.cpu for cost in taken], statistics.median(cost.wall for cost in taken)
        figures = f"median {statistics.median(cpu):.2f} s CPU, worst {max(cpu):.2f} s"
        print(f"  hook {switch:3} {figures}; median {wall:.2f} s wall")
    # Each pair ran back to back, so a machine whose speed drifts does not spoil its ratio.
    added = [100 * (on.cpu / off.cpu - 1) for off, on in zip(*times.values(), strict=True)]
    print(f"  the worst pair: {max(added):.0f}% more")
    return 0 if verdict("percent added", statistics.median(added), at_most=20) else 1


if __name__ == "__main__":
    sys.exit(main())
