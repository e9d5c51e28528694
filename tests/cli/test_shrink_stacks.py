"""What `memreport shrink` does with stacks and the system heap, on firmware of our own."""

import json

from tests.cli.test_shrink import PARTS, names, product_of
from tests.support.configurable import Product, part

STACK = """
char worker_stack[CONFIG_WORKER_STACK_SIZE];
int main(void) { volatile char frame[400]; frame[0] = 1; return worker_stack[(int)frame[0]]; }
"""


def test_a_stack_that_keeps_the_link_from_succeeding_is_lowered_to_its_bound(tmp_path):
    kconfig = 'config WORKER_STACK_SIZE\n\tint "Stack"\n\tdefault 20000\n'
    product = Product(tmp_path, {"WATCHDOG": PARTS["WATCHDOG"]}, kconfig=kconfig, main=STACK)
    (tmp_path / "app/memreport.yaml").write_text("stacks: [{stack: worker_stack, entry: main}]")
    assert product.build()[1]
    assert "not known until a build links" in product.run("shrink", "--estimate").stderr

    image, done = product.shrink()

    assert (done.returncode, image["plan"]["builds"]) == (0, 2)
    assert 400 < int(image["plan"]["settings"]["CONFIG_WORKER_STACK_SIZE"]) < 800


DEEPER_WITH_LTO = """
char worker_stack[512];
int worker(void);
int main(void) { return worker_stack[worker()]; }
"""
WORKER = """
static const char table[3000] = "t";
static volatile int at;
int worker(void) {
#ifdef CONFIG_LTO
  volatile char frame[900];
  frame[at] = 1;
  return frame[0];
#else
  return table[at];
#endif
}
"""


def test_a_lever_with_which_another_stack_can_overflow_is_dropped(tmp_path):
    parts = {**PARTS, "WATCHDOG": part("watchdog", 1000, more=WORKER)}
    kconfig = 'config LTO\n\tbool "LTO"\n'
    product = product_of(tmp_path, 18, parts, kconfig=kconfig, main=DEEPER_WITH_LTO)
    (tmp_path / "app/memreport.yaml").write_text("stacks: [{stack: worker_stack, entry: main}]")
    assert product.build()[1]

    plan = product.shrink()[0]["plan"]

    (dropped,) = plan["dropped"]
    assert dropped["settings"] == {"CONFIG_LTO": "y"} and "worker_stack" in dropped["reason"]
    assert plan["fits"] and "CONFIG_LTO" not in plan["settings"]


def test_a_stack_that_a_lever_deepens_is_given_room_and_the_lever_stays(tmp_path):
    parts = {**PARTS, "WATCHDOG": part("watchdog", 1000, more=WORKER)}
    kconfig = 'config LTO\n\tbool "LTO"\nconfig WORKER_STACK_SIZE\n\tint "Stack"\n\tdefault 768\n'
    main = DEEPER_WITH_LTO.replace("[512]", "[CONFIG_WORKER_STACK_SIZE]")
    product = product_of(tmp_path, 18, parts, kconfig=kconfig, main=main)
    (tmp_path / "app/memreport.yaml").write_text("stacks: [{stack: worker_stack, entry: main}]")
    assert product.build()[1]

    plan = product.shrink()[0]["plan"]

    assert plan["fits"] and set(plan["settings"]) == {"CONFIG_LTO", "CONFIG_WORKER_STACK_SIZE"}
    assert product.build(*plan["cmake_arguments"])[1] == 0
    (image,) = json.loads(product.run("stack", "--format=json").stdout)["images"]
    (worker,) = (stack for stack in image["stacks"] if stack["symbol"] == "worker_stack")
    assert 900 < worker["bound"] <= worker["size"] < 1100

    product.build("-DEXTRA_CONF_FILE=", "-DCONFIG_FLASH_SIZE=64")
    (dropped,) = product.shrink("--keep", "KERNEL_SHELL,SHELL_HISTORY")[0]["plan"]["dropped"]
    assert dropped["settings"] == {"CONFIG_LTO": "y"} and "larger" in dropped["reason"]


HEAP = """
char heap[CONFIG_HEAP_MEM_POOL_SIZE];
void *k_malloc(int size) { return heap + size; }
"""


def test_a_heap_that_only_the_user_can_judge_is_named_and_goes_first_once_allowed(tmp_path):
    kconfig = 'config HEAP_MEM_POOL_SIZE\n\tint "Heap"\n\tdefault 4096\n'
    main = "char *k_malloc(int); volatile int n; int main(void) { return *k_malloc(n); }"
    parts = {**PARTS, "WATCHDOG": part("watchdog", 100, more=HEAP)}
    product = product_of(tmp_path, 64, parts, kconfig=kconfig, main=main)
    table, _ = product.build()
    target = f"--target=RAM={table['RAM'] - 1500}"

    done = product.run("shrink", target, "--builds", "1")
    assert "CONFIG_SHELL_HISTORY=n" in done.stdout.partition("Plan, which")[2]
    assert "main() asks for a size that may vary" in done.stdout
    assert "add --allow CONFIG_HEAP_MEM_POOL_SIZE\n" in done.stdout
    assert names(product.shrink("--estimate", target)[0]["worth_allowing"]) == [
        "HEAP_MEM_POOL_SIZE"
    ]

    image, _ = product.shrink(target, "--allow", "HEAP_MEM_POOL_SIZE")
    assert image["plan"]["settings"] == {"CONFIG_HEAP_MEM_POOL_SIZE": "1024"}
    assert image["worth_allowing"] == []
