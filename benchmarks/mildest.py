"""Whether the plan of `shrink` loses anything that a milder set could have kept.

    python benchmarks/mildest.py BUILD_DIR... [--scratch DIR] [--plan FILE]

Each BUILD_DIR is a finished Zephyr build, whose FLASH and RAM are cut by a tenth. Then each lever
of the plan is left out in turn, every lever of a milder step is put in its place, and that set is
built. If it meets the targets, the plan lost too much. `--plan` takes the JSON of an earlier
search. The exit status is 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import MEMREPORT, verdict

from west_memreport.analysis.levers.candidate import Candidate, settings_of
from west_memreport.pipeline.levers import LeverSurvey, read_build

_MOST_REBUILDS = 10


def run(*arguments: object) -> str:
    command = [*MEMREPORT, *map(str, arguments), "--format=json"]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout


def with_all_milder(
    survey: LeverSurvey, rest: list[Candidate], milder: list[Candidate]
) -> list[Candidate]:
    """Largest first, as far as Kconfig lets them be combined."""
    chosen = list(rest)
    for candidate in sorted(
        milder, key=lambda c: -c.expected.get("RAM", 0) * 8 - sum(c.expected.values())
    ):
        is_free = candidate not in chosen and not any(map(candidate.excludes, chosen))
        if is_free and survey.catalogue.together([*chosen, candidate]) is not None:
            chosen.append(candidate)
    return chosen


def check(build: Path, scratch: Path, saved: Path | None) -> bool:
    survey = LeverSurvey(read_build(build, None)[0])
    before = {r.name: r.used or 0 for r in survey.image.regions if r.name in ("FLASH", "RAM")}
    limits = {name: used * 9 // 10 for name, used in before.items()}
    place = ("-d", build, "--scratch", scratch / "build")
    targets = [f"--target={name}={limit}" for name, limit in limits.items()]
    output = ("--output", scratch / "plan.conf")
    text = saved.read_text() if saved else run("shrink", *place, *targets, *output)
    plan = json.loads(text)["images"][0]["plan"]
    print(f"{build}: {'fits' if plan['fits'] else 'DOES NOT FIT'} with {plan['settings']}")
    met = verdict("builds", plan["builds"], at_most=8) and bool(plan["fits"])

    known = [c for c in survey.candidates() if c.lever.automatic]
    taken = [c for c in known if any(c.lever.settings == v["settings"] for v in plan["levers"])]
    for lost in sorted((c for c in taken if c.is_harmful), key=lambda c: -c.cost)[:_MOST_REBUILDS]:
        rest = [c for c in taken if c is not lost]
        chosen = with_all_milder(survey, rest, [c for c in known if c.tier < lost.tier])
        values = [f"{name}={value}" for name, value in settings_of(chosen).items()]
        if not (text := values and run("try", *values, *place)):
            print(f"  without {lost.name}: nothing was built")
            continue
        deltas = {r["name"]: r["delta"] for r in json.loads(text)["images"][0]["regions"]}
        over = {name: before[name] + deltas[name] - limit for name, limit in limits.items()}
        is_needed = max(over.values()) > 0
        print(
            f"  without {lost.name}: over by {over}{'' if is_needed else ': NOT NEEDED'}",
            flush=True,
        )
        met &= is_needed
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="+", type=Path, metavar="BUILD_DIR")
    parser.add_argument("--scratch", type=Path, metavar="DIR")
    parser.add_argument("--plan", type=Path, metavar="FILE")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = [check(build, args.scratch or Path(folder), args.plan) for build in args.builds]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
