# What must not be lost unasked. Names have no CONFIG_ prefix, and `*` matches anything. No stake
# lets the search take a lever, so a name that is missing costs only the better explanation.
#
# A change to one of a stake's `options` is left to the user, whether a lever sets it or Kconfig does.
# The first stake that matches gives its `because`. One that has `with` or `code` holds only if one
# of those options is on, or if the application or a module has code that matches that pattern.

stakes:
  # Where a known lever loses more than usual
  - options: >-
      *_SHELL *_SHELL_*_CMD SHELL_CMDS* SHELL_HELP SHELL_WILDCARD SHELL_MINIMAL LOG_CMDS
      KERNEL_THREAD_SHELL* GPIO_NRFX DEVICE_DT_METADATA
    with: MCUMGR_GRP_SHELL
    code: '\bshell_execute_cmd\b'
    because: >-
      Programs run shell commands here, over MCUmgr or from code, so this changes an interface that
      they rely on.
  - options: KERNEL_SHELL
    with: MCUBOOT_SHELL FLASH_SHELL
    because: >-
      An update through the shell may need `kernel reboot`, so this can change the update path.
  - options: THREAD_NAME THREAD_MONITOR INIT_STACKS THREAD_RUNTIME_STATS SCHED_THREAD_USAGE*
    with: MCUMGR_GRP_OS_TASKSTAT
    because: This changes the format of MCUmgr's answer on tasks.
  - options: STATS_NAMES
    with: MCUMGR_GRP_STAT
    code: '\bstats_walk\b'
    because: This changes the names of the statistics that are stored or sent.
  - options: THREAD_NAME
    code: '\b(k_thread_name_(get|copy)|pthread_getname_np)\b'
    because: Code reads threads' names, and would get none.
  - options: THREAD_MONITOR
    code: '\bk_thread_foreach'
    because: Code walks the list of threads, and would find none.
  - options: THREAD_RUNTIME_STATS SCHED_THREAD_USAGE*
    code: '\bk_(thread|sys)_runtime_stats_'
    because: Code reads threads' CPU time, and would get zeros.
  - options: LOG_RUNTIME_FILTERING
    code: '\blog_filter_set\b'
    because: Code sets log levels, and would no longer hold messages back.
  - options: LOG LOG_MODE_MINIMAL=y
    code: '\bLOG_BACKEND_DEFINE\b'
    because: Code has a log backend of its own, so this changes what is stored or sent.
  - options: LOG_MODE_MINIMAL=y
    with: MCUMGR_TRANSPORT_SHELL MCUMGR_TRANSPORT_UART
    because: >-
      Messages could then cut into MCUmgr's frames on the same port, which is the update path.
  - options: ASSERT
    with: ASSERT_ON_ERRORS
    because: The kernel checks its arguments only by assertions in this build.
  - options: MINIMAL_LIBC_STRING_ERROR_TABLE POSIX_SIGNAL_STRING_DESC
    code: '\bstr(error|error_r|signal)\b'
    because: Code uses these texts, and may store or send them.
  - options: BT_CTLR_OPTIMIZE_FOR_SIZE
    with: BT_CTLR_ISO BT_CTLR_CONN_ISO BT_CTLR_BROADCAST_ISO BT_CTLR_DF BT_CTLR_ADV_EXT SOC_SERIES_NRF51X
    because: This build's timing on the air is tight, and a late radio event stops the system.
  - options: NET_BUF_?X_COUNT NET_PKT_?X_COUNT
    with: >-
      ETH_DWMAC ETH_DWC_XGMAC ETH_NXP_ENET_QOS ETH_SAM_GMAC ETH_XMC4XXX WIFI NET_IPV4_FRAGMENT
      NET_IPV6_FRAGMENT
    code: '\bnet_pkt_get_reserve_[rt]x_data\b'
    because: >-
      A driver keeps buffers for itself, or a datagram needs many at once, so too few can stop all
      traffic, updates included.

  # What devices in the field depend on
  - options: >-
      MCUMGR* MCUBOOT* IMG_* *DFU* *FOTA* HAWKBIT* UPDATEHUB* STREAM_FLASH* FLASH_SHELL
      LWM2M_FIRMWARE* BOOT_SERIAL* BOOT_SWAP* BOOT_UPGRADE* RETENTION* REBOOT
    because: This can change the update path, and leave a device that cannot be updated.
  - options: SETTINGS_SHELL FILE_SYSTEM_SHELL EEPROM_SHELL *_CREDENTIALS_SHELL HWINFO_SHELL
    because: >-
      Production or service may use this command to store a device's data or to read its identity.
  - options: >-
      SETTINGS* BT_SETTINGS* BT_KEYS* NVS* ZMS* FCB* FILE_SYSTEM* FAT_* FS_* DISK_* EEPROM* FLASH
      FLASH_MAP FLASH_PAGE_LAYOUT SECURE_STORAGE* LOG_BACKEND_FS* DEBUG_COREDUMP_BACKEND_FLASH*
    because: >-
      This can change what is stored or its format, so that a device loses its data with the update.
  - options: >-
      HWINFO* BT_ID_* BT_DEVICE_NAME* BT_DEVICE_APPEARANCE* BT_BONDABLE NET_HOSTNAME* NET_IPV6_IID*
      NET_IPV6_PE*
    because: This can change the device's identity, by which peers know it.
  - options: >-
      BT_DIS* BT_BAS* BT_HRS* BT_CTS* BT_IAS* BT_TPS* BT_OTS* BT_GATT_SERVICE_CHANGED
      BT_GAP_PERIPHERAL_PREF_PARAMS
    because: >-
      This can remove a Bluetooth service or characteristic, and move later handles on the air, so
      bonded peers can break.
  - options: >-
      BT BT_* NETWORKING NET_* MQTT* COAP* HTTP* LWM2M* DNS_* MDNS_* WIFI* OPENTHREAD* IEEE802154*
      LORA* MODBUS* OSDP* USB* UDC* CAN JSON* ZCBOR* LOG_BACKEND_NET* LOG_BACKEND_BLE*
      LOG_BACKEND_MQTT*
    because: This can change what is sent on the air or the wire, which peers may rely on.

