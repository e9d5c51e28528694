add_subdirectory(../runtime runtime)

if(CONFIG_MEMREPORT)
  include(${CMAKE_CURRENT_LIST_DIR}/../cmake/zephyr_hook.cmake)
endif()
