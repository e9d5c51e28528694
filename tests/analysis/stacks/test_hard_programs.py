"""Programs that hide a call from a reader of types, or that invite a bound of no use."""

import pytest

from tests.support.bare_program import CPU, STACK, BareProgram
from tests.support.needs import run, tool

KERNEL = """struct z_thread_stack_element { char data; };
struct k_thread { int id; } thread;
struct z_thread_stack_element worker_stack[512], z_main_stack[1024], z_interrupt_stacks[1][1024];
void *volatile kept[4];
void worker(void *p) { USE(100); }
KEEP void z_impl_k_thread_create(struct k_thread *new_thread, struct z_thread_stack_element *stack, unsigned stack_size, void (*entry)(void *), void *p1)
{ kept[0] = new_thread; kept[1] = stack + stack_size; kept[2] = entry; kept[3] = p1; }
"""


def test_a_default_that_is_replaced_through_a_cast_is_seen(tmp_path):
    """A driver's callback has a default, and is set through a cast of `dev->data`."""
    program = BareProgram(
        tmp_path,
        r"""
        struct uart { int baud; callback on_rx; } uart = {9600, shallow};
        struct device { void *data; } device = {&uart};
        KEEP void set_callback(struct device *dev, callback to) { ((struct uart *)dev->data)->on_rx = to; }
        KEEP void receive(struct uart *u) { u->on_rx(1); sink = 0; }
        void app(void) { set_callback(&device, deep); receive(&uart); }""",
    )
    program.assert_bounded()


def test_a_default_that_is_replaced_through_a_pointer_to_it_is_seen(tmp_path):
    """A callback has a default, and is set through a pointer to the member."""
    program = BareProgram(
        tmp_path,
        r"""
        struct uart { int baud; callback on_rx; } uart = {9600, shallow};
        KEEP void attach(callback *slot, callback to) { *slot = to; }
        KEEP void receive(struct uart *u) { u->on_rx(1); sink = 0; }
        void app(void) { attach(&uart.on_rx, deep); receive(&uart); }""",
    )
    program.assert_bounded()


def test_a_queue_carries_a_callback_into_another_structure(tmp_path):
    """A message is read from a queue as another structure."""
    program = BareProgram(
        tmp_path,
        r"""
        struct request { int id; callback done; int arg; };
        struct header { int id; callback done; };
        KEEP void ping(callback c) { struct header m = {0, c}; put(&m, sizeof m); }
        KEEP void post(callback c) { struct request m = {1, c, 2}; put(&m, sizeof m); }
        KEEP void pump(void) { struct header m; get(&m, sizeof m); m.done(m.id); sink = 0; }
        void app(void) { ping(shallow); pump(); post(deep); pump(); }""",
    )
    program.assert_bounded()


def test_structures_that_start_alike_share_their_calls(tmp_path):
    """Events start with the same members, and are handled through the shortest. Nothing is copied."""
    program = BareProgram(
        tmp_path,
        r"""
        struct event { int id; callback handle; } tick = {0, shallow};
        struct key_event { int id; callback handle; int key; } key = {1, deep, 2};
        struct event *queue[4]; int count;
        KEEP void post(void *event) { queue[count++] = event; }
        KEEP void pump(void) { for (int i = 0; i < count; i++) queue[i]->handle(i); }
        void app(void) { post(&tick); post(&key); pump(); }""",
    )
    program.assert_bounded()


def test_a_function_that_is_cast_to_another_signature_is_reached(tmp_path):
    """A function that returns int is cast to a callback that returns nothing, and stored through a cast."""
    program = BareProgram(
        tmp_path,
        r"""
        typedef void (*action)(void *);
        struct context { int a; };
        static KEEP int big(struct context *c) { USE(1000); return 0; }
        static KEEP void small(void *c) { sink = 1; }
        struct job { action run; void *arg; } job = {small};
        struct device { void *data; } device = {&job};
        KEEP void init(struct device *dev) { ((struct job *)dev->data)->run = (action)big; }
        KEEP void run(struct job *j) { j->run(j->arg); sink = 0; }
        void app(void) { init(&device); run(&job + zero); }""",
    )
    program.assert_bounded()


def test_an_out_parameter_fills_a_local_callback(tmp_path):
    """With clang, a local callback that starts as NULL is filled in through an out-parameter."""
    program = BareProgram(
        tmp_path,
        r"""
        struct command { const char *name; callback run; } commands[] = {{"a", shallow}, {"b", deep}};
        KEEP void lookup(int i, callback *out) { *out = commands[i].run; }
        void app(void) { callback run = NULL; lookup(1 + zero, &run); if (run) run(1); sink = 0; }""",
        clang=True,
    )
    program.assert_bounded()


