"""Each kind of advice is applied, and held against the linker's figures."""

import pytest

from tests.support.advice_edits import EDITS
from tests.support.data_logger import SOURCE, build_logger, line_of
from tests.support.toolchains import TOO_SMALL, analysis_of, build_with


@pytest.mark.parametrize("toolchain", ["gcc", "gcc-m0", "gcc-fpu"])
def test_each_estimate_is_within_15_percent_of_a_rebuild(tmp_path, toolchain):
    before = build_logger(tmp_path / "before", toolchain=toolchain)
    every = analysis_of(before).source_advice
    assert sorted(advice.kind for advice in every) == sorted(EDITS)

    for advice in every:
        edited = EDITS[advice.kind](SOURCE, advice)
        after = build_logger(tmp_path / advice.kind, edited, toolchain=toolchain)
        for region, estimate in advice.saves.items():
            saved = before.table[region] - after.table[region]
            assert estimate == pytest.approx(saved, rel=0.15), advice.kind


def test_a_failed_link_gives_the_same_advice_with_its_lines(tmp_path):
    linked = analysis_of(build_logger(tmp_path / "linked")).source_advice
    failed = analysis_of(build_logger(tmp_path / "failed", script=TOO_SMALL)).source_advice

    assert failed == linked
    assert {advice.kind: advice.source for advice in failed} == {
        "zeros": line_of("struct spectrum spectrum"),
        "const": line_of("uint16_t calibration"),
        "padding": line_of("struct record {"),
        "inlining": line_of("static ALWAYS_INLINE"),
        "double": line_of("double ratio"),
    }


@pytest.mark.parametrize("script", [{}, {"script": TOO_SMALL}], ids=["linked", "failed"])
def test_pointers_count_as_values_that_are_not_zero(tmp_path, script):
    source = """int x; struct { int *p; char rest[400]; } few = {&x};
int *many[64] = {[0 ... 63] = &x};
void *volatile seen; int main(void) { seen = &few; seen = many; return 0; }"""
    firmware = build_with("riscv", tmp_path, {"main.c": source}, **script)
    (advice,) = analysis_of(firmware).source_advice
    assert (advice.name, advice.kind) == ("few", "zeros") and "set p in code" in advice.how


@pytest.mark.parametrize(
    "definition",
    [
        "#define DEFINE(name, n) struct { int a, rest[99]; } name = {n}\nDEFINE(state, 1);",
        "struct { const int a; int rest[99]; } state = {1};",
        '__attribute__((section(".data_kept"))) struct { int a, rest[99]; } state = {1};',
    ],
    ids=["macro", "const member", "section"],
)
def test_no_advice_where_the_initialiser_cannot_just_be_removed(tmp_path, definition):
    main = f"{definition}\nvoid *volatile seen; int main(void) {{ seen = &state; return 0; }}"
    assert analysis_of(build_with("gcc", tmp_path, {"main.c": main})).source_advice == ()


def test_copies_that_a_constant_argument_makes_small_get_no_advice(tmp_path):
    source = """volatile int v; __attribute__((noipa)) void out(int n) {}
static %s int pick(int mode, int x) {
    if (mode == 0) return x * v + v / 7 + v * v + v %% 11;
    if (mode == 1) { v = x / 5; v = v * v + x; v = v %% 9; return v; }
    if (mode == 2) { out(x); out(v); out(x * v); out(v / 3); return v * x; }
    v = x; v = v * 3; v = v / x; v = v %% 13; return v;
}
int main(void) { v = pick(0, v); v = pick(1, v); v = pick(2, v); v = pick(3, v); return pick(1, v); }"""
    inlined, called = (
        build_with("gcc", tmp_path / name, {"main.c": source % f"inline __attribute__(({name}))"})
        for name in ("always_inline", "noinline")
    )
    assert inlined.table["FLASH"] - called.table["FLASH"] < 32
    assert analysis_of(inlined).source_advice == ()
