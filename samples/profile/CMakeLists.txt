# SPDX-License-Identifier: Apache-2.0

cmake_minimum_required(VERSION 3.20.0)

# So that the sample builds where the workspace's manifest does not have the module.
get_filename_component(memreport_dir ${CMAKE_CURRENT_LIST_DIR}/../.. ABSOLUTE)
list(APPEND EXTRA_ZEPHYR_MODULES ${memreport_dir})

find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(memreport_profile_sample)

target_sources(app PRIVATE src/main.c)
