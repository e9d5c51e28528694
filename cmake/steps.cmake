# The build steps that Zephyr's hook and memreport_add() share. None of this is public.
#
# Each step is `cmake -P` of a script in the build directory. That script holds the paths of the
# module, Python and the budget file, so that no shell or build tool has to quote them.

include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/forget.cmake")

set_property(GLOBAL PROPERTY MEMREPORT_SETTINGS
  STRINGS REFERENCES STACKS DETAILS VELA ARENA MODEL_CONSTANTS MODEL_WORKSPACE
  BUDGET BASELINE BUDGET_WARN_ONLY
  VARIANT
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

function(_memreport_script result key)
  set(${result} "${CMAKE_BINARY_DIR}/CMakeFiles/memreport/steps/${key}.cmake" PARENT_SCOPE)
endfunction()

# `obstacle` is why the image cannot be reported on, if it cannot.
function(_memreport_write_script key python source_dir budget warn_only obstacle)
  set(required 1)
  if(budget STREQUAL "")
    set(budget memreport.yaml)
    set(required 0)
  endif()
  get_filename_component(budget "${budget}" ABSOLUTE BASE_DIR "${source_dir}")
  set(text "set(steps_dir \"\${CMAKE_CURRENT_LIST_DIR}\")\n")
  foreach(name key python budget required warn_only obstacle)
    string(APPEND text "set(${name} [====[${${name}}]====])\n")
  endforeach()
  _memreport_script(script "${key}")
  file(WRITE "${script}"
    "${text}include([====[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/run_step.cmake]====] NO_POLICY_SCOPE)\n"
  )
endfunction()

# No post-build step runs after a failed link, but a launcher sees it. One that the target has
# already stays, inside ours.
function(_memreport_watch_link target key)
  if(CMAKE_VERSION VERSION_LESS 3.21)
    return()
  endif()
  _memreport_script(script "${key}")
  get_filename_component(folder "${script}" DIRECTORY)
  # A launcher is a list, and <NAME> in it is one of CMake's placeholders.
  if("${folder}${CMAKE_COMMAND}" MATCHES "[][;<>$]")
    get_target_property(link_dir ${target} BINARY_DIR)
    if(CMAKE_GENERATOR MATCHES "Ninja")
      set(link_dir "${CMAKE_BINARY_DIR}")
    endif()
    file(RELATIVE_PATH folder "${link_dir}" "${folder}")
    if("${folder}${CMAKE_COMMAND}" MATCHES "[][;<>$]")
      return()
    endif()
  endif()
  if(CMAKE_HOST_WIN32)
    set(launcher "${CMAKE_COMMAND}" -P "${folder}/${key}.cmake" -- link)
  else()
    # CMake cannot pass on a status before 3.29, nor fail without a message of its own.
    file(READ "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/link.sh" text)
    file(WRITE "${CMAKE_BINARY_DIR}/CMakeFiles/memreport/steps/link.sh" "${text}")
    set(launcher /bin/sh "${folder}/link.sh" "${CMAKE_COMMAND}" "${key}")
  endif()
  foreach(language C CXX)
    get_property(existing TARGET ${target} PROPERTY ${language}_LINKER_LAUNCHER)
    set_property(TARGET ${target} PROPERTY ${language}_LINKER_LAUNCHER ${launcher} ${existing})
  endforeach()
endfunction()

# No step runs after a compiler has failed, but the shell that started it can. A trap leaves the
# command, its launchers and its status as they are. Windows starts compilers without a shell.
function(_memreport_watch_compilers key)
  get_property(launcher GLOBAL PROPERTY RULE_LAUNCH_COMPILE)
  set(folder "${CMAKE_BINARY_DIR}/CMakeFiles/memreport/steps")
  set(watcher "${folder}/compiled.sh")
  if(CMAKE_GENERATOR MATCHES "Ninja")
    set(watcher ./CMakeFiles/memreport/steps/compiled.sh)
  endif()
  if(CMAKE_HOST_WIN32 OR NOT CMAKE_GENERATOR MATCHES "Ninja|Unix Makefiles"
     OR watcher MATCHES "[^-A-Za-z0-9_./+@ ]" OR launcher MATCHES "compiled\\.sh")
    return()
  endif()
  string(REPLACE "'" "'\\''" cmake "${CMAKE_COMMAND}")
  file(WRITE "${folder}/compiled.sh"
    "'${cmake}' -P \"\${0%/*}/${key}.cmake\" -- stopped >/dev/null 2>&1\n"
  )
  set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE
    "trap '[ $$? = 0 ] || /bin/sh \"${watcher}\"' EXIT && ${launcher}"
  )
