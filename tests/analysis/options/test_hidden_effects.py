"""Options whose effect no line table shows, against rebuilds. The macros only have Zephyr's names."""

import re
from typing import ClassVar

import pytest

from tests.support.firmware import SCRIPT
from tests.support.kconfig_program import KconfigProgram, estimate, settings_of
from west_memreport.analysis.options.costs import option_costs
from west_memreport.records.options import ImageOptions, Options
from west_memreport.render.options import render_options

SWITCHES = (
    "WIDE OPAQUE LONG_NAMES BACKEND HISTORY ROWS DOCUMENTED ESCAPES COLOURS KEYS DEFERRED "
    "ASSERT ASSERT_VERBOSE LOG CRUMB NAMED HANDED ROOMY DEEP NESTED TRACE WORK INTERRUPT LABELS"
)
KCONFIG = "".join(f'config {n}\n\tbool "{n}"\n\tdefault y\n' for n in SWITCHES.split())
KCONFIG += 'config LOG_MAX_LEVEL\n\tint "Level"\n\tdefault 4\n'
KCONFIG += 'config ASSERT_NO_FILE_INFO\n\tbool "No file"\n'
KCONFIG += 'config HEAP_MEM_POOL_SIZE\n\tint "Heap"\n\tdefault 1024\n'


def work(seed, steps=20):
    return "".join(f"port = port * {seed + n} + {n};" for n in range(steps))


def function(name, seed):
    return f"__attribute__((noinline)) void {name}(int n) {{ port = n; {work(seed, 30)} }}\n"


