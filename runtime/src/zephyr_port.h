/* SPDX-License-Identifier: Apache-2.0 */

/* What the files of the Zephyr port share. */

#ifndef MEMREPORT_ZEPHYR_PORT_H_
#define MEMREPORT_ZEPHYR_PORT_H_

#include <zephyr/kernel.h>

#include "core.h"

/* Set before the dump that follows a fatal error, in which nothing may sleep. */
extern bool memreport_crashed;

/* As sys_heap_array_get(), for a Zephyr that lacks it. */
int memreport_heap_list(struct sys_heap ***heaps);

void memreport_dump_heaps(void);
void memreport_dump_stacks(const struct k_thread *left_out);

#endif /* MEMREPORT_ZEPHYR_PORT_H_ */
