"""The graph against real linkers: what they keep, and what a second link without a part saves."""

import random
import re

import pytest

from tests.support.firmware import ARM, PER_SYMBOL, SCRIPT, build, lld, write_files
from tests.support.needs import run, tool
from west_memreport import analyze
from west_memreport.base.settings import Settings
from west_memreport.builds.layout import find_images
from west_memreport.ledger.ledger import build_ledger
from west_memreport.ledger.link import load_link
from west_memreport.ledger.references.image_graph import ImageGraph
from west_memreport.ledger.references.retention import retained_by_each, size_of
from west_memreport.records.options import ROOT, UNKNOWN

KEEPING = (
    SCRIPT.replace(
        ".rodata :",
        """.hooks : { KEEP(*(SORT(.hook.?_*))) KEEP(*extra.c.o(.table))
                      KEEP(*(EXCLUDE_FILE(*extra.c.o) .list)) *(.table .list .hook.*) } > FLASH
        .rodata :""",
    )
    + "PROVIDE(reset = default_reset); EXTERN(wanted_by_script)"
)
TRICKY = {
    "main.c": """
        #define IN(name) __attribute__((section(name), used))
        extern void reset(void), handler(void), absent(void) __attribute__((weak));
        extern int tentative;
        volatile int sink;
        void by_hook(void) { sink = 1; }
        void by_other_hook(void) { sink = 2; }
        void by_table_in_main(void) { sink = 3; }
        void by_list_in_main(void) { sink = 4; }
        void by_weak_handler(void) { sink = 5; }
        __attribute__((weak)) void handler(void) { by_weak_handler(); }
        IN(".hook.1_a") void (*const a)(void) = by_hook;
        IN(".hook.10_b") void (*const b)(void) = by_other_hook;
        IN(".table") void (*const c)(void) = by_table_in_main;
        IN(".list") void (*const d)(void) = by_list_in_main;
        int main(void) { reset(); handler(); if (absent) absent(); return tentative; }
    """,
    "extra.c": """
        #define IN(name) __attribute__((section(name), used))
        extern volatile int sink;
        int tentative;
        void default_reset(void) { sink = 6; }
        void wanted_by_script(void) { sink = 7; }
        void by_table_in_extra(void) { sink = 8; }
        void by_list_in_extra(void) { sink = 9; }
        void handler(void) { sink = 10; }
        void never_called(void) { handler(); }
        IN(".table") void (*const e)(void) = by_table_in_extra;
        IN(".list") void (*const f)(void) = by_list_in_extra;
    """,
}
LINKERS = pytest.mark.parametrize("use_lld", [False, True], ids=["ld", "lld"])


def graph_of(path):
    link = load_link(find_images(path)[0])
    return ImageGraph(build_ledger(link), link)


def assert_equals_the_linker(linked):
    graph = linked.graph
    assert [(n.name, n.object) for n in (*graph.unexplained, *graph.surplus, *graph.opaque)] == []
    assert not list(linked.notices())


def functions_reached(linked):
    found = (re.fullmatch(r"\.text\.(?:startup\.)?(\w+)", n.name) for n in linked.graph.nodes)
    return {match[1] for match in found if match}


def functions_linked(elf):
    return set(
        re.findall(r"[1-9]\d* FUNC .* (\w+)$", run(tool("readelf"), "-sW", elf).stdout, re.M)
    )


@LINKERS
def test_roots_aliases_and_weak_symbols_resolve_as_in_the_linker(tmp_path, use_lld):
    flags = ("-fcommon", "-fno-inline")
    firmware = build(tmp_path, TRICKY, script=KEEPING, flags=flags, use_lld=use_lld)
    linked = graph_of(firmware.elf)
    assert_equals_the_linker(linked)
    assert functions_reached(linked) == functions_linked(firmware.elf) - {"reset"}
    assert "by_table_in_extra" in functions_reached(linked)
    assert not {"by_weak_handler", "by_table_in_main", "by_other_hook"} & functions_reached(linked)


