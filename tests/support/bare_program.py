"""A program without a kernel, whose one stack of 768 B has painted room below it to overflow into."""

import re

from tests.support.firmware import write_files
from tests.support.needs import run, tool
from west_memreport.pipeline.stacks import stacks_in

HEAD = r"""
#include <stddef.h>
#include <stdint.h>
#define KEEP __attribute__((noipa, noinline)) /* As if it were in another file. */
#define USE(n) do { char b[n]; b[0] = 1; __asm__ volatile("" :: "r"(b) : "memory"); } while (0)
#define REG(a) (*(volatile uint32_t *)(a))
#define FIRE(n) do { REG(0xE000E100) = 1 << n; REG(0xE000E200) = 1 << n; __asm__ volatile("dsb; isb" ::: "memory"); } while (0)
static volatile int zero, sink;
typedef void (*callback)(int);
static KEEP void deep(int x) { USE(1000); }
static KEEP void shallow(int x) { sink = x; }
static uint8_t ring[64]; static unsigned head, tail;
static KEEP void put(const void *from, size_t n) { const uint8_t *b = (const uint8_t *)from; while (n--) ring[head++ & 63] = *b++; }
static KEEP void get(void *to, size_t n) { uint8_t *b = (uint8_t *)to; while (n--) *b++ = ring[tail++ & 63]; }
"""
START = r"""
#include <stdint.h>
extern uint32_t paint_from[], stack_top[];
void app(void);
static char text[] = "MARK 00000000\n";
static inline __attribute__((always_inline)) void host(int op, const void *arg) {
    register int r0 __asm__("r0") = op; register const void *r1 __asm__("r1") = arg;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}
void reset(void) {
    volatile uint32_t *p;
    for (p = paint_from; p < stack_top - 8; p++) *p = 0xAAAAAAAA;
    app();
    for (p = paint_from; *p == 0xAAAAAAAA; p++) {}
    for (int i = 0; i < 8; i++) text[12 - i] = "0123456789abcdef"[((char *)stack_top - (char *)p) >> 4 * i & 15];
    host(4, text); host(0x18, (void *)0x20026);
}
extern void irq0(void) __attribute__((weak)), irq1(void) __attribute__((weak));
__attribute__((section(".vectors"), used)) void *const vectors[18] = {stack_top, reset, [16] = irq0, irq1};
"""
BANKS = """MEMORY { FLASH (rx) : ORIGIN = 0, LENGTH = 1M  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 16K
                 TCM (rw) : ORIGIN = 0x20010000, LENGTH = 1K }
ENTRY(reset)
SECTIONS { .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
           .data : { *(.data*) } > RAM  .bss : { *(.bss*) } > RAM
           %s }"""
STACK = """.spare (NOLOAD) : ALIGN(8) { paint_from = .; . += 4096; } > RAM
           .stack (NOLOAD) : { . += 768; stack_top = .; } > RAM"""
CPU = ("-mcpu=cortex-m3", "-mthumb", "-w")
SIZE = 768


class BareProgram:
    """`source` defines app(). `library` is compiled apart, without debug information."""

    def __init__(
        self,
        folder,
        source,
        flags="-Os",
        *,
        clang=False,
        name="app.c",
        library=None,
        more=(),
        stack=STACK,
    ):
        self.folder, self.elf = folder, folder / "fw.elf"
        files = {name: HEAD + source, "start.c": START, "fw.ld": BANKS % stack}
        write_files(folder, files | {"library.c": library or ""})
        gcc = [tool("arm-none-eabi-gcc"), "--specs=picolibc.specs", *CPU]
        compiler = (
            [tool("clang"), "--target=arm-none-eabi", "-ffreestanding", *CPU] if clang else gcc
        )
        run(*compiler, "-g", *flags.split(), "-c", name, "-o", "app.o", cwd=folder)
        run(*gcc, "-Os", "-c", "library.c", cwd=folder)
        link = ("-g", "-Os", "-nostartfiles", "-Tfw.ld", "-Wl,-Map=fw.map", "-o", "fw.elf")
        run(*gcc, *link, "start.c", "app.o", "library.o", *more, cwd=folder)

    def mark(self):
        options = ("-M", "mps2-an385", "-net", "none", "-nographic", "-semihosting")
        done = run(tool("qemu-system-arm"), *options, "-kernel", self.elf, input="", timeout=120)
        return int(re.search(r"MARK (\w+)", done.stdout + done.stderr)[1], 16)

    def analysed(self):
        return stacks_in(self.elf, with_calls=True)

    def stacks(self):
        return {stack.name: stack for stack in self.analysed().images[0].stacks}

    def assert_bounded(self, slack=400):
        """The bound covers the run, and is at most `slack` above it."""
        used, main = self.mark(), self.stacks()["main"]
        assert used <= main.bound <= used + slack
        assert main.verdict.startswith("holds") == (main.bound <= SIZE)
        return main
