/* SPDX-License-Identifier: Apache-2.0 */

/**
 * @file
 * @brief Measure the latency, heap and stack of named spans of work.
 *
 * Every call may come from any supervisor thread or interrupt handler. None allocates, and texts
 * are copied. A call returns 0 or a negative errno, and the next dump reports each failure too, so
 * the results need no checking. A user-mode thread gets -EPERM, which is not reported.
 *
 * Without CONFIG_MEMREPORT_PROFILE a call is the constant 0, and as with assert() its arguments
 * are not evaluated.
 */

#ifndef MEMREPORT_PROFILE_H_
#define MEMREPORT_PROFILE_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sys_heap;

/** The most bytes of a name and its labels together. See docs/profiling.md for how they count. */
#define MEMREPORT_TEXT_MAX 160

/**
 * @brief Start a span on this thread, labelled as one case.
 *
 * A label that is NULL is taken from the span that this one is nested in.
 *
 * @retval -EINVAL The name is NULL or empty, or the texts exceed MEMREPORT_TEXT_MAX.
 * @retval -ENOMEM A table is full.
 */
int memreport_start_case(const char *name, const char *backend, const char *device,
			 const char *model);

/** @brief Start a span on this thread, with the labels of the span that it is nested in. */
#define memreport_start(name) memreport_start_case(name, NULL, NULL, NULL)

/**
 * @brief Stop this thread's innermost open span of that name.
 *
 * @retval -ENOENT This thread has no such span open.
 */
int memreport_stop(const char *name);

/** @brief Report that @p used bytes of an arena are in use. The largest figure is kept. */
int memreport_arena(const char *name, const void *arena, size_t size, size_t used);

/** @brief Report any number. The latest value is kept. */
int memreport_figure(const char *name, int64_t value);

/** @brief Watch a heap that the profiler cannot find by itself. It must live for ever. */
int memreport_watch_heap(struct sys_heap *heap);

/**
 * @brief Print everything since boot to the console, with each stack's and heap's use.
 *
 * @retval -EBUSY Another dump is under way.
 */
int memreport_dump(void);

#ifndef CONFIG_MEMREPORT_PROFILE
/* The call is checked by the compiler, and dropped at every level of optimisation. */
#define MEMREPORT_OFF(call)       __extension__({ 0 ? (call) : 0; })
#define memreport_start_case(...) MEMREPORT_OFF(memreport_start_case(__VA_ARGS__))
#define memreport_stop(...)       MEMREPORT_OFF(memreport_stop(__VA_ARGS__))
#define memreport_arena(...)      MEMREPORT_OFF(memreport_arena(__VA_ARGS__))
#define memreport_figure(...)     MEMREPORT_OFF(memreport_figure(__VA_ARGS__))
#define memreport_watch_heap(...) MEMREPORT_OFF(memreport_watch_heap(__VA_ARGS__))
#define memreport_dump()          MEMREPORT_OFF(memreport_dump())
#endif

#ifdef __cplusplus
}

extern "C++" {
namespace memreport
{

/** A span that lasts as long as this object, which @p name must outlive. */
class Span
{
public:
	/* Always inlined: a frame of their own would hide that much of the span's stack. */
	__attribute__((always_inline)) explicit Span(const char *name, const char *backend = NULL,
						     const char *device = NULL,
						     const char *model = NULL)
		: name_(name)
	{
		memreport_start_case(name, backend, device, model);
	}

	__attribute__((always_inline)) ~Span()
	{
		memreport_stop(name_);
	}

private:
	Span(const Span &);
	Span &operator=(const Span &);

	const char *name_;
};

} /* namespace memreport */
}
#endif /* __cplusplus */

#endif /* MEMREPORT_PROFILE_H_ */
