#include <stdint.h>

extern uint32_t data_start[], data_end[], data_load[], bss_start[], bss_end[], stack_top[];

int main(void);

static void halt(void)
{
	for (;;) {
	}
}

void reset_handler(void)
{
	const uint32_t *from = data_load;

	for (volatile uint32_t *to = data_start; to < data_end; to++) {
		*to = *from++;
	}
	for (volatile uint32_t *to = bss_start; to < bss_end; to++) {
		*to = 0;
	}
	main();
	halt();
}

__attribute__((section(".vectors"), used)) static const struct {
	void *stack;
	void (*handlers[3])(void);
} vectors = {stack_top, {reset_handler, halt, halt}};
