"""The need of the system heap, in firmware of our own that uses Zephyr's names.

This is not Zephyr: tests/zephyr/test_shrink.py runs that with the size that is found.
"""

from itertools import cycle, product

import pytest

from tests.analysis.stacks.test_finding_threads import API, KERNEL
from tests.support.running_firmware import build_program
from west_memreport.pipeline.inputs import open_input

HEAP_API = """
void *k_malloc(unsigned size), *k_calloc(unsigned nmemb, unsigned size);
void *k_realloc(void *block, unsigned size), k_free(void *block), use(void *block);
extern void *volatile kept;
"""
HEAP = """
void *volatile kept;
KEEP void *k_malloc(unsigned size) { sink = size; return kept; }
KEEP void *k_calloc(unsigned nmemb, unsigned size) { return k_malloc(nmemb * size); }
KEEP void k_free(void *block) { kept = block; }
KEEP void use(void *block) { sink = (int)block; }
"""
START = """
STACK(first, [512]); STACK(second, [512]);
struct k_thread threads_[2];
static void worker(void *a, void *b, void *c) { job(); }
void z_cstart(void)
{
	z_impl_k_thread_create(&threads_[0], first, 512, worker, 0);
	SECOND
	sink = 0;
}
"""
SECOND = "z_impl_k_thread_create(&threads_[1], second, 512, worker, 0);"
AGAIN = "while (sink) z_impl_k_thread_create(&threads_[1], second, 512, worker, 0);"
PAIRED = """
KEEP static int once(void) { char *p = k_malloc(40); if (!p) return 1; use(p); k_free(p); return 0; }
"""
QUEUE = """
KEEP void *z_thread_malloc(unsigned n) { sink = n; return kept; }
__attribute__((noipa)) void queue_insert(int takes) { if (takes) use(z_thread_malloc(8)); }
"""
STATIC = """
STACK(_k_thread_stack_own, [256]);
struct _static_thread_data { struct k_thread *thread; stack_t *stack; unsigned size; entry_t entry; void *p[3]; };
static void own(void *a, void *b, void *c) { use(k_malloc(40)); sink = 0; }
extern struct k_thread threads_[];
const struct _static_thread_data _k_thread_data_own = {&threads_[1], _k_thread_stack_own, 256, own};
const struct _static_thread_data *volatile table = &_k_thread_data_own;
KEEP void STARTER(void) { const struct _static_thread_data *d = table; z_impl_k_thread_create(d->thread, d->stack, d->size, d->entry, 0); sink = 0; }
JOB { STARTER(); sink = 0; }
"""
BOUNDED = {
    "in a static thread": (STATIC.replace("STARTER", "z_init_static_threads"), "", 40),
    "once": ("JOB { use(k_malloc(40)); for (;;) sink++; }", "", 40),
    "counted": ("JOB { use(k_calloc(5, 8)); use(k_malloc(7)); sink = 0; }", "", 47),
    "in two threads": ("JOB { use(k_malloc(40)); sink = 0; }", SECOND, 80),
    "through a wrapper": (
        "KEEP static void get(unsigned n) { use(k_malloc(n)); } JOB { get(40); get(8); sink = 0; }",
        "",
        80,
    ),
    "freed in a loop": ("JOB { for (;;) { void *p = k_malloc(40); use(p); k_free(p); } }", "", 40),
    "freed unless null": (PAIRED + "JOB { for (;;) sink = once(); }", "", 40),
    "tested as it is copied": (
        "KEEP static int once(void *a) { char *p = k_malloc(40); if (!p) return -12;"
        "use(a); use(p); k_free(p); return 0; } JOB { for (;;) sink = once(kept); }",
        "",
        40,
    ),
    "beside a queue that takes nothing": (
        QUEUE + "JOB { queue_insert(0); use(k_malloc(40)); }",
        "",
        40,
    ),
    "freed in two threads": (PAIRED + "JOB { for (;;) sink = once(); }", SECOND, 80),
}
UNBOUNDED = {
    "in a loop": ("JOB { while (sink) use(k_malloc(40)); }", ""),
    "of any size": ("JOB { use(k_malloc(sink)); }", ""),
    "of a wrapper in a loop": (
        "KEEP static void get(void) { use(k_malloc(40)); } JOB { while (sink) get(); }",
        "",
    ),
    "kept on one path": (
        "JOB { for (;;) { void *p = k_malloc(40); if (sink) use(p); else k_free(p); } }",
        "",
    ),
    "kept on an early return": (
        "KEEP static void get(void) { void *p = k_malloc(40); use(p); if (sink) return; k_free(p); }"
        "JOB { for (;;) get(); }",
        "",
    ),
    "kept if it is not null": (
        "JOB { for (;;) { void *p = k_malloc(40); if (p) use(p); else { sink++; k_free(p); } } }",
        "",
    ),
    "freed a round later": (
        "JOB { for (void *old = 0;;) { void *p = k_malloc(40); k_free(old); old = p; } }",
        "",
    ),
    "another block is freed": ("JOB { for (;;) { use(k_malloc(40)); k_free(kept); } }", ""),
    "in a recursion": ("JOB { void *p = k_malloc(40); if (sink) job(); k_free(p); }", ""),
    "in a thread that is started again": ("JOB { use(k_malloc(40)); }", AGAIN),
    "in a thread whose stack is not known": (
        "JOB { use(k_malloc(40)); }",
        SECOND.replace("second", "(stack_t *)(sink ^ zero)"),
    ),
    "in a static thread that is started again": (STATIC.replace("STARTER", "supervise"), ""),
    "beside a queue that allocates": (
        QUEUE + "KEEP void z_impl_k_queue_alloc_append(void) { queue_insert(1); }"
        "JOB { z_impl_k_queue_alloc_append(); use(k_malloc(8)); }",
        "",
    ),
    "from a thread's pool": (QUEUE + "JOB { use(z_thread_malloc(9)); use(k_malloc(8)); }", ""),
    "of a size that a thread is given": (
        "__attribute__((noipa)) void take(void *n, void *b, void *c) { use(k_malloc((unsigned)n)); sink = 0; }"
        "JOB { take((void *)16, 0, 0); sink = 0; }",
        SECOND.replace("worker, 0", "take, (void *)4000"),
    ),
    "of a size that grows in a recursion": (
        "__attribute__((noipa)) void take(unsigned n) { void *p = k_malloc(n); use(p); k_free(p); }"
        "__attribute__((noipa)) void grow(unsigned n) { take(n); if (sink) grow(n + 8); sink = 0; }"
        "JOB { grow(8); sink = 0; }",
        "",
    ),
    "where a jump can pass the free": (
        "__attribute__((noipa)) void longjmp(void *to, int n) { sink = n; }"
        "JOB { for (;;) { void *p = k_malloc(40); longjmp(p, 1); k_free(p); } }",
        "",
    ),
    "through a pointer": (
        "void *(*volatile get)(unsigned) = k_malloc; JOB { use(k_malloc(8)); use(get(sink)); }",
        "",
    ),
    "beside a list of the heaps": (
        "KEEP void *k_heap_array_get(void) { return kept; }"
        "JOB { use(k_malloc(8)); use(k_heap_array_get()); }",
        "",
    ),
    "beside realloc": (
        "KEEP void *k_realloc(void *p, unsigned n) { sink = n; return p; }"
        "JOB { use(k_realloc(k_malloc(8), sink)); }",
        "",
    ),
}
COMPILERS = [
    ("m3", False, "-Os"),
    ("m0", False, "-Os"),
    ("m3", True, "-Oz"),
    ("rv32", False, "-Os"),
]