def test_a_std_function_calls_what_it_holds(tmp_path):
    """A std::function holds a plain function."""
    program = BareProgram(
        tmp_path,
        r"""
        #include <functional>
        namespace std { void __throw_bad_function_call() { for (;;) {} } }
        KEEP void fire(const std::function<void(int)> &f) { f(1); sink = 0; }
        extern "C" void app() { fire(deep); }""",
        "-Os -fno-exceptions -fno-rtti",
        name="app.cpp",
    )
    program.assert_bounded()


def test_a_nested_function_is_reached(tmp_path):
    """GCC's nested function is called through its trampoline."""
    program = BareProgram(
        tmp_path,
        r"""
        KEEP void each(void (*f)(int)) { f(1); sink = 0; }
        void app(void) { int total = zero; void add(int x) { USE(1000); total += x; } each(shallow); each(add); sink = total; }""",
    )
    program.assert_bounded()


def test_a_handler_of_two_interrupts_may_interrupt_itself(tmp_path):
    """One handler serves two interrupts of different priorities, and so interrupts itself."""
    program = BareProgram(
        tmp_path,
        r"""
        static int nested;
        void irq0(void) { volatile char b[500]; b[0] = 1; if (!nested++) FIRE(1); b[1] = 1; }
        void irq1(void) __attribute__((alias("irq0")));
        void app(void) { REG(0xE000E400) = 0x0080; FIRE(0); }""",
    )
    program.assert_bounded()


def test_a_handler_in_a_table_in_ram_counts(tmp_path):
    """The vector table is moved to RAM, and a handler is put there as NVIC_SetVector() does."""
    program = BareProgram(
        tmp_path,
        r"""
        static uint32_t ram_vectors[32] __attribute__((aligned(256)));
        static void uart_isr(void) { USE(1000); }
        KEEP void set_vector(int irq, uint32_t handler) { ((uint32_t *)REG(0xE000ED08))[16 + irq] = handler; }
        void app(void) { REG(0xE000ED08) = (uint32_t)ram_vectors; set_vector(0, (uint32_t)uart_isr); FIRE(0); }""",
    )
    program.assert_bounded()


def test_the_tasks_of_another_kernel_are_unknown(tmp_path):
    """A task with 256 B of stack needs 800 B. One lone stack that holds is no answer."""
    program = BareProgram(
        tmp_path,
        r"""
        unsigned task_stack[64] __attribute__((aligned(8))), *volatile next;
        void sensor_task(void *unused) { USE(800); for (;;) __asm__ volatile("wfi"); }
        KEEP void start_task(void (*code)(void *), unsigned *stack, int words) {
            unsigned *frame = stack + words - 8;
            frame[6] = (unsigned)code & ~1u; frame[7] = 1 << 24; next = frame;
        }
        __attribute__((naked)) void irq0(void) { __asm__("ldr r0, =next; ldr r0, [r0]; msr psp, r0; mvn lr, #2; bx lr"); }
        void app(void) { start_task(sensor_task, task_stack, 64); FIRE(0); }""",
    )
    tasks = program.stacks()["(tasks of another kernel)"]
    assert (tasks.verdict, tasks.assumptions[0].kind) == ("unknown", "kernel")


def test_a_stack_in_a_bank_of_its_own_has_that_size(tmp_path):
    program = BareProgram(
        tmp_path,
        "int v = 1; void app(void) { USE(1500); v++; }",
        stack="paint_from = ORIGIN(TCM); stack_top = ORIGIN(TCM) + LENGTH(TCM);",
    )
    main = program.stacks()["main"]
    assert (main.size, main.verdict) == (1024, "can overflow")


def test_a_library_without_debug_information_calls_only_its_own_stream(tmp_path):
    """The Zephyr SDK's picolibc has none, and its printf calls `stream->put`."""
    stream = "struct stream { int flags; int (*put)(char, struct stream *); }; extern struct stream *const out; void say(const char *);\n"
    library = (
        stream
        + """
        __attribute__((noinline)) void emit(struct stream *s, const char *t) { while (*t) s->put(*t++, s); }
        void say(const char *t) { emit(out, t); }"""
    )
    starts = "".join(
        f'int start_{n}(void) {{ USE(200); say("{n}"); return {n}; }}\n' for n in range(8)
    )
    program = BareProgram(
        tmp_path,
        stream
        + starts
        + "int (*const starts[])(void) = {"
        + ",".join(f"start_{n}" for n in range(8))
        + """};
        static int to_wire(char c, struct stream *s) { sink = c; return c; }
        static struct stream console;
        struct stream *const out = &console;
        void app(void) { console.put = to_wire; for (int i = 0; i < 8 + zero; i++) starts[i](); }""",
        library=library,
    )
    program.assert_bounded(slack=120)