def cmake_build(folder, sources, link_options, compile_options=(), libraries=""):
    """With CMake, the link command is known too."""
    names = " ".join(name for name in sources if not name.startswith("lib/"))
    lists = f"""
        cmake_minimum_required(VERSION 3.20)
        project(fw C CXX)
        add_compile_options(-g -O1 -fno-inline {" ".join((*PER_SYMBOL, *compile_options))})
        add_executable(fw {names})
        set_target_properties(fw PROPERTIES SUFFIX .elf)
        target_link_options(fw PRIVATE -Wl,-Map=fw.map {link_options})
        {libraries}
    """
    write_files(folder, {**sources, "CMakeLists.txt": lists, "fw.ld": SCRIPT})
    run(tool("cmake"), "-GNinja", "-Bb", "-DCMAKE_EXPORT_COMPILE_COMMANDS=1", cwd=folder)
    run(tool("ninja"), "-Cb", cwd=folder)
    return folder / "b" / "fw.elf"


def test_the_link_command_s_roots_wraps_and_like_named_archive_members_count(tmp_path):
    sources = {
        "main.c": """
            int one(void), two(void), __real_one(void);
            int __wrap_one(void) { return __real_one() + 1; }
            int forced(void) { return 3; }
            int unused(void) { return 4; }
            int start(void) { return one() + two(); }
            int main(void) { return unused(); }
        """,
        "lib/a/part.c": "static int inner(void) { return 1; } int one(void) { return inner(); }",
        "lib/b/part.c": "static int inner(void) { return 2; } int two(void) { return inner(); }",
    }
    flags = "-nostdlib -static -T${CMAKE_SOURCE_DIR}/fw.ld -Wl,--gc-sections,--build-id=none"
    elf = cmake_build(
        tmp_path,
        sources,
        flags + " -Wl,-u,forced,--wrap=one,--entry=start",
        ["-fno-asynchronous-unwind-tables", "-O0"],
        "add_library(parts lib/a/part.c lib/b/part.c)\ntarget_link_libraries(fw parts)",
    )
    linked = graph_of(elf)
    assert_equals_the_linker(linked)
    assert functions_reached(linked) == functions_linked(elf)
    assert functions_linked(elf) == {"start", "forced", "__wrap_one", "one", "two", "inner"}


CPP = """
    volatile int sink;
    struct Guard { ~Guard() { sink = 1; } };
    struct Base { virtual int get() { return sink; } };
    template <int N> int twice() { return 2 * N * sink; }
    void may_throw();
    extern "C" void __gxx_personality_v0() {}
    extern "C" void _Unwind_Resume() {}
    extern "C" void __cxa_end_cleanup() {}
    extern "C" void __aeabi_unwind_cpp_pr0() {}
    extern "C" void __aeabi_unwind_cpp_pr1() {}
    int dead() { Guard g; may_throw(); return twice<5>(); }
    Base *volatile base;
    int main() { Guard g; Base b; base = &b; may_throw(); return twice<3>() + base->get(); }
"""
OTHER_CPP = """
    extern volatile int sink;
    template <int N> int twice() { return 2 * N * sink; }
    void may_throw() { sink = twice<3>(); }
"""


@pytest.mark.parametrize(
    "compiler",
    [
        ("arm-none-eabi-g++", *ARM),
        ("riscv64-unknown-elf-g++", "-mcmodel=medany"),
        ("g++", "-fno-pie", "-no-pie", "-static", "-fno-stack-protector"),
    ],
    ids=lambda compiler: compiler[0],
)
def test_exception_tables_and_templates_follow_their_functions(tmp_path, compiler):
    script = SCRIPT.replace(
        ".ARM.extab :",
        ".eh_frame : { KEEP(*(.eh_frame)) *(.gcc_except_table*) } > FLASH .ARM.extab :",
    )
    write_files(tmp_path, {"a.cpp": CPP, "b.cpp": OTHER_CPP, "fw.ld": script})
    command = (tool(compiler[0]), *compiler[1:], *PER_SYMBOL, "-O0", "-g", "-fno-rtti")
    run(*command, "-c", "a.cpp", "b.cpp", cwd=tmp_path)
    options = "-Wl,-Tfw.ld,-Map=fw.map,--gc-sections,--build-id=none"
    run(*command, "-nostdlib", options, "a.o", "b.o", "-o", "fw.elf", cwd=tmp_path)
    linked = graph_of(tmp_path / "fw.elf")
    assert_equals_the_linker(linked)
    assert "__gxx_personality_v0" in functions_reached(linked)
    assert "_Z4deadv" not in functions_reached(linked)


