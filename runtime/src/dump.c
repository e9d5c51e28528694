/* SPDX-License-Identifier: Apache-2.0 */

/* The tables, written as records. */

#include <errno.h>

#include "core.h"

static bool dumping;

static void dump_cases(void)
{
	static const char *const keys[MEMREPORT_TEXTS] = {"name", "backend", "device", "model"};
	/* Static, to spare the caller's stack. */
	static struct memreport_case totals;
	uint32_t open_spans;

	for (size_t i = 0; memreport_read_case(i, &totals, &open_spans); i++) {
		memreport_record("span");
		for (size_t text = 0; text < MEMREPORT_TEXTS; text++) {
			memreport_field_text(keys[text], totals.text[text]);
		}
		memreport_field("calls", totals.calls);
		memreport_field("hz", memreport_port_hz());
		memreport_field("min", totals.min_cycles);
		memreport_field("max", totals.max_cycles);
		memreport_field("total", totals.total_cycles);
		memreport_field_signed("change", totals.heap_change);
		memreport_field("peak", totals.heap_peak);
		if (totals.stack_high_water != 0) {
			memreport_field("stack", totals.stack_used);
			memreport_field("mark", totals.stack_high_water);
		}
		if (open_spans != 0) {
			memreport_field("open", open_spans);
		}
		memreport_record_end();
	}
}

static void dump_figures(void)
{
	struct memreport_figure figure;

	for (size_t i = 0; memreport_read_figure(i, &figure); i++) {
		memreport_record(figure.is_arena ? "arena" : "figure");
		memreport_field_text("name", figure.name);
		memreport_field_signed(figure.is_arena ? "used" : "value", figure.value);
		if (figure.is_arena) {
			memreport_field("size", figure.size);
			memreport_field("at", (uintptr_t)figure.arena);
		}
		memreport_record_end();
	}
}

void memreport_dump_measurements(void)
{
	dump_cases();
	dump_figures();
}

void memreport_dump_problems(void)
{
	static const char *const kinds[MEMREPORT_PROBLEM_KINDS] = {
		[MEMREPORT_BAD_NAME] = "name",       [MEMREPORT_UNMATCHED_STOP] = "stop",
		[MEMREPORT_CASES_FULL] = "cases",    [MEMREPORT_OPEN_SPANS_FULL] = "open",
		[MEMREPORT_FIGURES_FULL] = "figures", [MEMREPORT_HEAPS_FULL] = "heaps",
		[MEMREPORT_TEXT_FULL] = "text",
	};
	struct memreport_problem problem;

	for (int kind = 0; kind < MEMREPORT_PROBLEM_KINDS; kind++) {
		if (memreport_read_problem((enum memreport_problem_kind)kind, &problem)) {
			memreport_record("problem");
			memreport_field_text("kind", kinds[kind]);
			memreport_field("count", problem.count);
			memreport_field_text("name", problem.name);
			memreport_record_end();
		}
	}
}

static bool set_dumping(bool value)
{
	bool before;

	memreport_port_lock();
	before = dumping;
	dumping = value;
	memreport_port_unlock();
	return before;
}

int memreport_dump_start(void)
{
	if (!memreport_port_allowed()) {
		return -EPERM;
	}
	if (set_dumping(true)) {
		return -EBUSY;
	}
	memreport_find_heaps();
	memreport_number_next_dump();
	return 0;
}

void memreport_dump_finish(void)
{
	set_dumping(false);
}
