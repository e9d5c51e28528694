# What a build runs, through the script that steps.cmake writes for each image:
#
#   cmake -P KEY.cmake -- linked [CONFIG]               after a link that succeeded
#   cmake -P KEY.cmake -- failed                        after one that did not
#   cmake -P KEY.cmake -- stopped                       after a compiler has failed
#   cmake -P KEY.cmake -- verdict                       as the link's last command
#   cmake -P KEY.cmake -- budget [CONFIG]               after everything else
#   cmake -P KEY.cmake -- linked-and-verdict [CONFIG]   where one command does both
#   cmake -P KEY.cmake -- linked-and-budget [CONFIG]    likewise
#   cmake -P KEY.cmake -- refuse                        in place of all these, with an obstacle
#   cmake -P KEY.cmake -- link COMMAND...               as the linker's launcher on Windows
#
# That script sets `key`, `python`, `budget`, `required`, `warn_only`, `obstacle` and `steps_dir`.
# CMake stands between the build and Python, so that a Python that is gone, crashes or cannot start
# is only a warning in a build that has no budget.

cmake_policy(VERSION 3.20)
include("${CMAKE_CURRENT_LIST_DIR}/forget.cmake")

set(hook "${CMAKE_CURRENT_LIST_DIR}/hook.py")
set(stamp_script "${CMAKE_CURRENT_LIST_DIR}/stamp.cmake")
get_filename_component(build_dir "${steps_dir}/../../.." ABSOLUTE)
set(state "${build_dir}/.memreport")

# Sets `outcome` to what hook.py says, `cause` if that is "fault", and `paths` to what it wants
# watched, one a line.
function(run_python step)
  set(ENV{PYTHONIOENCODING} utf-8)
  execute_process(
    COMMAND "${python}" "${hook}" ${step} "${build_dir}" "${key}"
    RESULT_VARIABLE status OUTPUT_VARIABLE answer ERROR_VARIABLE messages
    ERROR_STRIP_TRAILING_WHITESPACE ENCODING UTF-8
  )
  if(answer MATCHES "memreport-outcome: ([a-z]+) ?([^\r\n]*)\r?\n?(.*)")
    set(outcome "${CMAKE_MATCH_1}" PARENT_SCOPE)
    set(cause "${CMAKE_MATCH_2}" PARENT_SCOPE)
    string(REPLACE "\r" "" paths "${CMAKE_MATCH_3}")
    set(paths "${paths}" PARENT_SCOPE)
    if(NOT messages STREQUAL "")
      message(NOTICE "${messages}")
    endif()
    return()
  endif()
  if(messages MATCHES "(Fatal Python error[^\r\n]*)" OR messages MATCHES "([^\r\n]+)$")
    set(status "${CMAKE_MATCH_1}")
  elseif(status MATCHES "^-?[0-9]+$")
    set(status "it ended with status ${status}")
  endif()
  set(outcome fault PARENT_SCOPE)
  set(cause "${python} did not run the hook (${status}); the firmware is not affected. \
Repair that Python, or select another with -DPython3_EXECUTABLE" PARENT_SCOPE)
endfunction()

# An earlier build's report must not pass for this one's.
function(give_up lost)
  message(NOTICE "memreport: warning: ${lost}: ${cause}")
  _memreport_forget_reports("${build_dir}")
  _memreport_forget_stamps("${build_dir}")
endfunction()

function(report step)
  run_python(${step})
  if(outcome STREQUAL "fault")
    give_up("no memory report")
  endif()
endfunction()

function(fail status reason)
  if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.29 AND status MATCHES "^[0-9]+$")
    cmake_language(EXIT ${status})
  endif()
  message(FATAL_ERROR "${reason}")
endfunction()

# A rule in any budget file of the build can be about this image. Sets `has_file`, `has_rules`,
# `is_binding` if those do more than warn, and `watched` to the files and their folders, one a line.
# The time of its folder tells when a budget file appears, or an older one takes its place.
function(look_for_budgets)
  set(top "${steps_dir}")
  set(pattern "*.cmake")
  if(key STREQUAL "zephyr" AND EXISTS "${build_dir}/../domains.yaml" AND EXISTS "${build_dir}/../CMakeCache.txt")
    get_filename_component(top "${build_dir}" DIRECTORY)
    set(pattern "*/CMakeFiles/memreport/steps/zephyr.cmake")
  endif()
  _memreport_names(scripts "${top}" "${pattern}")
  set(has_file 0)
  set(has_rules FALSE)
  set(is_binding FALSE)
  set(watched "")
  foreach(script IN LISTS scripts)
    file(READ "${top}/${script}" settings)
    string(REGEX MATCH "set\\(budget \\[====\\[([^\r\n]*)\\]====\\]" _ "${settings}")
    set(file "${CMAKE_MATCH_1}")
    get_filename_component(folder "${file}" DIRECTORY)
    string(APPEND watched "${folder}\n")
    if(EXISTS "${file}")
      string(APPEND watched "${file}\n")
    endif()
    if(EXISTS "${file}" OR IS_SYMLINK "${file}" OR settings MATCHES "required \\[====\\[1")
      set(has_file 1)
      # In a second process, because a file that cannot be read would stop this script.
      execute_process(COMMAND "${CMAKE_COMMAND}" -E cat "${file}" OUTPUT_VARIABLE text ERROR_QUIET)
      if(text MATCHES "(^|\n)[^#\n]*budgets" OR NOT text MATCHES "stacks")
        set(has_rules TRUE)
        string(REGEX MATCH "set\\(warn_only \\[====\\[([^]]*)" _ "${settings}")
        if(NOT CMAKE_MATCH_1)
          set(is_binding TRUE)
        endif()
      endif()
    endif()
  endforeach()
  foreach(name has_file has_rules is_binding watched)
    set(${name} "${${name}}" PARENT_SCOPE)
  endforeach()
