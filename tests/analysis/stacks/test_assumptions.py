"""What the machine code does not tell: it is named, and a line of memreport.yaml settles it."""

import re

import pytest

from tests.support.running_firmware import build_program
from west_memreport.analysis.stacks.measured import with_measured
from west_memreport.pipeline.stacks import stacks_in
from west_memreport.records.profile import Usage

SOURCE = """
typedef void (*handler)(int);
KEEP void descend(int n) { FRAME(64); if (n > 1) descend(n - 1); else bottom(); DONE(); }
void recursive(void) { descend(5 + zero); }

KEEP void pong(int n);
KEEP void ping(int n) { FRAME(40); pong(n); DONE(); }
KEEP void pong(int n) { FRAME(80); if (n > 1) ping(n - 1); else bottom(); DONE(); }
void mutual(void) { ping(4 + zero); }

KEEP void format(int n) { FRAME(n); bottom(); DONE(); }
KEEP void format_byte(const unsigned char *n) { FRAME(*n); bottom(); DONE(); }
volatile unsigned char length = 255;
void unbounded(void) { format(400 + zero); }
void bounded(void) { format_byte((unsigned char *)&length + zero); }

struct rom { int version; handler erase; };
KEEP void call_rom(void) { FRAME(16); if (zero) (*(struct rom **)0x1FFF0000)->erase(1); bottom(); DONE(); }
void outside(void) { call_rom(); sink = 0; }

KEEP void abort(void) { FRAME(1900); for (;;) DONE(); }
KEEP void rare(void) { FRAME(900); bottom(); DONE(); }
KEEP void light(void) { FRAME(16); bottom(); DONE(); }
void (*choices[])(void) = {light, rare};
KEEP void choose(void) { choices[zero](); sink = 1; }
void checked(void) { FRAME(32); if (zero) abort(); choose(); DONE(); }

KEEP void huge(void) { FRAME(2000); DONE(); }
void too_deep(void) { if (zero) huge(); bottom(); sink = 0; }
"""
THREADS = ["recursive", "mutual", "unbounded", "bounded", "outside", "checked", "too_deep"]


@pytest.fixture(scope="module", params=["m3", "rv32"])
def program(request, tmp_path_factory):
    return build_program(
        tmp_path_factory.mktemp("assumed"), {"a.c": SOURCE}, THREADS, request.param
    )


@pytest.fixture(scope="module")
def marks(program):
    return program.marks()


@pytest.fixture(scope="module")
def stacks(program):
    return program.stacks()


def settled(program, stack, value):
    """The stack again, with its assumptions' own lines filled in."""
    lines = [re.sub("TIMES|BYTES", str(value), one.settle[2:]) for one in stack.assumptions]
    return program.stacks(*lines)[stack.name.removesuffix("_stack")]


@pytest.mark.parametrize(("name", "depth"), [("recursive", 5), ("mutual", 4)])
def test_recursion_is_counted_once_and_named_until_its_depth_is_stated(
    program, stacks, marks, name, depth
):
    stack = stacks[name]
    assert (stack.verdict, [one.kind for one in stack.assumptions]) == (
        "holds on these assumptions",
        ["recursion"],
    )
    assert stack.bound < marks[name]

    after = settled(program, stack, depth)

    assert (after.verdict, after.assumptions, len(after.stated)) == ("holds", (), 2)
    assert marks[name] <= after.bound <= 1.1 * marks[name]


def test_an_array_of_any_length_leaves_the_bound_unknown_until_its_size_is_stated(
    program, stacks, marks
):
    stack = stacks["unbounded"]
    assert (stack.verdict, stack.bound, stack.suggested) == ("unknown", None, None)
    assert re.match(r"format \(.*a\.c:\d+\) has a variable-length array", stack.assumptions[0].text)

    assert marks["unbounded"] <= settled(program, stack, 400).bound <= 1.1 * marks["unbounded"]


def test_an_array_whose_length_is_a_byte_is_bounded_by_that(stacks, marks):
    stack = stacks["bounded"]

    assert marks["bounded"] <= stack.bound <= 1.1 * marks["bounded"]
    assert re.search(r"of at most 2\d\d B", stack.assumptions[0].text)


def test_a_call_into_a_rom_is_unknown_until_its_need_is_stated(program, stacks, marks):
    stack = stacks["outside"]
    assert (stack.verdict, stack.bound, stack.assumptions[0].kind) == ("unknown", None, "outside")

    assert marks["outside"] + 450 < settled(program, stack, 500).bound <= marks["outside"] + 508


def test_a_fatal_path_has_a_figure_of_its_own(program, stacks):
    stack = stacks["checked"]

    assert 900 < stack.bound < 1100 < 1900 < stack.fatal_bound
    assert (stack.verdict, stack.assumptions[0].settle) == (
        "holds on these assumptions",
        "- {never: abort}",
    )
    assert settled(program, stack, 0).verdict == "holds"


@pytest.mark.parametrize(
    "fact",
    [
        "{in: choose, calls: [light]}",
        "{in: choose, never: rare}",
        "{never: rare()}",
        "{under: checked, never: rare}",
    ],
)
def test_a_path_that_is_stated_not_to_be_taken_is_left_out(program, marks, fact):
    assert marks["checked"] <= program.stacks(fact)["checked"].bound <= 1.1 * marks["checked"]


def test_a_ban_under_another_function_changes_nothing(program, stacks):
    assert (
        program.stacks("{under: outside, never: rare}")["checked"].bound == stacks["checked"].bound
    )


@pytest.mark.parametrize(
    "fact", ["{in: choose, calls: [light, rair]}", "{in: chose, calls: [light]}"]
)
def test_a_fact_with_a_mistyped_name_is_not_applied_and_says_so(program, stacks, fact):
    result = stacks_in(program.elf, facts_file=program.state(fact))

    assert stacks["checked"].bound in [stack.bound for stack in result.images[0].stacks]
    assert re.fullmatch(
        r"memreport.yaml:9 is not applied: there is no function .*did you mean '(rare|choose)'\?",
        result.warnings[0].message,
    )


def test_a_path_that_the_run_did_not_take_can_overflow(stacks, marks):
    stack = stacks["too_deep"]

    assert marks["too_deep"] < 100
    assert (stack.verdict, stack.spare < 0, stack.suggested >= stack.bound) == (
        "can overflow",
        True,
        True,
    )
    assert [(step.function, step.source.rpartition("/")[2]) for step in stack.path[:2]] == [
        ("too_deep", "a.c:30"),
        ("huge", "a.c:29"),
    ]


def test_a_mark_above_the_bound_withdraws_it_loudly(stacks, marks):
    usage = [
        Usage(
            "stack", name, 1792, marks[name], symbol=f"{name}_stack", address=stacks[name].address
        )
        for name in ("recursive", "checked")
    ]

    (wrong, right), (notice,) = with_measured([stacks["recursive"], stacks["checked"]], usage)

    assert (wrong.verdict, wrong.bound, wrong.suggested, wrong.measured) == (
        "unknown",
        None,
        None,
        marks["recursive"],
    )
    assert (right.bound, right.measured) == (stacks["checked"].bound, marks["checked"])
    assert notice.code == "mark-above-bound"
