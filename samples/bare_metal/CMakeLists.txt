cmake_minimum_required(VERSION 3.20)

set(CMAKE_TOOLCHAIN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/cortex-m4.cmake CACHE FILEPATH "")
project(logger C)

add_library(dsp STATIC src/filter.c)
add_executable(logger src/main.c src/startup.c)
set_target_properties(logger PROPERTIES SUFFIX .elf LINK_DEPENDS ${PROJECT_SOURCE_DIR}/link.ld)
target_link_libraries(logger PRIVATE dsp gcc)
target_link_options(logger PRIVATE
  -nostdlib -T${PROJECT_SOURCE_DIR}/link.ld LINKER:--gc-sections,--print-memory-usage
)

# In your own project, include the file that `memreport --cmake-file` prints.
set(MEMREPORT_CMAKE ${PROJECT_SOURCE_DIR}/../../cmake/memreport.cmake CACHE FILEPATH "")
include(${MEMREPORT_CMAKE})
memreport_add(logger)
