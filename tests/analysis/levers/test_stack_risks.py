from dataclasses import replace

import pytest

from west_memreport.analysis.levers.candidate import proposal
from west_memreport.analysis.levers.stack_risks import excesses, harmed, made_worse
from west_memreport.records.stacks import Frame, Stack


def stack(name, symbol, depth, size=512, option=None):
    return Stack(name, symbol, size, option, depth, None, None, "unknown", (Frame("f", depth),))


def lever(name, *, deepens=False, also=None):
    found = proposal({name: "y"}, "nothing", "", 1)
    found.lever, found.deepens = replace(found.lever, also_changes=also or {}), deepens
    return found


LTO = lever("LTO", deepens=True)
SMALLER = lever("NO_ASSERT", also={"SIZE": "512"})


def outcome(before, after, old="512"):
    found = harmed(
        [LTO, SMALLER], excesses([before]), excesses([after]), {"SIZE": old}, {"SIZE": "512"}
    )
    return [(one.lever, one.room and one.room.lever.settings) for one in found]


def test_a_stack_that_was_too_small_before_is_not_blamed_when_it_loses_its_name():
    before, after = stack("logging", "log_stack", 600), stack("log_stack", "log_stack", 580)
    assert (outcome(before, after), made_worse(excesses([before]), excesses([after]))) == ([], [])


def test_a_stack_is_worse_if_it_is_newly_too_small_or_too_small_by_more():
    before = excesses([stack("a", "a", 600), stack("b", "b", 500), stack("c", "c", 100)])
    after = excesses([stack("a", "a", 601), stack("b", "b", 513), stack("c", "c", 512)])
    assert made_worse(before, after) == ["a", "b"]


@pytest.mark.parametrize(
    ("depth", "option", "room"),
    [(600, "SIZE", {"SIZE": "640"}), (600, None, None), (2000, "SIZE", None)],
)
def test_a_stack_that_a_lever_deepens_a_little_is_made_larger_if_an_option_can(depth, option, room):
    assert outcome(stack("a", "a", 500), stack("a", "a", depth, option=option)) == [(LTO, room)]


def test_a_stack_whose_default_size_falls_is_blamed_on_the_lever_that_lowers_it():
    before, after = stack("a", "a", 900, 2048, "SIZE"), stack("a", "a", 880, 512, "SIZE")
    assert outcome(before, after, old="2048") == [(SMALLER, {"SIZE": "1024"})]


def test_a_stack_that_was_only_in_doubt_is_worse_once_a_firm_path_is_too_deep():
    after = replace(stack("a", "a", 540), verdict="can overflow")
    assert outcome(stack("a", "a", 600), after) == [(LTO, None)]
