/* SPDX-License-Identifier: Apache-2.0 */

/* All that the core needs from a port. core.h says which file may call which. */

#ifndef MEMREPORT_PORT_H_
#define MEMREPORT_PORT_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct memreport_stack {
	uint8_t *bottom;
	uint8_t *top;
	/* Bytes below `bottom` that count as used, as they do in Zephyr's thread analyzer. */
	ptrdiff_t sentinel;
};

/* Whether the caller may touch the tables. */
bool memreport_port_allowed(void);
void memreport_port_lock(void);
void memreport_port_unlock(void);
/* Not NULL, and different for each thread. */
const void *memreport_port_context(void);
/* The caller's stack; false if it cannot be measured. */
bool memreport_port_stack(struct memreport_stack *stack);
/* Start watching the heaps that are new. Returns how many there was no room for. */
int memreport_port_find_heaps(void);

uint32_t memreport_port_hz(void);
uint32_t memreport_port_cycles(void);
/* The same time, right to within 2^31 cycles, from a counter that does not wrap. */
uint64_t memreport_port_rough_cycles(void);

void memreport_port_write(const char *line);

#endif /* MEMREPORT_PORT_H_ */