def test_a_librarys_call_has_the_signature_of_what_was_followed_to_it(tmp_path):
    """`other` is at the same offset of an open structure, and can take the same registers."""
    stream = "struct stream { int flags; int (*put)(char, struct stream *); }; void emit(struct stream *, const char *);\n"
    program = BareProgram(
        tmp_path,
        stream
        + """
        struct sensor { int id; void (*read)(int, struct sensor *); };
        static int to_wire(char c, struct stream *s) { sink = c; return c; }
        static int to_disk(char c, struct stream *s) { USE(200); return c; }
        static void other(int x, struct sensor *s) { USE(1000); }
        static struct stream console = {0, to_wire}, file = {0, to_disk};
        static struct sensor sensor = {0, other};
        static KEEP void *hide(void *p) { return (void *)((uintptr_t)p ^ zero); }
        static KEEP void poll(struct sensor *s) { s->read(0, s); }
        static KEEP void print(void) { USE(400); emit(&console, "a"); emit(hide(&file), "b"); sink = 0; }
        void app(void) { poll(hide(&sensor)); print(); }""",
        library=stream
        + "void emit(struct stream *s, const char *t) { while (*t) s->put(*t++, s); }",
    )

    program.assert_bounded(slack=40)
    (put,) = (call for call in program.analysed().images[0].calls if call.function == "emit")
    assert set(put.names) == {"to_wire", "to_disk"}


def test_a_function_in_ram_reaches_the_compilers_routines_through_a_veneer(tmp_path):
    program = BareProgram(
        tmp_path,
        """
        volatile long long wide = 1LL << 40;
        __attribute__((section(".data.code"))) KEEP void divide(void) { wide /= wide + zero; }
        void app(void) { divide(); sink = 0; }""",
    )
    program.assert_bounded(slack=40)


def test_the_stored_image_of_data_is_no_code_outside_the_program(tmp_path):
    """Start-up copies it to the first variable, which here is a hook."""
    program = BareProgram(
        tmp_path,
        """
        void *memcpy(void *, const void *, size_t);
        extern char hooks_start[], hooks_end[], hooks_stored[];
        __attribute__((section(".hooks"))) callback hook = deep;
        static KEEP void run(void) { hook(1); sink = 0; }
        void app(void) { memcpy(hooks_start, hooks_stored, hooks_end - hooks_start); run(); }""",
        stack=STACK
        + """
        .hooks : AT(0x80000) { hooks_start = .; *(.hooks) hooks_end = .; } > TCM
        hooks_stored = LOADADDR(.hooks);""",
    )
    program.assert_bounded(slack=40)


@pytest.mark.parametrize("clang", [False, True])
def test_without_sources_a_device_is_called_only_through_a_table_that_its_file_knows(
    tmp_path, clang
):
    device = "struct device { const char *name; const void *api; }; extern const struct device port, disk;\n"
    (tmp_path / "disk.c").write_text(
        device
        + """
        struct disk_api { void (*erase)(int); };
        static void erase(int x) { char b[1000]; __asm__ volatile("" :: "r"(b) : "memory"); }
        static const struct disk_api api = {erase};
        const struct device disk = {"disk", &api};
        void wipe(const struct device *dev) { ((const struct disk_api *)dev->api)->erase(1); }"""
    )
    program = BareProgram(
        tmp_path,
        device
        + """
        struct port_api { void (*send)(int); };
        static const struct port_api api = {shallow};
        const struct device port = {"port", &api};
        void wipe(const struct device *);
        static KEEP const void *hide(const void *p) { return (void *)((uintptr_t)p ^ zero); }
        KEEP void send(const struct device *dev) { USE(400); ((const struct port_api *)dev->api)->send(1); sink = 0; }
        void app(void) { send(hide(&port)); wipe(hide(&disk)); }""",
        clang=clang,
        more=["disk.c"],
    )
    for name in ("app.c", "disk.c"):
        (tmp_path / name).unlink()

    calls = {call.function: call.names for call in program.analysed().images[0].calls}

    assert (calls["send"], calls["wipe"]) == (("shallow",), ("erase",))


