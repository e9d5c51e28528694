# SPDX-License-Identifier: Apache-2.0

# The header is there in every build, so that an application need not guard its calls.
zephyr_include_directories(include)

if(CONFIG_MEMREPORT_PROFILE)
  zephyr_library_named(memreport_profile)
  zephyr_library_sources(
    src/dump.c src/open_spans.c src/problems.c src/record.c src/spans.c src/stack.c
    src/zephyr_dump.c src/zephyr_heaps.c src/zephyr_port.c
  )
  zephyr_library_sources_ifdef(CONFIG_MEMREPORT_PROFILE_STACKS src/zephyr_stacks.c)

  # Before 4.1 Zephyr keeps no list of heaps, so the library notes each sys_heap_init() itself.
  # --wrap is an option of GNU ld and lld, and does not see calls that LTO has resolved.
  file(STRINGS "${ZEPHYR_BASE}/include/zephyr/sys/sys_heap.h" has_list REGEX "sys_heap_array_get")
  if(has_list AND CONFIG_SYS_HEAP_ARRAY_SIZE)
    zephyr_library_compile_definitions(MEMREPORT_HEAP_LIST=sys_heap_array_get)
  elseif(CONFIG_SYS_HEAP_ARRAY_SIZE AND NOT CONFIG_LTO AND LINKER MATCHES "^l?ld$")
    zephyr_library_compile_definitions(MEMREPORT_HEAP_LIST=memreport_heap_list)
    zephyr_library_sources(src/zephyr_heap_list.c)
    zephyr_link_libraries(-Wl,--wrap=sys_heap_init)
  endif()
endif()
