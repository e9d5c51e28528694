"""Whether the plan of `shrink` loses anything that a milder set could have kept.

    python benchmarks/mildest.py BUILD_DIR... [--cut PERCENT] [--scratch DIR] [--plan FILE]

Each BUILD_DIR is a finished Zephyr build, whose FLASH and RAM are cut, by default by 10%.
`firmware/` has two applications for it. Then rival sets are built, which are chosen without the
search's code:

- For each lever of the plan that loses something of use: the plan without it, and with every lever
  of a milder step.
- For the plan's worst step: the most promising sets that weigh less there, out of all such sets,
  again with every lever of a milder step.

If a rival meets the targets, the plan lost too much. One that keeps only a convenience must also
leave as much of the usual margin as the plan does.
`--plan` takes the JSON of an earlier search. The exit status is 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import heapq
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from measure import MEMREPORT, verdict

from west_memreport.analysis.levers.candidate import Candidate, settings_of
from west_memreport.analysis.levers.goals import parse_target
from west_memreport.pipeline.levers import LeverSurvey, read_build

_LIGHTER_SETS, _SHORTLIST = 3, 200
Levers = Sequence[Candidate]


def run(*arguments: object) -> str:
    command = [*MEMREPORT, *map(str, arguments), "--format=json"]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout


def share_left(gaps: Mapping[str, int], saves: Mapping[str, int]) -> float:
    return max(1 - saves.get(region, 0) / gap for region, gap in gaps.items())


def with_all(survey: LeverSurvey, rest: Levers, more: Levers) -> list[Candidate]:
    """Largest first, as far as Kconfig lets them be combined."""
    gaps, chosen = survey.shortfall.short, list(rest)
    for one in sorted(
        more, key=lambda c: -sum(c.expected.get(r, 0) / gaps[r] for r in survey.limits)
    ):
        is_free = one not in chosen and not any(map(one.excludes, chosen))
        if is_free and survey.catalogue.together([*chosen, one]) is not None:
            chosen.append(one)
    return chosen


def lighter_sets(levers: Levers, weight: float) -> Iterator[tuple[Candidate, ...]]:
    """Every set that weighs less."""
    yield ()
    for index, first in enumerate(levers):
        if first.weight < weight:
            others = [c for c in levers[index + 1 :] if not c.excludes(first)]
            yield from ((first, *rest) for rest in lighter_sets(others, weight - first.weight))


def rivals(survey: LeverSurvey, known: Levers, plan: Levers) -> Iterator[tuple[str, Levers]]:
    harmful = sorted((c for c in plan if c.is_harmful), key=lambda c: -c.cost)
    for lost in harmful:
        rest, milder = [c for c in plan if c is not lost], [c for c in known if c.tier < lost.tier]
        yield f"without {lost.name}", with_all(survey, rest, milder)
    if not harmful:
        return
    worst = harmful[0].tier
    milder = with_all(survey, [], [c for c in known if c.tier < worst])
    gaps = {region: survey.shortfall.short[region] for region in survey.limits}

    def by_sums(chosen: Levers) -> float:
        levers = (*milder, *chosen)
        return share_left(gaps, {r: sum(c.expected.get(r, 0) for c in levers) for r in gaps})

    def by_overlaps(chosen: Levers) -> float:
        whole = with_all(survey, chosen, milder)
        return share_left(gaps, survey.catalogue.together(whole) or {})

    weight = sum(c.weight for c in harmful if c.tier == worst)
    every = lighter_sets([c for c in known if c.tier == worst], weight)
    shortlist = heapq.nsmallest(_SHORTLIST, filter(None, every), key=by_sums)
    for chosen in heapq.nsmallest(_LIGHTER_SETS, shortlist, key=by_overlaps):
        yield f"with only {', '.join(c.name for c in chosen)}", with_all(survey, chosen, milder)


def check(build: Path, cut: int, scratch: Path, saved: Path | None) -> bool:
    reading = read_build(build, None)[0]
    before = {r.name: r.used or 0 for r in reading.image.regions if r.name in ("FLASH", "RAM")}
    targets = [f"{name}={used * (100 - cut) // 100}" for name, used in before.items()]
    survey = LeverSurvey(reading, [parse_target(target) for target in targets])
    place = ("-d", build, "--scratch", scratch / "build")
    options = (*(f"--target={target}" for target in targets), "--output", scratch / "plan.conf")
    text = saved.read_text() if saved else run("shrink", *place, *options)
    plan = json.loads(text)["images"][0]["plan"]
    print(f"{build}: {'fits' if plan['fits'] else 'DOES NOT FIT'} with {plan['settings']}")
    met = verdict("builds", plan["builds"], at_most=8) and bool(plan["fits"])

    used = {region["name"]: region["used"] for region in plan["regions"]}
    roomy = {r: max(used[r], most - survey.wished_margin[r]) for r, most in survey.limits.items()}
    dropped = [entry["settings"] for entry in plan["dropped"]]
    known = [c for c in survey.candidates() if c.lever.automatic]
    known = [c for c in known if c.lever.settings not in dropped]
    taken = [c for c in known if c.lever.settings.items() <= plan["settings"].items()]
    raised = {n: value for n, value in plan["settings"].items() if n not in settings_of(taken)}
    for title, rival in rivals(survey, known, taken):
        # A stack that the plan had to raise is as large in a rival that lowers it too.
        lowered = {name for lever in rival for name in lever.lever.also_changes}
        settings = {name: raised[name] for name in lowered & raised.keys()} | settings_of(rival)
        values = [f"{name}={value}" for name, value in settings.items()]
        if values and not (text := run("try", *values, *place)):
            print(f"  {title}: DOES NOT BUILD")
            met = False
            continue
        regions = json.loads(text)["images"][0]["regions"] if values else []
        deltas = {region["name"]: region["delta"] for region in regions}
        keeps_more = any(lever.is_serious and lever not in rival for lever in taken)
        limits = survey.limits if keeps_more else roomy
        over = {r: before[r] + deltas.get(r, 0) - limit for r, limit in limits.items()}
        fits = max(over.values()) <= 0
        print(f"  {title}: over by {over}{': A MILDER SET FITS' * fits}", flush=True)
        met &= not fits
    return met


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("builds", nargs="+", type=Path, metavar="BUILD_DIR")
    parser.add_argument("--cut", type=int, default=10, metavar="PERCENT")
    parser.add_argument("--scratch", type=Path, metavar="DIR")
    parser.add_argument("--plan", type=Path, metavar="FILE")
    args = parser.parse_args()
    results = []
    for build in args.builds:
        with tempfile.TemporaryDirectory() as folder:
            results.append(check(build, args.cut, args.scratch or Path(folder), args.plan))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
