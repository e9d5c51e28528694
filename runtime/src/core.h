/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The core knows no operating system. This is what it offers a port (zephyr_*.c). What it needs
 * from one is in port.h. A file calls only the files on the lines below its own:
 *
 *     zephyr_dump.c
 *     dump.c
 *     spans.c
 *     zephyr_heaps.c, zephyr_stacks.c
 *     open_spans.c, problems.c, record.c, stack.c, zephyr_heap_list.c
 *     zephyr_port.c
 */

#ifndef MEMREPORT_CORE_H_
#define MEMREPORT_CORE_H_

#include <stdbool.h>

#include <memreport/profile.h>

#include "port.h"

/* spans.c, open_spans.c and problems.c: the tables */

enum { MEMREPORT_NAME, MEMREPORT_BACKEND, MEMREPORT_DEVICE, MEMREPORT_MODEL, MEMREPORT_TEXTS };

struct memreport_case {
	uint64_t calls;
	uint64_t min_cycles;
	uint64_t max_cycles;
	uint64_t total_cycles;
	int64_t heap_change;
	uint32_t heap_peak;
	uint32_t stack_used;
	/* 0 if no call could measure its stack. */
	uint32_t stack_high_water;
	const char *text[MEMREPORT_TEXTS];
};

struct memreport_figure {
	int64_t value;
	const char *name;
	const void *arena;
	size_t size;
	bool is_arena;
};

enum memreport_problem_kind {
	MEMREPORT_BAD_NAME,
	MEMREPORT_UNMATCHED_STOP,
	MEMREPORT_CASES_FULL,
	MEMREPORT_OPEN_SPANS_FULL,
	MEMREPORT_FIGURES_FULL,
	MEMREPORT_HEAPS_FULL,
	MEMREPORT_TEXT_FULL,
	MEMREPORT_PROBLEM_KINDS
};

struct memreport_problem {
	uint32_t count;
	/* The start of the name in the first such call. */
	char name[20];
};

/* Each copies one entry under the lock; false if there is none. */
bool memreport_read_case(size_t index, struct memreport_case *copy, uint32_t *open_spans);
bool memreport_read_figure(size_t index, struct memreport_figure *copy);
bool memreport_read_problem(enum memreport_problem_kind kind, struct memreport_problem *copy);

/* Count a failure, and return its errno. The caller holds the lock. */
int memreport_fail(enum memreport_problem_kind kind, const char *name);

/* Have the port look for new heaps, and count those that it has no room for. */
void memreport_find_heaps(void);

/* The calling thread has allocated (or, if negative, freed) so many bytes. */
void memreport_heap_changed(ptrdiff_t bytes);

/* stack.c: stacks that grow down and were filled with 0xaa */

/* The lowest byte in [from, to) that was ever written, or `to`. */
uint8_t *memreport_stack_lowest(uint8_t *from, uint8_t *to);

/* Fill the running stack's unused part again, down to its lowest written byte. */
void memreport_stack_refill(const struct memreport_stack *stack, uint8_t *lowest);

/* The lowest byte written since a refill down to `mark`, given the lowest ever. */
uint8_t *memreport_stack_lowest_since(const struct memreport_stack *stack, uint8_t *lowest,
				      uint8_t *mark);

/* record.c: a record is memreport_record(), its fields, then memreport_record_end() */

void memreport_record(const char *kind);
void memreport_field_text(const char *key, const char *text);
void memreport_field(const char *key, uint64_t value);
void memreport_field_signed(const char *key, int64_t value);
void memreport_record_end(void);

/* The records that follow get the next dump's number, and are counted from 0. */
void memreport_number_next_dump(void);

/* How many bytes a text takes in a record. */
size_t memreport_text_length(const char *text);

/* Go on with a checksum of firmware, which starts at 0. */
uint32_t memreport_checksum(uint32_t sum, const uint8_t *from, const uint8_t *to);

/*
 * dump.c: a port's memreport_dump() is these in order, with its own records before the problems. If
 * the start returns an errno, nothing follows.
 */
int memreport_dump_start(void);
void memreport_dump_measurements(void);
void memreport_dump_problems(void);
void memreport_dump_finish(void);

#endif /* MEMREPORT_CORE_H_ */