HEADER = """
#include <stdbool.h>
#include <stdint.h>
#define _X1 _Y,
#define IS_ENABLED(c) IS_1(c)
#define IS_1(c) IS_2(_X##c)
#define IS_2(x) IS_3(x 1, 0)
#define IS_3(a, v, ...) v
#define IF_ENABLED(c, code) IF_1(IS_ENABLED(c), code)
#define IF_1(on, code) IF_2(on, code)
#define IF_2(on, code) ONLY_##on code
#define ONLY_1(...) __VA_ARGS__
#define ONLY_0(...)
#define __packed __attribute__((packed))
#define DT_INST_FOREACH_STATUS_OKAY(each) each(0) each(1)
extern volatile int port;
void use(const volatile void *, ...);
void assert_print(const char *, ...), assert_post_action();
void z_log_msg_static_create(void *), escape(int), colour(int), left(int), format(int);

struct head { uint32_t id; uint8_t flags; } __packed;
struct narrow { uint8_t data[8]; };
struct wide { uint16_t length; uint32_t data[16]; };
#ifdef CONFIG_WIDE
#define FRAME_SIZE (sizeof(struct head) + sizeof(struct wide))
#else
#define FRAME_SIZE (sizeof(struct head) + sizeof(struct narrow))
#endif
#define POOL_DEFINE(name, count, size) uint8_t pool_##name[count][size]

typedef struct { int state[3]; } handle;
#ifdef CONFIG_OPAQUE
#define TOKEN_SIZE (8 * sizeof(handle))
#else
#define TOKEN_SIZE sizeof(handle)
#endif

#ifdef CONFIG_LONG_NAMES
#define NAME_LENGTH 64U
#else
#define NAME_LENGTH 8U
#endif
struct record {
    uint32_t time;
    char name[NAME_LENGTH];
};

struct link {
    int state;
#if defined(CONFIG_DOCUMENTED) || defined(__DOXYGEN__)
    int counts[50];
#endif
};
struct device {
    int config[4];
#ifdef CONFIG_LABELS
    const char *label;
#endif
};
#ifdef CONFIG_LABELS
#define LABEL(text) text
#else
#define LABEL(text)
#endif
struct queue {
#ifdef CONFIG_DEEP
    int slots[100];
#else
    int slots[90];
#endif
};
struct channel {
    int state;
#ifdef CONFIG_NESTED
    int counts[20];
#endif
};
struct adapter {
    int state;
    struct channel channels[4];
};
struct thread {
    int state;
#ifdef CONFIG_NAMED
    char name[200];
#endif
};
#define NAMES (1 + IS_ENABLED(CONFIG_NAMED))

#ifdef CONFIG_BACKEND
#define BACKEND_DEFINE(name) static int name##_queue[100]
#define BACKEND_OF(name) name##_queue
#else
#define BACKEND_DEFINE(name)
#define BACKEND_OF(name) 0
#endif
#define CONSOLE_DEFINE(name) \\
    BACKEND_DEFINE(name); \\
    static int name##_history[60]; \\
    void *const name[] = {BACKEND_OF(name), IS_ENABLED(CONFIG_HISTORY) ? &name##_history : 0}

#ifdef CONFIG_TRACE
#define TRACE(n) use(0)
#else
#define TRACE(n)
#endif
#define IRQ_CONNECT(n, handler) \\
    static void (*entry_##n)(int) __attribute__((section(".intList"), used)) = handler
#define ESCAPE(n) do { if (!IS_ENABLED(CONFIG_ESCAPES) || port == 3) break; escape(n); } while (0)

#ifdef CONFIG_ASSERT_VERBOSE
#define PRINT(...) assert_print(__VA_ARGS__)
#else
#define PRINT(...)
#endif
#ifdef CONFIG_ASSERT_NO_FILE_INFO
#define PLACE
#define POST() assert_post_action()
#else
#define PLACE , "app.h", __LINE__ + 300
#define POST() assert_post_action("app.h", __LINE__ + 300)
#endif
#ifdef CONFIG_ASSERT
#define CHECKED(t) ((t) ? 1 : ({ PRINT("ASSERTION FAIL [%s]", #t PLACE); \\
    POST(); __builtin_trap(); 0; }))
#else
#define CHECKED(t) 1
#endif
#define __ASSERT(t) (void)CHECKED(t)
#define FOR_EACH_ROW(n) for (int i = 0; CHECKED(port != n), i < port; i++)

#define LOG_WRN(n) do { if (2 <= CONFIG_LOG_MAX_LEVEL) { \\
    int *m = __builtin_alloca(port); m[0] = n; m[1] = port; z_log_msg_static_create(m); } } while (0)
"""
DATA = f"""
#include "app.h"
#define K_HEAP_MEM_POOL_SIZE (CONFIG_HEAP_MEM_POOL_SIZE + 0)
#define DEVICE(n) POOL_DEFINE(frames_##n, 10, FRAME_SIZE);
DT_INST_FOREACH_STATUS_OKAY(DEVICE)
POOL_DEFINE(tokens, 10, TOKEN_SIZE);
POOL_DEFINE(records, 12, sizeof(struct record));
struct record latest[4];
struct link links[2];
struct queue queue;
struct adapter adapter;
#ifdef CONFIG_ROOMY
static char room[400];
#else
static char room[360];
#endif
struct thread threads[2];
CONSOLE_DEFINE(console);
{function("optional_row", 70)}
#define TABLE_DEFINE(name) const struct {{ void (*run)(int); int more[20]; }} name[] = {{ \\
    {{left}}, IF_ENABLED(CONFIG_ROWS, ({{optional_row}},)) }}
TABLE_DEFINE(table);
#define CONSTANT __attribute__((section(".rodata.devices")))
const struct device uart CONSTANT = {{{{1}}, LABEL("{"the serial port, " * 9}")}};
const struct device timer CONSTANT = {{{{2}}, LABEL("{"the first timer, " * 9}")}};
#if K_HEAP_MEM_POOL_SIZE > 0
char heap[K_HEAP_MEM_POOL_SIZE];
{function("allocate", 90)}
#endif
void data(void)
{{
    use(pool_frames_0, pool_frames_1, pool_tokens, pool_records, latest, links, threads);
    use(&uart, &timer, &queue, &adapter, room, console, table, NAMES);
#if K_HEAP_MEM_POOL_SIZE > 0
    use(heap, allocate);
#endif
#ifdef CONFIG_OPAQUE
    {work(110, 40)}
#endif
}}
"""
LOOPS = "".join(f"    FOR_EACH_ROW({n})\n        use(0, i);\n" for n in range(24))
ASSERTS = "".join(f"    __ASSERT(port > {n});\n    use(0);\n" for n in range(24))
TRACES = "".join(f"    if (n % {n} == 3) {{\n        TRACE(n);\n    }}\n" for n in range(5, 45, 2))
VALUES = [f"v{n}" for n in range(6)]
MIXING = "".join(f"{a} += {b} ^ port;" for a in VALUES for b in VALUES[:4])
STACKS = """
#include "app.h"
char first[256] __attribute__((aligned(256)));
#ifdef CONFIG_CRUMB
char crumb[8];
#endif
char second[256] __attribute__((aligned(256)));
void main(void)
{
    use(first, second);
#ifdef CONFIG_CRUMB
    use(crumb);
#endif
}
"""
MAIN = f"""
#include "app.h"
void data(void), defer(int), serve(int);
__attribute__((noinline)) static void key(int code)
{{
    if (IS_ENABLED(CONFIG_KEYS) && code == 2) {{
        {work(30, 40)}
        left(1);
        return;
    }}
    if (code == 7) {{
        port = 0;
        left(1);
    }}
}}
__attribute__((noinline)) static void paint(void)
{{
    bool colours = IS_ENABLED(CONFIG_COLOURS) && port;
    int handed = IS_ENABLED(CONFIG_HANDED) && port;
    use(0);
    if (handed) {{
        {work(130)}
    }}
    if (colours) {{
        colour(1);
    }}
}}
__attribute__((noinline)) static void print(void)
{{
#ifdef CONFIG_DEFERRED
    defer(port);
#else
    format(port);
#endif
}}
__attribute__((noinline)) static void loops(void)
{{
{LOOPS}}}
__attribute__((noinline)) static void checks(void)
{{
{ASSERTS}}}
__attribute__((noinline)) static int busy(void)
{{
    int {", ".join(f"{name} = port" for name in VALUES)};
    LOG_WRN(5);
    {MIXING}
    return {" ^ ".join(VALUES)};
}}
__attribute__((noinline)) static void traced(int n)
{{
{TRACES}    port = n;
}}
int main(void)
{{
    ESCAPE(1);
    ESCAPE(2);
    key(port);
    paint();
    print();
    loops();
    checks();
    IRQ_CONNECT(1, left);
#ifdef CONFIG_INTERRUPT
    IRQ_CONNECT(2, serve);
#endif
    traced(port);
    data();
    return busy();
}}
"""
LIBRARY = (
    "volatile int port;\nvoid use(const volatile void *p, ...) { port = (int)p; }\n"
    "void z_log_msg_static_create(void *m) { port = *(int *)m; }\n"
    "void assert_print(const char *s, ...) { port = *s; }\n"
    "void assert_post_action() { port = 1; }\n"
    + "".join(
        function(name, 7 * n) for n, name in enumerate(("escape", "colour", "format", "serve"))
    )
    + f"void defer(int n) {{ format(n); {work(50)} }}\n"
)


