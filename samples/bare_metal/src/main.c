/* A sensor logger. Make LOG_LENGTH 4096 to see the report of a link that overflows. */

#include "filter.h"

#define LOG_LENGTH 1024
#define ADC_DATA   (*(volatile int16_t *)0x4001204c)
#define UART_DATA  (*(volatile char *)0x40011004)

int16_t sample_log[LOG_LENGTH];
int16_t alarm_level = 900;

static void print(const char *text)
{
	while (*text) {
		UART_DATA = *text++;
	}
}

int main(void)
{
	print("logger ready\n");
	for (unsigned int i = 0;; i = (i + 1) % LOG_LENGTH) {
		sample_log[i] = filter_step(ADC_DATA);
		if (sample_log[i] > alarm_level) {
			print("level above the alarm threshold\n");
		}
	}
}
