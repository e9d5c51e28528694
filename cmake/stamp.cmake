# The budget step's notes for the next build. run_step.cmake runs this in a process of its own,
# because a file that cannot be written stops a script, and a full disk must not change a verdict.
#
# Its arguments are in the environment, where no character needs quoting:
#
#   MEMREPORT_USED      a file to write, if any, which tells that the build had a budget file
#   MEMREPORT_STAMP     the step's output, if the step need not run until a watched path changes
#   MEMREPORT_WATCHED   those paths, one a line

cmake_policy(VERSION 3.20)

if(NOT "$ENV{MEMREPORT_USED}" STREQUAL "")
  file(WRITE "$ENV{MEMREPORT_USED}" "")
endif()

set(stamp "$ENV{MEMREPORT_STAMP}")
set(watched "$ENV{MEMREPORT_WATCHED}")
# Ninja or Make would misread these in a depfile. Without a stamp, the step runs in every build.
set(unspellable "[][!\"#$%&'*;<=>?^`|\\\t\r]|[^\n][^\n]:")
if(NOT stamp STREQUAL "" AND NOT "${stamp}\n${watched}" MATCHES "${unspellable}")
  string(REPLACE " " "\\ " target "${stamp}")
  string(REPLACE " " "\\ " watched "${watched}")
  string(REPLACE "\n" " " watched "${watched}")
  file(WRITE "${stamp}.d" "${target}: ${watched}\n")
  file(TOUCH "${stamp}")
endif()
