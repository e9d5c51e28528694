/* Samples a thermometer, and stores each batch's extremes in flash. */
#include <stdlib.h>
#include <zephyr/drivers/gpio.h>
#include <zephyr/drivers/sensor.h>
#include <zephyr/fs/nvs.h>
#include <zephyr/kernel.h>
#include <zephyr/logging/log.h>
#include <zephyr/shell/shell.h>
#include <zephyr/storage/flash_map.h>

LOG_MODULE_REGISTER(logger, LOG_LEVEL_DBG);

#define BATCH 256
#define RECORDS 64
#define CHECK(what, status)                                                                        \
	do {                                                                                       \
		if ((status) < 0) {                                                                \
			LOG_WRN("could not " what ": error %d", (status));                         \
		} else {                                                                           \
			LOG_DBG("did " what);                                                      \
		}                                                                                  \
	} while (0)

struct record {
	uint32_t uptime;
	int32_t lowest, highest;
};

static const struct device *const thermometer = DEVICE_DT_GET(DT_NODELABEL(thermometer));
static const struct gpio_dt_spec led = GPIO_DT_SPEC_GET(DT_ALIAS(led0), gpios);
static struct nvs_fs store;
static int32_t batch[BATCH];
static uint16_t stored;
static int period_ms = 1000;

K_MSGQ_DEFINE(samples, sizeof(int32_t), 32, 4);

static void store_batch(struct record *record)
{
	*record = (struct record){k_uptime_get_32(), INT32_MAX, INT32_MIN};
	for (int i = 0; i < BATCH; i++) {
		record->lowest = MIN(record->lowest, batch[i]);
		record->highest = MAX(record->highest, batch[i]);
	}
	__ASSERT(record->lowest <= record->highest, "the extremes are in the wrong order");

	int status = nvs_write(&store, stored++ % RECORDS, record, sizeof(*record));

	CHECK("store a record", status);
	LOG_INF("record %u spans %d to %d millidegrees", stored, record->lowest, record->highest);
}

static void write_samples(void *a, void *b, void *c)
{
	struct record *record = k_malloc(sizeof(*record));

	__ASSERT_NO_MSG(record != NULL);
	for (;;) {
		for (int i = 0; i < BATCH; i++) {
			k_msgq_get(&samples, &batch[i], K_FOREVER);
		}
		store_batch(record);
	}
}

K_THREAD_DEFINE(writer, 1536, write_samples, NULL, NULL, NULL, 5, 0, 100);

static int dump(const struct shell *shell, size_t argc, char **argv)
{
	struct record record;

	for (int id = 0; id < RECORDS && nvs_read(&store, id, &record, sizeof(record)) > 0; id++) {
		shell_print(shell, "%u,%d,%d", record.uptime, record.lowest, record.highest);
	}
	return 0;
}

static int set_period(const struct shell *shell, size_t argc, char **argv)
{
	period_ms = MAX(10, atoi(argv[1]));
	LOG_INF("the period is now %d ms", period_ms);
	return 0;
}

SHELL_CMD_REGISTER(dump, NULL, "Print the stored records as CSV", dump);
SHELL_CMD_ARG_REGISTER(period, NULL, "Set the time between samples, in ms", set_period, 2, 0);

int main(void)
{
	store.flash_device = FIXED_PARTITION_DEVICE(storage_partition);
	store.offset = FIXED_PARTITION_OFFSET(storage_partition);
	store.sector_size = 2048;
	store.sector_count = 2;

	int status = nvs_mount(&store);

	CHECK("mount the store", status);
	gpio_pin_configure_dt(&led, GPIO_OUTPUT);
	for (;; k_msleep(period_ms)) {
		struct sensor_value value;

		status = sensor_sample_fetch(thermometer);
		CHECK("fetch a sample", status);
		status = sensor_channel_get(thermometer, SENSOR_CHAN_AMBIENT_TEMP, &value);
		CHECK("read the temperature", status);

		int32_t millidegrees = value.val1 * 1000 + value.val2 / 1000;

		status = k_msgq_put(&samples, &millidegrees, K_NO_WAIT);
		CHECK("queue a sample", status);
		gpio_pin_toggle_dt(&led);
	}
}