def random_program(seed, files=5, functions=8):
    """Files that call each other at random and share some literals. Each has a kept hook."""
    choose = random.Random(seed)
    names = [f"f{file}_{number}" for file in range(files) for number in range(functions)]
    head = "".join(f"void {name}(void);" for name in names) + "extern const char *volatile out;\n"

    def body(callees):
        calls = "".join(
            f"{name}();" for name in choose.sample(callees, choose.choice((0, 1, 1, 2)))
        )
        return f'{{ {calls} out = "literal {choose.randrange(12):02} of twelve"; }}\n'

    sources = {"main.c": head + "const char *volatile out; int main(void) { f0_0(); return 0; }"}
    for file in range(files):
        own = names[file * functions :][:functions]
        sources[f"lib{file}.c"] = head + "".join(f"void {n}(void) {body(names)}" for n in own)
        calls = "".join(f"{name}();" for name in choose.sample(names, 2))
        sources[f"feature{file}.c"] = (
            f'{head} static void run(void) {{ {calls} out = "literal 0{file} of twelve"; }}'
            '__attribute__((section(".hook.1_x"), used)) static void (*const hook)(void) = run;'
        )
    return sources


@LINKERS
@pytest.mark.parametrize("seed", range(3))
def test_what_a_file_retains_is_what_linking_without_it_saves(tmp_path, seed, use_lld):
    sources = random_program(seed)
    flags = ("-fno-inline", "-falign-functions=4")
    firmware = build(tmp_path, sources, script=KEEPING, flags=flags, use_lld=use_lld)
    linked = graph_of(firmware.elf)
    assert_equals_the_linker(linked)
    linker = lld() if use_lld else tool("arm-none-eabi-ld")
    for feature in (name for name in sources if name.startswith("feature")):
        objects = [f"{name}.o" for name in sources if name != feature]
        options = ("-Tfw.ld", "--gc-sections", "--print-memory-usage", "-o", "less.elf")
        done = run(linker, *options, *objects, cwd=tmp_path)
        saved = firmware.table["FLASH"] - type(firmware)(tmp_path, done.stdout).table["FLASH"]
        nodes = [node for node in linked.graph.nodes if node.object == f"{feature}.o"]
        # What follows the removed bytes may be aligned differently.
        assert size_of(linked.collector.leaving_with(set(nodes)))["FLASH"] == pytest.approx(
            saved, abs=3
        )
    for node, sizes in retained_by_each(linked.graph).items():
        assert sizes == size_of(linked.collector.leaving_with({node}))


def test_a_report_s_references_lead_each_item_to_a_root(tmp_path):
    firmware = build(tmp_path, TRICKY, script=KEEPING, flags=("-fno-inline",))
    assert analyze(firmware.elf).images[0].references is None
    (image,) = analyze(firmware.elf, Settings(references=True)).images
    references = image.references
    at = {item.name: index for index, item in enumerate(image.items)}
    assert references.complete
    assert references.parent[at["handler"]] == at["main"]
    assert references.referrers[at["by_hook"]] == (at["a"],)
    assert references.roots["entry point"] == (at["main"],)
    assert at["a"] in references.roots["KEEP in section .hooks"]
    assert references.retained[at["a"]] >= 4 + image.items[at["by_hook"]].size
    for index, item in enumerate(image.items):
        while index >= 0:
            index = references.parent[index]
        assert index == (UNKNOWN if item.kind == "padding" else ROOT)


def test_without_garbage_collection_everything_is_kept_and_nothing_is_in_doubt(tmp_path):
    firmware = build(tmp_path, TRICKY, script=KEEPING, link=("--no-gc-sections",))
    linked = graph_of(firmware.elf)
    assert_equals_the_linker(linked)
    assert "never_called" in functions_reached(linked)
