"""A plan of `shrink` on real Zephyr, applied as printed and run under QEMU."""

from tests.support.needs import NEEDS_ZEPHYR
from tests.support.overflowing_app import Application

pytestmark = NEEDS_ZEPHYR
APPLICATION = {
    "prj.conf": "CONFIG_HEAP_MEM_POOL_SIZE=16384\nCONFIG_REBOOT=y\n",
    "app.overlay": "&sram0 { reg = <0x20000000 0x4000>; };\n",
    "src/main.c": """
#include <zephyr/init.h>
#include <zephyr/kernel.h>
#include <zephyr/sys/reboot.h>
static atomic_t served, refused;
static void *volatile kept;
static void count(void *block) { atomic_inc(block ? &served : &refused); }
static __noinline void large(int ticks) {
  void *block = k_malloc(300);
  count(block);
  if (!block) { return; }
  k_sleep(K_TICKS(ticks));
  k_free(block);
}
static __noinline void small(int ticks) {
  void *block = k_calloc(5, 8);
  count(block);
  large(ticks);
  k_free(block);
}
static void work(void *ticks, void *b, void *c) {
  for (int n = 0; n < 20; n++) { large((int)ticks); small(n % 3); }
}
K_THREAD_DEFINE(first, 512, work, 1, 0, 0, 5, 0, 0);
K_THREAD_DEFINE(second, 512, work, 2, 0, 0, 6, 0, 0);
static int prepare(void) { count(kept = k_malloc(100)); return 0; }
SYS_INIT(prepare, APPLICATION, 0);
int main(void) {
  k_sleep(K_TICKS(5));
  count(kept = k_aligned_alloc(64, 24));
  k_thread_join(first, K_FOREVER);
  k_thread_join(second, K_FOREVER);
  printk("served %d, refused %d\\n", (int)served, (int)refused);
  sys_reboot(0);
}
""",
}


def test_an_overflow_is_mended_by_a_smaller_heap_that_still_serves_every_allocation(tmp_path):
    app = Application(tmp_path, APPLICATION)

    plan = app.shrink_and_apply()["plan"]

    assert (plan["fits"], plan["builds"]) == (True, 2)
    assert "CONFIG_HEAP_MEM_POOL_SIZE" in plan["settings"]
    assert {lever["loss"] for lever in plan["levers"]} <= {"nothing", "unused"}
    assert "served 122, refused 0" in app.run()
