"""Estimated savings against real rebuilds.

    python benchmarks/levers.py BUILD:LEVER:LEVER [BUILD:LEVER ...] [--results FILE]

Each BUILD is a finished Zephyr build directory, which is only read. A LEVER is one or more values,
such as `ASSERT=n` or `LTO=y,ISR_TABLES_LOCAL_DECLARATION=y`, and is measured with `memreport try`,
so a run takes one build a lever. With `--results`, the measurements are kept in a JSON file, and a
later run makes only those that it lacks. Prints a Markdown table, and exits with 1 if the
median error is over 10% or any error is over 30%. Every region counts in which the estimate or the
rebuild saves more than 64 B.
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

from west_memreport.analysis.options.estimator import Estimate, Estimator
from west_memreport.base.errors import MemreportError
from west_memreport.pipeline.inputs import open_input

MAX_MEDIAN_ERROR, MAX_ERROR = 0.1, 0.3
TRIFLE = 64
"""A region is not judged if neither the estimate nor the rebuild saves more there."""
_CASE = re.compile(r"(.+?)((?::\w+=[^:]*)+)")


def settings_of(lever: str) -> dict[str, str]:
    pairs = (setting.partition("=") for setting in lever.split(","))
    return {"CONFIG_" + name.removeprefix("CONFIG_"): value for name, _, value in pairs}


def saved_by_rebuild(build: Path, lever: str, scratch: str) -> dict[str, int] | None:
    """None if it does not build."""
    settings = [f"{name}={value}" for name, value in settings_of(lever).items()]
    command = [sys.executable, "-m", "west_memreport", "try", *settings, "-d", str(build)]
    done = subprocess.run(
        [*command, "--scratch", scratch, "--format", "json"], capture_output=True, text=True
    )
    if done.returncode:
        print(f"{build}: {lever} did not build:\n{done.stderr[-2000:]}", file=sys.stderr)
        return None
    return {row["name"]: -row["delta"] for row in json.loads(done.stdout)["images"][0]["regions"]}


def estimator_of(build: Path) -> Estimator:
    for analysis in open_input(build).analyses():
        if analysis.references and analysis.sources.at_hand:
            return Estimator(analysis.references, analysis.sources)
    sys.exit(f"{build}: is not a Zephyr build with its map and its sources")


def compare(title: str, estimate: Estimate, real: dict[str, int]) -> list[float | None]:
    """Prints each region that is judged, and returns its error, which is None where the estimate
    is unknown. A lever that saves only trifles gets one row, with no error."""
    saves = {region: estimate.saves_in(region) for region in real}
    judged = [r for r in real if max(abs(real[r]), abs(saves[r] or 0)) > TRIFLE]
    errors: list[float | None] = []
    for region in judged or [max(real, key=lambda region: abs(real[region]))]:
        guess, saved = saves[region], real[region]
        if guess is None:
            cells = f"unknown | {saved:,} | "
            errors.append(None)
        elif judged:
            error = (guess - saved) / max(abs(saved), 1)
            cells = f"{guess:,} | {saved:,} | {error:+.1%}"
            errors.append(abs(error))
        else:
            cells = f"{guess:,} | {saved:,} | "
        print(f"| {title} | {region} | {cells} |", flush=True)
    return errors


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
    levers: list[list[float | None]] = []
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
                estimate, title = (
                    estimator.estimate(settings_of(lever)),
                    f"{build.name} | `{lever}`",
                )
                if results[key] is None:
                    print(f"| {title} | | | does not build | |", flush=True)
                else:
                    levers.append(compare(title, estimate, results[key]))
    errors = [error for found in levers for error in found if error is not None]
    unknown = [found for found in levers if None in found]
    partly = sum(set(found) != {None} for found in unknown)
    print(f"\n{len(levers)} levers: {len(unknown)} unknown, {partly} of those only in some regions")
    if not errors:
        print("no figure was judged")
        return 1
    median, worst = statistics.median(errors), max(errors)
    print(f"{len(errors)} figures: median error {median:.1%}, worst {worst:.1%}")
    return 0 if median <= MAX_MEDIAN_ERROR and worst <= MAX_ERROR else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except MemreportError as error:
        sys.exit(str(error))
