"""Bounds against the marks that QEMU leaves when every path is taken."""

import re

import pytest

from tests.support.random_calls import random_program
from tests.support.running_firmware import assert_bounds_hold_closely, build_program

TOOLCHAINS = [
    ("m0", False, ("-Os",)),
    ("m3", False, ("-Os",)),
    ("m3", False, ("-O0",)),
    ("m3", False, ("-O2", "-flto")),
    ("m3", False, ("-Os", "-gdwarf-4", "-mpure-code")),
    ("m4f", False, ("-O2", "-fno-omit-frame-pointer")),
    ("m55", False, ("-O3",)),
    ("m0", True, ("-O2",)),
    ("m3", True, ("-Oz",)),
    ("m3", True, ("-O2", "-flto")),
    ("m55", True, ("-O3",)),
    ("rv32", False, ("-Os",)),
    ("rv32", False, ("-O0",)),
    ("rv32", False, ("-Os", "-msave-restore", "-mcmodel=medany")),
    ("rv32", False, ("-O2", "-flto")),
    ("rv32", True, ("-O2", "-mno-relax")),
    ("rv32", True, ("-Os", "-flto", "-mno-relax")),
]
every_toolchain = pytest.mark.parametrize(
    ("target", "clang", "flags"),
    TOOLCHAINS,
    ids=[
        f"{target}-{'clang' if clang else 'gcc'}{''.join(flags)}"
        for target, clang, flags in TOOLCHAINS
    ],
)

CLASSES = """
struct Shape { virtual void draw(int) = 0; virtual void hide(int) { bottom(); } };
struct Named { int id; virtual void print(int) { FRAME(8); bottom(); DONE(); } };
struct Dot : Shape { void draw(int) override { FRAME(40); bottom(); DONE(); } };
struct Box : Shape, Named {
	void draw(int) override { FRAME(300); bottom(); DONE(); }
	void hide(int) override { FRAME(900); bottom(); DONE(); }
	void print(int) override { FRAME(500); sink = id; bottom(); DONE(); }
};
struct Motor { virtual void turn(int) { FRAME(1400); bottom(); DONE(); } };
struct Stepper : Motor { void turn(int) override { FRAME(1200); bottom(); DONE(); } };
Dot dot; Box box; Named plain; Motor motor; Stepper stepper;
Shape *volatile shapes[] = {&dot, &box};
Named *volatile names[] = {&plain, &box};
Motor *volatile motors[] = {&motor, &stepper};
extern "C" {
void __cxa_pure_virtual() { for (;;) {} }
void draws() { FRAME(64); for (int i = 0; i < 2; i++) shapes[i + zero]->draw(i); DONE(); }
void hides() { FRAME(64); for (int i = 0; i < 2; i++) shapes[i + zero]->hide(i); DONE(); }
void prints() { FRAME(64); for (int i = 0; i < 2; i++) names[i + zero]->print(i); DONE(); }
void turns() { FRAME(64); for (int i = 0; i < 2; i++) motors[i + zero]->turn(i); DONE(); }
}
"""

MEMBERS = """
struct Menu { void open(int); void save(int); };
KEEP void Menu::open(int) { FRAME(100); bottom(); DONE(); }
KEEP void Menu::save(int) { FRAME(800); bottom(); DONE(); }
Menu menu;
void (Menu::*actions[])(int) = {&Menu::open, &Menu::save};
struct Job { void (*run)(int); } job;
extern "C" void by_member() { (menu.*actions[1 + zero])(0); sink = 0; }
extern "C" void by_lambda() { (&job + zero)->run = [](int) { FRAME(600); bottom(); DONE(); }; (&job + zero)->run(1); sink = 0; }
"""

