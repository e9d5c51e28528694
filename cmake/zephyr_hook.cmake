# The hook in a Zephyr build. It adds steps, and changes no compiler or linker flag.

include(${CMAKE_CURRENT_LIST_DIR}/steps.cmake)

if(NOT CONFIG_MEMREPORT OR (DEFINED MEMREPORT AND NOT MEMREPORT))
  # Nothing would keep an earlier build's reports current.
  foreach(folder "${CMAKE_BINARY_DIR}" "${CMAKE_BINARY_DIR}/zephyr")
    file(REMOVE "${folder}/memreport.json" "${folder}/memreport.html")
  endforeach()
  return()
endif()

# The reports are not declared as byproducts: if one were ever missing, Ninja would relink for ever.
set_property(GLOBAL APPEND PROPERTY extra_post_build_commands
  COMMAND "${PYTHON_EXECUTABLE}" "${CMAKE_CURRENT_LIST_DIR}/hook.py" linked "${CMAKE_BINARY_DIR}" zephyr
)

# Zephyr's link targets do not exist yet, and the application may still set MEMREPORT_* variables.
function(_memreport_finish_zephyr)
  set(last "")
  foreach(stage zephyr_pre0 zephyr_pre1 zephyr_final)
    if(TARGET ${stage})
      set(last ${stage})
      _memreport_watch_link(${stage} "${PYTHON_EXECUTABLE}" zephyr)
    endif()
  endforeach()

  _memreport_settings(settings)
  set(settings_file "${CMAKE_BINARY_DIR}/CMakeFiles/memreport/settings.txt")
  file(GENERATE OUTPUT "${settings_file}" CONTENT "${settings}")

  set(budget "${CONFIG_MEMREPORT_BUDGET}")
  if(MEMREPORT_BUDGET)
    set(budget "${MEMREPORT_BUDGET}")
  endif()
  if(last)
    _memreport_budget_step(
      memreport_budget ${last} "${PYTHON_EXECUTABLE}" zephyr "${APPLICATION_SOURCE_DIR}"
      "${budget}" "${settings_file}" "${DOTCONFIG}"
    )
  endif()
endfunction()

cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _memreport_finish_zephyr)
