"""Moves to a second bank on real Zephyr, applied as printed and run under QEMU."""

from tests.support.firmware import write_files
from tests.support.needs import NEEDS_ZEPHYR
from tests.support.overflowing_app import Application

pytestmark = NEEDS_ZEPHYR
BANK = """
/ {
  memory@%x {
    compatible = "zephyr,memory-region", "mmio-sram";
    reg = <0x%x %d>;
    zephyr,memory-region = "%s";
  };
};
"""
SMALL_RAM = "&sram0 { reg = <0x20000000 0x2000>; };"
MAIN = """
#include <zephyr/kernel.h>
#include <zephyr/sys/reboot.h>
static volatile int history[4000];
static volatile int gains[3000] = {5, 7};
__weak int more(void) { return 0; }
int main(void) {
  int local = 0;
  history[9] += gains[1];
  gains[0] += history[9];
  printk("sum %d, stack in bank %x\\n", gains[0] + more(), (unsigned)&local >> 24);
  sys_reboot(0);
}
"""
MORE = "static volatile int recent[3000];\nint more(void) { return recent[5] += 100; }\n"
OFF_THE_CHIP = """
#include <zephyr/kernel.h>
#include <zephyr/sys/reboot.h>
#include <string.h>
static volatile int history[4000];
static const int table[20000] = {5, 7};
static volatile int at = 1;
int early(void);

/* As a controller leaves its memory. */
static int start_memory(void) { memset((void *)0x21000000, 0x55, 0x10000); return early(); }
SYS_INIT(start_memory, POST_KERNEL, 0);

int main(void) {
  history[at] += table[at];
  printk("sum %d at %x %x\\n", history[at] + history[3999], (unsigned)history >> 20,
         (unsigned)table >> 20);
  sys_reboot(0);
}
"""
EARLY = "static volatile char trace[1000];\nint early(void) { return trace[5]++; }\n"


def bank(name, address, size):
    return BANK % (address, address, size, name)


def moved(image):
    return {move["what"].split()[0]: move["to"] for move in image["moves"] if move["measured"]}


def test_moves_alone_mend_an_overflow_and_a_second_one_and_the_result_runs(tmp_path):
    files = {
        "prj.conf": "CONFIG_MAIN_STACK_SIZE=16384\nCONFIG_REBOOT=y\n",
        "app.overlay": SMALL_RAM + bank("BANK2", 0x21000000, 0x10000),
        "src/main.c": MAIN,
        "src/more.c": "",
    }
    app = Application(tmp_path, files)
    assert "`shrink --moves`" in app.failed.output

    assert app.shrink_and_apply("--moves")["plan"]["levers"] == []
    assert "sum 12, stack in bank 21" in app.run()

    write_files(tmp_path / "app", {"src/more.c": MORE})
    assert app.build().returncode
    again = app.shrink_and_apply("--moves")
    assert (moved(again), again["plan"]["levers"]) == ({"recent": "BANK2"}, [])
    assert "sum 112, stack in bank 21" in app.run()


def test_moves_and_levers_together_mend_an_image_of_a_sysbuild(tmp_path):
    # The bank holds the application's variables and no more, and the log's buffer is as large as RAM.
    files = {
        "prj.conf": "CONFIG_REBOOT=y\nCONFIG_LOG=y\nCONFIG_LOG_PRINTK=n\nCONFIG_LOG_BUFFER_SIZE=8192\n",
        "app.overlay": SMALL_RAM + bank("BANK2", 0x21000000, 28_300),
        "src/main.c": MAIN,
    }
    app = Application(tmp_path, files, sysbuild=True)

    image = app.shrink_and_apply("--moves", "--builds", "4")

    assert moved(image) == {"history": "BANK2", "gains": "BANK2"} and image["plan"]["levers"]
    assert "sum 12, stack in bank 20" in app.run()


def test_external_memory_takes_only_what_is_used_once_it_is_ready(tmp_path):
    overlay = SMALL_RAM + "&flash0 { reg = <0 0x10000>; };"
    files = {
        # The emulated memories need no driver, so these options stand for the ones that start them.
        "Kconfig": 'source "Kconfig.zephyr"\nconfig BOARD_MEMMAP\n\tdef_bool y\n',
        "prj.conf": "CONFIG_REBOOT=y\nCONFIG_MEMC=y\n",
        "app.overlay": overlay
        + bank("PSRAM", 0x21000000, 0x10000)
        + bank("EXT_FLASH", 0x300000, 0x20000),
        "src/main.c": OFF_THE_CHIP,
        "src/early.c": EARLY,
    }
    app = Application(tmp_path, files)

    image = app.shrink_and_apply("--move-to", "PSRAM", "--move-to", "EXT_FLASH")

    assert moved(image) == {"history": "PSRAM", "table": "EXT_FLASH"}
    reasons = {entry["what"].split()[0]: entry["reason"] for entry in image["unmoved"]}
    assert "may be used before PSRAM is ready" in reasons["trace"]
    assert "sum 7 at 210 3" in app.run()
    assert (tmp_path / "build/zephyr/zephyr.hex").stat().st_size < 400_000
