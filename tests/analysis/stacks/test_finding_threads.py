"""Finding stacks and what runs on them, in firmware of our own that uses Zephyr's names.

This is not Zephyr: tests/zephyr/test_stacks.py has that.
"""

import re

import pytest

from tests.support.running_firmware import build_program
from west_memreport.pipeline.stacks import stacks_in

API = """
struct z_thread_stack_element { char data; };
typedef struct z_thread_stack_element stack_t;
typedef void (*entry_t)(void *, void *, void *);
struct k_thread { void *top; unsigned long entry; const char *name; };
struct k_work { struct k_work *next; void (*handler)(struct k_work *); };
struct k_work_q { struct k_thread thread; struct k_work *first; };
struct k_thread *z_impl_k_thread_create(struct k_thread *new_thread, stack_t *stack, unsigned stack_size, entry_t entry, void *p1);
int z_impl_k_thread_name_set(struct k_thread *thread, const char *str);
void k_work_init(struct k_work *work, void (*handler)(struct k_work *));
int k_work_submit_to_queue(struct k_work_q *queue, struct k_work *work);
void k_work_queue_start(struct k_work_q *queue, stack_t *stack, unsigned size, const char *name);
#define STACK(name, ...) __attribute__((aligned(16))) stack_t name __VA_ARGS__
#define ENTRY(name, bytes) static void name(void *a, void *b, void *c) { FRAME(bytes); bottom(); DONE(); }
#define HANDLER(name, bytes) static void name(struct k_work *work) { FRAME(bytes); bottom(); DONE(); }
"""

KERNEL = """
#define EXPORTED KEEP __attribute__((used))
EXPORTED struct k_thread *z_impl_k_thread_create(struct k_thread *new_thread, stack_t *stack, unsigned stack_size, entry_t entry, void *p1)
{ new_thread->top = stack + stack_size; new_thread->entry = (unsigned long)entry; sink = (int)p1; return new_thread; }
EXPORTED int z_impl_k_thread_name_set(struct k_thread *thread, const char *str) { thread->name = str; return sink; }
EXPORTED void k_work_init(struct k_work *work, void (*handler)(struct k_work *)) { work->handler = handler; }
EXPORTED int k_work_submit_to_queue(struct k_work_q *queue, struct k_work *work) { work->next = queue->first; queue->first = work; return sink; }
static void work_queue_main(void *queue, void *b, void *c)
{ for (struct k_work *work = ((struct k_work_q *)queue)->first; work; work = work->next) work->handler(work); }
KEEP void k_work_queue_start(struct k_work_q *queue, stack_t *stack, unsigned size, const char *name)
{ z_impl_k_thread_create(&queue->thread, stack, size, work_queue_main, queue); z_impl_k_thread_name_set(&queue->thread, name); }
"""

APPLICATION = """
static void job(int x) { FRAME(150); bottom(); DONE(); }
static void chore(long *x) { FRAME(700); bottom(); DONE(); }
static void plain(void *a, void *b, void *c) { void (*run)(int) = a; run(1); sink = 0; }
static void defined(void *a, void *b, void *c) { void (*run)(long *) = a; run(b); sink = 0; }
ENTRY(console, 200) ENTRY(pooled, 300) ENTRY(driven, 400) ENTRY(homeless, 50) ENTRY(inside, 60)
HANDLER(blink, 110) HANDLER(save, 610) HANDLER(resend, 310)
STACK(plain_memory, [512]); STACK(console_memory, [640]); STACK(pool, [3][512]); STACK(driver_memory, [768]);
STACK(fast_memory, [512]); STACK(slow_memory, [1024]); STACK(_k_thread_stack_sensor, [256]); STACK(forgotten, [128]);
struct k_thread threads_[8];
struct k_work_q fast, slow;
struct k_work blinking, saving = {0, save};
struct link { int tries; struct k_work retry; } links[2];
struct { int state; STACK(own, [256]); } modem;

const struct { struct k_thread *thread; stack_t *stack; unsigned size; entry_t entry; void *p[3]; int priority, options; const char *name; }
_k_thread_data_sensor = {&threads_[7], _k_thread_stack_sensor, 256, defined, {chore}, 0, 0, "sensor"};

struct shell { const char *name; struct k_thread *thread; stack_t *stack; };
const struct shell shell = {"shell_uart", &threads_[1], console_memory};
KEEP void shell_init(const struct shell *sh) { z_impl_k_thread_name_set(z_impl_k_thread_create(sh->thread, sh->stack, 640, console, 0), sh->name); }

struct config { int baud; stack_t *stack; };
const struct config config = {9600, driver_memory}, *volatile found = &config;
KEEP void connect(struct link *link) { k_work_init(&link->retry, resend); k_work_submit_to_queue(&fast, &link->retry); }

void starter(void)
{
	z_impl_k_thread_create(&threads_[0], plain_memory, sizeof(plain_memory), plain, job);
	z_impl_k_thread_name_set(&threads_[0], "worker");
	shell_init(&shell);
	for (int i = zero; i < 3 + zero; i++) z_impl_k_thread_create(&threads_[2 + i], pool[i], 512, pooled, 0);
	z_impl_k_thread_create(&threads_[5], found->stack, 768, driven, 0);
	z_impl_k_thread_create(&threads_[6], (stack_t *)(sink ^ zero), 300, homeless, 0);
	z_impl_k_thread_create(&threads_[6], modem.own, 256, inside, 0);
	k_work_queue_start(&fast, fast_memory, 512, "fast");
	k_work_queue_start(&slow, slow_memory, 1024, "slow");
	k_work_init(&blinking, blink);
	k_work_submit_to_queue(&fast, &blinking);
	k_work_submit_to_queue(&slow, &saving);
	connect(&links[zero]);
	ALSO
	__asm__ volatile("" : : "r"(forgotten), "r"(&_k_thread_data_sensor));
}
"""


