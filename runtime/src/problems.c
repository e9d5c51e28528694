/* SPDX-License-Identifier: Apache-2.0 */

/* The calls that failed, counted by their cause. */

#include <errno.h>

#include "core.h"

static struct memreport_problem problems[MEMREPORT_PROBLEM_KINDS];

int memreport_fail(enum memreport_problem_kind kind, const char *name)
{
	struct memreport_problem *problem = &problems[kind];

	if (problem->count == 0 && name != NULL) {
		for (size_t i = 0; i < sizeof(problem->name) - 1 && name[i] != '\0'; i++) {
			problem->name[i] = name[i];
		}
	}
	if (problem->count < UINT32_MAX) {
		problem->count++;
	}
	if (kind == MEMREPORT_BAD_NAME) {
		return -EINVAL;
	}
	return kind == MEMREPORT_UNMATCHED_STOP ? -ENOENT : -ENOMEM;
}

bool memreport_read_problem(enum memreport_problem_kind kind, struct memreport_problem *copy)
{
	memreport_port_lock();
	*copy = problems[kind];
	memreport_port_unlock();
	return copy->count > 0;
}
