# Memory reports for firmware outside Zephyr. `memreport --cmake-file` prints this file's path.
#
#   memreport_add(<target> [MAP file] [BUDGET file] [BASELINE path] [BUDGET_WARN_ONLY]
#                 [STRINGS] [REFERENCES] [STACKS] [DETAILS] [VELA path...] [ARENA glob...]
#                 [MODEL_CONSTANTS glob...] [MODEL_WORKSPACE glob...])
#
# Each keyword but MAP overrides the variable MEMREPORT_<keyword>. -DMEMREPORT=OFF turns it all off.

include_guard(GLOBAL)
cmake_policy(PUSH)
cmake_policy(VERSION 3.20)
include("${CMAKE_CURRENT_LIST_DIR}/steps.cmake")

function(memreport_add target)
  set(flags STRINGS REFERENCES STACKS DETAILS BUDGET_WARN_ONLY)
  set(values BUDGET BASELINE)
  set(lists VELA ARENA MODEL_CONSTANTS MODEL_WORKSPACE)
  cmake_parse_arguments(PARSE_ARGV 1 arg "${flags}" "MAP;${values}" "${lists}")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "memreport_add: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  get_target_property(type ${target} TYPE)
  if(NOT type STREQUAL "EXECUTABLE")
    message(FATAL_ERROR "memreport_add: ${target} is not an executable target")
  endif()
  get_property(aliased TARGET ${target} PROPERTY ALIASED_TARGET)
  if(NOT "${aliased}" STREQUAL "")
    set(target ${aliased})
  endif()
  get_property(added TARGET ${target} PROPERTY MEMREPORT_DESCRIPTION SET)
  if(added)
    return()
  endif()

  _memreport_once()
  if(DEFINED MEMREPORT AND NOT MEMREPORT)
    return()
  endif()
  find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
  get_target_property(imported ${target} IMPORTED)
  set(obstacle "")
  if(imported)
    set(obstacle "this project does not link it.")
  elseif(NOT Python3_Interpreter_FOUND)
    set(obstacle "Python 3.10 or later was not found. Install it, or name it with -DPython3_EXECUTABLE.")
  elseif(NOT arg_MAP AND (APPLE OR MSVC OR "${CMAKE_C_COMPILER_ID} ${CMAKE_CXX_COMPILER_ID}"
                          MATCHES "IAR|ARMCC|ARMClang|TI|SDCC|GHS|Tasking"))
    set(obstacle "its linker is neither GNU ld nor lld.")
  endif()
  foreach(key IN LISTS flags values lists)
    if(arg_${key})
      set(MEMREPORT_${key} "${arg_${key}}")
    endif()
  endforeach()
  if(obstacle)
    message(WARNING "memreport: no report for ${target} and no budget is checked, because ${obstacle}")
    _memreport_write_script(${target} "" "${CMAKE_CURRENT_SOURCE_DIR}" "${MEMREPORT_BUDGET}"
                            "${MEMREPORT_BUDGET_WARN_ONLY}" "${obstacle}")
    _memreport_refusing_step(${target}_memreport_budget ${target})
    return()
  endif()

  _memreport_settings(settings)
  set_target_properties(${target} PROPERTIES
    MEMREPORT_DESCRIPTION "${settings}SOURCE_DIR=${CMAKE_CURRENT_SOURCE_DIR}\n"
    MEMREPORT_MAP "${arg_MAP}"
    MEMREPORT_PYTHON "${Python3_EXECUTABLE}"
    MEMREPORT_BUDGET "${MEMREPORT_BUDGET}"
    MEMREPORT_WARN_ONLY "${MEMREPORT_BUDGET_WARN_ONLY}"
    MEMREPORT_SOURCE_DIR "${CMAKE_CURRENT_SOURCE_DIR}"
  )
  # Link options may follow this call, and a post-build step has to be added in the target's own
  # directory: so finish at the end of that, if it is still open.
  get_target_property(home ${target} SOURCE_DIR)
  set(directory "${CMAKE_CURRENT_SOURCE_DIR}")
  while(directory AND NOT directory STREQUAL home)
    get_directory_property(directory DIRECTORY "${directory}" PARENT_DIRECTORY)
  endwhile()
  if(NOT directory)
    set(directory "${CMAKE_CURRENT_SOURCE_DIR}")
  endif()
  cmake_language(EVAL CODE
    "cmake_language(DEFER DIRECTORY [====[${directory}]====] CALL _memreport_finish [[${target}]])"
  )
endfunction()

function(_memreport_once)
  get_property(done GLOBAL PROPERTY MEMREPORT_STARTED)
  if(NOT done)
    set_property(GLOBAL PROPERTY MEMREPORT_STARTED TRUE)
    _memreport_begin_configuring()
    if(NOT DEFINED MEMREPORT OR MEMREPORT)
      cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _memreport_export "${CMAKE_SOURCE_DIR}")
    endif()
    cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _memreport_forget_targets)
  endif()
endfunction()

# Nothing would keep current the reports of a target that is no longer reported on.
function(_memreport_forget_targets)
  set(folder "${CMAKE_BINARY_DIR}/CMakeFiles/memreport/targets")
  _memreport_names(earlier "${folder}" "*")
  foreach(target IN LISTS earlier)
    set(added FALSE)
    if(TARGET ${target})
      get_property(added TARGET ${target} PROPERTY MEMREPORT_DESCRIPTION SET)
    endif()
    if(NOT added)
      _memreport_forget_reports("${CMAKE_BINARY_DIR}")
    endif()
  endforeach()
  file(REMOVE_RECURSE "${folder}")
