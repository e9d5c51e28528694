"""Retained flash against real rebuilds.

    python benchmarks/retained.py BUILD:OPTION,OPTION [BUILD:OPTION ...]

Each BUILD is a finished Zephyr build directory, which is only read. Each option is turned off with
`memreport try`, so a run takes one build an option. Prints a Markdown table, and exits with 1 if a
target is missed.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from west_memreport.builds.layout import find_images
from west_memreport.ledger.ledger import build_ledger
from west_memreport.ledger.link import load_link
from west_memreport.ledger.references.graph import ReferenceGraph
from west_memreport.pipeline.inspection import options_of

MAX_MEDIAN_ERROR, MAX_UNMARKED_ERROR, MIN_CHARGED = 0.03, 0.10, 0.90


def saved_by_rebuild(build: Path, option: str, region: str, scratch: str) -> int:
    command = [sys.executable, "-m", "west_memreport", "try", f"{option}=n", "-d", str(build)]
    done = subprocess.run(
        [*command, "--scratch", scratch, "--format", "json"], capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{build}: {option}=n did not build:\n{done.stderr[-2000:]}")
    regions = json.loads(done.stdout)["images"][0]["regions"]
    return -next(int(row["delta"]) for row in regions if row["name"] == region)


def check_build(build: Path, region: str) -> bool:
    """How much of drivers/ and subsys/ has an option, and whether the graph equals the link."""
    link = load_link(find_images(build)[0])
    graph = ReferenceGraph(link)
    wrong = len(graph.unexplained) + len(graph.surplus) + len(graph.opaque)
    owned = {source for cost in options_of(build).images[0].options for source in cost.sources}
    items = [
        item
        for item in build_ledger(link).items
        if item.region == region
        and (item.source or "").startswith(("zephyr/drivers/", "zephyr/subsys/"))
    ]
    charged = sum(i.size for i in items if i.source in owned) / sum(i.size for i in items)
    print(
        f"{build}: {charged:.1%} of drivers/ and subsys/ is charged; the graph reaches "
        f"{len(graph.nodes):,} sections and differs from the linker in {wrong}"
    )
    return charged >= MIN_CHARGED and not wrong


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="+", metavar="BUILD:OPTION,OPTION")
    parser.add_argument("--region", default="FLASH")
    args = parser.parse_args()
    cases = [case.rpartition(":")[::2] for case in args.cases]
    if not all(build for build, _ in cases):
        parser.error("each case is BUILD:OPTION,OPTION")
    met = all([check_build(Path(build), args.region) for build, _ in cases])  # noqa: C419
    print("\n| build | option | own | retained | rebuild | error | marked |")
    print("|---|---|---:|---:|---:|---:|---|")
    errors = []
    for folder, names in cases:
        build = Path(folder)
        costs = {cost.name: cost for cost in options_of(build).images[0].options}
        with tempfile.TemporaryDirectory() as scratch:
            for name in filter(None, names.split(",")):
                cost = costs.get("CONFIG_" + name.removeprefix("CONFIG_"))
                if not cost or cost.retained is None:
                    sys.exit(f"{build}: {name} has no retained cost")
                retained = cost.retained.get(args.region, 0)
                real = saved_by_rebuild(build, cost.name, args.region, scratch)
                error = (retained - real) / max(abs(real), 1)
                errors.append(abs(error))
                met &= bool(cost.rough) or abs(error) <= MAX_UNMARKED_ERROR
                print(
                    f"| {build.name} | `{name}` | {cost.own.get(args.region, 0):,} | {retained:,} "
                    f"| {real:,} | {error:+.1%} | {'rough' if cost.rough else ''} |",
                    flush=True,
                )
    if errors:
        print(f"\nmedian error: {statistics.median(errors):.1%}")
        met &= statistics.median(errors) <= MAX_MEDIAN_ERROR
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
