"""Estimates against rebuilds, on a small program of our own that is configured with Kconfig.

Its macros have the names of Zephyr's, and that is all: test_zephyr.py has a real build.
"""

import re
from typing import ClassVar

import pytest

from tests.support.kconfig_program import KconfigProgram, estimate, settings_of
from tests.support.needs import run, tool
from west_memreport.analysis.options.costs import option_costs
from west_memreport.analysis.options.own import charge_files
from west_memreport.analysis.options.source_options import SourceOptions
from west_memreport.analysis.options.why import Inquiry
from west_memreport.records.options import ImageOptions, Options
from west_memreport.records.why import Why
from west_memreport.render.options import render_options, render_why

SWITCHES = "IFDEF BRANCH EARLY INLINED TRACE TABLE FILE ASSERT ASSERT_VERBOSE LOG STATS PASTED BIG"
NUMBERS = {"ASSERT_LEVEL": 2, "LOG_MAX_LEVEL": 4, "APP_LOG_LEVEL": 3, "SLOTS": 40, "CPUS": 1}
NUMBERS |= {"NAME_LENGTH": 64}
KCONFIG = "".join(f'config {n}\n\tbool "{n}"\n\tdefault y\n' for n in SWITCHES.split())
KCONFIG += "".join(f'config {n}\n\tint "{n}"\n\tdefault {v}\n' for n, v in NUMBERS.items())
KCONFIG += """
config SMALL
\tbool "Small"
config FOLLOWER
\tbool "Follower"
\tdefault y if !SMALL
config LTO
\tbool "LTO"
config HELD
\tbool "Held"
config HOLDER
\tdef_bool y
\tselect HELD
"""


def sentence(topic):
    return f'"{topic}: {"a long sentence that takes room in flash, " * 6}and ends with {topic}"'


HEADER = """
#ifndef APP_H
#define APP_H
#define _X1 _Y,
#define IS_ENABLED(c) IS_1(c)
#define IS_1(c) IS_2(_X##c)
#define IS_2(x) IS_3(x 1, 0)
#define IS_3(a, v, ...) v
void say(const char *, ...);
void assert_print(const char *, ...);
extern volatile int port;
#ifdef CONFIG_ASSERT_VERBOSE
#define PRINT(...) assert_print(__VA_ARGS__)
#else
#define PRINT(...)
#endif
#ifdef CONFIG_ASSERT
#define __ASSERT(t, m) do { if (!(t)) { PRINT("ASSERTION FAIL [%s]", #t); PRINT("\\t" m "\\n"); say(0); } } while (0)
#else
#define __ASSERT(t, m)
#endif
#define LOG_MODULE_REGISTER(name, level) enum { own_level = level }
#define AT(n, ...) do { if (IS_ENABLED(CONFIG_LOG) && n <= own_level && n <= CONFIG_LOG_MAX_LEVEL) say(__VA_ARGS__); } while (0)
#define LOG_ERR(...) AT(1, __VA_ARGS__)
#define LOG_WRN(...) AT(2, __VA_ARGS__)
#define LOG_INF(...) AT(3, __VA_ARGS__)
#define APP_WARN(text) LOG_WRN(text)
#if defined(CONFIG_TRACE)
#define TRACE(text) say(text, port)
#else
#define TRACE(text) do { } while (0)
#endif
#define REPEATS (4 + IS_ENABLED(CONFIG_PASTED))
static inline __attribute__((always_inline)) void poke(void)
{
    POKES
}
struct link {
    int state;
    char name[CONFIG_NAME_LENGTH];
#ifdef CONFIG_STATS
    int counts[100];
#endif
    int last;
};
#endif
""".replace("POKES", "".join(f"port = port * {n} + {n};" for n in range(3, 30)))
MAIN = f"""
#include "app.h"
LOG_MODULE_REGISTER(app, CONFIG_APP_LOG_LEVEL);
int from_file(void), variant(void);
int slots[CONFIG_SLOTS];
int per_cpu[CONFIG_CPUS][64];
struct link links[3];
__attribute__((noinline)) static int only_for_branch(void) {{ say({sentence("branch")}); return port; }}
__attribute__((noinline)) static void early(void)
{{
    if (!IS_ENABLED(CONFIG_EARLY) || port == 7) {{
        return;
    }}
    say({sentence("early")}, port);
}}
static void first(void) {{ port = 1; }}
__attribute__((unused)) static void second(void) {{ say({sentence("second")}); }}
const struct {{ const char *help; void (*run)(void); }} table[] = {{
    {{"the first command", first}},
#ifdef CONFIG_TABLE
    {{{sentence("table")}, second}},
#endif
}};
int main(void)
{{
    say({sentence("shared")}); /* #ifdef CONFIG_FILE in a comment */
#ifdef CONFIG_IFDEF
    say({sentence("ifdef")}, port);
    say({sentence("shared")}, port);
#endif
#if CONFIG_FOLLOWER
    say({sentence("follower")}, port);
#endif
    if (IS_ENABLED(CONFIG_BRANCH) &&
        port > 3) {{
        port = only_for_branch();
    }}
    early();
    poke();
    if (IS_ENABLED(CONFIG_INLINED)) {{
        poke();
    }}
    TRACE({sentence("trace")});
    __ASSERT(port != 11,
             {sentence("assert")});
    LOG_ERR({sentence("error")});
    APP_WARN({sentence("warning")});
    if (port) LOG_INF({sentence("information")}, port);
#ifdef CONFIG_FILE
    from_file();
#endif
    table[port].run();
    say(table[port].help, links, slots, per_cpu, REPEATS);
    return variant();
}}
"""
SOURCES = {
    "main.c": MAIN,
    "say.c": "volatile int port;\nvoid say(const char *s, ...) { port = *s; }\n"
    "void assert_print(const char *s, ...) { port = s[1]; }\n",
    "file.c": f'#include "app.h"\nint from_file(void) {{ say({sentence("file")}); return port; }}\n',
    "big.c": "const char big[300] = {1};\nint variant(void) { return *(volatile char *)big; }\n",
    "other.c": f"extern volatile int port;\nint variant(void) {{ {'port++; ' * 30} return 0; }}\n",
}
CMAKE = """
target_sources(app PRIVATE main.c say.c)
target_sources_ifdef(CONFIG_FILE app PRIVATE file.c)
if(CONFIG_BIG)
  target_sources(app PRIVATE big.c)
else()
  target_sources(app PRIVATE other.c)
endif()
"""


