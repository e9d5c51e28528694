"""The search, against firmware that is only a sum: each lever has a true saving, which its
estimate misses. What the search should find is worked out by trying every set."""

import random
from collections import Counter
from dataclasses import replace
from itertools import combinations

import pytest

from west_memreport.analysis.levers.candidate import Candidate
from west_memreport.analysis.levers.choosing import Chooser
from west_memreport.analysis.levers.forecast import Forecast
from west_memreport.analysis.levers.goals import shortfall_of
from west_memreport.analysis.levers.search import Search
from west_memreport.records.levers import LOSSES, Lever
from west_memreport.records.report import Image, Region

SIZE = 100_000


def lever(name, flash, loss="diagnostics", weight=3, ram=0, value="n", **more):
    saves = {"FLASH": flash, "RAM": ram}
    return Candidate(Lever({name: value}, saves, False, "", "feature", loss=loss), weight, **more)


def estimated(choice):
    saves = Counter()
    for candidate in choice:
        saves.update(candidate.expected)
    return saves


def shrunk(levers, over, truth=None, broken=(), margin=None, alternatives=False):
    """The finished search, and its number of builds."""

    def build(choice):
        saves = Counter()
        for candidate in choice:
            saves.update((truth or {}).get(candidate, candidate.expected))
        regions = [Region.of(name, 0, SIZE, SIZE + n - saves[name]) for name, n in over.items()]
        status = "overflow" if any(region.overflowed_by for region in regions) else "ok"
        image = Image("app", "app", None, None, status, tuple(regions))
        return image, shortfall_of(image)

    search, builds = Search(*build(()), levers, estimated, margin), 0
    while choice := search.next_choice() or (alternatives and search.next_alternative()):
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
        harm, weight = generator.choice(list(LOSSES)), generator.randint(1, 9)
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
    assert not [c.name for c in choice if c.is_harmful and search.fits(choice - {c})]
    enough = (s for n in range(13) for s in combinations(levers, n) if search.fits(s))
    mildest = min(max(c.tier * c.is_harmful for c in s) for s in enough)
    assert max(c.tier * c.is_harmful for c in choice) == mildest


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


def test_many_small_mild_levers_beat_one_that_loses_more():
    small = [lever(f"L{n}", 1000, "convenience", 9) for n in range(6)]
    search, _ = shrunk([lever("MINIMAL", 9000, "detail", 1), *small], {"FLASH": 5500})
    assert search.best.choice == set(small)


@pytest.mark.parametrize(("loss", "count"), [("convenience", 2), ("detail", 1)])
def test_the_usual_margin_is_left_only_if_that_takes_no_worse_loss(loss, count):
    levers = [lever("A", 5000, "convenience"), lever("B", 1000, loss)]
    search, _ = shrunk(levers, {"FLASH": 4900}, margin={"FLASH": 500})
    assert search.best.shortfall.fits and len(search.best.choice) == count


def test_each_alternative_keeps_what_the_better_plans_lose():
    levers = [lever(f"L{n}", 5000, weight=1 + n) for n in range(5)]
    search, builds = shrunk(levers, {"FLASH": 3000}, alternatives=True)
    plans = [search.best, *search.alternatives]
    assert ([plan.choice for plan in plans], builds) == ([{c} for c in levers[:3]], 3)


def test_a_lever_that_is_left_to_the_user_is_not_taken_although_it_is_offered_later():
    search, _ = shrunk([], {"FLASH": 500})
    left = lever("STACK", 9000)
    left.lever = replace(left.lever, automatic=False)
    search.offer([left])
    assert search.next_choice() is None


def test_dead_weight_goes_before_anything_of_use_does():
    levers = [lever("SPI", 500, "unused"), lever("ASSERT", 9000)]
    search, builds = shrunk(levers, {"FLASH": 5000})
    assert (search.best.choice, builds) == (set(levers), 1)


def test_a_target_far_out_of_reach_is_not_chased_for_a_few_bytes():
    levels = [lever("LEVEL", 2000 + n, weight=1 + n, value=str(n)) for n in range(6)]
    truth = {candidate: {"FLASH": 1700} for candidate in levels}
    search, builds = shrunk(levels, {"FLASH": 9000}, truth)
    assert (builds, search.best.shortfall.short) == (1, {"FLASH": 7300})


def test_a_middling_loss_is_spared_although_a_worse_one_has_to_stay():
    needed, middling = lever("ASSERT", 9000), lever("BUFFER", 1500, "detail")
    mild = lever("COMMAND", 1000, "convenience")
    search, _ = shrunk([needed, middling, mild], {"FLASH": 9950})
    assert search.best.choice == {needed, mild}


@pytest.mark.parametrize(("over", "expected"), [(4000, 0), (16, 1)])
def test_a_flash_lever_is_built_for_its_few_bytes_of_ram_only_if_they_may_do(over, expected):
    banner = lever("BANNER", 217, "convenience", ram=20)
    search, builds = shrunk([banner], {"FLASH": -9000, "RAM": over})
    assert (builds, len(search.best.choice)) == (expected, expected)


@pytest.mark.parametrize(("over", "count"), [(2000, 1), (6000, 2)])
def test_dead_weight_goes_before_lto(over, count):
    levers = [lever("SPI", 3000, "unused"), lever("LTO", 8000, "nothing", deepens=True)]
    search, builds = shrunk(levers, {"FLASH": over})
    assert (search.best.choice, builds) == (set(levers[:count]), 1)


def test_the_usual_margin_costs_no_diagnostics_although_the_plan_loses_worse():
    needed, buffer = lever("ASSERT", 5000), lever("BUFFER", 1000, "detail")
    search, _ = shrunk([needed, buffer], {"FLASH": 4900}, margin={"FLASH": 500})
    assert search.best.choice == {needed}


def test_a_lever_is_not_taken_beside_one_that_includes_it():
    whole, part = lever("MINIMAL", 5000, weight=9), lever("HISTORY", 1000)
    whole.lever = replace(whole.lever, also_changes=part.lever.settings)
    search, _ = shrunk([whole, part], {"FLASH": 5500})
    assert search.best.choice == {whole}


def test_the_few_levers_of_an_overflow_s_summary_include_dead_weight_where_there_is_room():
    harmful, dead = lever("MINIMAL", 9000), [lever(f"L{n}", 100 + n, "unused") for n in range(3)]
    chooser = Chooser(Forecast({"FLASH": 5000}, estimated), 0)
    assert chooser.few([harmful, *dead], 3) == {harmful, *dead[1:]}
