"""The proposed order of a structure's members, against what the compiler makes of it."""

import random
from itertools import permutations

import pytest

from tests.support.firmware import readelf_symbols
from tests.support.toolchains import analysis_of, build_with

PLAIN = (
    "char {}",
    "short {}",
    "int {}",
    "long long {}",
    "void *{}",
    "char {}[3]",
    "short {}[5]",
    "double {}",
)
UNUSUAL = (
    *("unsigned {} : 3", "unsigned {} : 17", "unsigned char {} : 5", "long long {} : 35"),
    *("char {} __attribute__((aligned(16)))", "union {{ int a; char b[5]; }} {}"),
    "struct __attribute__((packed)) {{ char a; int b; }} {}",
)


def program(types, more=""):
    """A variable `NAME` for each `struct NAME_t`, whose members are given."""
    text = "".join(
        f"struct {n}_t {{ {' '.join(f'{m};' for m in ms)} }} {n};\n" for n, ms in types.items()
    )
    uses = "".join(f"seen = (void *)&{name};" for name in types)
    return {"main.c": f"{text}{more}\nvoid *volatile seen; int main(void) {{ {uses} return 0; }}"}


def matches_in(firmware):
    parts = analysis_of(firmware).parts
    return {item.name: parts.match(item) for item in parts.program.symbols}


def random_types(kinds, count, most):
    generator = random.Random(24)
    return {
        f"s{n}": {
            f"m{m}": generator.choice(kinds).format(f"m{m}")
            for m in range(generator.randint(2, most))
        }
        for n in range(count)
    }


@pytest.mark.parametrize(("toolchain", "dwarf"), [("gcc", "4"), ("clang", "5"), ("riscv", "5")])
def test_the_compiler_gives_the_proposed_order_the_proposed_size(tmp_path, toolchain, dwarf):
    types = random_types(PLAIN + UNUSUAL, 150, 10)
    sources = program({name: members.values() for name, members in types.items()})
    found = matches_in(build_with(toolchain, tmp_path / "before", sources, f"-gdwarf-{dwarf}"))
    reordered = {n: [ms[m] for m in found[n].order or ms] for n, ms in types.items()}
    after = readelf_symbols(build_with(toolchain, tmp_path / "after", program(reordered)).elf)

    assert {n: found[n].repacked_size for n in types} == {n: after[n][1] for n in types}
    assert sum(bool(found[name].order) for name in types) > 40
    assert {found[name].order[0] for name in types if found[name].order} == {"m0"}
    for match in (found[name] for name in types):
        assert sum(member.size + member.hole for member in match.members) == match.size


def test_no_order_is_smaller_although_the_first_member_stays(tmp_path):
    types = random_types(PLAIN, 12, 5)
    every = {
        f"{name}_{number}": order
        for name, members in types.items()
        for number, order in enumerate(permutations(members.values()))
    }
    firmware = build_with("gcc", tmp_path, program(every), script=LARGE)
    found, sizes = matches_in(firmware), readelf_symbols(firmware.elf)

    for name in types:
        smallest = min(size for symbol, (_, size) in sizes.items() if symbol.startswith(f"{name}_"))
        assert found[f"{name}_0"].repacked_size == smallest


LARGE = "MEMORY { RAM : ORIGIN = 4K, LENGTH = 1M } ENTRY(main) SECTIONS { .text : { *(.text*) } > RAM .bss : { *(.bss*) } > RAM }"
LOOSE = ["char a", "long long b", "char c", "int d", "char e"]


@pytest.mark.parametrize(
    ("members", "more", "reason"),
    [
        (LOOSE, "union view { struct it_t it; char raw[32]; }; union view *view;", "a union"),
        (
            LOOSE,
            "int f(int n) { volatile union { struct it_t s; int w[8]; } u; u.w[n] = 1; return u.s.a; }",
            "a union",
        ),
        (
            LOOSE,
            "struct __attribute__((packed)) frame { char k; struct it_t it; } *frame;",
            "packed",
        ),
        (["char a", "int : 32", *LOOSE[1:], "int : 32", "int : 32", "char f"], "", "usual rules"),
        ([*LOOSE[:2], "char mark[0]", *LOOSE[2:]], "", "marks a place"),
        ([*LOOSE, "char reserved[2]"], "", "reserved"),
        ([f"volatile {member}" for member in LOOSE], "", "registers"),
    ],
)
def test_no_order_is_proposed_where_the_layout_may_matter(tmp_path, members, more, reason):
    analysis = analysis_of(build_with("gcc", tmp_path, program({"it": members}, more)))
    (item,) = analysis.parts.lookup.symbols("it")
    match = analysis.parts.match(item)

    assert (match.order, match.repacked_size, analysis.source_advice) == ((), None, ())
    assert reason in match.notes[0]


@pytest.mark.parametrize("flexible", ["int data[]", "int data[0]", "int data[1]"])
def test_a_flexible_member_stays_last(tmp_path, flexible):
    order = matches_in(build_with("gcc", tmp_path, program({"it": [*LOOSE, flexible]})))["it"].order
    assert (order[0], order[-1]) == ("a", "data")


def test_bases_stay_first_and_a_library_type_is_left_alone(tmp_path):
    members = "char a; long long b; char c; long long d; char e;"
    source = """#include "../library/loose.h"
struct Base { int id; virtual int run() { return id; } };
struct Derived : Base { %s } derived;
loose theirs[10];
void *volatile seen; int main() { seen = &derived; seen = theirs; }"""
    library = {"../library/loose.h": f"struct loose {{ {members} }};"}
    found = matches_in(build_with("gcc", tmp_path / "a", {"main.cpp": source % members, **library}))
    declared = {member[-1]: member for member in members.split(";")[:-1]}
    reordered = "".join(f"{declared[name]};" for name in found["derived"].order)
    after = build_with("gcc", tmp_path / "b", {"main.cpp": source % reordered, **library})

    assert (
        found["derived"].size
        > found["derived"].repacked_size
        == readelf_symbols(after.elf)["derived"][1]
    )
    assert (found["theirs"].padding, found["theirs"].repacked_size) == (210, None)