# No lever may turn one of these off, by itself or through Kconfig.
safeguards: >-
  MPU MMU *_MPU *_MMU *_PMP MPU_STACK_GUARD PMP_STACK_GUARD BUILTIN_STACK_GUARD *STACK_PROTECTION
  STACK_CANARIES* STACK_SENTINEL STACK_POINTER_RANDOM USERSPACE FORTIFY_SOURCE_* RUNTIME_ERROR_CHECKS
  NULL_POINTER_EXCEPTION_DETECTION_MPU NULL_POINTER_EXCEPTION_DETECTION_DWT SRAM_REGION_PERMISSIONS
  WATCHDOG *_WATCHDOG WDT_* *_WDT *_WDT_* WDOG_* *WDG_* BOOT_WATCHDOG_* RESET_ON_FATAL_ERROR
  BOOTLOADER_MCUBOOT BOOT_SIGNATURE_* BOOT_VALIDATE_* BOOT_ENCRYPT_* *DOWNGRADE_PREVENTION* *SIGNATURE*
  BOOT_FIH_PROFILE_* SECURE_BOOT* *IMAGE_CHECK BUILD_WITH_TFM TRUSTED_EXECUTION_* *APPROTECT* FPROTECT
  ENTROPY_* *RANDOM_GENERATOR CSPRNG_* *_CS_GENERATOR BT_SMP BT_SMP_* BT_PRIVACY BT_CTLR_LE_ENC BT_CTLR_CRYPTO BT_ECC
  BT_CTLR_ENTROPY BT_GATT_ENFORCE_* NET_SOCKETS_SOCKOPT_TLS *_TLS_ENABLE NET_*_CHECKSUM
  NET_IP_ADDR_CHECK NET_CONTEXT_CHECK NET_TCP_ISN_RFC6528 *_CRC_CHECK *_DATA_CRC BROWNOUT* *_BROWNOUT*

# The system stands on these although no code refers to them, so they are not even listed, unless
# zephyr.yaml has a lever for one or the user allows it.
foundations: >-
  ARCH_* ARM_* ARMV* CPU_* CORTEX_* RISCV_* X86_* XTENSA_* SOC_* BOARD_* NRF_* NRFX_* HAS_* USE_*
  *_HAL *_HAL_* XIP FPU FPU_* FP_* FP16* RUNTIME_NMI GEN_* *ISR_TABLES* LINKER_* BUILD_* OUTPUT_* COMPILER_*
  LTO* CODE_DATA_RELOCATION* MULTITHREADING SMP TIMESLICING TICKLESS_* TIMEOUT_64BIT SYS_CLOCK_* SYSTEM_CLOCK_*
  *_TIMER *_SYSTICK* *_INTC INTC_* PLIC* *_INTERRUPTS *_INTERRUPT_DRIVEN CLOCK_CONTROL* PINCTRL* RESET RESET_*
  REGULATOR* POWER_DOMAIN* PM PM_* *CACHE *CACHE_MANAGEMENT MEMC* MEM_ATTR* MBOX* IPM* IPC_* SYSCON* DMA DMA_* GPIO_HOGS
  ERRNO *_ERRNO THREAD_LOCAL_STORAGE *_USE_TLS THREAD_STACK_INFO KERNEL_MEM_POOL *LIBC *LIBC_* CPP CPP_* CBPRINTF_*
  SERIAL UART_* CONSOLE *_CONSOLE PRINTK LOG_PRINTK LOG_PROCESS_THREAD LOG_MODE_* LOG_BACKEND_* LOG_SIMPLE_MSG_OPTIMIZE LOG_USE_VLA
  SHELL_BACKEND* SHELL_AUTOSTART SHELL_ECHO_STATUS SHELL_PRINTF_AUTOFLUSH SHELL_LOG_BACKEND SHELL_*_CMDS
  *_DRIVER *_DRIVERS ETH_* PHY_* MDIO* NET_L2_* NET_NATIVE* NET_ARP NET_IPV6_ND NET_IPV6_NBR_CACHE NET_CONFIG_*
  NET_MGMT* NET_CONTEXT_SYNC_RECV BT_HCI* BT_LL_* BT_CTLR* BT_TICKER* BT_MAYFLY* BT_LONG_WQ MBEDTLS* PSA_* MEMREPORT*

