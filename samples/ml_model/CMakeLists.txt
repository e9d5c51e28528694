# SPDX-License-Identifier: Apache-2.0

cmake_minimum_required(VERSION 3.20.0)

# Lets the sample build in a workspace whose manifest lacks west-memreport.
get_filename_component(memreport_module ${CMAKE_CURRENT_LIST_DIR}/../.. ABSOLUTE)
list(APPEND EXTRA_ZEPHYR_MODULES ${memreport_module})

find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(ml_model)

set(model ${CMAKE_CURRENT_BINARY_DIR}/stripes.tflite)
set(scripts ${CMAKE_CURRENT_SOURCE_DIR}/scripts)
add_custom_command(
  OUTPUT ${model}
  COMMAND ${PYTHON_EXECUTABLE} -B ${scripts}/generate_model.py ${model}
  DEPENDS ${scripts}/generate_model.py ${scripts}/tflite_writer.py
  VERBATIM
)
generate_inc_file_for_target(app ${model} ${ZEPHYR_BINARY_DIR}/include/generated/stripes.inc)

# Zephyr has no guards for function-local statics, which TFLite Micro uses.
zephyr_compile_options(
  $<$<COMPILE_LANGUAGE:CXX>:$<TARGET_PROPERTY:compiler-cpp,no_threadsafe_statics>>
)

target_sources(app PRIVATE src/main.cpp)
