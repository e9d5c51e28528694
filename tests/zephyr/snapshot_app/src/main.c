/* Uses a heap, a slab, a queue and a pool in a known way, and keeps one thread at work. */

#include <zephyr/kernel.h>

#include <zephyr/debug/thread_analyzer.h>
#include <zephyr/drivers/uart.h>
#include <zephyr/net_buf.h>

K_HEAP_DEFINE(frames, 2048);
K_MEM_SLAB_DEFINE(records, 32, 10, 4);
K_MSGQ_DEFINE(events, 8, 6, 4);
NET_BUF_POOL_FIXED_DEFINE(packets, 12, 64, 4, NULL);
extern struct k_heap _system_heap;

static __noinline void use_stack(void)
{
	volatile char bytes[400];

	for (int i = 0; i < sizeof(bytes); i++) {
		bytes[i] = 1;
	}
}

/* Its live data must survive painting. */
static void work(void *a, void *b, void *c)
{
	volatile int live[16];

	for (int round = 0;; round++) {
		for (int i = 0; i < ARRAY_SIZE(live); i++) {
			live[i] = round + i;
		}
		use_stack();
		k_msleep(200);
		for (int i = 0; i < ARRAY_SIZE(live); i++) {
			if (live[i] != round + i) {
				printk("CORRUPTED\n");
			}
		}
		if (!IS_ENABLED(CONFIG_THREAD_ANALYZER)) {
			printk("round %d\n", round);
		}
	}
}

K_THREAD_DEFINE(worker, 1024, work, NULL, NULL, NULL, 5, 0, 0);

#ifdef CONFIG_THREAD_ANALYZER
static void print_heap(const char *name, struct k_heap *heap)
{
	struct sys_memory_stats stats;

	sys_heap_runtime_stats_get(&heap->heap, &stats);
	printk("heap %s %zu %zu %zu\n", name, stats.allocated_bytes, stats.max_allocated_bytes,
	       stats.free_bytes);
}

static void print_and_crash(void)
{
	unsigned char key;

	k_msleep(500);
	print_heap("frames", &frames);
	print_heap("_system_heap", &_system_heap);
	printk("pool records %u %u\n", k_mem_slab_num_used_get(&records),
	       k_mem_slab_max_used_get(&records));
	printk("pool packets %ld 7\n", packets.buf_count - atomic_get(&packets.avail_count));
	thread_analyzer_print(0);
	printk("press a key to crash\n");
	while (uart_poll_in(DEVICE_DT_GET(DT_CHOSEN(zephyr_console)), &key) != 0) {
		k_msleep(50);
	}
	k_panic();
}
#endif

int main(void)
{
	void *taken[7];
	uint64_t event = 0;

	for (int i = 0; i < 5; i++) {
		taken[i] = k_heap_alloc(&frames, 100 + 50 * i, K_NO_WAIT);
	}
	k_heap_free(&frames, taken[1]);
	k_heap_free(&frames, taken[3]);
	k_free(k_malloc(1000));
	taken[0] = k_malloc(10);

	for (int i = 0; i < 6; i++) {
		k_mem_slab_alloc(&records, &taken[i], K_NO_WAIT);
	}
	for (int i = 5; i >= 2; i--) {
		k_mem_slab_free(&records, taken[i]);
	}
	for (int i = 0; i < 7; i++) {
		taken[i] = net_buf_alloc(&packets, K_NO_WAIT);
	}
	for (int i = 0; i < 4; i++) {
		net_buf_unref(taken[i]);
	}
	for (int i = 0; i < 4; i++) {
		k_msgq_put(&events, &event, K_NO_WAIT);
	}
	k_msgq_get(&events, &event, K_NO_WAIT);

#ifdef CONFIG_THREAD_ANALYZER
	print_and_crash();
#endif
	return 0;
}
