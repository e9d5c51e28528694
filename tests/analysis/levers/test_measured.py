"""Levers that rest on a snapshot."""

from dataclasses import replace

import pytest

from west_memreport.analysis.levers.candidate import proposal
from west_memreport.analysis.levers.measured import above_measured_use, measured_levers
from west_memreport.records.options import SizedItem
from west_memreport.records.profile import Heap, Pool, Profile, Usage

OPTION = "CONFIG_NET_BUF_TX_COUNT"
CONFIG = {OPTION: "64", "CONFIG_NET_BUF_DATA_SIZE": "128", "CONFIG_OWN": "64"}
POOL = Pool("tx", "net_buf", 64, 0, 22, OPTION, most_seen=22, suggested=33, memory=("bufs",))


def levers(*pools, sized=()):
    items = {OPTION: [SizedItem(symbol, None, "RAM", 1000) for symbol in sized]}
    return [c.lever for c in measured_levers(Profile("target", pools=pools), CONFIG, items)]


def test_a_pool_is_offered_with_its_margin_and_says_what_it_rests_on():
    (lever,) = levers(POOL, sized=["bufs"])
    assert (lever.settings, lever.automatic) == ({OPTION: "33"}, True)
    assert "measured: at most 22 of 64" in lever.loses


def test_a_light_load_does_not_cut_a_pool_below_two_whole_frames():
    (lever,) = levers(replace(POOL, peak=1, most_seen=1, suggested=3))
    assert int(lever.settings[OPTION]) * 128 >= 2 * 1514


def test_a_pool_whose_loss_is_not_known_is_left_to_the_user():
    (lever,) = levers(replace(POOL, option="CONFIG_OWN"))
    assert not lever.automatic


@pytest.mark.parametrize(
    "pools",
    [
        [replace(POOL, peak=None, suggested=None)],
        [POOL, replace(POOL, symbol="unmeasured", peak=None, suggested=None)],
        [replace(POOL, count=128)],
    ],
)
def test_nothing_is_offered_without_a_peak_for_all_that_the_option_counts(pools):
    assert levers(*pools) == []


def test_nothing_is_offered_for_an_option_that_also_sizes_something_else():
    assert levers(POOL, sized=["bufs", "contexts"]) == []


def test_no_other_lever_cuts_below_what_was_seen():
    heap = Heap("h", 4096, 0, None, option="CONFIG_HEAP", free=4000, most_seen=1000)
    profile = Profile("target", pools=(replace(POOL, peak=None),), heaps=(heap,))
    values = [{OPTION: "32"}, {OPTION: "33"}, {"CONFIG_HEAP": "1024"}, {"CONFIG_HEAP": "2048"}]
    offered = [proposal(settings, "feature", "", 1) for settings in values]
    kept = above_measured_use(offered, profile, CONFIG | {"CONFIG_HEAP": "4096"})
    assert [candidate.lever.settings for candidate in kept] == values[1:2]


def heap_levers(*heaps):
    usage = (Usage("heap", "h", 8192, 900, 2560, "CONFIG_H", measured_only=1280),)
    profile = Profile("target", usage=usage, heaps=heaps)
    return [found.lever for found in measured_levers(profile, {"CONFIG_H": "8192"}, {})]


def test_a_heap_is_offered_only_by_its_extent_and_left_to_the_user():
    heap = Heap("h", 8192, 0, 900, option="CONFIG_H", most_seen=900, suggested=2560, extent=1900)
    (lever,) = heap_levers(heap)
    assert (lever.settings, lever.automatic) == ({"CONFIG_H": "2560"}, False)
    assert "1,900 B into the heap" in lever.loses and "refused" in lever.loses
    assert heap_levers() == heap_levers(replace(heap, extent=None)) == []