def need_of(folder, job, second, compiler):
    target, clang, level = compiler
    application = job.replace("JOB", "KEEP void job(void)") + START.replace("SECOND", second)
    sources = {
        "kernel.c": API + HEAP_API + KERNEL + HEAP,
        "app.c": API + HEAP_API + "void job(void);" + application,
    }
    program = build_program(folder, sources, ["z_cstart"], target, clang=clang, flags=(level,))
    (analysis,) = open_input(program.elf).analyses()
    return analysis.stacks().heap


@pytest.mark.parametrize(
    ("case", "compiler"),
    [
        *zip(BOUNDED, cycle(COMPILERS)),
        *product(["freed unless null", "tested as it is copied"], COMPILERS),
    ],
    ids=str,
)
def test_what_is_allocated_a_known_number_of_times_or_freed_again_is_counted(
    tmp_path, case, compiler
):
    job, second, most_held = BOUNDED[case]
    need = need_of(tmp_path, job, second, compiler)
    assert need.most_held == most_held and most_held < need.size <= 1024


@pytest.mark.parametrize(("case", "compiler"), list(zip(UNBOUNDED, cycle(COMPILERS))), ids=str)
def test_any_other_allocation_leaves_the_need_unknown(tmp_path, case, compiler):
    need = need_of(tmp_path, *UNBOUNDED[case], compiler)
    assert need.size is None and "()" in need.unknown_because
