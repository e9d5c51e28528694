/* A sensor logger. Change READINGS and build again to see the report say what grew. */

#include <zephyr/kernel.h>

#define READINGS 256

static const uint16_t waveform[] = {512, 874, 1023, 874, 512, 150, 0, 150};

uint16_t readings[READINGS];

int main(void)
{
	uint32_t sum = 0;

	for (size_t i = 0; i < ARRAY_SIZE(readings); i++) {
		readings[i] = waveform[(i + k_cycle_get_32()) % ARRAY_SIZE(waveform)];
		sum += readings[i];
	}
	printk("mean of %d readings: %u\n", READINGS, sum / READINGS);
	return 0;
}
