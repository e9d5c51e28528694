# The build steps that Zephyr's hook and memreport_add() share. None of this is public.

include_guard(GLOBAL)

set_property(GLOBAL PROPERTY MEMREPORT_HOOK "${CMAKE_CURRENT_LIST_DIR}/hook.py")
set_property(GLOBAL PROPERTY MEMREPORT_SETTINGS
  STRINGS REFERENCES VELA ARENA MODEL_CONSTANTS MODEL_WORKSPACE BUDGET BASELINE BUDGET_WARN_ONLY
)

# The MEMREPORT_* variables of the caller's scope, as KEY=value lines.
function(_memreport_settings result)
  get_property(keys GLOBAL PROPERTY MEMREPORT_SETTINGS)
  set(text "")
  foreach(key IN LISTS keys)
    string(APPEND text "${key}=${MEMREPORT_${key}}\n")
  endforeach()
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# No post-build step runs after a failed link, but a launcher sees it. One that the target has
# already stays, inside ours.
function(_memreport_watch_link target python key)
  if(CMAKE_VERSION VERSION_LESS 3.21)
    return()
  endif()
  get_property(hook GLOBAL PROPERTY MEMREPORT_HOOK)
  foreach(language C CXX)
    get_property(existing TARGET ${target} PROPERTY ${language}_LINKER_LAUNCHER)
    set_property(TARGET ${target} PROPERTY ${language}_LINKER_LAUNCHER
      "${python}" "${hook}" link "${CMAKE_BINARY_DIR}" "${key}" ${existing}
    )
  endforeach()
endfunction()

# A step of its own, so that it follows signing and reruns without a relink. What it watches is in
# a depfile, because the budget file may not exist yet.
function(_memreport_budget_step name target python key source_dir budget)
  get_property(hook GLOBAL PROPERTY MEMREPORT_HOOK)
  set(required 1)
  if(budget STREQUAL "")
    set(budget memreport.yaml)
    set(required 0)
  endif()
  get_filename_component(budget "${budget}" ABSOLUTE BASE_DIR "${source_dir}")
  set(stamp "${CMAKE_BINARY_DIR}/.memreport/${key}.budget")
  if(CMAKE_GENERATOR MATCHES "Ninja|Makefiles")
    set(depfile DEPFILE "${stamp}.d")
  elseif(EXISTS "${budget}")
    set(depfile DEPENDS "${budget}")
  endif()
  add_custom_command(
    OUTPUT "${stamp}"
    COMMAND "${python}" "${hook}" budget "${CMAKE_BINARY_DIR}" "${key}" "${budget}" ${required}
    DEPENDS ${target} ${ARGN}
    ${depfile}
    COMMENT "Checking memory budgets"
    VERBATIM
  )
  add_custom_target(${name} ALL DEPENDS "${stamp}")
endfunction()
