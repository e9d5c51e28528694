"""`history build` harms neither the user's files nor a good commit's record."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.history.test_building import LISTS, Application
from tests.support.firmware import linker_table, write_files
from tests.support.needs import PROJECT, run
from tests.support.repository import Repo, program, used_in
from tests.support.untouched import untouched

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
AFTER_THE_LINK = "add_custom_command(TARGET fw POST_BUILD COMMAND %s)"
COPY = AFTER_THE_LINK % "${CMAKE_COMMAND} -E copy $<TARGET_FILE:fw> %s"
BUILD = (sys.executable, "-m", "west_memreport", "history", "build", "HEAD", "build")
FETCH = """include(FetchContent)
FetchContent_Declare(lib URL @TOP@/lib.tar)
FetchContent_MakeAvailable(lib)"""
BY_DEFAULT = """set(WHERE @TOP@/lib CACHE PATH "")
file(WRITE ${WHERE}/include/v.h ${CMAKE_SOURCE_DIR})"""
SETS_UP_GIT = """
foreach(folder . lib)
  set(here WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/${folder} OUTPUT_STRIP_TRAILING_WHITESPACE)
  execute_process(COMMAND git config core.hooksPath ${CMAKE_SOURCE_DIR}/.githooks ${here})
  execute_process(COMMAND git branch -f configured ${here})
  execute_process(COMMAND git rev-parse --path-format=absolute --git-common-dir
                  OUTPUT_VARIABLE git_dir ${here})
  file(WRITE ${git_dir}/hooks/pre-commit ${CMAKE_SOURCE_DIR})
  execute_process(COMMAND git describe --dirty OUTPUT_VARIABLE version ${here})
  if(NOT version MATCHES "^v1(-[0-9]+-g[0-9a-f]+)?$")
    message(FATAL_ERROR "described as ${version}")
  endif()
endforeach()
execute_process(COMMAND git submodule update --init WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
                COMMAND_ERROR_IS_FATAL ANY)
