# The levers whose loss is known, from Zephyr's source. A plan takes no others by itself, and
# stakes.yaml can still leave one of these to the user. Names have no CONFIG_ prefix.
#
# A lever has these keys:
#   set     Its values. It is offered only if Kconfig would take them all, and one is new.
#   also    Values that go with them wherever Kconfig would take them.
#   if      Options that must be on, or after `!` off. `A>2` compares a number.
#   harm    nothing, diagnostics or feature.
#   loss    The finer step by which it is ranked, if that is not its harm: nothing, unused,
#           convenience, detail, diagnostics (or timing) or feature.
#   weight  How much is lost among the levers of that step: 1 to 9, or more if it holds several.
#   group   A plan has at most one lever of a group.
#   guess   Where the saving cannot be estimated, what the search expects until it has built it:
#           bytes, or a percentage of what is used. It is never shown as a saving.
#   lines   Likewise, for what it saves inside files that stay, where LTO hides those from us.
#   blind   Why the saving cannot be estimated, if that holds for every build.
#   loses   What is lost, with all that it takes.
#   takes   The options that Kconfig may change with it: names, a Kconfig file of Zephyr for all that
#           it defines, or `$name` for a list of `shared`. Any other is held at its value, and
#           where Kconfig does not allow that, the lever is left to the user.
#   deepens It can make threads need more stack, so their bounds are compared in the result.
#   idle    It turns off a driver whose start touches no pin or chip, and is offered only if no code
#           refers to its devices. These are the files of its HAL, which have to go with it.
#   bus     It turns off the drivers in this folder of drivers/, with their options and HAL. It is
#           offered only if no code refers to their devices, and the devicetree has no chip on them.
#   unless_linked  It is offered only if the image has none of these functions.
#   if_empty  It is offered only if the map has this output section, with nothing in it.
#   formats The conversions that printf would lose, as a pattern of what follows their width. If no
#           string in the image has one, the lever ranks as unused once the user allows it.
#   yours   Why it is always left to the user.

# These do nothing until they are called, so a program that needs one does not link without it.
libraries: >-
  CRC FNMATCH GETOPT GETOPT_LONG MPSC_PBUF POLL POSIX_C_LIB_EXT RING_BUFFER
  REQUIRES_FLOAT_PRINTF EXPERIMENTAL

shared:
  optimisation: >-
    PICOLIBC_SIZE_OPTIMIZATIONS PICOLIBC_SPEED_OPTIMIZATIONS PICOLIBC_DEBUG_OPTIMIZATIONS
    PICOLIBC_NO_OPTIMIZATIONS LOG_ALWAYS_RUNTIME
  logger: >-
    subsys/logging/Kconfig subsys/logging/Kconfig.mode subsys/logging/Kconfig.filtering
    subsys/logging/Kconfig.formatting subsys/logging/Kconfig.processing subsys/logging/Kconfig.misc
    subsys/logging/backends/Kconfig.uart subsys/logging/backends/Kconfig.rtt
    LOG_BACKEND_UART_OUTPUT_TEXT LOG_BACKEND_UART_OUTPUT_DEFAULT
    LOG_BACKEND_RTT_OUTPUT_TEXT LOG_BACKEND_RTT_OUTPUT_DEFAULT
    SHELL_LOG_BACKEND SHELL_LOG_FORMAT_TIMESTAMP SHELL_TX_TIMEOUT_MS
  thread_commands: >-
    KERNEL_THREAD_SHELL KERNEL_THREAD_SHELL_LIST KERNEL_THREAD_SHELL_STACKS KERNEL_THREAD_SHELL_MASK
    KERNEL_THREAD_SHELL_PIN KERNEL_THREAD_SHELL_UNWIND KERNEL_THREAD_SHELL_SUSPEND
    KERNEL_THREAD_SHELL_RESUME KERNEL_THREAD_SHELL_KILL
  thread_records: INIT_STACKS THREAD_MONITOR THREAD_NAME THREAD_MAX_NAME_LEN
  cpu_time: >-
    THREAD_RUNTIME_STATS SCHED_THREAD_USAGE SCHED_THREAD_USAGE_ALL SCHED_THREAD_USAGE_ANALYSIS
    SCHED_THREAD_USAGE_AUTO_ENABLE INSTRUMENT_THREAD_SWITCHING
    THREAD_RUNTIME_STATS_USE_TIMING_FUNCTIONS TIMING_FUNCTIONS TIMING_FUNCTIONS_NEED_AT_BOOT
    CORTEX_M_DWT
  built_in_commands: SHELL_CMDS SHELL_CMDS_RESIZE SHELL_CMDS_RETURN_VALUE
  help: SHELL_HELP SHELL_HELP_OPT_PARSE SHELL_HELP_ON_WRONG_ARGUMENT_COUNT

