/* SPDX-License-Identifier: Apache-2.0 */

/* Starting and stopping spans, and the tables of cases and figures. */

#include <errno.h>
#include <string.h>

#include "open_spans.h"

static struct memreport_case cases[CONFIG_MEMREPORT_PROFILE_CASES];
static struct memreport_figure figures[CONFIG_MEMREPORT_PROFILE_FIGURES];
static char texts[CONFIG_MEMREPORT_PROFILE_TEXT_SIZE];
static size_t case_count, figure_count, text_size;
static uint64_t starts;
/* Starts that failed and were reported. Their stops are not a second mistake. */
static uint32_t refused_starts;

void memreport_find_heaps(void)
{
	for (int missed = memreport_port_find_heaps(); missed > 0; missed--) {
		memreport_port_lock();
		memreport_fail(MEMREPORT_HEAPS_FULL, NULL);
		memreport_port_unlock();
	}
}

static bool same_text(const char *a, const char *b)
{
	return a == b || (a != NULL && b != NULL && strcmp(a, b) == 0);
}

static const char *keep_text(const char *text)
{
	size_t size = strlen(text) + 1;

	for (const char *kept = texts; kept < texts + text_size; kept += strlen(kept) + 1) {
		if (strcmp(kept, text) == 0) {
			return kept;
		}
	}
	if (size > sizeof(texts) - text_size) {
		return NULL;
	}
	text_size += size;
	return memcpy(texts + text_size - size, text, size);
}

/* Copy a name and its labels: all of them, or none. */
static int keep_texts(const char **kept, const char *const *text, size_t count)
{
	size_t before = text_size;
	size_t length = 0;

	for (size_t i = 0; i < count; i++) {
		length += text[i] != NULL ? memreport_text_length(text[i]) : 0;
	}
	if (text[0] == NULL || text[0][0] == '\0' || length > MEMREPORT_TEXT_MAX) {
		return memreport_fail(MEMREPORT_BAD_NAME, text[0]);
	}
	for (size_t i = 0; i < count; i++) {
		kept[i] = text[i] != NULL ? keep_text(text[i]) : NULL;
		if (kept[i] == NULL && text[i] != NULL) {
			text_size = before;
			return memreport_fail(MEMREPORT_TEXT_FULL, text[0]);
		}
	}
	return 0;
}

static int find_case(const char *const *text, struct memreport_case **found)
{
	int error;

	for (*found = cases; *found < cases + case_count; ++*found) {
		size_t same = 0;

		while (same < MEMREPORT_TEXTS && same_text((*found)->text[same], text[same])) {
			same++;
		}
		if (same == MEMREPORT_TEXTS) {
			return 0;
		}
	}
	if (case_count == CONFIG_MEMREPORT_PROFILE_CASES) {
		return memreport_fail(MEMREPORT_CASES_FULL, text[MEMREPORT_NAME]);
	}
	error = keep_texts((*found)->text, text, MEMREPORT_TEXTS);
	case_count += error == 0;
	return error;
}

/* The latest open span of a thread; with `name`, the latest of that name. */
static struct span *innermost(const void *context, const char *name)
{
	struct span *found = NULL;

	FOR_EACH_SPAN(span) {
		if (span->context == context && (found == NULL || span->order > found->order) &&
		    (name == NULL || same_text(span->totals->text[MEMREPORT_NAME], name))) {
			found = span;
		}
	}
	return found;
}

static int open_span(const void *context, const char **text, struct span **opened)
{
	const struct span *outer = innermost(context, NULL);
	struct memreport_case *totals;

	for (size_t i = MEMREPORT_BACKEND; outer != NULL && i < MEMREPORT_TEXTS; i++) {
		text[i] = text[i] != NULL ? text[i] : outer->totals->text[i];
	}
	FOR_EACH_SPAN(span) {
		if (span->context == NULL) {
			int error = find_case(text, &totals);

			if (error == 0) {
				*span = (struct span){
					.context = context, .totals = totals, .order = ++starts};
				*opened = span;
			}
			return error;
		}
	}
	return memreport_fail(MEMREPORT_OPEN_SPANS_FULL, text[MEMREPORT_NAME]);
}

/* Bring the depth of a thread's open spans up to date, and return its lowest written byte. */
static uint8_t *measure_stack(const void *context, const struct memreport_stack *stack)
{
	uint8_t *lowest = memreport_stack_lowest(stack->bottom, stack->top);

	FOR_EACH_SPAN(span) {
		if (span->context == context && span->base != NULL) {
			uint8_t *reached = memreport_stack_lowest_since(stack, lowest, span->mark);

			span->lowest = reached < span->lowest ? reached : span->lowest;
		}
	}
	return lowest;
}

