"""Firmware of our own that runs each of its threads on a painted stack, under QEMU."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from tests.support.firmware import lld, write_files
from tests.support.needs import run, tool
from tests.support.seen_calls import CallLog
from west_memreport.pipeline.stacks import stacks_in


@dataclass(frozen=True)
class Target:
    gcc: str
    clang: str
    flags: tuple
    qemu: tuple
    flash: int
    ram: int


def _arm(cpu, machine, *flags, flash=0, ram=0x20000000):
    qemu = ("qemu-system-arm", "-machine", machine)
    flags = (f"-mcpu={cpu}", "-mthumb", *flags)
    return Target("arm-none-eabi-gcc", "arm-none-eabi", flags, qemu, flash, ram)


TARGETS = {
    "m0": _arm("cortex-m0", "microbit"),
    "m3": _arm("cortex-m3", "mps2-an385"),
    "m4f": _arm("cortex-m4", "mps2-an386", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"),
    "m55": _arm("cortex-m55", "mps3-an547", "-mfloat-abi=hard"),
    "rv32": Target(
        "riscv64-unknown-elf-gcc",
        "riscv32-unknown-elf",
        ("-march=rv32imac", "-mabi=ilp32"),
        ("qemu-system-riscv32", "-machine", "virt", "-bios", "none"),
        0x80000000,
        0x80100000,
    ),
}

SCRIPT = """
MEMORY {{ FLASH (rx) : ORIGIN = {flash:#x}, LENGTH = 256K  RAM (rw) : ORIGIN = {ram:#x}, LENGTH = 16K }}
ENTRY(reset)
SECTIONS {{
  .vectors : {{ KEEP(*(.vectors)) KEEP(*(.vectors.irq)) }} > FLASH
  .text : {{ *(.text*) }} > FLASH
  .rodata : {{ *(.rodata* .srodata* .data.rel.ro*) }} > FLASH
  .init_array : {{ . = ALIGN(4); __init_array_start = .; KEEP(*(.init_array*)) __init_array_end = .; }} > FLASH
  .ARM.exidx : {{ *(.ARM.exidx*) }} > FLASH
  .data : {{ . = ALIGN(4); *(.data*) PROVIDE(__global_pointer$ = . + 0x400); *(.sdata*) }} > RAM
  .bss (NOLOAD) : {{ *(.sbss* .bss* COMMON) }} > RAM
  /DISCARD/ : {{ *(.eh_frame) }}
}}
"""

HEADER = """
#define KEEP __attribute__((noinline))
#define SIZE 1792
/* A frame of at least this many bytes, which lives until the function returns. */
#define FRAME(bytes) char pad[bytes]; DONE()
#define DONE() __asm__ volatile("" : : "r"(pad) : "memory")
#ifdef __cplusplus
extern "C" {
#endif
extern volatile int zero, sink;
/* The end of every path. On Arm it takes an exception, as an interrupt at the worst time would. */
void bottom(void);
#ifdef __cplusplus
}
#endif
"""

START = r"""
#include "fw.h"
volatile int zero, sink;
__attribute__((aligned(16), used)) unsigned first_stack[128];
extern void (*const __init_array_start[])(void), (*const __init_array_end[])(void);
void run_on(void *top, void (*entry)(void));
long host(long operation, const void *argument);
void threads(void);
void reset(void);

__attribute__((used)) void *memset(void *to, int byte, __SIZE_TYPE__ size)
{ volatile char *at = to; while (size--) *at++ = byte; return to; }
__attribute__((used)) void *memcpy(void *to, const void *from, __SIZE_TYPE__ size)
{ volatile char *at = to; const char *next = from; while (size--) *at++ = *next++; return to; }

#ifdef __arm__
__attribute__((used)) void __aeabi_memcpy4(void *to, const void *from, unsigned size) { memcpy(to, from, size); }
__attribute__((used)) void __aeabi_memcpy(void *to, const void *from, unsigned size) { memcpy(to, from, size); }
__attribute__((used)) void __aeabi_memcpy8(void *to, const void *from, unsigned size) { memcpy(to, from, size); }
__attribute__((used)) void __aeabi_memclr8(void *to, unsigned size) { memset(to, 0, size); }
__attribute__((used)) void __aeabi_memclr(void *to, unsigned size) { memset(to, 0, size); }
__attribute__((used)) void __aeabi_memclr4(void *to, unsigned size) { memset(to, 0, size); }
void on_call(void) {}
void on_fault(void) { host(0x18, 0); }
__attribute__((section(".vectors"), used))
void *const vectors[16] = {first_stack + 128, reset, 0, on_fault, [11] = on_call};
#endif

KEEP void bottom(void)
{
#ifdef __ARM_FP
	__asm__ volatile("vmov.f32 s0, s0");
#endif
#ifdef __arm__
	__asm__ volatile("svc 0");
#else
	FRAME(16);
	for (int i = 0; i < 16; i++) ((volatile char *)pad)[i] = 0;
#endif
}

KEEP void measure(unsigned *stack, void (*entry)(void))
{
	char text[6] = "0000\n";
	unsigned unused = 0;
	for (unsigned i = 0; i < SIZE / 4; i++) ((volatile unsigned *)stack)[i] = 0xAAAAAAAA;
	run_on(stack + SIZE / 4, entry);
	while (((volatile unsigned *)stack)[unused] == 0xAAAAAAAA) unused++;
	for (int i = 0; i < 4; i++) text[3 - i] = "0123456789abcdef"[(SIZE - 4 * unused) >> 4 * i & 15];
	host(4, text);
}

__attribute__((used)) void boot(void)
{
#ifdef __ARM_FP
	*(volatile unsigned *)0xE000ED88 |= 0xF << 20;
#endif
	for (void (*const *next)(void) = __init_array_start; next != __init_array_end; next++) (*next)();
	threads();
	host(0x18, (void *)0x20026);
}
"""

ASSEMBLY = """
#ifdef __arm__
	.syntax unified
	.thumb
#define FUNCTION(name) .global name; .type name, %function; .thumb_func; name:
	.text
FUNCTION(reset) bl boot
1:	b 1b
FUNCTION(host) bkpt 0xab
	bx lr
FUNCTION(run_on) push {r4, lr}
	msr psp, r0
	movs r0, #2
	msr control, r0
	isb
	blx r1
	movs r0, #0
	msr control, r0
	isb
	pop {r4, pc}
#else
#define FUNCTION(name) .global name; .type name, @function; name:
	.section .vectors, "ax"
FUNCTION(reset)
	.option push
	.option norelax
	la gp, __global_pointer$
	.option pop
	la sp, first_stack + 512
	call boot
1:	j 1b
	.text
	.option push
	.option norvc
	.balign 16
FUNCTION(host) slli x0, x0, 0x1f
	ebreak
	srai x0, x0, 7
	ret
	.option pop
FUNCTION(run_on) addi sp, sp, -16
	sw ra, 0(sp)
	sw s0, 4(sp)
	mv s0, sp
	mv sp, a0
	jalr a1
	mv sp, s0
	lw ra, 0(sp)
	lw s0, 4(sp)
	addi sp, sp, 16
	ret
#endif
"""


@dataclass
class Program:
    folder: Path
    target: Target
    threads: list

    @property
    def elf(self):
        return self.folder / "fw.elf"

    def marks(self, *more):
        """The bytes that each thread used of its stack."""
        qemu, *options = self.target.qemu
        done = run(
            tool(qemu),
            *options,
            *more,
            "-nographic",
            "-semihosting",
            "-kernel",
            self.elf,
            timeout=120,
            input="",
        )
        found = re.findall(r"^([0-9a-f]{4})$", done.stdout + done.stderr, re.M)
        return dict(zip(self.threads, (int(mark, 16) for mark in found), strict=True))

    def marks_and_calls(self):
        """The marks, and the indirect calls that the run made."""
        log, path = CallLog(self.elf, "riscv" in self.target.gcc), self.folder / "calls.log"
        marks = self.marks(*log.options(path))
        return marks, log.read(path.read_text().splitlines())

    def analysed(self):
        """The image's stacks, with its calls."""
        return stacks_in(self.elf, facts_file=self.state(), with_calls=True).images[0]

    def state(self, *facts):
        """A memreport.yaml that gives each thread its stack, with more facts."""
        entries = [json.dumps({"stack": f"{name}_stack", "entry": name}) for name in self.threads]
        path = self.folder / "memreport.yaml"
        path.write_text("stacks:\n" + "".join(f"  - {line}\n" for line in (*entries, *facts)))
        return path

    def stacks(self, *facts):
        """By the thread's name."""
        (image,) = stacks_in(self.elf, facts_file=self.state(*facts)).images
        return {stack.name.removesuffix("_stack"): stack for stack in image.stacks}


def build_program(folder, sources, threads, target="m3", *, clang=False, flags=("-Os",)):
    """Each of `threads` is a function in `sources`, and gets a stack named after it."""
    chosen = TARGETS[target]
    stacks = "".join(
        f"__attribute__((aligned(16))) unsigned {name}_stack[SIZE / 4];\nvoid {name}(void);\n"
        for name in threads
    )
    calls = "".join(f"measure({name}_stack, {name});" for name in threads)
    listing = f'#include "fw.h"\nvoid measure(unsigned *, void (*)(void));\n{stacks}void threads(void) {{ {calls} }}\n'
    sources = {name: f'#include "fw.h"\n{text}' for name, text in sources.items()}
    sources |= {"start.c": START, "switch.S": ASSEMBLY, "threads.c": listing}
    script = SCRIPT.format(flash=chosen.flash, ram=chosen.ram)
    write_files(folder, {**sources, "fw.h": HEADER, "fw.ld": script})
    options = [
        *chosen.flags,
        "-g",
        "-ffreestanding",
        "-ffunction-sections",
        "-fdata-sections",
        "-fno-exceptions",
        "-fno-asynchronous-unwind-tables",
        *flags,
    ]
    gcc = tool(chosen.gcc)
    compiler = [tool("clang"), f"--target={chosen.clang}"] if clang else [gcc]
    for name in sources:
        language = ["-fno-rtti", "-fno-threadsafe-statics"] if name.endswith(".cpp") else []
        whole = ["-fno-lto"] if name == "start.c" else []
        run(*compiler, *options, *language, *whole, "-c", name, "-o", f"{name}.o", cwd=folder)
    objects = [f"{name}.o" for name in sources]
    libgcc = run(gcc, *chosen.flags, "-print-libgcc-file-name").stdout.strip()
    if clang and (target != "rv32" or "-mno-relax" in flags):
        link = [lld(), "-Tfw.ld", "--gc-sections"]
    else:
        link = [
            gcc,
            *(chosen.flags if clang else options),
            "-nostdlib",
            "-Wl,-Tfw.ld,--gc-sections",
        ]
    run(*link, *objects, libgcc, "-o", "fw.elf", cwd=folder)
    return Program(folder, chosen, list(threads))


def assert_bounds_hold_closely(program, *facts):
    """Every path was run, so each mark is the true worst case."""
    stacks = program.stacks(*facts)
    for name, mark in program.marks().items():
        stack = stacks[name]
        path = " > ".join(f"{step.function} {step.frame}" for step in stack.path)
        assert stack.bound is not None, (name, stack.assumptions)
        assert mark <= stack.bound <= 1.1 * mark, (name, mark, stack.bound, path)
        assert stack.known_depth == stack.bound
    return stacks
