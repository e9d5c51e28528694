# SPDX-License-Identifier: Apache-2.0

# The header is there in every build, so that an application need not guard its calls.
zephyr_include_directories(include)

if(CONFIG_MEMREPORT_PROFILE)
  zephyr_library_named(memreport_profile)
  zephyr_library_sources(src/dump.c src/spans.c src/stack.c src/zephyr_heaps.c src/zephyr_port.c)
  zephyr_library_sources_ifdef(CONFIG_MEMREPORT_PROFILE_STACKS src/zephyr_stacks.c)
endif()
