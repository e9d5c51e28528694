#include "filter.h"

#define TAPS 15

static const int16_t taps[TAPS] = {1, 3, 8, 16, 26, 36, 43, 46, 43, 36, 26, 16, 8, 3, 1};
static int16_t history[TAPS];
static unsigned int newest;

int16_t filter_step(int16_t sample)
{
	int64_t sum = 0;
	int64_t weight = 0;

	newest = (newest + 1) % TAPS;
	history[newest] = sample;
	for (unsigned int i = 0; i < TAPS; i++) {
		sum += (int64_t)taps[i] * history[(newest + i) % TAPS];
		weight += taps[i];
	}
	return (int16_t)(sum / weight);
}