endfunction()

function(fail_unchecked)
  if(is_binding)
    fail(2 "memreport: the build has a memory budget, which could not be checked; see above. \
BUDGET_WARN_ONLY lets such a build pass.")
  endif()
endfunction()

# Whether a fault removed the report, or it tells of a failure that is over.
function(is_report_behind result)
  _memreport_note_of(note "${build_dir}" "${key}.cmake")
  set(${result} FALSE PARENT_SCOPE)
  if(EXISTS "${note}" OR NOT EXISTS "${build_dir}/memreport.json")
    set(${result} TRUE PARENT_SCOPE)
  endif()
endfunction()

# The stamp is written only when every rule was applied and kept, so the next build repeats whatever
# this one had to say. Python starts only if there is a budget file, or a report to renew.
function(check_budget)
  set(stamp "${state}/${key}.budget")
  if(NOT "${CMAKE_ARGV5}" STREQUAL "")
    set(stamp "${state}/${key}.${CMAKE_ARGV5}.budget")
  endif()
  set(used "${state}/${key}.budget.used")
  file(REMOVE "${stamp}")
  look_for_budgets()
  is_report_behind(is_behind)
  set(outcome done)
  set(paths "")
  if(has_file OR EXISTS "${used}" OR is_behind)
    run_python(budget)
  endif()

  set(ENV{MEMREPORT_USED} "")
  set(ENV{MEMREPORT_STAMP} "")
  if(has_file)
    set(ENV{MEMREPORT_USED} "${used}")
  elseif(NOT outcome STREQUAL "fault")
    file(REMOVE "${used}")
  endif()
  if(outcome STREQUAL "done")
    set(ENV{MEMREPORT_STAMP} "${stamp}")
  endif()
  set(ENV{MEMREPORT_WATCHED} "${watched}${paths}")
  execute_process(COMMAND "${CMAKE_COMMAND}" -P "${stamp_script}" ERROR_QUIET)

  if(outcome STREQUAL "broken")
    fail(1 "memreport: a memory budget is broken, or cannot be checked; see above.")
  elseif(outcome STREQUAL "fault" AND has_rules)
    give_up("budgets are not checked")
    fail_unchecked()
  endif()
endfunction()

# The budget step may not follow, so the link fails if that would. It starts Python only then.
function(verdict)
  if(EXISTS "${steps_dir}/${key}.over-budget" OR NOT EXISTS "${build_dir}/memreport.json")
    look_for_budgets()
    if(is_binding)
      check_budget()
    endif()
  endif()
endfunction()

# As link.sh. file(TOUCH) and file(WRITE) would stop the script if they failed, so a second process
# writes the marker, and the errors are kept only once the link has failed anyway.
function(link)
  set(command "")
  math(EXPR last "${CMAKE_ARGC} - 1")
  foreach(index RANGE 5 ${last})
    string(APPEND command " \"\${CMAKE_ARGV${index}}\"")
  endforeach()
  set(marker "${state}/${key}.linking")
  if(NOT IS_DIRECTORY "${state}")
    execute_process(COMMAND "${CMAKE_COMMAND}" -E make_directory "${state}" ERROR_QUIET)
  endif()
  execute_process(COMMAND "${CMAKE_COMMAND}" -E touch "${marker}" ERROR_QUIET)
  cmake_language(EVAL CODE "execute_process(COMMAND ${command}
    RESULT_VARIABLE status ERROR_VARIABLE errors ECHO_ERROR_VARIABLE)")
  if(NOT status STREQUAL "0")
    file(WRITE "${steps_dir}/${key}.errors" "${errors}")
    report(failed)
    file(REMOVE "${marker}")
    fail("${status}" "The link failed (${status}); see above.")
  endif()
  file(REMOVE "${marker}")
endfunction()

if(CMAKE_ARGV4 STREQUAL "link")
  link()
elseif(CMAKE_ARGV4 STREQUAL "stopped")
  _memreport_note_failure("${build_dir}" compiling)
elseif(CMAKE_ARGV4 STREQUAL "refuse")
  look_for_budgets()
  if(has_rules)
    message(NOTICE "memreport: warning: budgets are not checked, because ${obstacle}")
    fail_unchecked()
  endif()
else()
  set(ENV{MEMREPORT_CONFIGURATION} "${CMAKE_ARGV5}")
  if(CMAKE_ARGV4 MATCHES "^(linked|failed)")
    report(${CMAKE_MATCH_1})
  endif()
  if(CMAKE_ARGV4 MATCHES "budget$")
    check_budget()
  elseif(CMAKE_ARGV4 MATCHES "verdict$")
    verdict()
  endif()
endif()
