# Zephyr includes this before it reads the devicetree and Kconfig, either of which can stop it.

include("${CMAKE_CURRENT_LIST_DIR}/../forget.cmake")

if(NOT CMAKE_SCRIPT_MODE_FILE)
  _memreport_begin_configuring()
endif()
