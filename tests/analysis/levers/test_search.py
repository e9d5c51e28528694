"""The search, against firmware that is only a sum: each lever has a true saving, which its
estimate misses. What the search should find is worked out by trying every set."""

import random
from collections import Counter
from itertools import combinations

import pytest

from west_memreport.analysis.levers.candidate import Candidate
from west_memreport.analysis.levers.goals import shortfall_of
from west_memreport.analysis.levers.search import Search
from west_memreport.records.levers import HARMS, Lever
from west_memreport.records.report import Image, Region

SIZE = 100_000


def lever(name, flash, harm="diagnostics", weight=3, ram=0, value="n", **more):
    saves = {"FLASH": flash, "RAM": ram}
    return Candidate(Lever({name: value}, saves, False, "", harm), weight, **more)


def estimated(choice):
    saves = Counter()
    for candidate in choice:
        saves.update(candidate.expected)
    return saves


def shrunk(levers, over, truth=None, broken=()):
    """The finished search, and its number of builds."""

    def build(choice):
        saves = Counter()
        for candidate in choice:
            saves.update((truth or {}).get(candidate, candidate.expected))
        regions = [Region.of(name, 0, SIZE, SIZE + n - saves[name]) for name, n in over.items()]
        status = "overflow" if any(region.overflowed_by for region in regions) else "ok"
        image = Image("app", "app", None, None, status, tuple(regions))
        return image, shortfall_of(image)

    search, builds = Search(*build(()), levers, estimated), 0
    while (choice := search.next_choice()) is not None:
        builds += 1
        assert builds < 40
        if choice.isdisjoint(broken):
            search.built(choice, *build(choice), valid=True)
        else:
            search.failed(choice, "error")
    search.fits = lambda choice: build(choice)[1].fits
    return search, builds


def random_case(seed):
    generator = random.Random(seed)
    levers, truth = [], {}
    for number in range(12):
        flash, ram = int(2 ** generator.uniform(8, 14)), generator.choice((0, 0, 500, 2000))
        harm, weight = generator.choice(HARMS), generator.randint(1, 9)
        levers.append(lever(f"L{number}", flash, harm, weight, ram))
        truth[levers[-1]] = {"FLASH": int(flash * generator.uniform(0.88, 1.12)), "RAM": ram}
    share = generator.uniform(0.2, 0.8)
    over = {r: int(share * sum(t[r] for t in truth.values())) for r in ("FLASH", "RAM")}
    return levers, over, truth


@pytest.mark.parametrize("seed", range(40))
def test_it_fits_in_few_builds_with_no_needless_lever_and_no_worse_harm_than_needed(seed):
    levers, over, truth = random_case(seed)
    search, builds = shrunk(levers, over, truth)
    choice = search.best.choice

    assert search.fits(choice) and builds <= 8
    assert not [c.name for c in choice if c.tier and search.fits(choice - {c})]
    enough = (s for n in range(13) for s in combinations(levers, n) if search.fits(s))
    assert max(c.tier for c in choice) == min(max(c.tier for c in s) for s in enough)


def test_an_estimate_that_is_far_too_high_is_corrected_by_the_build():
    hollow, solid = lever("A", 9000, weight=1), lever("B", 6000, weight=5)
    search, builds = shrunk([hollow, solid], {"FLASH": 5000}, {hollow: {"FLASH": 10}})
    assert search.best.choice == {solid} and builds <= 3


def test_a_lever_that_saves_more_than_was_guessed_makes_a_harmful_one_needless():
    lto = Candidate(Lever({"LTO": "y"}, None, False, "", "nothing"), 9, guess={"FLASH": 3500})
    levers = [lto, lever("SHELL", 6000, "feature")]
    search, _ = shrunk(levers, {"FLASH": 5000}, {lto: {"FLASH": 7000}})
    assert search.best.choice == {lto}


def test_two_values_of_one_option_are_never_in_one_set():
    levers = [lever("LEVEL", 1000, weight=1, value="2"), lever("LEVEL", 1500, value="1")]
    search, _ = shrunk(levers, {"FLASH": 2000})
    assert (search.best.choice, search.best.shortfall.short) == ({levers[1]}, {"FLASH": 500})


@pytest.mark.parametrize("culprit", range(8))
def test_the_one_lever_that_does_not_build_is_found_by_halving(culprit):
    levers = [lever(f"L{n}", 1000, weight=1 + n) for n in range(9)]
    search, builds = shrunk(levers, {"FLASH": 7500}, broken=[levers[culprit]])
    assert list(search.dropped) == [levers[culprit]]
    assert search.best.shortfall.fits and builds <= 5
