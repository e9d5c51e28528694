"""An order is proposed only where a rebuild with it does the same and saves as much."""

import pytest

from tests.support.firmware import readelf_symbols
from tests.support.toolchains import analysis_of, build_with
from west_memreport.pipeline.show import show

MAIN = "void *volatile seen; int main(void) { seen = &it; return 0; }"
LOOSE, TIGHT = "char a; long long t; char b;", "char a; char b; long long t;"


def advice_and_match(firmware, name="it"):
    analysis = analysis_of(firmware)
    (item,) = analysis.parts.lookup.symbols(name)
    padding = [advice for advice in analysis.source_advice if advice.kind == "padding"]
    return padding, analysis.parts.match(item)


def size_of(firmware, name="it"):
    return readelf_symbols(firmware.elf)[name][1]


@pytest.mark.parametrize("toolchain", ["gcc", "clang"])
@pytest.mark.parametrize(
    "members",
    [
        "char a = 1; long long t = in; char b = t > 3 ? 4 : 1;",
        "char a; long long t{in}; char b{char(t)};",
        f"{LOOSE} T() : t(in), b(t) {{}}",
        "char a; Counted t; Small b;",
        "char a; long long t; Wrapped b;",
    ],
)
def test_no_order_where_constructing_the_members_runs_code(tmp_path, toolchain, members):
    source = f"""volatile int in;
struct Counted {{ long long n; Counted() : n(in++) {{}} }};
struct Small {{ char n = in++; }};
struct Wrapped : Small {{}};
struct T {{ {members} }};
T it[10];
{MAIN}"""
    advice, match = advice_and_match(build_with(toolchain, tmp_path, {"main.cpp": source}))

    assert (advice, match.order) == ([], ())
    assert match.repacked_size in (None, match.size) and "constructs" in match.notes[0]


def test_literal_initialisers_do_not_depend_on_the_order(tmp_path):
    before, after = (
        build_with("gcc", tmp_path / name, {"main.cpp": f"struct T {{ {members} }} it[9];\n{MAIN}"})
        for name, members in (
            ("before", "char a = 1; long long t{}; char b = 0x2;"),
            ("after", "char a = 1; char b = 0x2; long long t{};"),
        )
    )
    (advice,), _ = advice_and_match(before)
    assert advice.saves["RAM"] == size_of(before) - size_of(after)


@pytest.mark.parametrize(
    ("file", "use"),
    [
        ("use.cpp", "T make() { return T{.a = 1, .t = 2, .b = 3}; }"),
        ("use.c", '_Static_assert(sizeof(struct T) == 24, "stored");'),
    ],
)
def test_no_order_that_would_not_compile(tmp_path, file, use):
    def build(name, members):
        sources = {
            "t.h": f"struct T {{ {members} }};",
            "main.c": f'#include "t.h"\nstruct T it[10];\n{MAIN}',
            file: f'#include "t.h"\n{use}',
        }
        return build_with("gcc", tmp_path / name, sources)

    advice, match = advice_and_match(build("before", LOOSE))
    with pytest.raises(AssertionError, match=r"designator order|static assertion"):
        build("after", TIGHT)
    assert (advice, match.order, match.repacked_size) == ([], (), None)


SLAB = "#define K_MEM_SLAB_DEFINE(name, size, n, align) char _k_mem_slab_buf_##name[(size) * (n)]\n"


@pytest.mark.parametrize(
    ("file", "definition"),
    [
        ("main.c", "struct T it[960 / sizeof(struct T)];"),
        ("main.c", "struct T it[FROM_HEADER];"),
        ("main.c", "#define FIT(type) (960 / sizeof(type))\nstruct T it[FIT(struct T)];"),
        ("main.c", "enum { ONE, N = 960 / SIZE };\nstruct T\n  it[N];"),
        ("main.c", "typedef struct T page[960 / SIZE];\npage it;"),
        ("main.c", "struct { struct T all[960 / SIZE]; }\nit;"),
        ("main.c", "struct { struct T all[4]; char rest[960 - 4 * SIZE]; }\nit;"),
        ("main.c", "enum { N = 960 / SIZE };\nchar it[N * sizeof(struct T)];"),
        ("main.cpp", "constexpr int n = 960 / sizeof(T);\nT it[n];"),
        ("main.cpp", "template <int N> struct A { T all[N]; };\nA<960 / sizeof(T)> it;"),
        ("main.cpp", "template <class E> struct A { E all[960 / sizeof(E)]; };\nA<T> it;"),
        (
            "main.c",
            f"{SLAB}K_MEM_SLAB_DEFINE(it, sizeof(struct T), 960 / SIZE, 8);\n"
            "#define it _k_mem_slab_buf_it\nstruct T *volatile one;",
        ),
    ],
)
def test_no_saving_where_the_count_comes_from_the_size(tmp_path, file, definition):
    header = "#define SIZE sizeof(struct T)\n#define FROM_HEADER (960 / SIZE)\n"
    text = f'#include "sizes.h"\nstruct T {{ MEMBERS }};\n{definition}\n{MAIN}'
    before, after = (
        build_with("gcc", tmp_path / n, {"sizes.h": header, file: text.replace("MEMBERS", members)})
        for n, members in (("before", LOOSE), ("after", TIGHT))
    )
    advice, match = advice_and_match(before)

    assert after.table["RAM"] == before.table["RAM"]
    assert advice == [] and match.repacked_size in (None, match.size)


@pytest.mark.parametrize("toolchain", ["gcc", "clang"])
@pytest.mark.parametrize(
    "base", ["struct B { %s };", "class B { %s };", "struct B { %s virtual void f() {} };"]
)
@pytest.mark.parametrize("own", ["char x; short y; int z;", "long long x;", "int x;"])
def test_a_derived_class_can_use_the_end_of_its_base(tmp_path, toolchain, base, own):
    declared = {"a": "char a;", "t": "long long t;", "b": "char b;", "u": "int u;", "c": "char c;"}

    def build(name, order):
        members = "".join(declared[member] for member in order)
        source = f"{base % members}\nstruct D : B {{ {own} }};\nD it[100];\n{MAIN}"
        return build_with(toolchain, tmp_path / name, {"main.cpp": source})

    before = build("before", declared)
    advice, _ = advice_and_match(before)
    (of_base,) = (match for match in show(before.elf, "B").matches if match.kind == "type")
    after = build("after", of_base.order)

    claimed = sum(one.saves["RAM"] for one in advice if one.name == "B")
    assert claimed == size_of(before) - size_of(after)