class Program(KconfigProgram):
    files: ClassVar = {**SOURCES, "app.h": HEADER, "CMakeLists.txt": CMAKE, "Kconfig": KCONFIG}

    def compiled(self, settings):
        names = ["main.c", "say.c", "other.c" if settings.get("BIG") == "n" else "big.c"]
        return names + ["file.c"] * (settings.get("FILE") != "n")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    made = {}

    def program(toolchain="gcc"):
        if toolchain not in made:
            made[toolchain] = Program(tmp_path_factory.mktemp(toolchain), toolchain)
        return made[toolchain]

    return program


LEVERS = (
    *(f"{name}=n" for name in SWITCHES.split()[:11]),
    *("SMALL=y", "APP_LOG_LEVEL=2", "APP_LOG_LEVEL=1", "LOG_MAX_LEVEL=0", "SLOTS=10"),
    *(
        "NAME_LENGTH=16",
        "STATS=n NAME_LENGTH=32",
        "LOG=n APP_LOG_LEVEL=1 ASSERT=n ASSERT_VERBOSE=n",
    ),
)
EVERYTHING = "IFDEF=n BRANCH=n EARLY=n TRACE=n TABLE=n LOG=n ASSERT=n STATS=n"


@pytest.mark.parametrize(
    ("toolchain", "lever"),
    [
        *(("gcc", lever) for lever in LEVERS),
        *(
            (toolchain, lever)
            for toolchain in ("clang", "riscv")
            for lever in ("INLINED=n", EVERYTHING)
        ),
    ],
)
def test_an_estimate_is_near_what_a_rebuild_saves(programs, tmp_path, toolchain, lever):
    before, after = programs(toolchain), Program(tmp_path, toolchain, **settings_of(lever))
    real = {region: used - after.table[region] for region, used in before.table.items()}
    assert sum(real.values()) > 100
    off = 0.2 if toolchain == "riscv" else 0.1  # Its linker shortens some code more than other.
    saves = estimate(before, lever).saves
    assert {region: saves.get(region, 0) for region in real} == pytest.approx(real, rel=off, abs=8)


