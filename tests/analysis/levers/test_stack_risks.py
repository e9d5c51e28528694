from west_memreport.analysis.levers.stack_risks import excesses, made_worse, newly_too_small
from west_memreport.records.stacks import Frame, Stack


def stack(name, symbol, depth):
    return Stack(name, symbol, 512, None, depth, None, None, "unknown", (Frame("f", depth),))


def test_a_stack_that_was_too_small_before_is_not_blamed_when_it_loses_its_name():
    before = excesses([stack("logging", "log_stack", 600)])
    after = excesses([stack("log_stack", "log_stack", 580)])
    assert (newly_too_small(before, after), made_worse(before, after)) == ([], [])


def test_a_stack_is_worse_if_it_is_newly_too_small_or_too_small_by_more():
    before = excesses([stack("a", "a", 600), stack("b", "b", 500), stack("c", "c", 100)])
    after = excesses([stack("a", "a", 601), stack("b", "b", 513), stack("c", "c", 512)])
    assert (newly_too_small(before, after), made_worse(before, after)) == (["b"], ["a", "b"])
