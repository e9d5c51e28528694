/* SPDX-License-Identifier: Apache-2.0 */

/* Zephyr's clocks, locks and console. */

#include <zephyr/kernel.h>
#include <zephyr/logging/log_ctrl.h>

#include "zephyr_port.h"

static struct k_spinlock lock;
static k_spinlock_key_t lock_key;

bool memreport_crashed;

bool memreport_port_allowed(void)
{
	return !k_is_user_context();
}

void memreport_port_lock(void)
{
	k_spinlock_key_t key = k_spin_lock(&lock);

	lock_key = key;
}

void memreport_port_unlock(void)
{
	k_spin_unlock(&lock, lock_key);
}

const void *memreport_port_context(void)
{
	if (k_is_in_isr() || k_is_pre_kernel()) {
#ifdef CONFIG_SMP
		return arch_curr_cpu();
#else
		return &lock_key;
#endif
	}
	return k_current_get();
}

#ifndef CONFIG_MEMREPORT_PROFILE_STACKS
bool memreport_port_stack(struct memreport_stack *stack)
{
	ARG_UNUSED(stack);
	return false;
}

void memreport_dump_stacks(const struct k_thread *left_out)
{
	ARG_UNUSED(left_out);
}
#endif

uint32_t memreport_port_hz(void)
{
	return (uint32_t)sys_clock_hw_cycles_per_sec();
}

uint32_t memreport_port_cycles(void)
{
	return k_cycle_get_32();
}

uint64_t memreport_port_rough_cycles(void)
{
	return k_ticks_to_cyc_floor64(k_uptime_ticks());
}

/* With deferred logging printk() only queues, and a dump is larger than the queue. */
static void wait_for_log(void)
{
#if defined(CONFIG_LOG_MODE_DEFERRED) && defined(CONFIG_LOG_PRINTK)
	if (memreport_crashed || k_is_in_isr() || k_is_pre_kernel()) {
		return;
	}
	for (int tries = 0; tries < 500 && log_data_pending(); tries++) {
#ifdef CONFIG_LOG_PROCESS_THREAD
		log_thread_trigger();
		k_msleep(1);
#else
		log_process();
#endif
	}
#endif
}

void memreport_port_write(const char *line)
{
	wait_for_log();
	printk("%s\n", line);
	wait_for_log();
}
