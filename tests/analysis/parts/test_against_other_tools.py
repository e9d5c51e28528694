"""Layouts against GDB, and inlined bytes against addr2line."""

import pytest

from tests.support.needs import tool
from tests.support.part_oracles import compare_inlining, compare_layouts
from tests.support.toolchains import TOO_SMALL, TOOLCHAINS, analysis_of, build_with
from west_memreport.pipeline.show import show

HEADER = """
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;
extern volatile int port;
#define INLINE static inline __attribute__((always_inline))
INLINE int clamp(int v, int limit) { return v > limit ? limit + port : v < -limit ? port - limit : v; }
INLINE int blend(int a, int b) {
    int sum = 0;
    for (int i = 0; i < b; i++) sum += clamp(a * i, port) + port;
    return clamp(sum, 1000);
}
struct flags { u8 ready : 1; u32 code : 20; u16 mode : 9; u8 last; long long wide : 40; };
struct __attribute__((packed)) wire { u8 kind; u32 length; u16 bits : 3, more : 11; };
typedef struct { u8 tag; union { u32 word; u8 bytes[7]; struct { u16 low, high; }; }; } variant;
struct outer {
    u8 first; struct flags flags[2][3]; struct wire wire; variant value;
    _Alignas(32) u8 aligned; void (*call)(void); enum { A, B } choice; u8 rest[];
};
"""
SOURCES = {
    "types.h": HEADER.replace("_Alignas(32)", "__attribute__((aligned(32)))"),
    "main.c": """#include "types.h"
volatile int port;
struct outer outer; const struct wire wires[3] = {{1, 2}, {3, 4}}; variant variants[4] = {{1}};
void *volatile seen;
int other(int), classes(int);
int main(void) {
    static struct flags kept[2];
    seen = &outer, seen = (void *)wires, seen = variants, seen = kept;
    return blend(port, 3) + blend(port, port) + other(port) + classes(port);
}""",
    "other.c": """#include "types.h"
static variant second[2];
extern void *volatile seen;
int unused(int n) { return blend(n, n) * blend(n, 7); }
static int once(int n) { return n * port + clamp(n, port); }
int other(int n) { seen = second; return once(n) + blend(n, 9); }""",
    "classes.cpp": """extern "C" { extern volatile int port; extern void *volatile seen; }
namespace dsp {
struct Empty {};
struct Base { int id; char small; virtual int run(int n) { return n + id; } };
struct Mixin { short gain; };
struct Filter : Empty, Base, Mixin { char state; long long sum; static int shared; int run(int n) override { return n * state; } };
template <typename T, int N> struct Ring { T items[N]; char head;
    __attribute__((always_inline)) T next() { head = (head + port) % N; return items[int(head)] + port; } };
Filter filter; Ring<short, 5> shorts; Ring<int, 3> ints;
}
extern "C" int classes(int n) { seen = &dsp::filter; seen = &dsp::shorts; seen = &dsp::ints; return dsp::shorts.next() + dsp::ints.next() * n; }""",
}
VARIABLES = {"outer", "wires", "variants", "second", "dsp::filter", "dsp::shorts", "dsp::ints"}


@pytest.mark.parametrize("lto", [(), ("-flto",)], ids=["plain", "lto"])
@pytest.mark.parametrize("dwarf", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("toolchain", ["gcc", "clang", "riscv"])
def test_every_layout_and_every_inlined_byte_agrees(tmp_path, toolchain, dwarf, lto):
    firmware = build_with(toolchain, tmp_path, SOURCES, dwarf, *lto)
    analysis = analysis_of(firmware)

    layouts = compare_layouts(analysis, firmware.elf)
    assert layouts.different == []
    assert {name.partition(".")[0] for name in layouts.same} >= VARIABLES
    # binutils 2.40 does not follow GCC's link-time units to the names of their functions.
    addr2line = "llvm-addr2line" if lto else TOOLCHAINS[toolchain].addr2line
    inlining = compare_inlining(analysis, firmware.elf, tool(addr2line))
    assert inlining.different == [] and "main" in inlining.same
    (blend,) = show(firmware.elf, "blend").matches
    assert len(blend.copies) == 3 and [one.function for one in blend.inlined] == ["clamp"]


@pytest.mark.parametrize("dwarf", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("toolchain", ["gcc", "clang", "riscv"])
def test_after_a_failed_link_the_objects_give_the_same_parts(tmp_path, toolchain, dwarf):
    flags = (dwarf, *["-mno-relax"] * (toolchain == "riscv"))
    linked = build_with(toolchain, tmp_path / "linked", SOURCES, *flags)
    failed = build_with(toolchain, tmp_path / "failed", SOURCES, *flags, script=TOO_SMALL)
    assert not failed.elf.exists()

    for name in ("main", "other", "blend", "outer", "variant", "dsp::filter", "next"):
        ours, theirs = (
            [
                (m.name, m.source, m.size, m.members, m.inlined, m.lines, m.frame, m.holders)
                for m in show(path, name).matches
            ]
            for path in (failed.map, linked.elf)
        )
        assert ours == theirs


def test_parts_add_up_where_a_failed_link_shortened_the_code(tmp_path):
    failed = build_with("riscv", tmp_path, SOURCES, script=TOO_SMALL)
    (main,) = show(failed.map, "main").matches

    assert main.lines[-1].size < 0 and "shortened" in main.notes[-1]
    assert sum(line.size for line in main.lines) == main.size
    assert main.own + sum(one.own for one in main.inlined) == main.size
