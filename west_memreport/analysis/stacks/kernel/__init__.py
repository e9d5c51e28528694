"""What Zephyr does with stacks: its threads, its work queues and its overheads."""