levers:
  # The compiler
  - set: SIZE_OPTIMIZATIONS=y
    if: "!SIZE_OPTIMIZATIONS_AGGRESSIVE !NO_OPTIMIZATIONS !DEBUG_OPTIMIZATIONS"
    harm: nothing
    loss: diagnostics
    weight: 3
    group: optimisation
    guess: FLASH=12%
    blind: it changes how every file is compiled
    loses: Only some speed, as the compiler optimises for size. Check any tight timing.
    takes: $optimisation
    deepens: true
  - set: SIZE_OPTIMIZATIONS=y
    if: DEBUG_OPTIMIZATIONS
    harm: diagnostics
    loss: convenience
    weight: 2
    group: optimisation
    guess: FLASH=12%
    blind: it changes how every file is compiled
    loses: Stepping in a debugger follows the source less closely.
    takes: $optimisation
    deepens: true
  - set: SIZE_OPTIMIZATIONS=y
    if: NO_OPTIMIZATIONS
    harm: diagnostics
    loss: convenience
    weight: 2
    group: optimisation
    guess: FLASH=45%
    blind: it changes how every file is compiled
    loses: Stepping in a debugger follows the source less closely.
    takes: $optimisation
    deepens: true
  - set: LTO=y
    also: ISR_TABLES_LOCAL_DECLARATION=y
    harm: nothing
    weight: 9
    guess: FLASH=8%
    blind: it changes how every file is compiled
    loses: >-
      No function, but links take longer, and inlining across files changes stack use. `memreport
      stack` and `why` can tell less about such a build.
    deepens: true
  - set: BT_CTLR_OPTIMIZE_FOR_SIZE=y
    also: BT_CTLR_ADVANCED_FEATURES=y
    if: BT_LL_SW_SPLIT BT_CTLR_OPTIMIZE_FOR_SPEED
    harm: feature
    weight: 8
    guess: FLASH=12000
    blind: it changes how the controller is compiled
    loses: >-
      The Bluetooth controller's interrupts take longer and delay yours, so test it under its
      heaviest load.
    deepens: true

  # Assertions
  - set: ASSERT_NO_COND_INFO=y
    lines: FLASH=3%
    if: ASSERT ASSERT_VERBOSE
    harm: diagnostics
    loss: detail
    weight: 1
    loses: A failed assertion no longer prints its condition.
  - set: ASSERT_NO_MSG_INFO=y
    lines: FLASH=3%
    if: ASSERT ASSERT_VERBOSE
    harm: diagnostics
    loss: detail
    weight: 1
    loses: A failed assertion no longer prints its message.
  - set: ASSERT_NO_FILE_INFO=y
    lines: FLASH=3%
    if: ASSERT ASSERT_VERBOSE
    harm: diagnostics
    loss: detail
    weight: 2
    loses: A failed assertion no longer prints its file and line.
  - set: ASSERT_VERBOSE=n
    lines: FLASH=12%
    if: ASSERT
    harm: diagnostics
    weight: 3
    loses: A failed assertion still stops the system, but prints no text.
  - set: SPIN_VALIDATE=n
    harm: diagnostics
    loss: detail
    weight: 2
    loses: Misuse of a spinlock is no longer caught.
    takes: SPIN_LOCK_TIME_LIMIT
  - set: ASSERT=n
    lines: FLASH=20%
    harm: diagnostics
    weight: 7
    loses: >-
      Assertions and the checks of spinlocks and slabs are gone, so the firmware runs on after a bug
      that they would have stopped it at. Zephyr may then give the log's thread a smaller stack.
    takes: >-
      ASSERT_LEVEL ASSERT_VERBOSE ASSERT_NO_COND_INFO ASSERT_NO_MSG_INFO ASSERT_NO_FILE_INFO
      SPIN_VALIDATE SPIN_LOCK_TIME_LIMIT MEM_SLAB_POINTER_VALIDATE LOG_PROCESS_THREAD_STACK_SIZE
  - set: BT_ASSERT_VERBOSE=n
    harm: diagnostics
    loss: detail
    weight: 2
    guess: FLASH=1000
    loses: A failed Bluetooth assertion still stops the system, but prints no text.
  - set: BT_CTLR_ASSERT_DEBUG=n
    harm: diagnostics
    weight: 3
    guess: FLASH=2000
    loses: The Bluetooth controller's development assertions are no longer checked.
  - set: BT_ASSERT=n
    lines: FLASH=1%
    harm: diagnostics
    weight: 7
    loses: Bluetooth's assertions are checked only if CONFIG_ASSERT is on.
    yours: They are what stops the system when the controller hangs, and it would run on.

  # Logging
  - set: LOG_MAX_LEVEL=3
    if: LOG LOG_MAX_LEVEL>3
    harm: diagnostics
    loss: detail
    weight: 1
    loses: Debug messages are left out of the log.
  - set: LOG_MAX_LEVEL=2
    lines: FLASH=1%
    if: LOG LOG_MAX_LEVEL>2
    harm: diagnostics
    loss: detail
    weight: 3
    loses: Only warnings and errors are logged.
  - set: LOG_MAX_LEVEL=1
    lines: FLASH=3%
    if: LOG LOG_MAX_LEVEL>1
    harm: diagnostics
    weight: 5
    loses: Only errors are logged.
  - set: LOG_RUNTIME_FILTERING=n
    harm: diagnostics
    loss: detail
    weight: 2
    loses: Log levels can no longer be set for each backend, or changed while the firmware runs.
  - set: LOG_CMDS=n
    harm: diagnostics
    loss: convenience
    weight: 2
    loses: The shell's `log` command.
    takes: LOG_MEM_UTILIZATION
  - set: LOG_MODE_MINIMAL=y
    if: LOG
    harm: diagnostics
    weight: 8
    group: log output
    loses: >-
      Messages go straight to the console, in the caller's time and on its stack, even from
      interrupt handlers, with no timestamps, backends or `log` command.
    takes: $logger PRINTK
    deepens: true
  - set: LOG_BACKEND_UART_OUTPUT_DICTIONARY=y LOG_BACKEND_UART_OUTPUT_DICTIONARY_HEX=y LOG_FMT_SECTION=y
    also: LOG_FMT_SECTION_STRIP=y
    if: LOG_BACKEND_UART LOG_BACKEND_UART_OUTPUT_TEXT !SHELL_LOG_BACKEND
    harm: diagnostics
    weight: 8
    group: log output
    guess: FLASH=3%
    blind: the strings move to a dictionary on the host
    loses: The log is no longer text, and needs this build's dictionary to be read.
    takes: $logger
    yours: That changes the format for whatever reads or stores it.
  - set: NET_LOG=n
    lines: FLASH=4%
    harm: diagnostics
    weight: 4
    loses: The network stack logs nothing.
  - set: LOG=n
    lines: FLASH=6%
    also: NET_LOG=n
    if: "!LOG_MODE_MINIMAL !LOG_FRONTEND !CONSOLE||!LOG_PRINTK"
    if_empty: log_backend_area
    harm: diagnostics
    loss: unused
    weight: 9
    group: log output
    loses: >-
      Logging, whose messages go nowhere, since this image has no log backend. Only a debugger can
      read them.
    takes: $logger BT_LOG CPU_LOAD_LOG_PERIODICALLY
  - set: LOG=n
    lines: FLASH=6%
    also: NET_LOG=n
    harm: diagnostics
    weight: 20
    group: log output
    loses: >-
      Nothing is logged, not even a fatal error unless printk is on, and the arguments of log calls
      are no longer evaluated.
    takes: $logger BT_LOG CPU_LOAD_LOG_PERIODICALLY

  # Faults and the kernel
  - set: HEAP_MEM_POOL_SIZE=0
    if: HEAP_MEM_POOL_SIZE>0 !USERSPACE !LLEXT
    harm: feature
    loss: unused
    weight: 1
    unless_linked: >-
      k_malloc k_calloc k_realloc k_aligned_alloc z_thread_malloc z_thread_aligned_alloc
      z_thread_alloc_helper z_alloc_helper z_heap_aligned_alloc k_heap_alloc k_heap_aligned_alloc
      k_heap_calloc k_heap_realloc k_heap_array_get sys_heap_array_get
    loses: The system heap, from which nothing in this firmware allocates.
  - set: BOOT_BANNER=n
    harm: diagnostics
    loss: convenience
    weight: 1
    loses: The line with Zephyr's version at boot, and what drivers print before the console is up.
    takes: BOOT_BANNER_STRING EARLY_CONSOLE
  - set: PRINTK=n
    harm: diagnostics
    weight: 9
    loses: All that printk prints.
    yours: That changes what is sent on the console's port, which another device may read.
  - set: FAULT_DUMP=1
    if: FAULT_DUMP>1
    harm: diagnostics
    loss: detail
    weight: 2
    loses: A fault prints the raw status registers, and not what they mean.
  - set: FAULT_DUMP=0
    if: FAULT_DUMP>0
    harm: diagnostics
    weight: 4
    loses: A fault no longer prints its cause.
  - set: EXCEPTION_DEBUG=n
    harm: diagnostics
    weight: 4
    loses: A fatal error no longer prints the CPU's registers.
  - set: THREAD_NAME=n
    harm: diagnostics
    loss: detail
    weight: 2
    loses: Threads are shown by address, and not by name.
    takes: THREAD_MAX_NAME_LEN
  - set: THREAD_RUNTIME_STATS=n
    harm: diagnostics
    loss: detail
    weight: 2
    loses: The CPU time of each thread is no longer counted.
    takes: $cpu_time
  - set: THREAD_MONITOR=n
    harm: diagnostics
    weight: 5
    loses: Threads can no longer be listed, or managed from the shell.
    takes: $thread_commands
  - set: INIT_STACKS=n
    harm: diagnostics
    weight: 3
    loses: The use of stacks can no longer be measured, and the shell no longer lists threads.
    takes: $thread_commands
  - set: THREAD_ANALYZER_AUTO=n
    harm: diagnostics
    loss: convenience
    weight: 4
    loses: The thread that prints each thread's stack and CPU use at intervals.
    takes: THREAD_ANALYZER_AUTO_INTERVAL THREAD_ANALYZER_AUTO_STACK_SIZE
  - set: THREAD_ANALYZER=n
    harm: diagnostics
    loss: convenience
    weight: 6
    loses: >-
      The reports on each thread's stack and CPU use, and the threads' records that were kept for
      them.
    takes: >-
      THREAD_ANALYZER_USE_LOG THREAD_ANALYZER_USE_PRINTK THREAD_ANALYZER_AUTO
      THREAD_ANALYZER_AUTO_INTERVAL THREAD_ANALYZER_AUTO_STACK_SIZE THREAD_ANALYZER_ISR_STACK_USAGE
      THREAD_ANALYZER_PRIV_STACK_USAGE THREAD_ANALYZER_RUN_UNLOCKED $thread_records $cpu_time
  - set: DEVICE_DT_METADATA=n
    harm: diagnostics
    loss: convenience
    weight: 2
    loses: The shell no longer finds a device by its node label.
  - set: STATS_NAMES=n
    harm: diagnostics
    loss: detail
    weight: 1
    loses: Statistics are shown by number, and not by name.
  - set: NET_STATISTICS=n
    harm: diagnostics
    weight: 2
    loses: The network stack's packet and error counters.
    takes: >-
      NET_STATISTICS_DNS NET_STATISTICS_ETHERNET NET_STATISTICS_ETHERNET_VENDOR NET_STATISTICS_ICMP
      NET_STATISTICS_IGMP NET_STATISTICS_IPV4 NET_STATISTICS_IPV4_PMTU NET_STATISTICS_IPV6
      NET_STATISTICS_IPV6_ND NET_STATISTICS_IPV6_PMTU NET_STATISTICS_MLD
      NET_STATISTICS_PERIODIC_OUTPUT NET_STATISTICS_PER_INTERFACE NET_STATISTICS_PKT_FILTER
      NET_STATISTICS_POWER_MANAGEMENT NET_STATISTICS_PPP NET_STATISTICS_TCP NET_STATISTICS_UDP
      NET_STATISTICS_VPN NET_STATISTICS_WIFI NET_SHELL_STATISTICS_SUPPORTED
  - set: MINIMAL_LIBC_STRING_ERROR_TABLE=n
    harm: diagnostics
    loss: detail
    weight: 2
    loses: strerror() returns an empty string.
  - set: POSIX_SIGNAL_STRING_DESC=n
    harm: diagnostics
    loss: detail
    weight: 1
    loses: strsignal() gives a signal's number, and not its description.

  # The shell
  - set: NET_SHELL_SHOW_DISABLED_COMMANDS=n
    harm: diagnostics
    loss: convenience
    weight: 1
    loses: The `net` command no longer lists the subcommands that are not built.
    takes: subsys/net/lib/shell/Kconfig
  - set: SHELL_STATS=n
    harm: diagnostics
    loss: convenience
    weight: 1
    loses: The shell's count of lost log messages.
  - set: KERNEL_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 6
    loses: >-
      The shell's `kernel` command, with `kernel reboot`, and the threads' names and stack marks if
      only it asked for them.
    takes: KERNEL_SHELL_REBOOT_DELAY KERNEL_SHELL_PANIC_CMD $thread_commands $thread_records
  - set: DEVICE_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 4
    loses: The shell's `device` command.
    takes: DEVICE_SHELL_INIT_CMD
  - set: DEVICE_SHELL_INIT_CMD=n
    harm: diagnostics
    loss: convenience
    weight: 1
    loses: The shell's `device init` command.
  - set: DEVMEM_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 1
    loses: The shell's `devmem` command.
  - set: NET_SHELL=n
    harm: diagnostics
    weight: 9
    loses: The shell's `net` command.
    takes: subsys/net/lib/shell/Kconfig NET_SHELL_DYN_CMD_COMPLETION
  - set: ADC_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 5
    loses: The shell's `adc` command.
  - set: CAN_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 5
    loses: The shell's `can` command.
    takes: CAN_SHELL_RX_QUEUE_SIZE CAN_SHELL_TX_QUEUE_SIZE CAN_SHELL_SCRIPTING_FRIENDLY
  - set: COUNTER_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 5
    loses: The shell's `timer` command.
  - set: CRC_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 5
    loses: The shell's `crc` command.
  - set: DAC_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 5
    loses: The shell's `dac` command.
  - set: FLASH_MAP_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 5
    loses: The shell's `flash_map` command.
  - set: GPIO_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 5
    loses: The shell's `gpio` command.
    takes: GPIO_SHELL_BLINK_CMD GPIO_SHELL_INFO_CMD GPIO_SHELL_TOGGLE_CMD
  - set: GPIO_SHELL_INFO_CMD=n
    harm: diagnostics
    loss: convenience
    weight: 2
    loses: The shell's `gpio info` command.
  - set: GPIO_SHELL_BLINK_CMD=n
    harm: diagnostics
    loss: convenience
    weight: 1
    loses: The shell's `gpio blink` command.
  - set: GPIO_SHELL_TOGGLE_CMD=n
    harm: diagnostics
    loss: convenience
    weight: 1
    loses: The shell's `gpio toggle` command.
  - set: I2C_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 5
    loses: The shell's `i2c` command.
  - set: LED_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 5
    loses: The shell's `led` command.
  - set: MDIO_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 5
    loses: The shell's `mdio` command.
  - set: PM_DEVICE_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 5
    loses: The shell's `pm` command.
  - set: PWM_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 5
    loses: The shell's `pwm` command.
  - set: REGULATOR_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 5
    loses: The shell's `regulator` command.
  - set: SENSOR_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 5
    loses: The shell's `sensor` command, and the `battery` command.
    takes: >-
      SENSOR_SHELL_BATTERY SENSOR_SHELL_MAX_TRIGGER_DEVICES SENSOR_SHELL_STREAM
      SENSOR_SHELL_THREAD_STACK_SIZE SENSOR_SHELL_TRIG_PRINT_TIMEOUT_MS
  - set: SPI_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 5
    loses: The shell's `spi` command.
    takes: SPI_SHELL_MAX_DEVICE_SLOTS
  - set: STATS_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 5
    loses: The shell's `stats` command, and the names of statistics.
    takes: STATS_NAMES
  - set: UART_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 5
    loses: The shell's `uart` command.
  - set: W1_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 5
    loses: The shell's `w1` command.
    takes: W1_SHELL_BUFFER_SIZE
  - set: WDT_SHELL=n
    harm: diagnostics
    loss: convenience
    weight: 5
    loses: The shell's `wdt` command.
  - set: DATE_SHELL=n
    harm: feature
    loss: convenience
    weight: 1
    loses: The shell's `date` command, which shows and sets the clock.
  - set: RTC_SHELL=n
    harm: feature
    weight: 3
    loses: The shell's `rtc` command, which shows and sets the clock.
  - set: SHELL_CMDS=n
    harm: feature
    loss: convenience
    weight: 4
    loses: The shell's own commands, such as `help`, `clear`, `history`, `retval` and `shell`.
    takes: $built_in_commands
  - set: SHELL_CMDS_RESIZE=n
    harm: feature
    loss: convenience
    weight: 1
    loses: The shell's `resize` command.
  - set: SHELL_CMDS_RETURN_VALUE=n
    harm: feature
    loss: convenience
    weight: 1
    loses: The shell's `retval` command.
  - set: SHELL_WILDCARD=n
    harm: feature
    loss: convenience
    weight: 1
    loses: Wildcards in shell commands.
  - set: SHELL_VT100_COLORS=n
    harm: feature
    loss: convenience
    weight: 1
    loses: The shell's colours.
  - set: SHELL_METAKEYS=n
    harm: feature
    loss: convenience
    weight: 1
    loses: The shell's Ctrl and Alt keys.
  - set: SHELL_VT100_COMMANDS=n
    harm: feature
    loss: convenience
    weight: 2
    loses: The shell's colours and cursor movement, and its `clear`, `rem` and `resize` commands.
    takes: SHELL_VT100_COLORS SHELL_CMDS_RESIZE
  - set: SHELL_TAB=n
    harm: feature
    loss: convenience
    weight: 7
    loses: Completion with the Tab key.
    takes: SHELL_TAB_AUTOCOMPLETION
  - set: SHELL_TAB_AUTOCOMPLETION=n
    harm: feature
    loss: convenience
    weight: 4
    loses: The Tab key lists the commands that match, but no longer completes one.
  - set: SHELL_HISTORY=n
    harm: feature
    loss: convenience
    weight: 7
    loses: The shell's history of commands.
    takes: SHELL_HISTORY_BUFFER
  - set: SHELL_HELP=n
    harm: feature
    loss: convenience
    weight: 7
    loses: >-
      The help text of shell commands. `-h` becomes an ordinary argument, so a command runs with it.
    takes: $help
  - set: SHELL_MINIMAL=y
    lines: FLASH=5%
    if: SHELL
    harm: feature
    loss: convenience
    weight: 30
    loses: >-
      The shell's help and `-h`, history, editing aids and own commands, and by default `kernel`,
      `device`, `devmem`, `date` and `app`, with the names and marks that were kept for them.
    takes: >-
      subsys/shell/modules/Kconfig KERNEL_SHELL KERNEL_SHELL_REBOOT_DELAY $thread_commands
      $thread_records $built_in_commands $help DEVICE_DT_METADATA SHELL_DEVICE_HELPERS SHELL_HISTORY
      SHELL_HISTORY_BUFFER SHELL_METAKEYS SHELL_PROMPT_CHANGE
      SHELL_PROMPT_BUFF_SIZE SHELL_STATS SHELL_TAB SHELL_TAB_AUTOCOMPLETION SHELL_VT100_COLORS
      SHELL_WILDCARD

  # printf
  - set: CBPRINTF_FP_SUPPORT=n
    also: PICOLIBC_IO_LONG_LONG=y
    harm: feature
    weight: 3
    group: printf
    guess: FLASH=2500
    formats: "[lL]?[aAeEfFgG]"
    loses: printk, snprintk, the shell and often printf can no longer format floating-point numbers.
    yours: >-
      That changes data that is stored or sent, such as JSON and whatever your code formats, and not
      only the log.
  - set: PICOLIBC_IO_LONG_LONG=y
    if: PICOLIBC_IO_FLOAT !CBPRINTF_FP_SUPPORT
    harm: feature
    weight: 3
    group: printf
    guess: FLASH=2500
    formats: "[lL]?[aAeEfFgG]"
    loses: The printf, printk and scanf families no longer handle floating-point numbers.
    yours: >-
      That changes data that is stored or sent, such as JSON and whatever your code formats, and not
      only the log.
  - set: PICOLIBC_IO_INTEGER=y
    also: CBPRINTF_FP_SUPPORT=n CBPRINTF_REDUCED_INTEGRAL=y
    if: PICOLIBC !PICOLIBC_IO_MINIMAL
    harm: feature
    weight: 5
    group: printf
    guess: FLASH=600
    formats: "[lL]?[aAeEfFgG]|ll|[jq]"
    loses: The printf, printk and scanf families no longer handle 64-bit or floating-point numbers.
    yours: >-
      That changes data that is stored or sent, such as JSON and whatever your code formats, and not
      only the log.
  - set: CBPRINTF_NANO=y
    if: "!PICOLIBC"
    harm: feature
    weight: 5
    group: printf
    guess: FLASH=1000
    loses: >-
      printk, snprintk and the shell can no longer format floating-point numbers, some rare formats,
      or by default 64-bit numbers.
    yours: >-
      That changes data that is stored or sent, such as JSON and whatever your code formats, and not
      only the log.
  - set: NEWLIB_LIBC_NANO=y
    if: NEWLIB_LIBC
    harm: feature
    weight: 3
    guess: FLASH=15000 RAM=1500
    blind: it links another C library
    loses: printf can no longer print 64-bit numbers, or C99's formats.
    yours: >-
      That changes data that is stored or sent, such as JSON and whatever your code formats, and not
      only the log.
  - set: NEWLIB_LIBC_FLOAT_PRINTF=n
    if: NEWLIB_LIBC_NANO
    harm: feature
    weight: 3
    guess: FLASH=8000
    blind: it links another printf of the C library
    loses: printf can no longer print floating-point numbers.
    yours: >-
      That changes data that is stored or sent, such as JSON and whatever your code formats, and not
      only the log.
  - set: NEWLIB_LIBC_FLOAT_SCANF=n
    if: NEWLIB_LIBC_NANO
    harm: feature
    weight: 3
    guess: FLASH=8000
    blind: it links another scanf of the C library
    loses: scanf can no longer read floating-point numbers.
    yours: That changes how stored or received data is read.

  # Cryptography
  - set: MBEDTLS_AES_FEWER_TABLES=y
    also: MBEDTLS_AES_ROM_TABLES=y
    if: MBEDTLS_CIPHER_AES_ENABLED
    harm: nothing
    loss: diagnostics
    weight: 3
    guess: FLASH=6000
    loses: Only some speed in AES.
  - set: MBEDTLS_AES_ROM_TABLES=y
    if: MBEDTLS_CIPHER_AES_ENABLED
    harm: nothing
    weight: 2
    guess: FLASH=-2000 RAM=8000
    blind: the tables move from RAM to flash
    loses: Nothing, but the AES tables take flash in place of RAM.
  - set: MBEDTLS_SHA256_SMALLER=y
    harm: nothing
    loss: diagnostics
    weight: 3
    guess: FLASH=1500
    loses: Only some speed in SHA-256.
  - set: MBEDTLS_ECP_NIST_OPTIM=n
    harm: feature
    weight: 8
    guess: FLASH=1500
    loses: Elliptic curves become several times slower.
    yours: >-
      A handshake, or the check of an update's signature, can then outlast a timeout or the
      watchdog.
  - set: MBEDTLS_DEBUG=n
    harm: diagnostics
    loss: detail
    weight: 2
    loses: Mbed TLS's debug messages.
    takes: >-
      MBEDTLS_DEBUG_LEVEL MBEDTLS_DEBUG_STRIP_NEWLINE MBEDTLS_DEBUG_EXTRACT_BASENAME_AT_BUILDTIME
      MBEDTLS_DEBUG_EXTRACT_BASENAME_AT_RUNTIME MBEDTLS_DEBUG_EXTRACT_BASENAME_DISABLED

  # Drivers
  - set: SPI=n
    if: "!SPI_SHELL"
    harm: feature
    loss: unused
    weight: 2
    bus: spi
    loses: >-
      The SPI driver, which no code uses and on which the devicetree has no chip. Its pins stay
      as they are at reset.
  - set: I2C=n
    if: "!I2C_SHELL"
    harm: feature
    loss: unused
    weight: 2
    bus: i2c
    loses: >-
      The I2C driver, which no code uses and on which the devicetree has no chip. Its pins stay
      as they are at reset.
  - set: ADC=n
    if: "!ADC_SHELL"
    harm: feature
    loss: unused
    weight: 2
    bus: adc
    loses: >-
      The ADC driver, which no code uses and on which the devicetree has no chip. Its pins stay
      as they are at reset.
  - set: GPIO_NRFX=n
    harm: feature
    loss: unused
    weight: 2
    idle: nrfx_gpiote.c
    loses: The GPIO ports, which no code uses. The shell no longer finds them.
    takes: >-
      GPIO_NRFX_INTERRUPT NRFX_GPIOTE NRFX_GPIOTE0 NRFX_GPIOTE1 NRFX_GPIOTE_NUM_OF_EVT_HANDLERS

  # Bluetooth and the network
  - set: BT_HCI_VS=n
    if: BT_HCI_HOST !BT_HCI_RAW BT_PRIVACY
    harm: feature
    weight: 6
    loses: Vendor commands, and the address that the chip was made with.
    yours: >-
      That changes the device's identity address and key, so bonded peers no longer know it after
      the update.
  - set: BT_GATT_READ_MULT_VAR_LEN=n
    harm: feature
    weight: 2
    loses: A peer can no longer read several attributes of variable length in one request.
    yours: That changes what the device does on the air, which peers in the field may rely on.
  - set: BT_GATT_READ_MULTIPLE=n
    harm: feature
    weight: 2
    loses: A peer can no longer read several attributes in one request.
    yours: That changes what the device does on the air, which peers in the field may rely on.
  - set: BT_GATT_CACHING=n
    harm: feature
    weight: 3
    loses: Two characteristics of the first service, and the hash that tells peers of a change.
    yours: >-
      That moves every later handle on the air, so bonded peers use the wrong ones after the update.
  - set: BT_PHY_UPDATE=n
    also: BT_CTLR_PHY_2M=n
    harm: feature
    weight: 4
    loses: Connections stay on the 1 Mbit/s PHY.
    yours: That changes what the device does on the air, which peers in the field may rely on.
  - set: BT_DATA_LEN_UPDATE=n
    harm: feature
    weight: 4
    loses: Packets stay at 27 bytes, which lowers throughput.
    yours: That changes what the device does on the air, which peers in the field may rely on.
  - set: BT_CTLR_CONN_PARAM_REQ=n
    harm: feature
    weight: 3
    loses: Connection parameters are negotiated by the host, and no longer by the controller.
    yours: That changes what the device does on the air, which peers in the field may rely on.
  - set: BT_CTLR_PRIVACY=n
    if: BT_HCI_HOST
    harm: feature
    weight: 3
    loses: Private addresses are resolved by the host, and no longer by the controller.
    yours: >-
      That changes how identities are recognised on the air: an accept list or directed advertising
      no longer finds a bonded peer that has a private address.
  - set: NET_TCP_CONGESTION_AVOIDANCE=n
    harm: feature
    weight: 5
    loses: TCP no longer slows down on a congested network.
    yours: That changes what the device does on the network, and can stall it on a slow link.

# Counts that can be lowered, each with the least that is offered. With a `unit`, that is in bytes:
# 3,072 B hold two Ethernet frames.
pools:
  - option: NET_BUF_RX_COUNT
    least: 3072
    unit: NET_BUF_DATA_SIZE
    harm: feature
    loses: A burst of incoming data is dropped sooner, and TCP's receive window shrinks.
  - option: NET_BUF_TX_COUNT
    least: 3072
    unit: NET_BUF_DATA_SIZE
    harm: feature
    loses: A sender waits for a free buffer, or fails, sooner, and TCP's send window shrinks.
  - option: NET_PKT_RX_COUNT
    least: 8
    harm: feature
    loses: A burst of incoming packets is dropped sooner.
  - option: NET_PKT_TX_COUNT
    least: 8
    harm: feature
    loses: A sender waits for a free packet, or fails, sooner.
  - option: LOG_BUFFER_SIZE
    least: 512
    harm: diagnostics
    loss: detail
    loses: A burst of log messages, or a long dump, is dropped sooner.
  - option: SHELL_HISTORY_BUFFER
    least: 128
    harm: feature
    loss: convenience
    loses: The shell remembers fewer commands.
