# Removing a build's reports when nothing can keep them current. This needs no Python.

include_guard(GLOBAL)

function(_memreport_forget_stem stem)
  file(REMOVE "${stem}.json" "${stem}.html")
endfunction()

# The names in a folder that match a pattern, whatever characters the folder's path has.
function(_memreport_names result folder pattern)
  string(REGEX REPLACE "([[*?])" "[\\1]" literal "${folder}")
  file(GLOB names RELATIVE "${folder}" "${literal}/${pattern}")
  set(${result} "${names}" PARENT_SCOPE)
endfunction()

function(_memreport_forget_reports build_dir)
  _memreport_forget_stem("${build_dir}/memreport")

  if(EXISTS "${build_dir}/zephyr/.config")
    foreach(pattern "zephyr/*memreport" "tfm/bin/*memreport" "*/zephyr/*memreport")
      _memreport_names(names "${build_dir}" "${pattern}.json")
      foreach(name IN LISTS names)
        string(REGEX REPLACE "\\.json$" "" name "${name}")
        _memreport_forget_stem("${build_dir}/${name}")
      endforeach()
    endforeach()
    # The combined report of a sysbuild, or of the image that this one is a child of.
    get_filename_component(top "${build_dir}" DIRECTORY)
    if(EXISTS "${top}/CMakeCache.txt" AND
       (EXISTS "${top}/domains.yaml" OR EXISTS "${top}/zephyr/.config"))
      _memreport_forget_stem("${top}/memreport")
    endif()
  endif()

  set(targets "${build_dir}/CMakeFiles/memreport/targets")
  _memreport_names(descriptions "${targets}" "*/*.txt")
  foreach(description IN LISTS descriptions)
    get_filename_component(target "${description}" DIRECTORY)
    file(READ "${targets}/${description}" text)
    if(text MATCHES "\nELF=([^\n]*)/")
      set(folder "${CMAKE_MATCH_1}")
      _memreport_forget_stem("${folder}/memreport")
      _memreport_forget_stem("${folder}/${target}.memreport")
    endif()
  endforeach()
endfunction()

# Until a link or the budget step clears it, this note keeps the ELF of an earlier build from being
# read as this one's. A failed link's own note says more, and stays.
function(_memreport_note_failure build_dir why)
  _memreport_names(scripts "${build_dir}/CMakeFiles/memreport/steps" "*.cmake")
  foreach(script IN LISTS scripts)
    _memreport_forget_reports("${build_dir}")
    _memreport_note_of(note "${build_dir}" "${script}")
    # A folder that is missing has never been linked, so it has no earlier ELF.
    if(note AND NOT EXISTS "${note}")
      file(WRITE "${note}" "\n${why}")
    endif()
  endforeach()
  _memreport_forget_stamps("${build_dir}")
endfunction()

# Without its stamp, the budget step runs in the next build, and writes the reports again.
function(_memreport_forget_stamps build_dir)
  _memreport_names(stamps "${build_dir}/.memreport" "*.budget")
  foreach(stamp IN LISTS stamps)
    file(REMOVE "${build_dir}/.memreport/${stamp}")
  endforeach()
endfunction()

function(_memreport_note_of result build_dir script)
  string(REGEX REPLACE "\\.cmake$" "" key "${script}")
  set(${result} "" PARENT_SCOPE)
  # The second name is for a target that is called like one of the state folder's own files.
  foreach(folder "${key}" "@${key}")
    if(IS_DIRECTORY "${build_dir}/.memreport/${folder}")
      set(${result} "${build_dir}/.memreport/${folder}/failed.txt" PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# Nothing of ours runs after CMake has failed, so the build counts as failed until CMake is through.
function(_memreport_begin_configuring)
  _memreport_note_failure("${CMAKE_BINARY_DIR}" configuring)
  if(EXISTS "${CMAKE_BINARY_DIR}/_sysbuild")
    _memreport_names(configs "${CMAKE_BINARY_DIR}" "*/zephyr/.config")
    foreach(config IN LISTS configs)
      string(REGEX REPLACE "/.*" "" domain "${config}")
      _memreport_note_failure("${CMAKE_BINARY_DIR}/${domain}" configuring)
    endforeach()
  endif()
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _memreport_end_configuring)
endfunction()

function(_memreport_end_configuring)
  _memreport_names(notes "${CMAKE_BINARY_DIR}/.memreport" "*/failed.txt")
  foreach(note IN LISTS notes)
    file(READ "${CMAKE_BINARY_DIR}/.memreport/${note}" text LIMIT 20)
    if(text MATCHES "^\r?\nconfiguring")
      file(REMOVE "${CMAKE_BINARY_DIR}/.memreport/${note}")
    endif()
  endforeach()
endfunction()