def test_a_subroutine_within_a_function_is_no_recursion(tmp_path):
    """libgcc's routine calls a label inside itself, and Arm's libgcc has no debug information."""
    libgcc = run(tool("arm-none-eabi-gcc"), *CPU, "-print-libgcc-file-name").stdout.strip()
    run(tool("arm-none-eabi-objcopy"), "--strip-debug", libgcc, tmp_path / "plain.a")
    program = BareProgram(
        tmp_path,
        "volatile double a = 7.5, b = 2.25; void app(void) { USE(64); a = a / b; }",
        more=["plain.a"],
    )
    program.assert_bounded(slack=160)


def test_no_bound_is_above_the_sum_of_all_frames(tmp_path):
    handlers = "".join(
        f"void on_{n}(int k) {{ if (k & 1) table[sink](k - 1); else note(k); sink += {n + 1}; }}\n"
        for n in range(24)
    )
    program = BareProgram(
        tmp_path,
        "extern const callback table[]; KEEP void note(int k) { USE(1000); if (k) table[sink](k - 1); sink++; }\n"
        + handlers
        + "const callback table[] = {"
        + ",".join(f"on_{n}" for n in range(24))
        + "}; void app(void) { table[sink](0); sink++; }",
        "-Os -fstack-usage",
    )
    total = 128 + sum(
        int(line.split("\t")[1]) for line in (tmp_path / "app.su").read_text().splitlines()
    )
    bound = program.stacks()["main"].bound
    assert 1000 < (bound or 0) <= total, (
        f"all frames together are {total} B; the bound is {bound} B"
    )


def test_a_large_cycle_is_counted_once(tmp_path):
    ring = "".join(
        f"void f{n}(void) {{ if (sink) f{(n + 1) % 1000}(); sink = 0; }}\n" for n in range(1000)
    )
    program = BareProgram(
        tmp_path,
        "".join(f"void f{n}(void);" for n in range(1000)) + ring + "void app(void) { f0(); }",
        "-O0",
    )
    assert program.stacks()["main"].bound >= 8000


def test_an_argument_with_many_origins_still_leads_to_its_thread(tmp_path):
    arms = "".join(
        f'case {k}: q = {"prst"[k % 4]} + {k // 4}; __asm__ volatile("nop @ {k}"); seen[{k}] = {k}; break; '
        for k in range(1, 16)
    )
    hop = "void hop%d(char *p, char *r, char *s, char *t) { %s sink++; }\n"
    program = BareProgram(
        tmp_path,
        KERNEL
        + "volatile int seen[16]; char device[400];\n"
        + hop % (0, "z_impl_k_thread_create(&thread, worker_stack, 512, worker, p);")
        + "".join(
            hop
            % (n, f"char *q; switch (sink) {{ {arms} default: q = p; }} hop{n - 1}(q, q, q, q);")
            for n in range(1, 7)
        )
        + "void app(void) { hop6(device, device, device, device); sink++; }",
        "-O1 -fno-inline -fno-ipa-cp -fno-jump-tables -fno-tree-dominator-opts -fno-thread-jumps",
    )
    assert any(stack.symbol == "worker_stack" for stack in program.stacks().values())


def test_no_stack_is_made_up_from_a_call_that_is_not_made(tmp_path):
    library = "char counters[20]; void each(void (*volatile *visit)(void *, void *, int)) { (*visit)(0, counters, 20); counters[0]++; }"
    program = BareProgram(
        tmp_path,
        KERNEL
        + """
        void spawn(struct k_thread *t, struct z_thread_stack_element *stack, unsigned size) { z_impl_k_thread_create(t, stack, size, worker, 0); }
        void (*volatile service)(struct k_thread *, struct z_thread_stack_element *, unsigned) = spawn;
        void show(void *a, void *b, int n) { kept[0] = b; }
        void (*volatile visitor)(void *, void *, int) = show;
        void each(void (*volatile *)(void *, void *, int));
        void app(void) { service(&thread, worker_stack, 512); each(&visitor); kept[1] = 0; }""",
        library=library,
    )
    assert "counters" not in program.stacks(), "an array of counters is listed as a stack"


def test_frame_information_with_an_augmentation_is_not_damaged(tmp_path):
    """Keil's compiler writes one of its own, which is valid DWARF."""
    (tmp_path / "extra.s").write_text(
        '.section .debug_frame, "", %progbits\n.word 2f - 1f\n1: .word 0xffffffff\n.byte 3\n.asciz "armcc+"\n.byte 2, 0x7c, 14, 0x0c, 13, 0\n.balign 4, 0\n2:\n'
    )
    program = BareProgram(
        tmp_path, "void app(void) { USE(64); }", more=["extra.s", "-Wl,--no-gc-sections"]
    )
    assert program.analysed().warnings == ()
    program.assert_bounded()