# Functions of Zephyr and of the C and C++ libraries that only give a value, or format one as text. A
# call of one may go with the log message or the assertion that it is an argument of.
harmless: >-
  strerror strsignal strlen strnlen strcmp strncmp strcasecmp strncasecmp strchr strrchr strstr
  memcmp memchr atoi atol atof isalnum isalpha isdigit isxdigit isprint isspace isupper islower
  isnan isinf isfinite tolower toupper abs labs llabs fabs fabsf sqrt sqrtf pow powf exp expf log
  logf log2 log2f log10 log10f sin sinf cos cosf tan tanf atan2 atan2f round roundf lround lroundf
  floor floorf ceil ceilf fmod fmodf fmin fminf fmax fmaxf min max clamp likely unlikely offsetof
  __errno __errno_location z_errno __builtin_bswap* __builtin_clz* __builtin_ctz* __builtin_popcount*
  __builtin_expect __builtin_constant_p __builtin_return_address __builtin_offsetof
  c_str size length empty
  ntoh[sl] ntohll hton[sl] htonll net_ntoh* net_hton* sys_get_[bl]e* sys_[bl]e*_to_cpu sys_cpu_to_*
  find_[lm]sb_set atomic_get atomic_ptr_get atomic_test_bit
  k_uptime_get k_uptime_get_32 k_uptime_seconds k_uptime_ticks k_cycle_get_* k_*_to_*_floor*
  k_*_to_*_ceil* k_*_to_*_near* sys_clock_hw_cycles_per_sec sys_clock_tick_get* timing_cycles_*
  k_current_get k_is_* k_thread_name_get k_thread_priority_get k_sem_count_get k_*_num_used_get
  k_*_num_free_get k_*_remaining_get k_*_remaining_ticks k_*_is_empty k_work_*is_pending
  k_work_*busy_get sys_?list_is_empty sys_?list_len sys_?list_peek_* sys_kernel_version_get
  ring_buf_is_empty ring_buf_size_get ring_buf_space_get ring_buf_capacity_get
  device_is_ready *_is_ready_dt pm_device_state_str crc[0-9]* log_strdup
  counter_get_frequency counter_get_top_value counter_get_max_top_value counter_get_num_of_channels
  counter_ticks_to_us counter_us_to_ticks counter_is_counting_up can_get_bitrate_m??
  adc_ref_internal flash_get_write_block_size flash_area_align flash_area_get_device eeprom_get_size
  sys_clock_cycle_get_* k_mem_slab_max_used_get
  sensor_value_to_* sensor_ms2_to_* sensor_rad_to_* can_dlc_to_bytes can_bytes_to_dlc
  bt_*_str bt_hex bt_addr_*cmp bt_addr_*eq bt_addr_le_is_* bt_conn_get_dst bt_conn_index
  bt_conn_get_security bt_conn_enc_key_size bt_gatt_get_mtu bt_gatt_attr_get_handle
  bt_gatt_attr_value_handle bt_get_name bt_get_appearance bt_is_ready bt_uuid_cmp
  net_addr_ntop inet_ntop zsock_inet_ntop gai_strerror zsock_gai_strerror net_sprint_* net_*2str
  net_sin net_sin6 net_ipv[46]_is_* net_if_get_by_* net_if_get_default net_if_get_device
  net_if_get_link_addr net_if_get_mtu net_if_is_* net_if_flag_is_set net_pkt_get_len net_pkt_iface
  net_pkt_family net_pkt_remaining_data net_context_get_* net_buf_*headroom net_buf_*tailroom
  net_buf_frags_len net_buf_user_data net_buf_id coap_header_get_code coap_header_get_id
  coap_header_get_type http_method_str wifi_*_txt usbd_msg_type_string zbus_chan_name
  zbus_chan_const_msg zbus_obs_name zbus_chan_msg_size coap_block_size_to_bytes net_pkt_ll_proto_type
  device_get_binding gptp_sprint_clock_id lwm2m_path_log_buf w1_rom_to_uint64 ot[A-Z]*ToString
  bt_audio_codec_cfg_*_to_* bt_audio_codec_cfg_get_frame_blocks_per_sdu mbedtls_*_strerr
