cmake_minimum_required(VERSION 3.20.0)

# An application needs no line for memreport: the module's presence is enough.
find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(memreport_sample)

target_sources(app PRIVATE src/main.c)
