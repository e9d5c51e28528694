/* SPDX-License-Identifier: Apache-2.0 */

/* The stacks of Zephyr's threads and interrupts. */

#include <string.h>

#include <zephyr/kernel.h>

#include "zephyr_port.h"

K_KERNEL_STACK_ARRAY_DECLARE(z_interrupt_stacks, CONFIG_MP_MAX_NUM_CPUS, CONFIG_ISR_STACK_SIZE);
extern struct k_thread z_main_thread;

/* The word that CONFIG_STACK_SENTINEL keeps at the bottom of a stack. */
#define SENTINEL_SIZE (IS_ENABLED(CONFIG_STACK_SENTINEL) ? 4 : 0)

/* There is one dump at a time. */
static struct thread_copy {
	size_t skip;
	const struct k_thread *thread;
	uint8_t *start;
	size_t size;
	char name[32];
} copy;

bool memreport_port_stack(struct memreport_stack *stack)
{
	const struct k_thread *thread;

	if (!IS_ENABLED(CONFIG_MEMREPORT_PROFILE_SPAN_STACK) || k_is_in_isr() || k_is_pre_kernel()) {
		return false;
	}
	thread = k_current_get();
	stack->bottom = (uint8_t *)thread->stack_info.start + SENTINEL_SIZE;
	stack->top = (uint8_t *)thread->stack_info.start + thread->stack_info.size;
	stack->sentinel = SENTINEL_SIZE;
	return true;
}

static void dump_stack(const char *name, uint8_t *start, size_t size, bool readable)
{
	uint8_t *top = start + size;

	memreport_record("stack");
	memreport_field_text("name", name);
	if (readable) {
		uint8_t *lowest = memreport_stack_lowest(start + SENTINEL_SIZE, top);

		memreport_field("used", (size_t)(top - lowest) + SENTINEL_SIZE);
	}
	memreport_field("size", size);
	memreport_field("at", (uintptr_t)start);
	memreport_record_end();
}

static void copy_thread(const struct k_thread *thread, void *data)
{
	const char *name;

	ARG_UNUSED(data);
	if (copy.skip-- != 0) {
		return;
	}
	name = k_thread_name_get((k_tid_t)thread);
	copy.thread = thread;
	copy.start = (uint8_t *)thread->stack_info.start;
	copy.size = thread->stack_info.size;
	strncpy(copy.name, name != NULL ? name : "", sizeof(copy.name) - 1);
}

static void dump_copy(void)
{
	dump_stack(copy.name, copy.start, copy.size,
		   !IS_ENABLED(CONFIG_NO_UNUSED_STACK_INSPECTION) ||
			   copy.thread != k_current_get());
}

/* Whether a thread's stack can be read even after the thread has ended and left the list. */
static bool is_permanent(const struct k_thread *thread)
{
	bool permanent = thread == &z_main_thread;

	STRUCT_SECTION_FOREACH(_static_thread_data, data) {
		permanent |= data->init_thread == thread;
	}
	return permanent && thread->stack_info.size != 0 &&
	       !IS_ENABLED(CONFIG_THREAD_STACK_MEM_MAPPED);
}

static void dump_if_permanent(const struct k_thread *thread)
{
	if (is_permanent(thread)) {
		copy = (struct thread_copy){0};
		copy_thread(thread, NULL);
		dump_copy();
	}
}

void memreport_dump_stacks(const struct k_thread *left_out)
{
	dump_if_permanent(&z_main_thread);
	STRUCT_SECTION_FOREACH(_static_thread_data, data) {
		if (data->init_thread != left_out) {
			dump_if_permanent(data->init_thread);
		}
	}

	/* One walk a thread: printing may sleep, and the list may change meanwhile. */
	for (size_t index = 0;; index++) {
		copy = (struct thread_copy){.skip = index};
		k_thread_foreach(copy_thread, NULL);
		if (copy.thread == NULL) {
			break;
		}
		if (copy.thread != left_out && !is_permanent(copy.thread)) {
			dump_copy();
		}
	}

	for (unsigned int cpu = 0; cpu < arch_num_cpus(); cpu++) {
		char name[] = {'I', 'S', 'R', (char)(cpu < 10 ? '0' + cpu : 'A' + cpu - 10), '\0'};

		dump_stack(name, (uint8_t *)K_KERNEL_STACK_BUFFER(z_interrupt_stacks[cpu]),
			   K_KERNEL_STACK_SIZEOF(z_interrupt_stacks[cpu]),
			   !IS_ENABLED(CONFIG_NO_UNUSED_STACK_INSPECTION) || !k_is_in_isr());
	}
}
