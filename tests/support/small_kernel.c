/* Firmware of our own, whose structures have the names that Zephyr's debug information gives its
 * own, in another layout. It is not Zephyr: tests/zephyr checks against that.
 *
 * It sets up a heap, pools and threads in a known state, and then counts for ever on one stack.
 */
#include <stddef.h>
#include <stdint.h>

#define STACK 1024
#define KEEP __attribute__((noinline))

struct z_thread_stack_element { char data; };
struct k_thread {
	struct k_thread *next_thread;
	struct { uint8_t priority, thread_state; } base;
	struct { uintptr_t start; size_t size; } stack_info;
	struct { uint32_t psp; } callee_saved;
	void (*entry)(void);
};
struct z_kernel {
	struct k_thread *threads;
	struct { char *irq_stack; struct k_thread *current, *idle_thread; } cpus[1];
};
struct z_heap {
	uint32_t chunk0_hdr[2], end_chunk, avail_buckets;
#ifdef STATISTICS
	size_t free_bytes, allocated_bytes, max_allocated_bytes;
#endif
	struct { uint32_t next; } buckets[];
};
struct sys_heap { size_t init_bytes; struct z_heap *heap; void *init_mem; };
struct net_buf { struct net_buf *node; uint8_t ref; };
struct net_buf_pool {
	uint16_t uninit_count, buf_count;
	struct { struct { struct { struct net_buf *head, *tail; } data_q; } _queue; } free;
	void (*destroy)(struct net_buf *);
	struct net_buf *__bufs;
};
struct k_mem_slab {
	struct {
		uint32_t num_used, num_blocks, block_size;
#ifdef STATISTICS
		uint32_t max_used;
#endif
	} info;
	char *free_list, *buffer;
};
struct k_msgq {
	uint32_t used_msgs, max_msgs, msg_size;
	char *buffer_start, *buffer_end, *read_ptr, *write_ptr;
};

#define STACK_OF(name) struct z_thread_stack_element name[STACK] __attribute__((aligned(8), section(".noinit")))
STACK_OF(z_interrupt_stacks);
STACK_OF(z_main_stack);
STACK_OF(parked_stack);
STACK_OF(ended_stack);
STACK_OF(spare_stack);
struct k_thread z_main_thread, parked, ended, z_idle_threads[1];
struct z_kernel _kernel;

char kheap_frames[1024] __attribute__((aligned(8)));
struct sys_heap frames = { sizeof(kheap_frames), NULL, kheap_frames };
struct net_buf _net_buf_packets[CONFIG_PACKETS];
struct net_buf_pool packets = { CONFIG_PACKETS, CONFIG_PACKETS, .__bufs = _net_buf_packets };
char record_blocks[8][16] __attribute__((aligned(4)));
struct k_mem_slab records = { { 0, 8, 16 }, NULL, record_blocks[0] };
char event_slots[4 * 6];
struct k_msgq events = { 0, 6, 4, event_slots, event_slots + 24, event_slots, event_slots };

volatile uint32_t rounds, is_corrupted, depth;

static void fill(void *start, int value, size_t size)
{
	for (volatile char *at = start; size; size--) {
		*at++ = value;
	}
}

/* In chunks of 8 bytes: the header has 8, and then come 10 used, 5 free, 20 used and 84 free. */
static void set_up_heap(void)
{
	static const uint16_t sizes[] = { 8, 10, 5, 20, 84, 0 }, used[] = { 1, 1, 0, 1, 0, 1 };
	struct z_heap *heap = frames.heap = (struct z_heap *)kheap_frames;

	for (int n = 0, chunk = 0; n < 6; chunk += sizes[n++]) {
		uint16_t *fields = (uint16_t *)(kheap_frames + 8 * chunk);

		fields[0] = n ? sizes[n - 1] : 0;
		fields[1] = 2 * sizes[n] + used[n];
		if (!used[n]) {
			int bucket = 31 - __builtin_clz(sizes[n]);

			heap->buckets[bucket].next = fields[2] = fields[3] = chunk;
			heap->avail_buckets |= 1 << bucket;
		}
	}
	heap->end_chunk = 127;
	for (int n = 0; n < 8; n++) {
		kheap_frames[8 * 9 + n] = "s3cr3tky"[n];
	}
#ifdef STATISTICS
	heap->allocated_bytes = 240;
	heap->free_bytes = 712;
	heap->max_allocated_bytes = 400;
#endif
}

/* Five packets were taken and two freed. Three records are in use, and two events wait. */
static void set_up_pools(void)
{
	packets.uninit_count -= 5;
	_net_buf_packets[0].ref = _net_buf_packets[2].ref = _net_buf_packets[4].ref = 1;
	packets.free._queue.data_q.head = &_net_buf_packets[3];
	packets.free._queue.data_q.tail = _net_buf_packets[3].node = &_net_buf_packets[1];

	for (int n = 7; n >= 3; n--) {
		*(char **)record_blocks[n] = records.free_list;
		records.free_list = record_blocks[n];
	}
	records.info.num_used = 3;
#ifdef STATISTICS
	records.info.max_used = 6;
#endif
	events.used_msgs = 2;
	events.write_ptr += 8;
}

static void start(struct k_thread *thread, void *stack, size_t used, size_t live)
{
#ifdef PAINTED
	fill(stack, 0xaa, STACK);
#endif
	fill((char *)stack + STACK - used, 0x11, used);
	thread->stack_info.start = (uintptr_t)stack;
	thread->stack_info.size = STACK;
	thread->callee_saved.psp = (uintptr_t)stack + STACK - live;
	thread->next_thread = _kernel.threads;
	_kernel.threads = thread;
}

KEEP static void go_deep(void)
{
	char bytes[400];

	fill(bytes, 0x22, sizeof(bytes));
}

KEEP static void count(void)
{
	volatile uint32_t live = 0;

	for (;; live++, rounds++) {
		is_corrupted |= live != rounds;
		if (depth) {
			go_deep();
		}
	}
}

/* Never run. Tests put addresses in these on the stacks. */
__attribute__((used)) void z_thread_entry(void)
{
	rounds = 0;
}

__attribute__((used, naked)) void z_check_stack_sentinel(void)
{
	__asm__ volatile("movs r0, #2; svc #2; bx lr");
}

void reset(void)
{
	start(&parked, parked_stack, 300, 96);
	start(&ended, ended_stack, 200, 64);
	ended.base.thread_state = 8;
	start(&z_main_thread, z_main_stack, 0, 0);
#ifdef PAINTED
	fill(spare_stack, 0xaa, STACK);
#endif
	z_main_thread.entry = count;
	parked.entry = go_deep;
	ended.entry = reset;
	_kernel.cpus[0].irq_stack = (char *)z_interrupt_stacks + STACK;
	_kernel.cpus[0].current = &z_main_thread;
	_kernel.cpus[0].idle_thread = z_idle_threads;
	set_up_heap();
	set_up_pools();
#ifdef PAINTED
	fill(z_interrupt_stacks, 0xaa, STACK - 128);
#endif
#ifndef IN_A_HANDLER
	__asm__ volatile("mov sp, %0" : : "r"(z_main_stack + STACK) : "memory");
#endif
	count();
}

__attribute__((section(".vectors"), used)) void *const vectors[] = { z_interrupt_stacks + STACK, reset };