def stacks_of(folder, target="m3", clang=False, flags=("-Os",), also=""):
    sources = {"kernel.c": API + KERNEL, "app.c": API + APPLICATION.replace("ALSO", also)}
    program = build_program(folder, sources, ["starter"], target, clang=clang, flags=flags)
    return {stack.name: stack for stack in stacks_in(program.elf).images[0].stacks}


def functions(stack):
    return [step.function for step in stack.path]


@pytest.mark.parametrize(
    ("target", "clang", "flags"),
    [
        ("m3", False, ("-Os",)),
        ("m0", False, ("-O0",)),
        ("m3", False, ("-Os", "-flto")),
        ("m3", True, ("-O2",)),
        ("rv32", False, ("-Os",)),
    ],
)
def test_every_stack_is_found_with_its_size_name_and_entry(tmp_path, target, clang, flags):
    stacks = stacks_of(tmp_path, target, clang, flags)

    assert {name: (stack.size, *stack.entries) for name, stack in stacks.items()} == {
        "worker": (512, "plain"),
        "shell_uart": (640, "console"),
        **{f"pool[{index}]": (512, "pooled") for index in range(3)},
        "driver_memory": (768, "driven"),
        "modem.own": (256, "inside"),
        "sensor": (256, "defined"),
        "fast": (512, "work_queue_main"),
        "slow": (1024, "work_queue_main"),
        "(a thread of starter)": (300, "homeless"),
        "forgotten": (128,),
        "main": (512, "reset"),
    }
    assert stacks["sensor"].verdict == "can overflow"
    assert (stacks["forgotten"].verdict, stacks["forgotten"].bound) == ("unknown", None)
    assert stacks["forgotten"].assumptions[0].settle == "- {stack: forgotten, entry: FUNCTION}"
    assert {"job", "chore"} & set(functions(stacks["worker"]))
    assert "chore" in functions(stacks["sensor"])
    assert "resend" in functions(stacks["fast"])
    assert "save" in functions(stacks["slow"])


@pytest.mark.parametrize(
    "also",
    [
        "k_work_submit_to_queue((struct k_work_q *)sink, &saving);",
        "k_work_submit_to_queue(&fast, (struct k_work *)sink);",
    ],
    ids=["unknown-queue", "unknown-item"],
)
def test_a_queue_runs_a_handler_that_it_cannot_be_told_to_be_spared(tmp_path, also):
    assert "save" in functions(stacks_of(tmp_path, also=also)["fast"])


def test_a_handler_that_is_seen_to_be_submitted_can_overflow_its_queue(tmp_path):
    stacks = stacks_of(tmp_path, also="k_work_submit_to_queue(&fast, &saving);")

    assert (stacks["fast"].verdict, stacks["fast"].firm > 610) == ("can overflow", True)


def test_an_item_that_comes_from_an_out_parameter_keeps_its_handler(tmp_path):
    allocated = """
        HANDLER(deep, 900) HANDLER(light, 10)
        STACK(fast_memory, [512]); STACK(slow_memory, [512]);
        struct k_work_q fast, slow;
        struct k_work other;
        struct link { int tries; struct k_work retry; } links[2];
        __attribute__((noipa)) void allocate(struct link **link) { *link = &links[zero]; }
        void starter(void) {
            struct link *link = 0;
            k_work_queue_start(&fast, fast_memory, 512, "fast");
            k_work_queue_start(&slow, slow_memory, 512, "slow");
            k_work_init(&other, light);
            k_work_submit_to_queue(&slow, &other);
            allocate(&link);
            k_work_init(&link->retry, deep);
            k_work_submit_to_queue(&fast, &link->retry);
        }"""

    stacks = stacks_started_by(tmp_path, allocated)

    assert "deep" in functions(stacks["fast_memory"])
    assert "light" in functions(stacks["slow_memory"])


