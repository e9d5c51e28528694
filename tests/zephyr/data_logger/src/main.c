/* A data logger that gives cause for each kind of advice. */

#include <math.h>
#include <string.h>
#include <zephyr/kernel.h>
#include <zephyr/logging/log.h>

LOG_MODULE_REGISTER(logger, LOG_LEVEL_INF);

struct record {
	uint8_t channel;
	int64_t time;
	uint8_t flags;
	int32_t value;
	uint16_t sequence;
	int64_t sum;
};

struct spectrum {
	uint16_t rate;
	uint16_t bins[3000];
	uint8_t gain;
	uint32_t magic;
};

#define ROW(n) n, n * 3, n * 5 + 1, n * 7, n * 11 + 2, n * 13, n * 17, n * 19 + 3
#define ROWS(n) ROW(n), ROW((n + 1)), ROW((n + 2)), ROW((n + 3))

uint16_t calibration[128] = {ROWS(300), ROWS(400), ROWS(500), ROWS(600)};
uint16_t offsets[64] = {ROWS(700), ROWS(800)};
struct spectrum spectrum = {.rate = 1000, .gain = 4, .magic = 0x4c4f4731};
static struct record history[200];

K_MSGQ_DEFINE(records, sizeof(struct record), 64, 8);
K_MEM_SLAB_DEFINE(spare_records, sizeof(struct record), 32, 8);

volatile int32_t sensor;

static ALWAYS_INLINE int32_t smooth(int32_t *window, int32_t sample)
{
	int32_t low = sample, high = sample, sum = 0;

	for (int i = 0; i < 7; i++) {
		window[i] = window[i + 1];
		low = MIN(low, window[i]);
		high = MAX(high, window[i]);
		sum += window[i] * (i + 3);
	}
	window[7] = sample;
	if (high - low > 1000) {
		sum = sum / 3 + (high ^ low) * sensor;
	} else if (high - low > 100) {
		sum = sum / 5 - (high | low) * sensor;
	}
	return sum / 42 + sensor * low - sensor * high;
}

static __noinline int32_t altitude(int32_t pressure)
{
	double ratio = pressure / 101325.0;

	return 44330.0 * (1.0 - pow(ratio, 0.1903)) + sin(ratio) * 12.5;
}

static __noinline void trim(uint16_t *table, int index)
{
	table[index & 63]--;
}

static __noinline void take(struct record *record, int32_t (*windows)[8])
{
	__ASSERT(record->channel < 4, "channel %d", record->channel);
	record->value = smooth(windows[0], sensor);
	record->value += smooth(windows[1], calibration[sensor & 127]);
	LOG_INF("value %d of channel %d", record->value, record->channel);
	record->value += smooth(windows[2], offsets[sensor & 63]);
	record->value += smooth(windows[3], altitude(sensor));
	record->sum += smooth(windows[record->channel], record->value);
	record->time = k_uptime_get();
}

int main(void)
{
	static int32_t windows[4][8];
	void *spare;

	for (unsigned int n = 0;; n++) {
		struct record *record = &history[n % ARRAY_SIZE(history)];

		take(record, windows);
		trim(offsets, n);
		spectrum.bins[n % 3000] += spectrum.gain * spectrum.rate + spectrum.magic;
		k_msgq_put(&records, record, K_NO_WAIT);
		if (k_mem_slab_alloc(&spare_records, &spare, K_NO_WAIT) == 0) {
			memcpy(spare, record, sizeof(*record));
		}
		k_msleep(10);
	}
}