def test_a_failed_link_gives_the_same_estimates(programs, tmp_path):
    failed = Program(tmp_path, flash="1K")
    assert failed.failed
    for lever in (EVERYTHING, "INLINED=n", "FILE=n", "SLOTS=10"):
        assert estimate(failed, lever).saves == estimate(programs(), lever).saves


def test_sources_with_windows_line_ends_give_the_same_estimates(programs, tmp_path):
    saved = Program(tmp_path, newline="\r\n")
    assert estimate(saved, EVERYTHING).saves == estimate(programs(), EVERYTHING).saves


@pytest.mark.parametrize(
    ("lever", "reason"),
    [
        ("LTO=y", "changes how the program is compiled"),
        ("PASTED=n", "app.h uses CONFIG_PASTED in a way that is not followed"),
        ("BIG=n", "other code would take its place, as in app/other.c"),
        ("HELD=n", "Kconfig would not take CONFIG_HELD"),
    ],
)
def test_a_cost_that_cannot_be_seen_is_unknown(programs, lever, reason):
    found = estimate(programs(), lever)
    assert found.saves is None and reason in found.how


def test_without_line_tables_a_cost_inside_a_file_is_unknown(tmp_path):
    program = Program(tmp_path, flags=["-g0"])
    for lever in ("BRANCH=n", "LOG=n", "TRACE=n", "ASSERT=n", "APP_LOG_LEVEL=1"):
        assert estimate(program, lever).saves is None, lever


def test_damaged_debug_information_is_no_error(tmp_path):
    program = Program(tmp_path)
    path = program.build / "main.c.o"
    (tmp_path / "noise").write_bytes(bytes(range(256)) * 4)
    for section in (".debug_line", ".debug_info"):
        run(
            tool("arm-none-eabi-objcopy"),
            "-R",
            f".rel{section}",
            f"--update-section={section}={tmp_path / 'noise'}",
            path,
        )
        assert estimate(program, "BRANCH=n").saves is None


@pytest.fixture(scope="module")
def answers(programs):
    linked, tree = programs().read()
    owner = charge_files(tree.paths, tree.conditions, tree.config).owner
    costs = {cost.name: cost for cost in option_costs(linked.image, tree, linked)}
    return costs, Inquiry(linked, owner, SourceOptions(linked, tree)).answers


def test_why_and_options_agree_on_every_option(answers):
    costs, why = answers
    assert {f"CONFIG_{name}" for name in SWITCHES.split()} <= costs.keys()
    for name, cost in costs.items():
        (answer,) = why(name)
        assert (answer.retained, answer.rough_because) == (cost.retained, cost.rough_because)
        assert not cost.unknown_because or answer.unknown_because == cost.unknown_because


def test_why_names_the_option_that_a_call_stands_under_and_its_lines(answers):
    _, why = answers
    (answer,) = why("only_for_branch")
    assert (answer.chain[-1].under, answer.option) == ("CONFIG_BRANCH", "CONFIG_BRANCH")
    assert why("second")[0].option == "CONFIG_TABLE"
    (answer,) = why("INLINED")
    first = MAIN[: MAIN.index("CONFIG_INLINED")].count("\n") + 1
    assert [(s.first_line, s.last_line) for s in answer.lines] == [(first, first + 2)]
    assert f"app/main.c:{first}-{first + 2}" in render_why(Why(answers=(answer,)), "text")


def test_options_prints_unknown_and_levels_and_no_count_of_one(answers):
    costs, _ = answers
    assert "CONFIG_SLOTS" in costs and "CONFIG_CPUS" not in costs
    lowered = costs["CONFIG_APP_LOG_LEVEL"].lowered
    assert 0 < lowered["2"]["FLASH"] < lowered["1"]["FLASH"] < lowered["0"]["FLASH"]
    image = ImageOptions("app", ("FLASH",), tuple(costs.values()), {"FLASH": 0})
    text = render_options(Options(images=(image,)), "text", flat=True)
    assert re.search(r"CONFIG_PASTED +0 +unknown", text)
    assert re.search(rf"CONFIG_APP_LOG_LEVEL +3 +FLASH +{lowered['2']['FLASH']} ", text)