HANDED_OVER = """
ENTRY(small, 16) ENTRY(late, 700)
STACK(memory, [512]); STACK(z_main_stack, [1024]);
struct k_thread thread;
struct spawn { stack_t *stack; entry_t entry; };
static unsigned char ring[16];
static KEEP void *hide(void *pointer) { return (void *)((unsigned long)pointer ^ zero); }
static KEEP void copy(void *to, const void *from) { for (int i = zero; i < 8; i++) ((volatile char *)to)[i] = ((const char *)from)[i]; }
void starter(void) {
    struct spawn sent = {memory, late}, got = {0, small};
    sink = (int)z_main_stack ^ zero;
    z_impl_k_thread_create(&thread, memory, 512, small, 0);
    copy(hide(ring), hide(&sent));
    copy(hide(&got), hide(ring));
    z_impl_k_thread_create(&thread, STACK_GIVEN, 512, got.entry, 0);
}"""


def stacks_started_by(folder, source, flags=("-Os",)):
    sources = {"kernel.c": API + KERNEL, "app.c": API + source}
    program = build_program(folder, sources, ["starter"], flags=flags)
    return {stack.symbol: stack for stack in stacks_in(program.elf).images[0].stacks}


@pytest.mark.parametrize("level", ["-O0", "-Os"])
@pytest.mark.parametrize("stack", ["memory", "got.stack"])
def test_a_thread_that_comes_in_a_message_counts_on_a_stack_that_had_another(
    tmp_path, stack, level
):
    found = stacks_started_by(tmp_path, HANDED_OVER.replace("STACK_GIVEN", stack), (level,))

    assert "late" in found["memory"].entries and found["memory"].may_restart
    assert (found["memory"].verdict, found["memory"].bound > 700) == ("unknown", True)
    assert "late" not in found["z_main_stack"].entries


def test_each_row_of_a_table_of_threads_has_its_own_entry(tmp_path):
    table = """
        ENTRY(blink, 32) ENTRY(network, 900) ENTRY(screen, 300)
        STACK(led, [256]); STACK(net, [2048]); STACK(ui, [512]);
        struct k_thread started[3];
        static const struct { stack_t *stack; unsigned size; entry_t entry; } tasks[] =
            {{led, 256, blink}, {net, 2048, network}, {ui, 512, screen}};
        void starter(void) {
            for (int i = zero; i < 3 + zero; i++)
                z_impl_k_thread_create(&started[i], tasks[i].stack, tasks[i].size, tasks[i].entry, 0);
        }"""

    found = stacks_started_by(tmp_path, table)

    for name, entry in {"led": "blink", "net": "network", "ui": "screen"}.items():
        assert (found[name].entries, found[name].verdict) == (
            (entry,),
            "holds on these assumptions",
        )
        assert any("same row" in one.text for one in found[name].assumptions)


def test_the_size_that_saves_ram_keeps_a_margin_above_the_bound(tmp_path):
    source = """
        ENTRY(work, 400) STACK(roomy, [4096]); struct k_thread thread;
        void starter(void) { z_impl_k_thread_create(&thread, roomy, 4096, work, 0); }"""

    stack = stacks_started_by(tmp_path, source)["roomy"]

    size = int(re.search(r"to save RAM, make its size (\d+) at", stack.next_step.text)[1])
    assert stack.bound + 64 <= size < 2 * stack.bound


def test_a_stack_may_restart_unless_its_one_creation_runs_once(tmp_path):
    source = """
        ENTRY(work, 32)
        STACK(once, [256]); STACK(looped, [256]); STACK(called_twice, [256]);
        struct k_thread started[3];
        __attribute__((noipa)) void spawn(stack_t *stack) { z_impl_k_thread_create(&started[0], stack, 256, work, 0); }
        __attribute__((noipa)) void again(void) { z_impl_k_thread_create(&started[1], called_twice, 256, work, 0); }
        __attribute__((noipa)) void bg_thread_main(void) {
            spawn(once);
            while (sink) spawn(looped);
            again(); again();
        }
        void starter(void) { bg_thread_main(); }"""

    found = stacks_started_by(tmp_path, source)

    assert [found[name].may_restart for name in ("once", "looped", "called_twice")] == [
        False,
        True,
        True,
    ]


def test_a_stack_in_a_drivers_data_is_paired_with_its_thread(tmp_path):
    driver = """
        ENTRY(receiver, 70)
        struct port { struct k_thread thread; STACK(stack, [384]); } ports[2];
        struct device { void *data; } *volatile device;
        KEEP void init(struct device *dev) { struct port *port = dev->data; z_impl_k_thread_create(&port->thread, port->stack, 384, receiver, dev); }
        void starter(void) { sink = (int)ports ^ zero; init((struct device *)(sink ^ zero)); }"""
    program = build_program(
        tmp_path, {"kernel.c": API + KERNEL, "app.c": API + driver}, ["starter"]
    )

    stacks = stacks_in(program.elf).images[0].stacks

    assert {s.name: s.entries for s in stacks if s.size == 384} == {
        f"ports[{n}].stack": ("receiver",) for n in (0, 1)
    }
