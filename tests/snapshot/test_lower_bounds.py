"""A figure that may be too low passes no rule, and no size follows from it."""

from dataclasses import replace
from functools import reduce

import pytest

from west_memreport.analysis.profiles.bounds import with_bounds
from west_memreport.analysis.profiles.merging import merged
from west_memreport.analysis.profiles.sizing import by_peak_alone
from west_memreport.records.profile import Heap, Pool, Profile, Usage
from west_memreport.records.stacks import Frame, Stack

STACK = Stack("a", "s", 2048, None, 1256, 232, 1264, "holds", (Frame("f", 1256),), address=64)
MARK = Usage("stack", "a", 2048, 232, symbol="s", address=64, measured_only=384)
HEAP = Heap("h", 8192, 0, 900, most_seen=900, suggested=2560, extent=1900, measured_only=1280)
ROW = Usage("heap", "h", 8192, 900, 2560, measured_only=1280)


def snapshot(*usage, **parts):
    return Profile("target", usage=usage, snapshots=1, **parts)


def test_a_stack_that_can_be_started_twice_has_only_a_lower_bound():
    stacks = [replace(STACK, may_restart=True)]
    once = with_bounds(snapshot(MARK), stacks)
    (mark,) = once.usage
    assert "more than once" in mark.incomplete and mark.suggested > 1256
    assert (mark.used, mark.measured_only, mark.path) == (232, None, ())
    assert "did not take" not in mark.caution and with_bounds(once, stacks) == once
    # The kernel does not erase our own paint.
    assert not with_bounds(snapshot(replace(MARK, painted=True)), stacks).usage[0].incomplete


@pytest.mark.parametrize("between", [100, None])
def test_a_mark_that_fell_or_was_lost_stays_a_lower_bound(between):
    marks = (snapshot(replace(MARK, used=used)) for used in (232, between, 300))
    (mark,) = reduce(merged, marks).usage
    assert (mark.used, mark.measured_only) == (300, None) and mark.incomplete


def test_a_lower_mark_of_a_snapshot_beside_a_profile_has_not_fallen():
    profile = Profile("target", usage=(MARK,))
    assert merged(profile, snapshot(replace(MARK, used=100))).usage == (MARK,)


def test_a_heap_or_pool_that_is_unknown_later_has_no_peak():
    pool = Pool("p", "net_buf", 12, 3, 5, most_seen=5, suggested=8)
    lost = snapshot(
        heaps=(Heap("h", 8192, unknown="damaged"),),
        pools=(Pool("p", "net_buf", 12, unknown="damaged"),),
    )
    both = merged(snapshot(ROW, heaps=(HEAP,), pools=(pool,)), lost)
    figures = [(one.peak, one.most_seen, one.suggested) for one in (*both.heaps, *both.pools)]
    assert figures == [(None, 900, None), (None, 5, None)]
    assert both.usage[0].incomplete and both.usage[0].suggested is None


def test_one_run_of_unknown_extent_takes_a_heap_s_smaller_size_away():
    known = snapshot(ROW, heaps=(HEAP,))
    assert merged(known, known).usage == (ROW,)
    other = snapshot(by_peak_alone(ROW), heaps=(replace(HEAP, extent=None, suggested=None),))
    profile = Profile("target", usage=(by_peak_alone(replace(ROW, used=901)),))
    for both in (merged(known, other), merged(other, known), merged(profile, known)):
        assert (both.usage[0].suggested, both.usage[0].measured_only) == (None, 1280)


def test_stacks_that_share_a_name_are_told_apart():
    marks = snapshot(MARK, replace(MARK, symbol="t", address=4096))
    assert [mark.name for mark in with_bounds(marks, None).usage] == ["a (s)", "a (t)"]
