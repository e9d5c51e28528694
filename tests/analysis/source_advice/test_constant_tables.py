"""A table is called constant only if nothing can write to it."""

import re

import pytest

from tests.support.toolchains import TOO_SMALL, analysis_of, build_with

HELPERS = """
#define KEPT __attribute__((noinline))
extern volatile int i;
struct request { int length; int *data; };
extern int *volatile saved; extern void (*volatile hook)(int *);
void fill(int *), pass_on(int *), submit(struct request *), sixth(int, int, int, int, int, int *);
void ninth(int, int, int, int, int, int, int, int, int *), tick(void), listed(int, ...);
int total(const int *, int), *step(int *), printk(const char *, ...);
void *memcpy(void *, const void *, __SIZE_TYPE__), *memset(void *, int, __SIZE_TYPE__);
"""
LIBRARY = """#include "helpers.h"
volatile int i; int *volatile saved; void (*volatile hook)(int *);
KEPT void fill(int *p) { p[i] = 1; }
KEPT void pass_on(int *p) { tick(); fill(p + 2); }
KEPT void submit(struct request *r) { r->data[r->length] = 0; }
KEPT void sixth(int a, int b, int c, int d, int e, int *p) { p[a] = b + c + d + e; }
KEPT void ninth(int a, int b, int c, int d, int e, int f, int g, int h, int *p) { p[a] = h; }
KEPT void listed(int n, ...) { __builtin_va_list l; __builtin_va_start(l, n); *__builtin_va_arg(l, int *) = n; }
KEPT void tick(void) { i++; }
KEPT int total(const int *p, int n) { int sum = 0; while (n--) sum += *p++; return sum; }
KEPT int *step(int *p) { return p + i; }
KEPT int printk(const char *format, ...) { return *format; }
KEPT void *memcpy(void *to, const void *from, __SIZE_TYPE__ n) { while (n--) ((volatile char *)to)[n] = ((char *)from)[n]; return to; }
KEPT void *memset(void *to, int c, __SIZE_TYPE__ n) { while (n--) ((volatile char *)to)[n] = c; return to; }
"""
# Each is the body of a function, after any definitions and a `//`. `T` is its table.
READ_ONLY = {
    "indexed": "return T[i];",
    "summed": "int sum = 0; for (int *p = T; p < T + 32; p++) { sum += *p; tick(); } return sum;",
    "passed": "return total(T, i);",
    "printed": 'printk("%d", T[i]); return 0;',
    "copied": "int own[32]; memcpy(own, T, i); return own[i];",
    "returned": "KEPT int *T_at(int n) { return &T[n]; } // return *T_at(i);",
    "stepped": "return *step(T);",
}
WRITTEN = {
    "direct": "T[3] = i; return 0;",
    "byte": "((char *)T)[i] = 0; return 0;",
    "rarely": "if (i == 77) T[i]++; return 0;",
    "walked": "for (int *p = T; p < T + i; p++) { tick(); *p = i; } return 0;",
    "callee": "fill(T); return 0;",
    "deeper": "pass_on(T); return 0;",
    "either": "int own[4]; fill(i ? own : T); return 0;",
    "by_result": "*step(T) = 1; return 0;",
    "by_getter": "KEPT int *T_at(int n) { return &T[n]; } // *T_at(i) = 2; return 0;",
    "getter_hook": "int *T_at(void) { return T; } int *(*volatile T_get)(void) = T_at; // *T_get() = 2; return 0;",
    "cast_away": "KEPT void T_set(const int *p) { *(int *)p = i; } // T_set(T); return 0;",
    "global": "saved = T; return 0;",
    "in_data": "int *volatile T_pointer = T; // *T_pointer = 1; return 0;",
    "in_constant": "const struct request T_config = {1, T}; // submit((void *)&T_config); return 0;",
    "on_stack": "struct request r = {i, T}; submit(&r); return 0;",
    "local_array": "int *volatile all[2] = {T, saved}; *all[i] = 1; return 0;",
    "stack_argument": "sixth(1, 2, 3, 4, 5, T); return 0;",
    "ninth_argument": "ninth(1, 2, 3, 4, 5, 6, 7, 8, T); return 0;",
    "variadic": "listed(1, T); return 0;",
    "hooked": "hook(T); return 0;",
    "dma": "*(volatile unsigned *)0x40000510 = (unsigned)T; return 0;",
    "dma_alias": "*(volatile unsigned *)0x40000510 = (unsigned)T | 0x10000000; return 0;",
    "dma_halves": "*(volatile short *)0x40000510 = (unsigned)T >> 16; return 0;",
    "aligned": "*(int *)(((unsigned)T + 15) & ~15u) = 1; return 0;",
    "cleared": "memset(T, 0, i); return 0;",
    "copied_into": "memcpy(T, saved, i); return 0;",
    "switched": "int *p = T; tick(); switch (i) { case 0: tick(); break; case 1: i = 4; break; case 2: i = 9; tick(); break;"
    " case 3: p[i] = 1; break; case 4: i += 7; break; case 5: i *= 3; break; case 6: return p[i]; } return p[1];",
    "across_a_call": "static KEPT int T_same(int n) { return n + 1; } // int n = T[i]; n = T_same(n); T[n] = T_same(n); return 0;",
    "recursive": "KEPT void T_down(int *p, int n) { if (n) { T_down(p + 1, n - 1); tick(); } else *p = 0; } // T_down(T, i); return 0;",
    "assembly": '__asm__ volatile(STORE : : "r"(i), "r"(T) : "memory"); return 0;',
}
STORE = (
    '#ifdef __riscv\n#define STORE "sw %0, 0(%1)"\n#else\n#define STORE "str %0, [%1]"\n#endif\n'
)