class Program(KconfigProgram):
    script = SCRIPT.replace("SECTIONS {", "SECTIONS {\n  /DISCARD/ : { KEEP(*(.intList)) }")
    files: ClassVar = {
        "app.h": HEADER,
        "main.c": MAIN,
        "data.c": DATA,
        "library.c": LIBRARY,
        "left.c": "extern volatile int port;\n" + function("left", 200),
        "Kconfig": KCONFIG,
        "CMakeLists.txt": "target_sources(app PRIVATE main.c data.c library.c left.c)",
    }


class AlignedProgram(KconfigProgram):
    files: ClassVar = {
        "app.h": HEADER,
        "main.c": STACKS,
        "library.c": LIBRARY,
        "Kconfig": KCONFIG,
        "CMakeLists.txt": "target_sources(app PRIVATE main.c library.c)",
    }


class ArchivedProgram(KconfigProgram):
    """An entry in a kept table holds the queue's stack, but only while something names `submit`."""

    script = SCRIPT.replace("*(.rodata*)", "*(.rodata*) KEEP(*(.inits))")
    archived = ("queue.c",)
    files: ClassVar = {
        "main.c": "void submit(void);\nint main(void)\n{\n#ifdef CONFIG_WORK\n    submit();\n#endif\n"
        "    return 0;\n}\n#ifdef CONFIG_KEYS\nvoid unused(void)\n{\n    submit();\n}\n#endif\n",
        "queue.c": "volatile char stack[1024];\nvoid submit(void) { stack[1] = 1; }\n"
        'volatile char *const start __attribute__((section(".inits"))) = stack;\n',
        "Kconfig": KCONFIG,
        "CMakeLists.txt": "target_sources(app PRIVATE main.c queue.c)",
    }


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("program"))


