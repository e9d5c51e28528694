/* SPDX-License-Identifier: Apache-2.0 */

/* The spans that are running. spans.c opens and closes them, and the heaps add to them. */

#ifndef MEMREPORT_OPEN_SPANS_H_
#define MEMREPORT_OPEN_SPANS_H_

#include "core.h"

/* Once a thread has taken a slot, only that thread changes it. */
struct span {
	uint64_t rough_start;
	uint64_t order;
	uint32_t start;
	/* NULL in a free slot. */
	const void *context;
	struct memreport_case *totals;
	ptrdiff_t heap;
	ptrdiff_t heap_peak;
	/* The caller's stack pointer; NULL if the stack is not measured. */
	uint8_t *base;
	uint8_t *mark;
	uint8_t *lowest;
};

extern struct span memreport_open_spans[CONFIG_MEMREPORT_PROFILE_OPEN_SPANS];

#define FOR_EACH_SPAN(span)                                                                        \
	for (struct span *span = memreport_open_spans;                                             \
	     span < memreport_open_spans + CONFIG_MEMREPORT_PROFILE_OPEN_SPANS; span++)

#endif /* MEMREPORT_OPEN_SPANS_H_ */