"""


def statuses(repo):
    return [commit["images"][0]["status"] for commit in repo.history()["commits"]]


@pytest.mark.parametrize(
    ("option", "lists", "generator"),
    [
        ("-DCMAKE_RUNTIME_OUTPUT_DIRECTORY=@TOP@/repo/build/bin", "", "Ninja"),
        ("-DCMAKE_RUNTIME_OUTPUT_DIRECTORY=@TOP@/shelf", "", "Unix Makefiles"),
        ("-DCMAKE_EXE_LINKER_FLAGS=-Wl,--dependency-file=@TOP@/repo/build/fw.dep", "", "Ninja"),
        ("-DWHERE=@TOP@/shelf", COPY % "${WHERE}/fw.elf", "Unix Makefiles"),
        ("-DWHERE=@TOP@/shelf/fw", AFTER_THE_LINK % "sh @TOP@/ship.sh ${WHERE}", "Ninja"),
        ("-DX=1", COPY % "$ENV{SHELF}/fw.elf", "Ninja"),
        ("-DX=1", 'set(BIN ${CMAKE_SOURCE_DIR}/bin CACHE PATH "")\n' + COPY % "${BIN}/fw", "Ninja"),
        ("-DFETCHCONTENT_BASE_DIR=@TOP@/shelf", FETCH, "Ninja"),
        ("-DWHERE=@TOP@/shelf", "configure_file(main.c ${WHERE}/v.h COPYONLY)", "Ninja"),
        ("-DWHERE:PATH=@TOP@/shelf", BY_DEFAULT, "Unix Makefiles"),
    ],
)
def test_no_place_for_output_is_inherited(tmp_path, monkeypatch, repo, option, lists, generator):
    write_files(tmp_path, {"ship.sh": "cat fw > $1", "lib/note": "", "shelf/note": ""})
    run("cmake", "-E", "tar", "cf", "lib.tar", "lib", cwd=tmp_path)
    monkeypatch.setenv("SHELF", str(tmp_path / "shelf"))
    app = Application(repo, option.replace("@TOP@", str(tmp_path)), generator=generator)
    repo.commit(files={"app/CMakeLists.txt": LISTS + lists.replace("@TOP@", str(tmp_path))})
    table = linker_table(app.build()[1])
    app.commit(program(taps=300))
    app.build()

    with untouched(tmp_path):
        repo.memreport("history", "build", "HEAD~2..HEAD~", "build")
    assert used_in(repo.history()["commits"][0]["images"][0]) == table


def test_a_commit_that_spells_out_a_place_of_the_users_is_not_built(tmp_path, repo):
    app = Application(repo)
    repo.commit(files={"app/CMakeLists.txt": LISTS + COPY % (app.folder / "fw")})
    repo.commit(files={"app/CMakeLists.txt": LISTS})
    app.build()

    with untouched(tmp_path):
        said = repo.memreport("history", "build", "HEAD", "build", status=2).stderr
    assert f"would write {app.folder / 'fw'}" in said
    assert statuses(repo) == ["ok", "ok"]


def test_a_commit_that_would_write_there_while_it_configures_is_not_built(tmp_path, repo):
    app = Application(repo)
    write_files(tmp_path, {"shelf/v.h": "mine"})
    repo.commit(
        files={"app/CMakeLists.txt": LISTS + f"configure_file(main.c {tmp_path}/shelf/v.h)"}
    )
    repo.commit(files={"app/CMakeLists.txt": LISTS})
    app.build()

    with untouched(tmp_path):
        said = repo.memreport("history", "build", "HEAD~2..", "build", status=2).stderr
    assert f"would write {tmp_path}/shelf/v.h" in said
    assert statuses(repo) == ["ok"]


def test_a_build_that_sets_up_git_changes_no_repository_of_the_users(tmp_path, monkeypatch, repo):
    def git_files():
        files = (p for p in (repo.path / ".git").rglob("*") if p.is_file())
        return {p: p.read_bytes() for p in files if not {"objects", "memreport"} & set(p.parts)}

    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    library = Repo(tmp_path / "library")
    library.commit(files={"note": ""})
    library.git("tag", "-am", "One", "v1")
    app = Application(repo)
    repo.git("tag", "-am", "One", "v1")
    repo.git("submodule", "add", library.path, "app/lib")
    repo.commit(files={"app/CMakeLists.txt": LISTS + SETS_UP_GIT})
    app.commit(program(taps=128))
    app.build()

    before = git_files()
    repo.memreport("history", "build", "v1..", "build")
    assert git_files() == before
    assert statuses(repo) == ["ok", "ok"]


def test_no_hook_of_the_users_runs(tmp_path, repo):
    app = Application(repo)
    status = "execute_process(COMMAND git status WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})"
    repo.commit(files={"app/CMakeLists.txt": LISTS + status})
    app.build()
    for name in ("post-checkout", "reference-transaction", "post-index-change", "monitor"):
        hook = repo.path / ".git" / "hooks" / name
        write_files(hook.parent, {name: f"#!/bin/sh\necho {name} >> {tmp_path}/ran\n"})
        hook.chmod(0o755)
    repo.git("config", "core.fsmonitor", hook)

    repo.memreport("history", "build", "HEAD", "build")
    repo.memreport("history", "record", "build")
    assert not (tmp_path / "ran").exists()
    repo.git("checkout", "-b", "other")
    assert "post-checkout" in (tmp_path / "ran").read_text()


def test_only_the_work_tree_of_a_dead_run_is_cleared(tmp_path, repo):
    def trees():
        return {Path(note.read_text()) for note in (repo.path / ".git/memreport-runs").glob("*")}

    app = Application(repo)
    app.build()
    repo.git("worktree", "add", "--detach", tmp_path / "memreport-mine")
    (tmp_path / "memreport-mine").rename(tmp_path / "unplugged")
    app.commit(program(taps=128))
    own = repo.git("worktree", "list")
    env = {**os.environ, "PYTHONPATH": str(PROJECT)}
    with subprocess.Popen(BUILD, cwd=repo.path, env=env, stderr=subprocess.PIPE) as process:
        try:
            next(line for line in process.stderr if line.startswith(b"[2/2]"))
            process.send_signal(signal.SIGSTOP)
            (live,) = trees()
            repo.memreport("history", "build", "HEAD~", "build")
            assert live in trees() and live.is_dir()
        finally:
            process.kill()

    repo.memreport("history", "build", "HEAD~", "build")
    assert repo.git("worktree", "list") == own and not trees() and not live.exists()


@pytest.mark.parametrize(
    "fault",
    [
        "cat $0 > /dev/full; exit $?",
        "echo 'as: cannot close main.o: Disk quota exceeded' >&2; exit 1",
        "sh -c 'kill -9 $$'; exit $?",
        "a-tool-that-is-not-installed; exit $?",
        "trap '' XFSZ; ulimit -f 1",
        "rm $FAULT; exit 1",
    ],
)
def test_a_fault_of_the_machine_marks_no_commit(tmp_path, monkeypatch, repo, fault):
    if "/dev/full" in fault and not os.path.exists("/dev/full"):
        pytest.skip("there is no /dev/full")
    launcher = f'''for source; do :; done
        if [ -e "$FAULT" ] && grep -q unlucky "$source"; then {fault}; fi
        exec "$@"'''
    write_files(tmp_path, {"launch.sh": launcher, "fault": ""})
    app = Application(repo, f"-DCMAKE_C_COMPILER_LAUNCHER=sh;{tmp_path}/launch.sh")
    app.commit(program(unlucky=4096))
    app.commit(program(taps=128))
    app.build()

    monkeypatch.setenv("FAULT", str(tmp_path / "fault"))
    repo.memreport(*BUILD[3:], status=0 if fault.startswith("rm") else 2)
    assert "failed" not in statuses(repo)
    monkeypatch.delenv("FAULT")
    repo.memreport(*BUILD[3:])
    assert statuses(repo) == ["ok"] * 3


def test_a_commit_is_blamed_for_its_own_fault_whatever_its_text_says(repo):
    app = Application(repo)
    app.commit('const char *text = "No space left on device" +;')
    repo.commit(files={"app/CMakeLists.txt": LISTS + "nonsense()"})
    repo.commit(files={"app/CMakeLists.txt": LISTS, "app/main.c": program()})
    app.build()
    repo.memreport(*BUILD[3:])
    assert statuses(repo) == ["ok", "failed", "failed", "ok"]