endfunction()

# compile_commands.json ties each object to its source, for libraries too.
function(_memreport_export directory)
  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  set_property(TARGET ${targets} PROPERTY EXPORT_COMPILE_COMMANDS ON)
  get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    _memreport_export("${child}")
  endforeach()
endfunction()

# The map that the target asks for already, if any. A second -Map would take it away.
function(_memreport_existing_map target result)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" config)
  set(options "${CMAKE_C_FLAGS} ${CMAKE_EXE_LINKER_FLAGS} ${CMAKE_EXE_LINKER_FLAGS_${config}}")
  separate_arguments(options NATIVE_COMMAND "${options}")
  get_property(flags TARGET ${target} PROPERTY LINK_FLAGS)
  separate_arguments(flags NATIVE_COMMAND "${flags}")
  get_property(own TARGET ${target} PROPERTY LINK_OPTIONS)
  get_property(pending TARGET ${target} PROPERTY LINK_LIBRARIES)
  list(APPEND options ${flags} ${own})
  set(seen "")
  while(NOT "${pending}" STREQUAL "")
    list(POP_FRONT pending library)
    if(NOT TARGET "${library}")
      list(APPEND options "${library}")
    elseif(NOT library IN_LIST seen)
      list(APPEND seen "${library}")
      get_property(inherited TARGET ${library} PROPERTY INTERFACE_LINK_OPTIONS)
      get_property(more TARGET ${library} PROPERTY INTERFACE_LINK_LIBRARIES)
      list(APPEND options ${inherited})
      list(APPEND pending ${more})
    endif()
  endwhile()
  set(${result} "" PARENT_SCOPE)
  foreach(option IN LISTS options)
    if(NOT option MATCHES "^\\$<" AND option MATCHES "-Map[=, ]\"?((\\$<[^>]*>|[^,\"])+)")
      set(${result} "${CMAKE_MATCH_1}" PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

function(_memreport_finish target)
  foreach(name DESCRIPTION MAP PYTHON BUDGET WARN_ONLY SOURCE_DIR)
    string(TOLOWER ${name} variable)
    get_property(${variable} TARGET ${target} PROPERTY MEMREPORT_${name})
  endforeach()
  get_target_property(binary_dir ${target} BINARY_DIR)
  set(link_dir "${binary_dir}")
  if(CMAKE_GENERATOR MATCHES "Ninja")
    set(link_dir "${CMAKE_BINARY_DIR}")
  endif()

  set(config "")
  get_property(multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(multi_config)
    set(config "$<CONFIG>")
  endif()

  if(NOT map)
    _memreport_existing_map(${target} map)
  endif()
  if(NOT map)
    set(map "$<TARGET_FILE_DIR:${target}>/$<TARGET_FILE_BASE_NAME:${target}>.map")
    # A comma splits the option, ld replaces a %, and CMake does not quote every other character.
    # With any of them the map goes where the linker runs, under a name that needs no quoting.
    set(plain "$<STREQUAL:$<FILTER:${map},INCLUDE,[^-A-Za-z0-9_./:+ ]>,>")
    set(map "$<IF:${plain},${map},${target}${config}.map>")
    target_link_options(${target} PRIVATE "LINKER:-Map=${map}")
  endif()

  set(description_file "${CMAKE_BINARY_DIR}/CMakeFiles/memreport/targets/${target}/link$<CONFIG>.txt")
  file(GENERATE OUTPUT "${description_file}" CONTENT
    "${description}TARGET=${target}\nELF=$<TARGET_FILE:${target}>\nMAP=${map}\nLINK_DIR=${link_dir}\n"
  )
  _memreport_write_script(${target} "${python}" "${source_dir}" "${budget}" "${warn_only}" "")
  cmake_language(EVAL CODE
    "cmake_language(DEFER DIRECTORY [====[${CMAKE_SOURCE_DIR}]====] CALL _memreport_watch_compilers [[${target}]])"
  )
  _memreport_watch_link(${target} ${target})

  # A step in `all` would have the target built, so an excluded one is checked as it is linked.
  _memreport_is_excluded(${target} excluded)
  set(step linked-and-verdict)
  set(options "")
  _memreport_has_no_step(impossible)
  if(excluded OR impossible)
    set(step linked-and-budget)
    set(options EXCLUDED)
  endif()
  if(binary_dir STREQUAL CMAKE_CURRENT_BINARY_DIR)
    _memreport_script(script ${target})
    add_custom_command(
      TARGET ${target} POST_BUILD
      COMMAND "${CMAKE_COMMAND}" -P "${script}" -- ${step} ${config} VERBATIM
    )
  else()
    list(APPEND options REPORT)
  endif()
  _memreport_budget_step(
    ${target}_memreport_budget ${target} ${target} ${options} DEPENDS "${description_file}"
  )
endfunction()

function(_memreport_is_excluded target result)
  get_property(excluded TARGET ${target} PROPERTY EXCLUDE_FROM_ALL)
  get_property(decided TARGET ${target} PROPERTY EXCLUDE_FROM_ALL SET)
  get_target_property(directory ${target} BINARY_DIR)
  while(directory AND NOT decided AND NOT excluded)
    get_directory_property(excluded DIRECTORY "${directory}" EXCLUDE_FROM_ALL)
    get_directory_property(directory DIRECTORY "${directory}" PARENT_DIRECTORY)
  endwhile()
  set(${result} "${excluded}" PARENT_SCOPE)
endfunction()

cmake_policy(POP)
