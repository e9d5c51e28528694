"""Which options size which items, against compiling with each option changed."""

from pathlib import Path
from types import SimpleNamespace

from tests.support.firmware import build, readelf_symbols, write_files
from west_memreport import analyze
from west_memreport.analysis.options.definitions import VariableDefinitions
from west_memreport.analysis.options.sizing import sized_items
from west_memreport.base.files import read_optional

HEADER = """
#ifdef CONFIG_LARGE
#define FRAME (CONFIG_LARGE_FRAME + 4)
#else
#define FRAME \\
    (CONFIG_FRAME + 4)
#endif
#define K_THREAD_DEFINE(name, size, priority) char _k_thread_stack_##name[size]
"""
SOURCE = """
#include "sizes.h"
#define FRAMES (FRAME * CONFIG_COUNT)
char frames[FRAMES];
static volatile int __attribute__((aligned(8)))
    words[CONFIG_BYTES / sizeof(int)];
char fixed[256];
char more_words[200];
#if defined(CONFIG_LARGE) && CONFIG_COUNT > 1
char either[CONFIG_LARGE_FRAME];
#else
char either[CONFIG_FRAME];
#endif
K_THREAD_DEFINE(worker, CONFIG_STACK, CONFIG_PRIORITY);
int main(void)
{
    static volatile char inner[CONFIG_STACK][2];
    char first = fixed[CONFIG_COUNT];
    return first + frames[0] + words[0] + more_words[CONFIG_PRIORITY] + either[0] + inner[0][0] +
        _k_thread_stack_worker[0];
}
"""
VALUES = {"FRAME": 200, "LARGE_FRAME": 150, "COUNT": 3, "BYTES": 512, "STACK": 640, "PRIORITY": 7}


def compile_with(folder, values):
    write_files(folder, {"sizes.h": HEADER})
    flags = [f"-DCONFIG_{name}={value}" for name, value in values.items()]
    return build(folder, {"main.c": SOURCE}, flags=flags)


def test_an_option_is_tied_to_exactly_the_items_that_grow_with_it(tmp_path):
    firmware = compile_with(tmp_path, VALUES)
    sizes = {name: size for name, (_, size) in readelf_symbols(firmware.elf).items()}
    (image,) = analyze(firmware.elf).images
    tree = SimpleNamespace(
        config={f"CONFIG_{name}": str(value) for name, value in VALUES.items()},
        paths={item.source: f"{tmp_path.as_posix()}/main.c" for item in image.items},
        read=lambda path: read_optional(Path(path)),
        zephyr="",
    )
    tied = sized_items(image.items, tree)
    assert len(tied) == 4
    for option, value in VALUES.items():
        changed = readelf_symbols(compile_with(tmp_path, VALUES | {option: value + 16}).elf)
        grown = {
            (n, sizes[n]) for n, (_, size) in changed.items() if size != sizes[n] and n != "main"
        }
        assert {(item.symbol, item.size) for item in tied.get(f"CONFIG_{option}", ())} == grown


DECLARATIONS = """#define SLOTS CONFIG_COUNT
K_MEM_SLAB_DEFINE(slab, CONFIG_BYTES, SLOTS, 4);
K_MSGQ_DEFINE(queue, CONFIG_BYTES, SLOTS, 4);
NET_BUF_POOL_DEFINE(pool, SLOTS, ROUND_UP(CONFIG_BYTES, 4), 0, NULL);
K_HEAP_DEFINE(heap, CONFIG_BYTES);
static char grid[SLOTS][CONFIG_BYTES];
OWN_WORKER(worker, /* not CONFIG_FRAME; */
           SLOTS); char next[CONFIG_BYTES];
"""


def test_a_definition_tells_the_count_of_elements_from_their_size():
    definitions = VariableDefinitions("main.c", {}, lambda path: DECLARATIONS)
    for symbol in ("_k_mem_slab_buf_slab", "_k_fifo_buf_queue", "net_buf_data_pool", "grid"):
        assert definitions.of(symbol) == (["CONFIG_COUNT"], ["CONFIG_BYTES"])
    assert definitions.of("kheap_heap") == ([], ["CONFIG_BYTES"])


def test_a_flag_on_a_branchs_last_line_is_defined_only_in_that_branch():
    source = """
#ifdef CONFIG_MMU
#define AT_STARTUP
#endif
#ifndef AT_STARTUP
#define BYTES CONFIG_ARENA
static char arena[BYTES];
#endif
"""
    definitions = VariableDefinitions("main.c", {"CONFIG_ARENA": "2048"}, lambda path: source)
    assert definitions.of("arena").options == ["CONFIG_ARENA"]


def test_a_macro_of_the_application_s_own_is_read_from_its_line():
    assert VariableDefinitions("main.c", {}, lambda path: DECLARATIONS).at_line(7) == [
        "CONFIG_COUNT"
    ]
