# The hook in a Zephyr build. It adds steps, and changes no compiler or linker flag.

include("${CMAKE_CURRENT_LIST_DIR}/steps.cmake")

if(NOT CONFIG_MEMREPORT OR (DEFINED MEMREPORT AND NOT MEMREPORT))
  # Nothing would keep an earlier build's reports current.
  # Only if it had any: under sysbuild, the combined report may be the other images'.
  if(EXISTS "${CMAKE_BINARY_DIR}/memreport.json")
    _memreport_forget_reports("${CMAKE_BINARY_DIR}")
  endif()
  return()
endif()

# The reports are not declared as byproducts: if one were ever missing, Ninja would relink for ever.
_memreport_script(memreport_script zephyr)
set_property(GLOBAL APPEND PROPERTY extra_post_build_commands
  COMMAND "${CMAKE_COMMAND}" -P "${memreport_script}" -- linked
)

# Zephyr's link targets do not exist yet, and the application may still set MEMREPORT_* variables.
function(_memreport_finish_zephyr)
  set(last "")
  foreach(stage zephyr_pre0 zephyr_pre1 zephyr_final)
    if(TARGET ${stage})
      set(last ${stage})
      _memreport_watch_link(${stage} zephyr)
    endif()
  endforeach()

  _memreport_settings(settings)
  set(settings_file "${CMAKE_BINARY_DIR}/CMakeFiles/memreport/settings.txt")
  file(GENERATE OUTPUT "${settings_file}" CONTENT "${settings}")

  set(budget "${CONFIG_MEMREPORT_BUDGET}")
  if(MEMREPORT_BUDGET)
    set(budget "${MEMREPORT_BUDGET}")
  endif()
  set(warn_only "${CONFIG_MEMREPORT_BUDGET_WARN_ONLY}")
  if(NOT "${MEMREPORT_BUDGET_WARN_ONLY}" STREQUAL "")
    set(warn_only "${MEMREPORT_BUDGET_WARN_ONLY}")
  endif()
  set(obstacle "")
  if(NOT last)
    set(obstacle "this Zephyr's link is not known.")
  endif()
  _memreport_write_script(zephyr "${PYTHON_EXECUTABLE}" "${APPLICATION_SOURCE_DIR}" "${budget}"
                          "${warn_only}" "${obstacle}")
  _memreport_watch_compilers(zephyr)
  if(last)
    _memreport_budget_step(memreport_budget ${last} zephyr DEPENDS "${settings_file}" "${DOTCONFIG}")
  else()
    message(WARNING "memreport: budgets are not checked, because ${obstacle}")
    _memreport_refusing_step(memreport_budget zephyr)
  endif()
endfunction()

# A build of the ELF alone, as for `west build -t run`, has no budget step. So the link gets a last
# command, behind signing, which has to be added in the directory of Zephyr's own targets.
function(_memreport_end_link_with_verdict)
  get_directory_property(targets BUILDSYSTEM_TARGETS)
  if("${logical_target_for_zephyr_elf}" IN_LIST targets)
    _memreport_script(script zephyr)
    add_custom_command(TARGET ${logical_target_for_zephyr_elf} POST_BUILD
      COMMAND "${CMAKE_COMMAND}" -P "${script}" -- verdict VERBATIM
    )
  endif()
endfunction()

get_directory_property(memreport_zephyr_directory PARENT_DIRECTORY)
cmake_language(DEFER DIRECTORY "${memreport_zephyr_directory}" CALL _memreport_end_link_with_verdict)
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _memreport_finish_zephyr)
