"""The places that are worked out from CMake files are those that CMake writes."""

import os

import pytest

from tests.support.firmware import write_files
from tests.support.needs import run, tool
from west_memreport.running.scratch.cmake_writes import CMakeWrites


@pytest.mark.parametrize(
    "lists",
    [
        'set(a "${OUT}/inc")\nset(b ${a}/v.h)\nconfigure_file(in ${b} COPYONLY)',
        "function(make to)\nfile(WRITE ${to}/v.h x)\nendfunction()\nmake(${OUT}/inc)",
        "foreach(n a b)\nfile(GENERATE OUTPUT ${OUT}/${n}.h CONTENT x)\nendforeach()",
        "cmake_path(APPEND OUT inc OUTPUT_VARIABLE p)\nfile(CONFIGURE OUTPUT ${p}/v CONTENT x)",
        "get_filename_component(p ../out ABSOLUTE)\nfile(TOUCH ${p}/a ${p}/b)",
        "execute_process(COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_SOURCE_DIR}/in ${OUT}/v.h)",
        "execute_process(COMMAND ${CMAKE_COMMAND} -E echo OUTPUT_FILE v WORKING_DIRECTORY ${OUT})",
        "if(NOT DEFINED OUT)\nset(OUT /elsewhere)\nendif()\nadd_subdirectory(sub)",
        "function(a)\nset(p /no)\nset(q ${OUT} PARENT_SCOPE)\nendfunction()\n"
        "set(p ${OUT})\na()\nfile(TOUCH ${p}/p ${q}/q)",
        "file(WRITE ${CMAKE_BINARY_DIR}/v.h x)\nconfigure_file(in v2.h)",
    ],
)
def test_the_places_are_those_of_a_run(tmp_path, lists):
    tmp_path = tmp_path.resolve()
    source, out = tmp_path / "app", tmp_path / "out"
    head = "cmake_minimum_required(VERSION 3.20)\nproject(p NONE)\n"
    files = {"CMakeLists.txt": head + lists, "in": "", "sub/CMakeLists.txt": "file(TOUCH ${OUT}/s)"}
    write_files(source, files)
    out.mkdir()
    run(tool("cmake"), "-GNinja", "-S", source, "-B", tmp_path / "b", f"-DOUT={out.as_posix()}")

    places = CMakeWrites(source, {"OUT": out.as_posix()}, os.environ).read(()).places
    assert {place.path for place in places} == {p for p in out.rglob("*") if p.is_file()}