def rebuilt(program, folder, lever, base=""):
    after = type(program)(folder, **settings_of(f"{base} {lever}"))
    return {region: used - after.table[region] for region, used in program.table.items()}


@pytest.mark.parametrize(
    "lever",
    [
        pytest.param("WIDE=n", id="a macro chooses the structure that sizes each device's pool"),
        pytest.param("LONG_NAMES=n", id="a macro sizes a member, and that sizes a pool"),
        pytest.param("BACKEND=n", id="a macro inside another defines a variable"),
        pytest.param("HISTORY=n", id="a macro refers to a variable only under the option"),
        pytest.param("NESTED=n", id="a member of each element of an array in a structure"),
        pytest.param("DOCUMENTED=n", id="a member is also there for Doxygen"),
    ],
)
def test_the_ram_of_definitions_in_macros_is_what_a_rebuild_saves(program, tmp_path, lever):
    real = rebuilt(program, tmp_path, lever)
    assert real["RAM"] > 200
    assert estimate(program, lever).saves_in("RAM") == real["RAM"]


@pytest.mark.parametrize(
    "lever",
    [
        pytest.param("ROWS=n", id="a macro leaves a row out of a table"),
        pytest.param("ESCAPES=n", id="a macro's body starts with the test"),
        pytest.param("COLOURS=n", id="a local variable holds the test"),
        pytest.param("TRACE=n", id="a test goes with the one call that it guards"),
        pytest.param("INTERRUPT=n", id="a handler is no longer connected"),
        pytest.param("LABELS=n", id="a member of small constants that share a section"),
        pytest.param("KEYS=n", id="the compiler merged a call with one that stays"),
        pytest.param("DEFERRED=n", id="the other branch calls what the old one reached"),
        pytest.param("ASSERT_VERBOSE=n", id="the text of asserts in the head of a loop"),
        pytest.param("ASSERT_NO_FILE_INFO=y", id="an assert's line goes with its file"),
        pytest.param("ASSERT=n", id="asserts in the head of a loop"),
        pytest.param("LOG_MAX_LEVEL=1", id="a log call costs its function the frame pointer"),
        pytest.param("HEAP_MEM_POOL_SIZE=0", id="the heap's code goes with its last byte"),
    ],
)
def test_code_that_lines_do_not_show_is_near_what_a_rebuild_saves(program, tmp_path, lever):
    real, saves = rebuilt(program, tmp_path, lever), estimate(program, lever).saves
    assert real["FLASH"] > 64
    assert {region: saves.get(region, 0) for region in real} == pytest.approx(real, rel=0.2)


def test_a_few_bytes_can_free_all_the_padding_before_an_aligned_stack(tmp_path):
    program = AlignedProgram(tmp_path / "before")
    real = rebuilt(program, tmp_path / "after", "CRUMB=n")
    assert estimate(program, "CRUMB=n").saves["RAM"] == real["RAM"] > 200