__attribute__((noinline)) int memreport_start_case(const char *name, const char *backend,
						   const char *device, const char *model)
{
	const char *text[MEMREPORT_TEXTS] = {name, backend, device, model};
	uint8_t *caller = __builtin_dwarf_cfa();
	struct memreport_stack stack;
	struct span *span = NULL;
	const void *context;
	int error;

	if (!memreport_port_allowed()) {
		return -EPERM;
	}
	memreport_find_heaps();
	context = memreport_port_context();

	memreport_port_lock();
	error = open_span(context, text, &span);
	refused_starts += error != 0;
	memreport_port_unlock();
	if (error != 0) {
		return error;
	}

	/* The clock is read last here and first in a stop, so a span does not time the profiler. */
	span->rough_start = memreport_port_rough_cycles();
	if (memreport_port_stack(&stack) && caller > stack.bottom && caller <= stack.top) {
		span->mark = measure_stack(context, &stack);
		span->base = span->lowest = caller;
		memreport_stack_refill(&stack, span->mark);
	}
	span->start = memreport_port_cycles();
	return 0;
}

static void raise_to(uint32_t *highest, ptrdiff_t value)
{
	*highest = (uint32_t)value > *highest ? (uint32_t)value : *highest;
}

static void close_span(struct span *span, uint32_t now, uint64_t rough_now, ptrdiff_t high_water)
{
	struct memreport_case *totals = span->totals;
	/* The 32-bit counter gives the low bits, and the rough clock says how often it wrapped. */
	uint64_t rough = rough_now - span->rough_start;
	uint64_t cycles = rough + (uint64_t)(int64_t)(int32_t)(now - span->start - (uint32_t)rough);

	if ((int64_t)cycles < 0) {
		cycles = 0; /* The thread moved to a CPU whose counter lags. */
	}
	if (totals->calls++ == 0 || cycles < totals->min_cycles) {
		totals->min_cycles = cycles;
	}
	if (cycles > totals->max_cycles) {
		totals->max_cycles = cycles;
	}
	totals->total_cycles += cycles;
	totals->heap_change += span->heap;
	raise_to(&totals->heap_peak, span->heap_peak);
	if (span->base != NULL) {
		raise_to(&totals->stack_used, span->base - span->lowest);
		raise_to(&totals->stack_high_water, high_water);
	}
	span->context = NULL;
}

int memreport_stop(const char *name)
{
	struct memreport_stack stack;
	ptrdiff_t high_water = 0;
	const void *context;
	struct span *span;
	uint64_t rough_now;
	uint32_t now;
	int error = 0;

	if (!memreport_port_allowed()) {
		return -EPERM;
	}
	now = memreport_port_cycles();
	context = memreport_port_context();
	if (memreport_port_stack(&stack)) {
		high_water = stack.top - measure_stack(context, &stack) + stack.sentinel;
	}
	rough_now = memreport_port_rough_cycles();

	memreport_port_lock();
	span = name != NULL ? innermost(context, name) : NULL;
	if (span != NULL) {
		close_span(span, now, rough_now, high_water);
	} else if (refused_starts > 0) {
		refused_starts--;
		error = -ENOENT;
	} else {
		error = memreport_fail(MEMREPORT_UNMATCHED_STOP, name);
	}
	memreport_port_unlock();
	return error;
}

static int keep_figure(struct memreport_figure given)
{
	struct memreport_figure *figure = figures;
	const char *name = NULL;
	int error = 0;

	if (!memreport_port_allowed()) {
		return -EPERM;
	}
	memreport_port_lock();
	while (figure < figures + figure_count &&
	       !(figure->is_arena == given.is_arena && same_text(figure->name, given.name))) {
		figure++;
	}
	if (figure < figures + figure_count) {
		name = figure->name;
		if (given.is_arena && figure->value > given.value) {
			given = *figure;
		}
	} else if (figure_count == CONFIG_MEMREPORT_PROFILE_FIGURES) {
		error = memreport_fail(MEMREPORT_FIGURES_FULL, given.name);
	} else {
		error = keep_texts(&name, &given.name, 1);
		figure_count += error == 0;
	}
	if (error == 0) {
		*figure = given;
		figure->name = name;
	}
	memreport_port_unlock();
	return error;
}

int memreport_arena(const char *name, const void *arena, size_t size, size_t used)
{
	return keep_figure((struct memreport_figure){.name = name,
						     .value = (int64_t)used,
						     .arena = arena,
						     .size = size,
						     .is_arena = true});
}

int memreport_figure(const char *name, int64_t value)
{
	return keep_figure((struct memreport_figure){.name = name, .value = value});
}

bool memreport_read_case(size_t index, struct memreport_case *copy, uint32_t *open_spans)
{
	bool exists;

	memreport_port_lock();
	exists = index < case_count;
	if (exists) {
		*copy = cases[index];
		*open_spans = 0;
		FOR_EACH_SPAN(span) {
			*open_spans += span->context != NULL && span->totals == &cases[index];
		}
	}
	memreport_port_unlock();
	return exists;
}

bool memreport_read_figure(size_t index, struct memreport_figure *copy)
{
	bool exists;

	memreport_port_lock();
	exists = index < figure_count;
	if (exists) {
		*copy = figures[index];
	}
	memreport_port_unlock();
	return exists;
}
