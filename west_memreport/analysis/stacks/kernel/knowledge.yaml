# What the stack analysis knows of Zephyr and the C libraries.
#
# `facts` have the form of the `stacks:` list of memreport.yaml, which docs/stacks.md describes.
# Three names are for our own facts only: `(pointers)` stands for all that a function's indirect calls
# reach, `(another thread)` for any thread but that of the system's work queue, and
# `(a thread's own stack)` for an interrupt's entry and exit there.
# `buffers` rule out a pool's callback for the buffers that a function frees itself, and no deeper.
# `kernel` names the functions and variables that have a part in starting threads and interrupts.
# `uncopied` names structures whose functions never reach another of the kind by a copy.
# `expected` says which of those names a build must have, so that a renaming does not go unnoticed.
# `arguments` are the names of a function's parameters, in order, as far as they are needed.

facts:
  - {under: z_cstart, never: z_thread_entry, reason: "The switch to the main thread leaves this stack."}
  - {in: [z_arm_userspace_enter, z_riscv_thread_start], never: z_thread_entry, reason: "It leaves this stack."}
  - {in: z_cstart, never: bg_thread_main, if: CONFIG_MULTITHREADING, reason: "It runs on the main stack."}
  - under: (a thread's own stack)
    in: [z_riscv_thread_start, _isr_wrapper]
    never: z_riscv_pmp_usermode_enable
    reason: A trap that returns to user mode has run on the privileged stack.

  - {fatal: assert_print, reason: "Only a failed assertion prints through it."}
  - {fatal: assert_post_action, reason: "It ends a failed assertion."}
  - {fatal: z_spinlock_assert_fail, reason: "It ends a failed assertion."}
  - {fatal: __assert_func, reason: "The C libraries' failed assertion."}
  - {fatal: __assert_no_args, reason: "The C libraries' failed assertion."}
  - {fatal: abort, reason: "It ends the program."}
  - {fatal: __stack_chk_fail, reason: "A stack canary was overwritten."}
  - {fatal: __chk_fail, reason: "A checked string function found an overflow."}
  - {fatal: __cxa_pure_virtual, reason: "A pure virtual function was called."}
  - {fatal: _ZSt9terminatev, reason: "std::terminate ends the program."}
  - {fatal: z_fatal_error, reason: "The kernel's handler of every fatal error."}
  - {fatal: z_arm_fatal_error, reason: "It leads to z_fatal_error."}
  - {fatal: z_arm_fault, reason: "The processor has faulted."}
  - {fatal: z_do_kernel_oops, reason: "k_oops() or k_panic() was called."}
  - {fatal: z_riscv_fault, reason: "The processor has faulted."}
  - {fatal: _Fault, reason: "The processor has faulted. This is RISC-V's name before Zephyr 4.0."}
  - {fatal: z_riscv_fatal_error, reason: "It leads to z_fatal_error."}
  - {fatal: z_riscv_fatal_error_csf, reason: "It leads to z_fatal_error."}
  - {fatal: z_irq_spurious, reason: "An interrupt without a handler is a fatal error."}
  - {fatal: bt_ctlr_assert_handle, reason: "The Bluetooth controller's failed assertion."}
  - in: z_log_msg_post_finalize
    fatal: z_impl_log_process
    reason: A message is processed by its sender only after log_panic().

  - in: signal_poll_event
    never: z_work_submit_to_queue
    unless: triggered_work_handler
    reason: Only k_work_poll makes a poller that submits work.
  - under: z_log_msg_alloc
    in: mpsc_pbuf_alloc
    never: z_impl_k_sem_take
    if: "!CONFIG_LOG_BLOCK_IN_THREAD"
    reason: A message does not wait for room in the log's buffer.
  - under: [_isr_wrapper, sys_clock_isr, z_timer_expiration_handler]
    never: z_pend_curr
    reason: An interrupt handler must not wait, and the kernel's calls fail before they would.
  - under: [mld_send, net_ipv6_mld_send_single, net_ipv6_send_rs, net_ipv6_start_dad, igmp_send]
    in: [net_try_send_data, net_send_data]
    never: [processing_data, process_data]
    reason: These packets go to a multicast address, and only those to our own are looped back.
  - under: [net_try_send_data, net_send_data]
    never: [handle_ra_input, handle_mld_query, handle_ns_input]
    if: "!CONFIG_NET_SOCKETS_INET_RAW"
    reason: The stack never sends these messages to its own address, so none is looped back.
  - under: tcp_out_ext
    never: [icmpv4_handle_echo_request, icmpv6_handle_echo_request]
    reason: A TCP segment that is looped back leads to no ping.
  - in: [conn_mgr_if_connect, conn_mgr_conn_if_auto_admin_down]
    never: [net_if_up, net_if_down]
    unless: conn_mgr_conn_binding
    reason: They return at once for an interface without a connectivity binding.
  - under: [tcp_recv, tcp_conn_close, tcp_data_get]
    never: udp_rcvd
    reason: The network shell sets this callback on its UDP context only.

  - under: z_thread_entry
    in: mayfly_enqueue
    never: (pointers)
    reason: A mayfly runs at once only at its caller's priority, and none has that of a thread.
  - under: (another thread)
    in: bt_conn_tx_notify
    never: tx_notify_process
    if: "!CONFIG_BT_CONN_TX_NOTIFY_WQ"
    reason: It does the work itself only on the thread of the system's work queue.
  - under: (another thread)
    in: bt_hci_cmd_send_sync
    never: process_pending_cmd
    reason: It sends the command itself only on the thread of the system's work queue.

  - {dynamic: arch_user_mode_enter, size: 0, reason: "It sets the stack pointer back to the top."}
  - outside: nrfx_coredep_delay_us
    size: 0
    reason: It calls a loop of three instructions that is kept as data.

  - {recursion: out_func, file: shell_fprintf.c, depth: 2, reason: "It calls itself for the CR before an LF."}
  - {recursion: filter_set, file: log_mgmt.c, depth: 2, reason: "It calls itself once for each backend."}
  - recursion: z_impl_z_log_msg_static_create
    depth: 2
    reason: It logs a short warning about a message that is too long.
  - recursion: zsock_flush_queue
    depth: 2
    reason: A listening socket flushes those that it has accepted, which do not listen.

buffers:
  - under:
      - bt_hci_cmd_send_sync
      - bt_hci_cmd_send
      - hci_cmd_done
      - process_pending_cmd
      - hci_core_send_cmd
      - bt_hci_recv
      - hci_event_prio
      - rx_work_handler
      - bt_conn_reset_rx_state
      - recv_thread
      - prio_recv_thread
    in: net_buf_unref
    never: [att_tx_destroy, frag_destroy]
    if: "!CONFIG_LTO"
    reason: These free Bluetooth commands and what was received. The two pools hold data to be sent.

kernel:
  - role: creates
    function: z_impl_k_thread_create
    arguments: [new_thread, stack, stack_size, entry, p1]
    reason: k_thread_create().
  - role: creates
    function: z_setup_new_thread
    arguments: [new_thread, stack, stack_size, entry, p1]
    reason: The kernel makes its own threads with it, and under LTO it is what is left of the above.
  - role: names
    function: z_impl_k_thread_name_set
    arguments: [thread, str]
    reason: k_thread_name_set().
  - role: starts
    function: z_thread_entry
    reason: Every thread starts here, with its entry as the first argument.
  - {role: starts static, function: z_init_static_threads, reason: "It starts what K_THREAD_DEFINE made."}
  - {role: resumes, function: z_riscv_thread_start, reason: "The first switch to a thread goes here."}
  - {role: resumes, function: z_arm_do_syscall, reason: "A system call goes on here, on its own stack."}
  - {role: resumes, function: k_thread_user_mode_enter, reason: "On RISC-V, a user's thread starts here."}
  - {role: reenters, function: arch_user_mode_enter, reason: "It starts the thread anew in user mode."}
  - {role: switches, function: z_arm_do_syscall, reason: "It goes back to the user's thread."}
  - {role: switches, function: z_arm_userspace_enter, reason: "It goes on in user mode."}
  - {role: switches, function: z_arm_pendsv, reason: "It goes on with the next thread."}
  - {role: ends, function: assert_post_action, reason: "The compiler is told that it does not return."}
  - {role: main, function: bg_thread_main, stack: z_main_stack, reason: "It runs main()."}
  - {role: idle, function: idle, stack: z_idle_stacks, reason: "There is one for each processor."}
  - {role: boots, function: z_cstart, stack: z_interrupt_stacks, reason: "The kernel starts on the interrupt stack."}

  - {role: main, function: bg_thread_main, stack: _main_stack, reason: "Its name in Zephyr 2.0."}
  - {role: idle, function: idle, stack: z_idle_stack, reason: "Its name before Zephyr 2.3."}
  - {role: boots, function: z_cstart, stack: _interrupt_stack, reason: "Its name before Zephyr 2.3."}

  - {role: defers, function: z_impl_device_init, reason: "It initialises a device of any level."}
  - {role: dispatches, function: z_sys_init_run_level, reason: "It calls one level's init entries."}
  - {role: dispatches, function: do_device_init, reason: "It calls a device's init function."}
  - {role: queue, function: work_queue_main, reason: "It calls the handlers of its own queue."}
  - {role: dispatches, function: mayfly_run, reason: "It calls what is queued for its layer."}
  - role: enqueues
    function: mayfly_enqueue
    arguments: [caller_id, callee_id, chain, m]
    reason: It queues a call for a layer of the Bluetooth controller, or makes it at once.
  - {role: lower, function: radio_nrf5_isr, reason: "It has the priority of the lower link layer."}
  - {role: lower, function: swi_lll_nrf5_isr, reason: "It has the priority of the lower link layer."}
  - {role: upper, function: rtc0_nrf5_isr, reason: "It has a priority of the upper link layer."}
  - {role: upper, function: swi_ull_low_nrf5_isr, reason: "It has a priority of the upper link layer."}
  - {role: frees, function: net_buf_unref, reason: "A number in the buffer chooses the pool's callback."}
  - {role: frees, function: net_buf_frag_del, reason: "It hands a buffer to net_buf_unref."}
  - {role: wraps, function: _isr_wrapper, reason: "It calls the handler in _sw_isr_table."}
  - role: prioritises
    function: arm_irq_priority_set
    arguments: [irq, prio, flags]
    reason: IRQ_CONNECT() calls it on Cortex-M.
  - role: prioritises
    function: z_arm_irq_priority_set
    arguments: [irq, prio, flags]
    reason: Its name before Zephyr 4.3.
  - {role: resets, function: z_arm_interrupt_init, reason: "It gives every interrupt the default priority."}

  - {role: triggers, function: signal_poll_event, reason: "It submits k_work_poll items only."}
  - {role: prepares, function: k_work_init, arguments: [work, handler], reason: "It sets a handler."}
  - {role: prepares, function: k_work_init_delayable, arguments: [dwork, handler], reason: "It sets a handler."}
  - {role: submits, function: k_work_submit_to_queue, arguments: [queue, work], reason: "The public call."}
  - {role: submits, function: z_work_submit_to_queue, arguments: [queue, work], reason: "The kernel's own call."}
  - {role: submits, function: k_work_schedule_for_queue, arguments: [queue, dwork], reason: "Delayed work."}
  - {role: submits, function: k_work_reschedule_for_queue, arguments: [queue, dwork], reason: "Delayed work."}
  - {role: submits, function: k_work_submit, arguments: [work], reason: "It is for k_sys_work_q."}
  - {role: submits, function: k_work_schedule, arguments: [dwork], reason: "It is for k_sys_work_q."}
  - {role: submits, function: k_work_reschedule, arguments: [dwork], reason: "It is for k_sys_work_q."}

  - {role: allocates, function: k_malloc, arguments: [size], reason: "It uses the system heap."}
  - {role: allocates, function: k_calloc, arguments: [nmemb, size], reason: "It uses the system heap."}
  - {role: allocates, function: k_aligned_alloc, arguments: [align, size], reason: "It uses the system heap."}
  - {role: allocates unseen, function: k_realloc, reason: "A block can grow at any time."}
  - {role: allocates unseen, function: z_thread_aligned_alloc, reason: "A thread's pool may be the system heap."}
  - {role: allocates unseen, function: z_impl_k_queue_alloc_append, reason: "It uses a thread's pool."}
  - {role: allocates unseen, function: z_impl_k_queue_alloc_prepend, reason: "It uses a thread's pool."}
  - {role: allocates unseen, function: k_heap_array_get, reason: "It hands out the system heap."}
  - {role: allocates unseen, function: sys_heap_array_get, reason: "It hands out the system heap."}
  - {role: allocates for a thread, function: z_thread_malloc, reason: "Its pool may be the system heap."}
  - {role: only asks, function: queue_insert, reason: "It allocates only for the two k_queue_alloc calls."}
  - {role: unwinds, function: longjmp, reason: "It can pass the call that frees a block."}
  - {role: unwinds, function: _longjmp, reason: "It can pass the call that frees a block."}
  - {role: unwinds, function: __cxa_throw, reason: "An exception can pass the call that frees a block."}
  - {role: releases, function: k_free, reason: "It gives a block back."}

uncopied:
  - {structure: mayfly, reason: "Each is a variable of its own, which is queued by its address."}

expected:
  - {any: [z_thread_entry], if: CONFIG_MULTITHREADING, for: the start of a thread}
  - {any: [z_setup_new_thread], if: CONFIG_MULTITHREADING, for: the creation of a thread}
  - {any: [bg_thread_main], if: CONFIG_MULTITHREADING, for: the main thread}
  - {any: [idle], if: CONFIG_MULTITHREADING, for: the idle thread}
  - {any: [z_interrupt_stacks, _interrupt_stack], for: the interrupt stack}
  - {any: [z_sys_init_run_level], with: __init_start, for: the calls of init functions}
  - {any: [z_fatal_error], for: fatal errors}
  - {any: [assert_post_action], if: CONFIG_ASSERT, for: failed assertions}
  - {any: [_isr_wrapper], with: _sw_isr_table, for: the calls of interrupt handlers}
  - {any: [work_queue_main, z_work_q_main], with: k_sys_work_q, for: work queues}
  - {any: [mayfly_enqueue], if: CONFIG_BT_LL_SW_SPLIT, for: the Bluetooth controller's layers}
  - {any: [_k_syscall_table], if: CONFIG_USERSPACE, for: system calls}
  - {any: [arch_user_mode_enter], if: CONFIG_USERSPACE, for: the entry into user mode}
  - any: [arm_irq_priority_set, z_arm_irq_priority_set]
    if: CONFIG_CPU_CORTEX_M
    with: arm_irq_enable
    for: the priorities of interrupts
  - any: [arm_irq_priority_set, z_arm_irq_priority_set]
    if: CONFIG_CPU_CORTEX_M
    with: arch_irq_enable
    for: the priorities of interrupts