HARD = """
typedef void (*handler)(int);
#define DEEP(name, bytes) static KEEP void name(int x) { FRAME(bytes); sink = x; bottom(); DONE(); }
DEEP(as_data, 700) DEEP(as_number, 690) DEEP(copied, 680) DEEP(returned, 670) DEEP(written, 660) DEEP(punned, 650) DEEP(indexed, 640) DEEP(folded, 630)
static KEEP void shallow(int x) { bottom(); }

struct event { void *data; unsigned long word; } event;
KEEP void post(struct event *to, void *data, unsigned long word) { to->data = data; to->word = word; }
void through_void(void) { post(&event, (void *)as_data, 0); ((handler)event.data)(zero); }
void through_integer(void) { post(&event, 0, (unsigned long)as_number); ((handler)event.word)(zero); }

struct config { int baud; handler ready; };
struct state { handler notify; int count; };
static const struct config config = {9600, copied};
struct state state = {shallow};
struct device { const void *config; void *state; } device = {&config, &state};
KEEP void start(struct device *of) { const struct config *from = of->config; struct state *to = of->state; to->notify = from->ready; }
void through_copy(void) { start(&device + zero); (&state + zero)->notify(zero); }

KEEP handler choose(int which) { return which ? shallow : returned; }
void through_result(void) { choose(zero)(zero); }

struct slot { int id; handler run; } slot = {1, shallow};
KEEP void fill(handler *place, handler with) { *place = with; }
void through_pointer(void) { fill(&slot.run + zero, written); (&slot + zero)->run(zero); }

struct base { int size; handler call; };
struct wider { int size; handler call; int more; } wider = {1, punned, 2};
struct base *volatile as_base = (struct base *)&wider;
void through_other_type(void) { as_base->call(zero); }

struct alarm { int at; handler rung; } alarm;
struct alert { int at; handler rung; } alert = {0, shallow};
static KEEP void set_alarm(struct alarm *it, handler to) { it->at = sink; it->rung = to; sink = 77; }
static KEEP void set_alert(struct alert *it, handler to) { it->at = sink; it->rung = to; sink = 77; }
void other_alarm(void) { set_alarm(&alarm + zero, zero ? 0 : shallow); (&alarm + zero)->rung(zero); }
void through_folded_code(void) { other_alarm(); set_alert(&alert + zero, zero ? 0 : folded); (&alert + zero)->rung(zero); }

struct bus { int count[3]; handler lines[4]; } bus;
KEEP void connect(struct bus *on, int line, handler to) { on->lines[line] = to; }
void through_array(void) { connect(&bus + zero, 2 + zero, indexed); (&bus + zero)->lines[2 + zero](zero); }
"""


@every_toolchain
def test_generated_call_graphs_are_bounded_within_a_tenth(tmp_path, target, clang, flags):
    sources, threads = random_program(TOOLCHAINS.index((target, clang, flags)))
    # Functions that GCC has folded into one cannot be told apart.
    apart = () if clang else ("-fno-ipa-icf",)
    program = build_program(tmp_path, sources, threads, target, clang=clang, flags=(*flags, *apart))

    stacks = assert_bounds_hold_closely(program)

    assert [(stacks[name].verdict, stacks[name].assumptions) for name in threads] == [
        ("holds", ())
    ] * 3


@every_toolchain
def test_a_virtual_call_reaches_one_slot_of_related_classes(tmp_path, target, clang, flags):
    threads = ["draws", "hides", "prints", "turns"]

    assert_bounds_hold_closely(
        build_program(tmp_path, {"shapes.cpp": CLASSES}, threads, target, clang=clang, flags=flags)
    )


@pytest.mark.parametrize(("target", "clang"), [("m3", False), ("m3", True), ("rv32", False)])
def test_pointers_to_members_and_lambdas_are_followed(tmp_path, target, clang):
    program = build_program(
        tmp_path, {"menu.cpp": MEMBERS}, ["by_member", "by_lambda"], target, clang=clang
    )
    stacks = program.stacks()

    for name, mark in program.marks().items():
        assert stacks[name].bound >= mark > 600


@every_toolchain
def test_no_cast_or_copy_hides_a_pointer(tmp_path, target, clang, flags):
    threads = re.findall(r"void (through_\w+)\(void\)", HARD)
    program = build_program(
        tmp_path,
        {"hard.c": HARD},
        threads,
        target,
        clang=clang,
        flags=(*flags, "-fno-strict-aliasing"),
    )
    stacks = program.stacks()

    for name, mark in program.marks().items():
        assert mark > 630
        assert stacks[name].known_depth >= mark, (name, stacks[name].path)
        assert stacks[name].bound is not None, (name, stacks[name].assumptions)


@pytest.mark.parametrize(
    ("target", "clang", "flags"),
    [one for one in TOOLCHAINS if "-flto" not in one[2] and "-Oz" not in one[2]],
)
@pytest.mark.parametrize(
    "described", [True, False], ids=["from-frame-information", "from-instructions"]
)
def test_frames_agree_with_the_compilers_stack_usage(tmp_path, target, clang, flags, described):
    from west_memreport.analysis.stacks.code.program import Program
    from west_memreport.analysis.stacks.code.routines import Routines
    from west_memreport.analysis.stacks.work import Work
    from west_memreport.readers.debug_info.units import DebugInfo
    from west_memreport.readers.elf import read_elf

    sources, threads = random_program(99)
    built = build_program(
        tmp_path, sources, threads, target, clang=clang, flags=(*flags, "-fstack-usage")
    )
    elf = read_elf(built.elf)
    routines = Routines(Program(elf, DebugInfo(elf) if described else None), Work())
    rows = re.findall(
        r":(t\d\w*)\t(\d+)\tstatic", "".join(path.read_text() for path in tmp_path.glob("*.su"))
    )
    expected = {name: int(size) for name, size in rows if routines.named(name)}

    assert len(expected) > 20
    assert {
        name: max(one.frame.size for one in routines.named(name)) for name in expected
    } == expected