endfunction()

# Where an image cannot be reported on, a budget that it has must not be taken for kept.
function(_memreport_refusing_step name key)
  _memreport_has_no_step(impossible)
  if(impossible OR TARGET ${name})
    return()
  endif()
  _memreport_script(script "${key}")
  add_custom_target(${name} ALL)
  add_custom_command(TARGET ${name} POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -P "${script}" -- refuse COMMENT "Checking memory budgets" VERBATIM
  )
endfunction()

# Each way to give a custom target a command fails with one of these characters.
function(_memreport_has_no_step result)
  set(${result} FALSE PARENT_SCOPE)
  if(CMAKE_BINARY_DIR MATCHES "[#<>]" AND CMAKE_BINARY_DIR MATCHES "[$]")
    set(${result} TRUE PARENT_SCOPE)
  endif()
endfunction()

# _memreport_budget_step(name target key [REPORT] [EXCLUDED] DEPENDS file...)
#
# A step of its own, so that it follows signing and reruns without a relink. What it watches is in
# a depfile, because the budget file may not exist yet. The ELF is there only if there is such a
# file, so other builds do not pay for the step after each link. REPORT writes the report first.
function(_memreport_budget_step name target key)
  cmake_parse_arguments(PARSE_ARGV 3 arg "REPORT;EXCLUDED" "" DEPENDS)
  while(TARGET ${name})
    string(APPEND name _)
  endwhile()
  _memreport_has_no_step(impossible)
  if(impossible)
    message(WARNING "memreport: budgets are not checked in a step of their own, because the build's "
                    "path has both $ and one of #, < and >. Run `memreport check` after the build.")
    return()
  endif()
  _memreport_script(script "${key}")
  set(all ALL)
  if(arg_EXCLUDED)
    set(all "")
  endif()
  set(comment "Checking memory budgets")
  set(step budget)
  if(arg_REPORT)
    set(step linked-and-budget)
    list(APPEND arg_DEPENDS ${target})
  endif()
  set(config "")
  set(stamp "${CMAKE_BINARY_DIR}/.memreport/${key}.budget")
  get_property(multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(multi_config)
    set(config "$<CONFIG>")
    set(stamp "${CMAKE_BINARY_DIR}/.memreport/${key}.$<CONFIG>.budget")
  endif()

  # Where an output or a depfile cannot be spelt, the step runs in every build.
  if(NOT CMAKE_GENERATOR MATCHES "Ninja|Makefiles"
     OR (multi_config AND CMAKE_VERSION VERSION_LESS 3.21)
     OR CMAKE_BINARY_DIR MATCHES "[][!\"#$%&'*;<=>?^`|\t]|...*:")
    if(CMAKE_BINARY_DIR MATCHES "[#<>]")
      # A command of the target's own is an output too, which may not have these in its path.
      add_custom_target(${name} ${all})
      add_custom_command(TARGET ${name} POST_BUILD
        COMMAND "${CMAKE_COMMAND}" -P "${script}" -- ${step} ${config} COMMENT "${comment}" VERBATIM
      )
    else()
      add_custom_target(${name} ${all}
        COMMAND "${CMAKE_COMMAND}" -P "${script}" -- ${step} ${config} COMMENT "${comment}" VERBATIM
      )
    endif()
    add_dependencies(${name} ${target})
    return()
  endif()
  add_custom_command(
    OUTPUT "${stamp}"
    COMMAND "${CMAKE_COMMAND}" -P "${script}" -- ${step} ${config}
    DEPENDS ${arg_DEPENDS}
    DEPFILE "${stamp}.d"
    COMMENT "${comment}"
    VERBATIM
  )
  add_custom_target(${name} ${all} DEPENDS "${stamp}")
  add_dependencies(${name} ${target})
endfunction()
