/* SPDX-License-Identifier: Apache-2.0 */

/* Apart from spans.c, because a start calls the port's heaps, and they report here. */

#include "open_spans.h"

struct span memreport_open_spans[CONFIG_MEMREPORT_PROFILE_OPEN_SPANS];

void memreport_heap_changed(ptrdiff_t bytes)
{
	const void *context = memreport_port_context();

	memreport_port_lock();
	FOR_EACH_SPAN(span) {
		if (span->context == context) {
			span->heap += bytes;
			span->heap_peak = span->heap > span->heap_peak ? span->heap : span->heap_peak;
		}
	}
	memreport_port_unlock();
}
