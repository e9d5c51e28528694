"""Estimated savings against real rebuilds.

    python benchmarks/levers.py BUILD:LEVER:LEVER [BUILD:LEVER ...] [--results FILE]

Each BUILD is a finished Zephyr build directory, which is only read. A LEVER is one or more values,
such as `ASSERT=n` or `LTO=y,ISR_TABLES_LOCAL_DECLARATION=y`, and is measured with `memreport try`,
so a run takes one build a lever. With `--results`, the measurements are kept in a JSON file, and a
later run makes only those that it lacks. Prints a Markdown table, and exits with 1 if a target is
missed.
"""

from __future__ import annotations

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from west_memreport.analysis.options.estimator import Estimator
from west_memreport.base.errors import MemreportError
from west_memreport.pipeline.inputs import open_input

MAX_MEDIAN_ERROR, MAX_ERROR, NOTABLE = 0.15, 0.5, 1024
_CASE = re.compile(r"(.+?)((?::\w+=[^:]*)+)")


def settings_of(lever: str) -> dict[str, str]:
    pairs = (setting.partition("=") for setting in lever.split(","))
    return {"CONFIG_" + name.removeprefix("CONFIG_"): value for name, _, value in pairs}


def saved_by_rebuild(build: Path, lever: str, scratch: str) -> dict[str, int]:
    settings = [f"{name}={value}" for name, value in settings_of(lever).items()]
    command = [sys.executable, "-m", "west_memreport", "try", *settings, "-d", str(build)]
    done = subprocess.run(
        [*command, "--scratch", scratch, "--format", "json"], capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{build}: {lever} did not build:\n{done.stderr[-2000:]}")
    return {row["name"]: -row["delta"] for row in json.loads(done.stdout)["images"][0]["regions"]}


def estimator_of(build: Path) -> Estimator:
    for analysis in open_input(build).analyses():
        if analysis.references and analysis.sources.at_hand:
            return Estimator(analysis.references, analysis.sources)
    sys.exit(f"{build}: is not a Zephyr build with its map and its sources")


def compare(
    title: str, saves: dict[str, int] | None, real: dict[str, int]
) -> list[tuple[int, float]]:
    """Prints the region that saves most, and any other that saves 1 KB or is estimated to. Returns
    the estimate and the error of each, and nothing if the estimate is unknown."""
    first, *others = sorted(real, key=lambda region: -abs(real[region]))
    notable = [r for r in others if max(real[r], (saves or {}).get(r, 0)) >= NOTABLE]
    found = []
    for region in (first, *notable):
        cells = f"unknown | {real[region]:,} | "
        if saves is not None:
            estimate = saves.get(region, 0)
            error = (estimate - real[region]) / max(abs(real[region]), 1)
            found.append((estimate, abs(error)))
            cells = f"{estimate:,} | {real[region]:,} | {error:+.1%}"
        print(f"| {title} | {region} | {cells} |", flush=True)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="+", metavar="BUILD:LEVER:LEVER")
    parser.add_argument("--results", type=Path, metavar="FILE")
    args = parser.parse_args()
    cases = [match for case in args.cases if (match := _CASE.fullmatch(case))]
    if len(cases) < len(args.cases):
        parser.error("each case is BUILD:LEVER:LEVER, and each lever NAME=VALUE,NAME=VALUE")
    results = json.loads(args.results.read_text()) if args.results and args.results.exists() else {}

    print("| Build | Lever | Region | Estimate | Rebuild | Error |\n|---|---|---|---:|---:|---:|")
    errors, notable, unknown = [], [], 0
    for case in cases:
        build = Path(case[1])
        estimator = estimator_of(build)
        with tempfile.TemporaryDirectory() as scratch:
            for lever in case[2][1:].split(":"):
                key = f"{build.resolve()}:{lever}"
                if key not in results:
                    results[key] = saved_by_rebuild(build, lever, scratch)
                    if args.results:
                        args.results.write_text(json.dumps(results, indent=1))
                saves = estimator.estimate(settings_of(lever)).saves
                found = compare(f"{build.name} | `{lever}`", saves, results[key])
                unknown += saves is None
                errors += [error for _, error in found[:1]]
                # A user knows only the estimate, so that is what chooses the rows.
                notable += [error for estimate, error in found if estimate >= NOTABLE]
    median, worst = statistics.median(errors or [1.0]), max(notable, default=0.0)
    print(f"\n{len(errors)} levers estimated and {unknown} unknown; median error {median:.1%}")
    print(f"worst error of an estimate of 1 KB or more: {worst:.1%}")
    return 0 if median <= MAX_MEDIAN_ERROR and worst <= MAX_ERROR else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except MemreportError as error:
        sys.exit(str(error))