def test_a_size_that_cannot_be_worked_out_makes_only_its_region_unknown(program, tmp_path):
    real, found = rebuilt(program, tmp_path, "OPAQUE=n"), estimate(program, "OPAQUE=n")
    assert real["RAM"] > 200
    assert found.saves is None and found.saves_in("RAM") is None
    assert "changes the size of pool_tokens" in found.how
    assert found.saves_in("FLASH") == pytest.approx(real["FLASH"], rel=0.1)


def test_a_use_that_is_not_followed_leaves_the_figure_of_the_variables(program, tmp_path):
    real, found = rebuilt(program, tmp_path, "NAMED=n"), estimate(program, "NAMED=n")
    assert found.saves_in("FLASH") is None and "is not followed" in found.how
    assert found.saves_in("RAM") == real["RAM"]


def test_a_test_whose_result_is_handed_on_is_unknown_and_no_small_figure(program, tmp_path):
    assert rebuilt(program, tmp_path, "HANDED=n")["FLASH"] > 100
    found = estimate(program, "HANDED=n")
    assert found.saves is None and "main.c uses CONFIG_HANDED" in found.how


@pytest.mark.parametrize("lever", ["ROOMY=n", "DEEP=n"])
def test_an_array_that_another_replaces_is_not_counted_as_saved(program, tmp_path, lever):
    assert rebuilt(program, tmp_path, lever)["RAM"] == 40
    assert estimate(program, lever).saves_in("RAM") is None


@pytest.mark.parametrize(("base", "saved"), [("KEYS=n", 1024), ("KEYS=y", 0)])
def test_an_archive_s_member_goes_unless_even_dead_code_names_it(tmp_path, base, saved):
    program = ArchivedProgram(tmp_path / "before", **settings_of(base))
    real = rebuilt(program, tmp_path / "after", "WORK=n", base)
    assert real["RAM"] == pytest.approx(saved, abs=4)
    assert estimate(program, "WORK=n").saves_in("RAM") == pytest.approx(real["RAM"], abs=4)


def test_options_shows_the_region_that_is_known_beside_the_one_that_is_not(program):
    linked, tree = program.read()
    costs = option_costs(linked.image, tree, linked)
    (cost,) = (c for c in costs if c.name == "CONFIG_OPAQUE")
    flash = estimate(program, "OPAQUE=n").saves_in("FLASH")
    assert cost.retained is None and f"about {flash} B of FLASH would go" in cost.unknown_because
    image = ImageOptions("app", ("FLASH", "RAM"), costs, {"FLASH": 0, "RAM": 0})
    text = render_options(Options(images=(image,)), "text", flat=True)
    assert re.search(rf"CONFIG_OPAQUE +0 +{flash} +0 +unknown", text)


class Commands(KconfigProgram):
    files: ClassVar = {
        "main.c": f"""
#define SHELL_COND_CMD(option, help, usage, run) {{ON(option) ? help : 0, ON(option) ? usage : 0, ON(option) ? run : 0}}
#define ON(option) (sizeof(TEXT(option)) == 2)
#define TEXT(option) #option
volatile int port;
{function("blink", 1)}
{function("toggle", 50)}
const struct {{ const char *help, *usage; void (*run)(int); }} commands[] = {{
    {{"Toggle a pin", "{"<device> <pin> " * 30}", toggle}},
    SHELL_COND_CMD(CONFIG_ROWS, "Blink a pin", "{"<device> <pin> " * 30}", blink),
}};
int main(void) {{ return *commands[port].help; }}
""",
        "Kconfig": KCONFIG,
        "CMakeLists.txt": "target_sources(app PRIVATE main.c)",
    }


def test_a_string_that_another_row_has_too_is_not_counted_as_saved(tmp_path_factory, tmp_path):
    program = Commands(tmp_path_factory.mktemp("commands"))
    real = rebuilt(program, tmp_path, "ROWS=n")["FLASH"]
    assert real > 100
    assert estimate(program, "ROWS=n").seen["FLASH"] == pytest.approx(real, rel=0.1)
