"""Callbacks that take random ways, against the calls and the marks of a run under QEMU."""

import os

import pytest

from tests.support.random_chains import TOOLCHAINS, build_chains
from tests.support.seen_calls import missing_calls

SEEDS = int(os.environ.get("MEMREPORT_TEST_SEEDS", "6")) * len(TOOLCHAINS)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_call_that_ran_is_missing_and_no_mark_is_above_its_bound(tmp_path, seed):
    program = build_chains(tmp_path, seed)
    marks, seen = program.marks_and_calls()

    image = program.analysed()

    assert len(seen) >= len(marks)
    assert missing_calls(seen, image.calls) == []
    bounds = {stack.name: stack.bound for stack in image.stacks}
    for name, mark in marks.items():
        assert 600 < mark <= bounds[f"{name}_stack"]
