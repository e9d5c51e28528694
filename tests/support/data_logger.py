"""The data logger of `tests/zephyr`, with stand-ins for the kernel so that it links by itself."""

import re
from pathlib import Path

from tests.support.needs import PROJECT, run, tool
from tests.support.toolchains import LAYOUT, TOOLCHAINS, build_with

APPLICATION = PROJECT / "tests" / "zephyr" / "data_logger"
SOURCE = (APPLICATION / "src" / "main.c").read_text(encoding="utf-8")
ROOMY = LAYOUT.replace("LENGTH = 16K", "LENGTH = 64K")
KERNEL = """
#include <stdint.h>
double pow(double, double), sin(double); float powf(float, float), sinf(float);
#define memcpy __builtin_memcpy
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define __noinline __attribute__((noinline))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ARRAY_SIZE(a) (sizeof(a) / sizeof *(a))
#define LOG_MODULE_REGISTER(name, level) void *volatile outside
#define LOG_INF(format, a, b) (outside = format, sensor = (a), sensor = (b))
#define __ASSERT(test, format, a) do { if (!(test)) { outside = format; for (;;) sensor = (a); } } while (0)
#define K_MSGQ_DEFINE(name, size, count, align) char _k_fifo_buf_##name[(size) * (count)], *name = _k_fifo_buf_##name
#define K_MEM_SLAB_DEFINE(name, size, count, align) char _k_mem_slab_buf_##name[(size) * (count)], *name = _k_mem_slab_buf_##name
#define k_msgq_put(queue, message, wait) (outside = queue, outside = message)
#define k_mem_slab_alloc(slab, block, wait) (outside = slab, *(block) = outside, sensor)
#define k_uptime_get() sensor
#define k_msleep(time) (outside = &spectrum)
"""


def build_logger(folder, source=SOURCE, *flags, toolchain="gcc", script=ROOMY):
    """Its lines keep their numbers."""
    source = re.sub(r"#include <.*>", '#include "kernel.h"', source)
    files = {"main.c": source, "kernel.h": f"#pragma once{KERNEL}"}
    compiler, machine, _ = TOOLCHAINS[toolchain]
    variant = run(tool(compiler), *machine, "-print-multi-directory").stdout.strip()
    picolibc = Path("/usr/lib/picolibc/arm-none-eabi/lib", variant)
    libraries = (f"-L{picolibc}", "-lc", "-lgcc")
    return build_with(toolchain, folder, files, *flags, script=script, libraries=libraries)


def line_of(text):
    return f"app/main.c:{SOURCE[: SOURCE.index(text)].count(chr(10)) + 1}"
