add_subdirectory(../runtime runtime)

include(${CMAKE_CURRENT_LIST_DIR}/../cmake/zephyr_hook.cmake)
