"""The bounds of an LTO build by the calls of a plain one, against its marks under QEMU."""

import os

import pytest

from tests.support.random_chains import THREADS, random_chains
from tests.support.running_firmware import build_program
from west_memreport.analysis.stacks.image import analyse
from west_memreport.pipeline.inputs import open_input
from west_memreport.pipeline.stack_facts import facts_of

SEEDS = int(os.environ.get("MEMREPORT_TEST_SEEDS", "6"))
HIDDEN = """
struct port { void (*send)(int); } port;
struct codec { void (*run)(char *); } codec;
KEEP static void send(int x) { FRAME(40); bottom(); DONE(); }
KEEP static void run(char *x) { FRAME(600); bottom(); DONE(); }
#define LOST(pointer) ((__typeof__(pointer))((unsigned long)(pointer) ^ zero))
KEEP void t0(void) { LOST(&port)->send = send; struct port *p = LOST(&port);
  p->send(1); sink = 0; }
KEEP void t1(void) { LOST(&codec)->run = run; struct codec *c = LOST(&codec);
  c->run(0); sink = 0; }
"""


def bounds_and_marks(folder, sources, threads, *flags):
    """Of the LTO build: its bounds alone and by the precedent, and its marks."""

    def analysed(program, **options):
        (analysis,) = open_input(program.elf).analyses()
        return analyse(analysis.link, facts_of(analysis.files, program.state()), **options)

    def bounds(found):
        return {stack.name.removesuffix("_stack"): stack.bound for stack in found.stacks}

    usual = ("-Os", "-fno-strict-aliasing", "-w")
    plain = build_program(folder / "plain", sources, threads, flags=usual)
    whole = build_program(folder / "lto", sources, threads, flags=(*usual, "-flto", *flags))
    precedent = analysed(plain, with_precedent=True).precedent
    return bounds(analysed(whole)), bounds(analysed(whole, precedent=precedent)), whole.marks()


def test_a_guess_that_the_plain_build_rules_out_no_longer_counts(tmp_path):
    alone, guided, marks = bounds_and_marks(tmp_path, {"app.c": HIDDEN}, ["t0", "t1"], "-g1")
    assert marks["t0"] <= guided["t0"] < 600 < alone["t0"]
    assert 600 < marks["t1"] <= guided["t1"]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_mark_is_above_its_bound(tmp_path, seed):
    alone, guided, marks = bounds_and_marks(tmp_path, random_chains(seed), THREADS)
    for name, mark in marks.items():
        assert 600 < mark <= guided[name] <= alone[name]
