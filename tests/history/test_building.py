"""Recording and rebuilding a real CMake project."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from tests.support.configurable import Product, part
from tests.support.firmware import SCRIPT, linker_table
from tests.support.needs import PROJECT, run, tool
from tests.support.repository import REF, Repo, program, used_in
from west_memreport.analysis.history.bisection import find_growth

LISTS = """
cmake_minimum_required(VERSION 3.20)
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_C_COMPILER_FORCED ON)
project(fw C)
option(WITH_LOG "Keep a log" OFF)
add_executable(fw main.c $<$<BOOL:${WITH_LOG}>:${PROJECT_SOURCE_DIR}/../common/log.c>)
target_link_options(fw PRIVATE -nostdlib -T${PROJECT_SOURCE_DIR}/fw.ld LINKER:--print-memory-usage)
include(${MEMREPORT_CMAKE})
memreport_add(fw)
"""
HOOK = f"-DMEMREPORT_CMAKE={(PROJECT / 'cmake' / 'memreport.cmake').as_posix()}"


class Application:
    def __init__(self, repo, *options, generator="Ninja"):
        tool("arm-none-eabi-gcc")
        self.repo, self.folder = repo, repo.path / "build"
        files = {
            "app/CMakeLists.txt": LISTS,
            "app/fw.ld": SCRIPT,
            "common/log.c": "char lines[300];",
        }
        repo.commit("Start", {**files, "app/main.c": program(taps=64), "app/sizes.h": ""})
        places = ("-S", repo.path / "app", "-B", self.folder)
        run(tool("cmake"), "-G", generator, *places, HOOK, "-DWITH_LOG=ON", *options)

    def build(self, check=True):
        done = run("cmake", "--build", self.folder, check=check)
        return done.returncode, done.stdout + done.stderr

    def commit(self, text, subject="Change"):
        return self.repo.commit(subject, {"app/main.c": text})


def test_the_past_has_each_commits_own_figures(repo):
    app = Application(repo)
    tables = [linker_table(app.build()[1])]
    for text in ("broken", program(taps=70_000), program(taps=64, calibration=4096)):
        app.commit(text)
        tables.append(linker_table(app.build(check=False)[1]))
    repo.commit("Update the modules", {"west.yml": "manifest: {}"})
    repo.memreport("history", "record", "build")
    said = repo.memreport("history", "build", "HEAD", "build").stderr
    images = [commit["images"][0] for commit in repo.history()["commits"]]

    assert [used_in(image) for image in images] == [*tables, tables[-1]]
    assert [image["status"] for image in images] == ["ok", "failed", "overflow", "ok", "ok"]
    assert [image["marks"] for image in images] == [["other-manifest"]] * 4 + [[]]
    assert images[-1]["changes"] == []
    assert "[4/4]" in said and "does not build" in said and "another west.yml" in said
    assert repo.git("status", "--porcelain") == "?? build/"
    assert len(repo.git("worktree", "list").splitlines()) == 1

    assert "5 of the 5 builds are" in repo.memreport("history", "build", "HEAD", "build").stderr
    assert "[1/1]" in repo.memreport("history", "build", "HEAD", "build", "--retry").stderr


def test_a_bisection_builds_few_commits(repo):
    app = Application(repo)
    more = [{"calibration": 4096} if n >= 9 else {} for n in range(15)]
    commits = [app.commit(program(taps=68 + 4 * n, **tables)) for n, tables in enumerate(more)]
    app.build()
    done = repo.memreport("history", "build", "HEAD~15..", "build", "--bisect", "FLASH=4K")

    assert f"FLASH grew at {commits[9][:10]}" in done.stderr
    assert "calibration +4,096 B" in done.stdout
    assert repo.git("rev-list", "--count", REF) == "6"


@pytest.mark.parametrize(
    ("sizes", "least", "found"),
    [
        ([0, 0, None, 50, 50], 40, (1, 3)),
        ([0, 30, 60, 90, 90, 90, 140], 40, (5, 6)),
        ([0, 30, 60, 90], 40, None),
        ([None, 0, 5, 50, None], None, (2, 3)),
        ([None, None], None, None),
        ([100, 5100, 1000], 4096, (0, 1)),
        ([50, 50, 50, 50, 50, 90, 50, 50, 0], 40, (4, 5)),
        ([50, 60, 10], None, (0, 1)),
    ],
)
def test_a_bisection_passes_over_broken_commits_and_slow_growth(sizes, least, found):
    def used(index):
        return {} if sizes[index] is None else {"app": sizes[index]}

    assert find_growth(len(sizes), used, least) == found


def test_a_bisection_finds_a_growth_that_was_undone_and_admits_what_it_cannot_see(repo):
    app = Application(repo)
    commits = [app.commit(program(taps=size)) for size in (5100, 1000)]
    app.build()
    bisect = ("history", "build", "HEAD~2..HEAD", "build", "--bisect")

    assert f"FLASH grew at {commits[0][:10]}" in repo.memreport(*bisect, "FLASH=4K").stderr
    assert "no one commit grew" in repo.memreport(*bisect, "FLASH=8K", status=1).stderr
    broken = app.commit("broken")
    app.commit(program(taps=1000))
    assert f"no figures for {broken[:10]}" in repo.memreport(*bisect, "FLASH=4K", status=2).stderr


def test_a_source_files_own_path_has_the_length_that_it_has_at_home(repo):
    app = Application(repo)
    app.commit("int main(int i) { return __FILE__[i]; }")
    table = linker_table(app.build()[1])
    repo.memreport("history", "build", "HEAD~..", "build")
    named = 'target_compile_definitions(fw PRIVATE TOP="${PROJECT_SOURCE_DIR}")'
    repo.commit(files={"app/CMakeLists.txt": LISTS + named})
    app.commit("int main(int i) { return TOP[i]; }")
    repo.memreport("history", "build", "HEAD~..", "build")
    mapped, spelt = (commit["images"][0] for commit in repo.history()["commits"])

    assert (used_in(mapped), mapped["marks"]) == (table, [])
    assert spelt["marks"] == ["other-path"]


@pytest.mark.skipif(os.name == "nt", reason="needs SIGINT")
def test_a_run_that_is_stopped_goes_on(repo):
    app = Application(repo)
    for n in range(2):
        app.commit(program(taps=128 + 4 * n))
    app.build()
    command = [sys.executable, "-m", "west_memreport", "history", "build", "HEAD", "build"]
    with subprocess.Popen(
        command,
        cwd=repo.path,
        env={**os.environ, "PYTHONPATH": str(PROJECT)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if line.startswith(b"[2/3]"))
        process.send_signal(signal.SIGINT)
        assert b"Stopped" in process.stderr.read()

    assert process.returncode == 130
    assert len(repo.git("worktree", "list").splitlines()) == 1
    assert "[2/2]" in repo.memreport("history", "build", "HEAD", "build").stderr


def test_no_commit_is_marked_if_not_even_head_builds(repo):
    app = Application(repo)
    (repo.path / "app" / "local.h").write_text("")
    app.commit('#include "local.h"\n' + program())
    app.build()

    assert (
        "app/local.h, which is not committed"
        in repo.memreport("history", "record", status=2).stderr
    )
    assert "local.h" in repo.memreport("history", "build", "HEAD~..", "build", status=2).stderr
    assert not repo.git("for-each-ref", REF)


def test_a_submodule_is_that_of_the_commit(tmp_path, repo):
    library = Repo(tmp_path / "library")
    old = library.commit(files={"size.h": "#define SIZE 64"})
    library.commit(files={"size.h": "#define SIZE 1088"})
    app = Application(repo)
    repo.git("submodule", "add", library.path, "app/lib")
    for revision in (old, "main"):
        repo.git("-C", "app/lib", "checkout", revision)
        repo.git("add", "app/lib")
        app.commit('#include "lib/size.h"\n' + program(taps="SIZE"))
    app.build()
    repo.memreport("history", "build", "HEAD~2..", "build")

    assert repo.history()["commits"][-1]["images"][0]["cause"]["delta"] == 1024
    assert repo.git("status", "--porcelain") == "?? build/"


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_build_is_stale_only_after_a_change_to_its_inputs(repo, generator):
    app = Application(repo, generator=generator)
    app.commit('#include "sizes.h"\n' + program(taps=64))
    app.build()
    repo.commit(files={"README": "", "tools/sizes.h": ""})
    assert "marked" not in repo.memreport("history", "record").stderr

    repo.commit(files={"app/sizes.h": "char more[8];"})
    assert "app/sizes.h is newer" in repo.memreport("history", "record", status=2).stderr
    repo.memreport("history", "record", "--force")
    assert "[stale]" in repo.memreport("history").stdout
    app.build()
    repo.memreport("history", "record")
    assert "stale" not in repo.memreport("history").stdout

    shutil.copytree(app.folder, repo.path / "copy")
    assert "unverified" in repo.memreport("history", "record", "copy").stderr


def test_a_builds_own_baseline_follows_the_revision(repo):
    app = Application(repo, "-DMEMREPORT_BASELINE=git:HEAD~", "-DMEMREPORT_VARIANT=small")
    repo.commit(files={"app/memreport.yaml": "budgets: [{region: FLASH, max_growth: 1K}]"})
    assert "nothing is recorded" in app.build()[1]
    assert "app small" in repo.memreport("history", "record").stderr

    repo.commit()
    app.commit(program(taps=64, calibration=4096))
    status, output = app.build(check=False)
    assert status and "grew by 4,1" in output and "nearest recorded ancestor" in output

    repo.memreport("history", "record")
    repo.commit()
    assert "1 passed" in app.build()[1]
    repo.git("reset", "--soft", "HEAD~")
    assert app.build(check=False)[0]


@pytest.mark.skipif(os.name == "nt", reason="needs a shell script")
def test_the_past_is_built_by_west_with_the_python_of_the_build(repo, tmp_path):
    python, calls = tmp_path / "python", tmp_path / "calls.log"
    python.write_text(f'#!/bin/sh\necho "$@" >> "{calls}"\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    product = Product(repo.path, {"WATCHDOG": part("watchdog", 8)})
    repo.git("add", "app", "os")
    repo.commit("Start")
    table, _ = product.build(f"-DWEST_PYTHON={python}")

    done = product.run("history", "build", "HEAD")

    assert done.returncode == 0, done.stderr
    assert [used_in(commit["images"][0]) for commit in repo.history()["commits"]] == [table]
    assert calls.read_text().count("-m west build") == 2