def test_a_callback_that_changes_before_longjmp_is_seen_after_setjmp(tmp_path):
    program = BareProgram(
        tmp_path,
        r"""
        #include <setjmp.h>
        jmp_buf again;
        KEEP void fail(void) { longjmp(again, 1); }
        void app(void) { callback volatile run = shallow; if (setjmp(again)) { run(1); return; } run = deep; fail(); }""",
    )
    program.assert_bounded()


def test_a_table_that_the_linker_lines_up_is_walked_to_its_end(tmp_path):
    program = BareProgram(
        tmp_path,
        r"""
        struct command { int id; callback run; };
        const struct command first __attribute__((section("commands"), used)) = {1, shallow}, second __attribute__((section("commands"), used)) = {2, deep};
        extern const struct command __start_commands[], __stop_commands[];
        void app(void) { for (const struct command *c = __start_commands; c < __stop_commands; c++) c->run(c->id); }""",
        more=["-Wl,--no-gc-sections"],
    )
    program.assert_bounded()


def test_a_constant_argument_rules_out_the_calls_that_it_does_not_lead_to(tmp_path):
    program = BareProgram(
        tmp_path,
        r"""
        KEEP void send(int code) { USE(40); if (code == 7) deep(code); sink = 0; }
        KEEP void relay(int code) { send(code); sink = 1; }
        void app(void) { relay(3); relay(4); }""",
    )
    assert program.assert_bounded(slack=16).verdict == "holds"


HIDDEN = r"""
    struct job { int id; callback run; } small = {0, shallow}, big = {1, deep};
    KEEP struct job *hide(struct job *job) { return (struct job *)((uintptr_t)job ^ zero); }
    KEEP void start(struct job *job) { job->run(job->id); sink = 0; }
    void app(void) { sink = hide(&big)->id; start(hide(&small)); }"""


def test_where_only_a_guess_is_too_deep_the_verdict_is_unknown_and_names_the_call(tmp_path):
    program = BareProgram(tmp_path, HIDDEN)

    main = program.stacks()["main"]

    assert main.firm <= program.mark() < main.size < 1000 < main.bound
    assert (main.verdict, [one.kind for one in main.assumptions]) == ("unknown", ["narrowed"])
    assert main.next_step.lines[0].startswith("- {in: start, never: deep}")
    (call,) = program.analysed().images[0].calls
    assert (call.function, call.evidence, set(call.names)) == (
        "start",
        "member",
        {"shallow", "deep"},
    )


def test_a_function_that_no_call_can_reach_is_named_as_an_assumption(tmp_path):
    program = BareProgram(tmp_path, "void app(void) { REG(0x40000010) = (uint32_t)deep; }")

    main = program.stacks()["main"]

    assert (main.verdict, main.assumptions[0].kind) == ("holds on these assumptions", "escaped")
    assert " deep " in main.assumptions[0].text


def test_past_the_limit_of_work_every_stack_is_unknown_with_the_cause(tmp_path, monkeypatch):
    monkeypatch.setattr("west_memreport.analysis.stacks.work.MOST_STEPS", 100)

    result = BareProgram(tmp_path, HIDDEN).analysed()

    (main,) = result.images[0].stacks
    assert (main.verdict, main.bound, main.assumptions[0].kind) == ("unknown", None, "limit")
    assert [warning.code for warning in result.warnings] == ["work-limit"]


def test_a_bug_of_ours_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr("west_memreport.analysis.stacks.depth.Firm.__init__", lambda *_: {}["bug"])

    with pytest.raises(KeyError):
        BareProgram(tmp_path, HIDDEN).analysed()


def test_a_pointer_that_is_kept_across_the_thread_pointers_routine_is_followed(tmp_path):
    program = BareProgram(
        tmp_path,
        r"""
        struct operations { int id; callback run; };
        const struct operations big = {1, deep}, *table[2] = {&big};
        __attribute__((naked)) void __aeabi_read_tp(void) { __asm__("ldr r0, =0x20010000; bx lr"); }
        __thread int error;
        static __attribute__((noinline)) int check(int n) { if (n < 2) return 0; error = 9; return -1; }
        KEEP void find(int n, const struct operations **found) { if (!check(n)) *found = table[n]; }
        void app(void) { const struct operations *found; find(zero, &found); found->run(1); sink = 0; }""",
    )
    assert program.assert_bounded().firm > 1000