def sources():
    values, cases = ", ".join(str(1000 + 7 * n) for n in range(32)), READ_ONLY | WRITTEN
    text = f'#include "helpers.h"\n{STORE}'
    for name, case in cases.items():
        before, _, body = case.rpartition(" // ")
        function = f"int T[32] = {{{values}}}; {before} KEPT int use_T(void) {{ {body} }}\n"
        text += re.sub(r"(?<![A-Z])T(?![A-Z])", name, function)
    main = "".join(f"int use_{name}(void); extern int {name}[];" for name in cases)
    reads = "".join(f"i = use_{name}(); i = {name}[i];" for name in cases)
    return {
        "helpers.h": HELPERS,
        "library.c": LIBRARY,
        "cases.c": text,
        "main.c": f'#include "helpers.h"\n{main}\nint main(void) {{ {reads} return 0; }}',
    }


def constant_tables(firmware):
    return {a.name for a in analysis_of(firmware).source_advice if a.kind == "const"}


@pytest.mark.parametrize("level", ["-O0", "-Os", "-O2"])
@pytest.mark.parametrize("toolchain", ["gcc", "gcc-m0", "clang", "riscv"])
def test_only_tables_that_are_only_read_are_called_constant(tmp_path, toolchain, level):
    found = constant_tables(build_with(toolchain, tmp_path, sources(), level, "-ffreestanding"))

    assert found & WRITTEN.keys() == set()
    assert found >= {"indexed", "summed", "passed", "printed", "copied"}


def test_it_is_settled_after_a_failed_link_too(tmp_path):
    firmware = build_with("gcc", tmp_path, sources(), "-ffreestanding", script=TOO_SMALL)
    assert constant_tables(firmware) == READ_ONLY.keys()


@pytest.mark.parametrize("flag", ["-flto", "-fno-data-sections", "-fPIC"])
def test_where_the_uses_cannot_be_seen_nothing_is_called_constant(tmp_path, flag):
    assert constant_tables(build_with("gcc", tmp_path, sources(), "-ffreestanding", flag)) == set()


@pytest.mark.parametrize(
    ("definition", "reader", "reason"),
    [
        ("volatile int table[32] = {1, 2}", "", "volatile"),
        ("int table[32] = {1, (int)table}", "", "pointer to itself"),
        ('__attribute__((section(".data_fast"))) int table[32] = {1}', "", "section"),
        ("int table[32] = {1, 2}", '__attribute__((section(".ramfunc")))', "runs from RAM"),
    ],
)
def test_a_table_that_is_in_ram_on_purpose_is_left_there(tmp_path, definition, reader, reason):
    source = f"{definition}; volatile int i; {reader} int main(void) {{ return table[i]; }}"
    analysis = analysis_of(build_with("gcc", tmp_path, {"main.c": source}))
    advice, notes = analysis.adviser.on(*analysis.parts.lookup.symbols("table"))

    assert "const" not in {one.kind for one in advice} and reason in notes[0]


