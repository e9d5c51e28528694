/* SPDX-License-Identifier: Apache-2.0 */

/* A whole dump, on request, periodically or after a crash. */

#include <zephyr/fatal.h>
#include <zephyr/kernel.h>
#include <zephyr/linker/linker-defs.h>
#include <zephyr/logging/log_ctrl.h>

#include "zephyr_port.h"

/* Our own thread, whose stack is not the application's concern. */
#if CONFIG_MEMREPORT_PROFILE_AUTO_DUMP_MS
extern const k_tid_t memreport_dumper;
#define DUMPER memreport_dumper
#else
#define DUMPER NULL
#endif

#ifdef CONFIG_MEMREPORT_PROFILE_CHECKSUM
static void identify_firmware(void)
{
#ifdef CONFIG_ARCH_POSIX
	/* From the host's link. A build ID lies in this range, and covers the constants. */
	extern const char __executable_start[], __etext[];
	const char *const bounds[] = {__executable_start, __etext, __etext, __etext};
#else
	const char *const bounds[] = {__text_region_start, __text_region_end,
				      __rodata_region_start, __rodata_region_end};
#endif
	static const char *const keys[] = {"code", "code_end", "const", "const_end"};
	static uint32_t sum;

	if (sum == 0) {
		sum = memreport_checksum(0, (const uint8_t *)bounds[0], (const uint8_t *)bounds[1]);
		sum = memreport_checksum(sum, (const uint8_t *)bounds[2], (const uint8_t *)bounds[3]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bounds); i++) {
		memreport_field(keys[i], (uintptr_t)bounds[i]);
	}
	memreport_field("sum", sum);
}
#endif

/* Both ends of a dump say what is running, so that either may be lost. */
static void dump_identity(const char *kind)
{
	memreport_record(kind);
	memreport_field_text("board", CONFIG_BOARD_TARGET);
	memreport_field_text("emulator", IS_ENABLED(CONFIG_ARCH_POSIX)    ? "native"
					 : IS_ENABLED(CONFIG_QEMU_TARGET) ? "qemu"
									  : NULL);
#if !defined(CONFIG_COMMON_LIBC_MALLOC) || !defined(MEMREPORT_HEAP_LIST)
	memreport_field("malloc", 0);
#endif
#ifndef MEMREPORT_HEAP_LIST
	memreport_field("heaps", 0);
#endif
	if (memreport_crashed) {
		memreport_field("fatal", 1);
	}
#ifdef CONFIG_MEMREPORT_PROFILE_CHECKSUM
	identify_firmware();
#endif
	memreport_record_end();
}

int memreport_dump(void)
{
	int error = memreport_dump_start();

	if (error == 0) {
		dump_identity("begin");
		memreport_dump_measurements();
		memreport_dump_heaps();
		memreport_dump_stacks(DUMPER);
		memreport_dump_problems();
		dump_identity("end");
		memreport_dump_finish();
	}
	return error;
}

#if CONFIG_MEMREPORT_PROFILE_AUTO_DUMP_MS
static void dump_periodically(void *a, void *b, void *c)
{
	ARG_UNUSED(a);
	ARG_UNUSED(b);
	ARG_UNUSED(c);
	for (;;) {
		k_msleep(CONFIG_MEMREPORT_PROFILE_AUTO_DUMP_MS);
		memreport_dump();
	}
}

/* Above the application's preemptible threads, one of which may never sleep. */
K_THREAD_DEFINE(memreport_dumper, CONFIG_MEMREPORT_PROFILE_AUTO_DUMP_STACK_SIZE, dump_periodically,
		NULL, NULL, NULL, MAX(K_HIGHEST_APPLICATION_THREAD_PRIO, -1), 0, 0);
#endif

#ifdef CONFIG_MEMREPORT_PROFILE_FATAL_DUMP
void k_sys_fatal_error_handler(unsigned int reason, const struct arch_esf *esf)
{
	ARG_UNUSED(esf);
	LOG_PANIC();
	memreport_crashed = true;
	memreport_dump();
	k_fatal_halt(reason);
}
#endif