VALUES = ", ".join(str(1000 + n) for n in range(20))
TABLE, OBJECT = f"CONST int it[20] = {{{VALUES}}};", f"CONST T it = {{{{{VALUES}}}}};"


@pytest.mark.parametrize("toolchain", ["gcc", "clang"])
@pytest.mark.parametrize(
    ("file", "source", "read", "is_right"),
    [
        ("main.c", f"{TABLE}\nvoid unused(void) {{ it[i] = 3; }}", "it[i]", False),
        ("main.c", f"{TABLE}\nstatic inline void unused(void) {{ ++it[i]; }}", "it[i]", False),
        ("main.c", f"{TABLE}\nvoid unused(void) {{ *(it + i) = 3; }}", "it[i]", False),
        ("main.c", f"{TABLE}\nint unused(void) {{ return it[i] == 3; }}", "it[i]", True),
        ("main.cpp", TABLE, "it[i] + sizeof(it)", True),
        ("main.cpp", f"{TABLE}\nstatic int at(int *p) {{ return p[i]; }}", "at(it)", False),
        ("main.cpp", f"{TABLE}\nstatic int of(int &n) {{ return n; }}", "of(it[i])", False),
        (
            "main.cpp",
            f"struct T {{ int v[20]; int at() {{ return v[i]; }} }};\n{OBJECT}",
            "it.at()",
            False,
        ),
        (
            "main.cpp",
            f"struct T {{ int v[20]; int operator[](int n) {{ return v[n]; }} }};\n{OBJECT}",
            "it[i]",
            False,
        ),
        (
            "main.cpp",
            f"struct T {{ int v[20]; int at() const {{ return v[i]; }} }};\n{OBJECT}",
            "it.at()",
            True,
        ),
        ("main.cpp", f"struct T {{ int v[20]; mutable int n; }};\n{OBJECT}", "it.v[i]", False),
    ],
)
def test_const_is_advised_only_if_it_compiles_and_saves(
    tmp_path, toolchain, file, source, read, is_right
):
    text = f"extern volatile int i;\n{source}\nint main(void) {{ return {read}; }}\nvolatile int i;"
    # Otherwise the compiler finds out by itself that nothing writes to it.
    text = text.replace("CONST", "__attribute__((used)) CONST")
    before = build_with(toolchain, tmp_path / "before", {file: text}, "-DCONST=")
    try:
        after = build_with(toolchain, tmp_path / "after", {file: text}, "-DCONST=const")
        saved = before.table["RAM"] - after.table["RAM"]
    except AssertionError as failure:
        assert "error" in str(failure)
        saved = 0

    assert (saved >= 80) == is_right
    assert constant_tables(before) == ({"it"} if is_right else set())


def test_it_needs_no_linker_script_and_names_a_missing_object(tmp_path):
    names = ", ".join(f'"{n}"' for n in range(20))
    sources = {
        "main.c": f"const char *it[20] = {{{names}}};\nint n(void);\nint main(void) {{ return *it[n()]; }}",
        "other.c": "volatile int i; int n(void) { return i; }",
    }
    before = build_with("gcc", tmp_path / "before", sources)
    (tmp_path / "before" / "fw.ld").unlink()
    (advice,) = analysis_of(before).source_advice
    declared = re.search(r"`(.*?)`", advice.how)[1]
    edited = {**sources, "main.c": sources["main.c"].replace("const char *", f"{declared} ")}
    after = build_with("gcc", tmp_path / "after", edited)
    assert advice.saves["RAM"] == before.table["RAM"] - after.table["RAM"] == 80

    (tmp_path / "before" / "other.c.o").unlink()
    analysis = analysis_of(before)
    advice, (note,) = analysis.adviser.on(*analysis.parts.lookup.symbols("it"))
    assert advice == () and "other.c.o cannot be read" in note and "LTO" not in note


def test_no_const_that_cpp_would_hide_from_another_file(tmp_path):
    sources = {
        "table.cpp": TABLE,
        "main.cpp": "extern CONST int it[];\nvolatile int i; int main() { return it[i]; }",
    }
    with pytest.raises(AssertionError, match="undefined reference"):
        build_with("gcc", tmp_path / "after", sources, "-DCONST=const")
    assert constant_tables(build_with("gcc", tmp_path / "before", sources, "-DCONST=")) == set()
