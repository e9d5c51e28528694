"""The hook fails no build that passes without it, and a budget never passes in silence."""

import json
import os
import re
import shutil
import sys
import venv

import pytest

from tests.support.firmware import Project, linker_table, write_files
from tests.support.needs import PROJECT, memreport, run

pytestmark = pytest.mark.skipif(os.name == "nt", reason="tests/windows has Windows's cases")

BROKEN = "budgets: [{region: RAM, max: 1}]"


def figures(report):
    return {region["name"]: region["used"] for region in report["images"][0]["regions"]}


def reports_in(folder):
    return sorted(p.name for p in folder.rglob("*memreport.*") if p.suffix in (".json", ".html"))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def assert_reports_and_applies_a_budget(project):
    table = linker_table(project.build().output)
    assert (figures(project.report), project.report["warnings"]) == (table, [])
    (project.source / "memreport.yaml").write_text(BROKEN)
    done = project.build(check=False)
    assert done.returncode != 0 and "error: budget RAM max 1" in done.output


@pytest.mark.parametrize(
    ("name", "generator"),
    [
        ("a,b", "Ninja"),
        ("feature%2Fx", "Ninja"),
        ("a#b", "Ninja"),
        ("$é [it's] (a&b)", "Ninja"),
        ("<a>", "Ninja"),
        ("a,b%c é'd", "Unix Makefiles"),
    ],
)
def test_any_character_may_be_in_the_build_path(tmp_path, name, generator):
    project = Project(tmp_path, generator)
    project.build_dir = tmp_path / name
    assert_reports_and_applies_a_budget(project)


def test_where_cmake_allows_no_step_the_link_applies_the_budget(project, tmp_path):
    project.build_dir = tmp_path / "$a#b"
    (project.source / "memreport.yaml").write_text(BROKEN)
    assert "budgets are not checked in a step" in project.configure().stderr
    assert "error: budget RAM max 1" in project.build(check=False).output


def test_an_apostrophe_may_be_in_the_source_path(project):
    project.source = project.source.rename(project.source.with_name("it's"))
    assert_reports_and_applies_a_budget(project)


def test_any_character_may_be_in_the_paths_of_the_module_and_python(project, tmp_path):
    odd = tmp_path / "it's #1, (a&b) 100% é"
    for name in ("cmake", "west_memreport"):
        shutil.copytree(PROJECT / name, odd / name)
    (odd / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (odd / "python").chmod(0o755)
    project.configure(f"-DPython3_EXECUTABLE={odd / 'python'}", hook=odd / "cmake/memreport.cmake")
    assert_reports_and_applies_a_budget(project)


@pytest.mark.parametrize("name", ["lock", "budget-broken", "zephyr", "OFF"])
def test_a_target_may_have_any_name(project, name):
    project.edit("CMakeLists.txt", "(logger", f"({name}")
    assert_reports_and_applies_a_budget(project)


def test_an_alias_and_a_target_that_has_the_budget_steps_name_are_no_obstacle(project):
    more = "add_custom_target(logger_memreport_budget)\nadd_executable(my::fw ALIAS logger)\n"
    project.edit("CMakeLists.txt", "memreport_add(logger)", f"{more}memreport_add(my::fw)")
    assert_reports_and_applies_a_budget(project)


def test_an_unrelated_domains_file_does_not_hide_the_build(project, tmp_path):
    (tmp_path / "domains.yaml").write_text("- example.org\n")
    assert_reports_and_applies_a_budget(project)


def test_an_excluded_target_is_not_built_and_is_checked_when_it_is(project):
    exclude = "set_property(TARGET logger PROPERTY EXCLUDE_FROM_ALL ON)"
    project.edit("CMakeLists.txt", "memreport_add(logger)", f"memreport_add(logger)\n{exclude}")
    (project.source / "memreport.yaml").write_text(BROKEN)

    project.build()

    assert not (project.build_dir / "logger.elf").exists()
    for _ in range(2):
        done = project.build("--target", "logger", check=False)
        assert done.returncode != 0 and "error: budget RAM max 1" in done.output


def test_one_configuration_within_its_budget_does_not_pass_another(tmp_path):
    project = Project(tmp_path, "Ninja Multi-Config")
    project.edit("src/main.c", "LOG_LENGTH 1024", "LOG_LENGTH LENGTH")
    length = "target_compile_definitions(logger PRIVATE LENGTH=$<IF:$<CONFIG:Debug>,2048,16>)"
    project.edit("CMakeLists.txt", "memreport_add(logger)", f"memreport_add(logger)\n{length}")
    (project.source / "memreport.yaml").write_text("budgets: [{region: RAM, max: 4K}]")

    failed = [
        "error: budget" in project.build("--config", config, check=False).output
        for config in ("Debug", "Release", "Debug")
    ]

    assert failed == [True, False, True]


def test_an_older_budget_file_that_is_moved_into_place_is_applied(project, tmp_path):
    (tmp_path / "strict.yaml").write_text(BROKEN)
    (project.source / "memreport.yaml").write_text("budgets: [{region: RAM, max: 100%}]")
    project.build()

    (tmp_path / "strict.yaml").replace(project.source / "memreport.yaml")

    assert project.build(check=False).returncode != 0


def test_a_growth_rule_without_a_baseline_takes_one_quiet_line(project):
    rules = "{region: RAM, max_growth: 1}, {region: RAM, max: 100%}"
    (project.source / "memreport.yaml").write_text(f"budgets: [{rules}]")

    after = project.build().output.partition("Checking memory budgets\n")[2]

    assert after == "Budgets: 1 passed; RAM max_growth 1 not checked: no baseline was given\n"
    assert "no work to do" in project.build().output


def test_a_budget_that_passed_is_applied_again_after_an_upgrade(project, tmp_path):
    for name in ("cmake", "west_memreport"):
        shutil.copytree(PROJECT / name, tmp_path / "tool" / name)
    project.configure(hook=tmp_path / "tool/cmake/memreport.cmake")
    (project.source / "memreport.yaml").write_text("budgets: [{region: RAM, max: 100%}]")
    assert "Budgets: 1 passed" in project.build().output
    assert "no work to do" in project.build().output

    rules = tmp_path / "tool/west_memreport/analysis/budgets/rules.py"
    rules.with_suffix(".new").write_bytes(rules.read_bytes())
    rules.with_suffix(".new").replace(rules)

    assert "Budgets: 1 passed" in project.build().output


def test_any_other_rule_that_cannot_be_applied_fails_the_build(project):
    project.configure("-DCMAKE_EXE_LINKER_FLAGS=-s")
    (project.source / "memreport.yaml").write_text("budgets: [{symbol: malloc, max: 0}]")

    done = project.build(check=False, env={**os.environ, "MEMREPORT_QUIET": "1"})

    assert done.returncode != 0
    assert re.search("warning: budget symbol malloc .*is not checked: .*stripped", done.output)
    project.configure("-DMEMREPORT_BUDGET_WARN_ONLY=ON")
    assert "is not checked" in project.build().output


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_building_only_the_target_applies_its_budget(tmp_path, generator):
    project = Project(tmp_path, generator)
    (project.source / "memreport.yaml").write_text(BROKEN)
    for _ in range(2):
        done = project.build("--target", "logger", check=False)
        assert done.returncode != 0 and done.output.count("error: budget RAM max 1") == 1
    (project.source / "memreport.yaml").write_text("budgets: [{region: RAM, max: 100%}]")
    project.build("--target", "logger")


def test_a_rule_in_another_targets_file_fails_the_build(project):
    more = """add_executable(spare src/main.c src/startup.c)
        target_link_libraries(spare dsp gcc)
        target_link_options(spare PRIVATE -nostdlib -T${PROJECT_SOURCE_DIR}/link.ld)
        memreport_add(spare)
        memreport_add(logger BUDGET rules/b.yaml)"""
    project.edit("CMakeLists.txt", "memreport_add(logger)", more)
    write_files(project.source, {"rules/b.yaml": "budgets: [{image: spare, region: RAM, max: 8K}]"})
    project.build()

    write_files(project.source, {"rules/b.yaml": "budgets: [{image: spare, region: RAM, max: 1}]"})

    done = project.build(check=False)
    assert done.returncode != 0 and "error: budget RAM max 1 in spare" in done.output


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("src/filter.c", "#include", "#inclde"),
        ("CMakeLists.txt", "memreport_add(logger)", "memreport_add(logger)\nno_such_command()"),
    ],
)
def test_a_build_that_stops_before_its_link_leaves_no_earlier_report(
    tmp_path, generator, file, old, new
):
    project = Project(tmp_path / "with space", generator)
    table = linker_table(project.build().output)
    project.edit(file, old, new)

    assert project.build(check=False).returncode != 0

    assert reports_in(project.build_dir) == []
    assert memreport("check", project.build_dir, "--allow-missing", check=False).returncode == 1
    project.edit(file, new, old)
    project.build()
    assert (figures(project.report), project.report["images"][0]["status"]) == (table, "ok")


def test_a_launcher_of_compilers_still_runs(project, tmp_path):
    (tmp_path / "launcher").write_text('#!/bin/sh\necho "launched $WHO"\nexec "$@"\n')
    (tmp_path / "launcher").chmod(0o755)
    rule = f'set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE "WHO=ours {tmp_path}/launcher")'
    project.edit("CMakeLists.txt", "memreport_add(logger)", f"memreport_add(logger)\n{rule}")
    assert project.build().output.count("launched ours") == 3


@pytest.mark.parametrize("fault", ["cannot start", "is gone", "does nothing", "is killed"])
def test_a_broken_python_is_a_warning_and_leaves_no_report(project, tmp_path, fault):
    venv.create(tmp_path / "venv", symlinks=True)
    python = tmp_path / "venv" / "bin" / "python"
    real = python.resolve()
    elsewhere = f"-DCMAKE_RUNTIME_OUTPUT_DIRECTORY={tmp_path / 'out [1]'}"
    project.configure(f"-DPython3_EXECUTABLE={python}", elsewhere)
    project.build()
    assert reports_in(tmp_path) == ["memreport.html"] * 2 + ["memreport.json"] * 2
    python.unlink()
    scripts = {
        "cannot start": f'PYTHONHOME=/nowhere exec "{real}" "$@"',
        "does nothing": "exit 0",
        "is killed": "kill -9 $$",
    }
    if fault in scripts:
        python.write_text(f"#!/bin/sh\n{scripts[fault]}\n")
        python.chmod(0o755)
    project.edit("src/main.c", "LOG_LENGTH 1024", "LOG_LENGTH 2048")

    done = project.build()

    assert (done.output.count("memreport: warning"), reports_in(tmp_path)) == (1, [])
    python.unlink(missing_ok=True)
    python.symlink_to(real)
    assert "Linking" not in project.build().output
    assert figures(project.report) == linker_table(done.output)


@pytest.mark.parametrize("fault", ["cannot start", "was not found"])
@pytest.mark.parametrize(
    ("text", "warn_only", "fails"),
    [
        ("budgets: [{region: RAM, max: 100%}]", "OFF", True),
        ("budgets: [{region: RAM, max: 100%}]", "ON", False),
        ("# No budgets yet.\nstacks: [{never: halt}]", "OFF", False),
    ],
)
def test_a_fault_of_ours_fails_a_build_that_has_a_budget(project, fault, text, warn_only, fails):
    python = "/nowhere/python" if fault == "was not found" else sys.executable
    project.configure(f"-DMEMREPORT_BUDGET_WARN_ONLY={warn_only}", f"-DPython3_EXECUTABLE={python}")
    (project.source / "memreport.yaml").write_text(text)

    for _ in range(2):
        done = project.build(check=False, env={**os.environ, "PYTHONHOME": "/nowhere"})
        assert bool(done.returncode) == fails, done.output
        assert ("warning: budgets are not checked" in done.output) == text.startswith("budgets")


def test_with_a_broken_python_a_failed_link_keeps_its_error_and_leaves_no_report(project):
    project.build()
    project.edit("src/main.c", "LOG_LENGTH 1024", "LOG_LENGTH 4096")

    done = project.build(check=False, env={**os.environ, "PYTHONHOME": "/nowhere"})

    assert done.returncode != 0 and "region `RAM' overflowed" in done.output
    assert reports_in(project.build_dir) == []


@pytest.mark.parametrize("option", ["-DMEMREPORT=OFF", "-DPython3_EXECUTABLE=/nowhere/python"])
def test_without_the_hook_no_earlier_report_stays(project, option):
    project.configure("-DCMAKE_RUNTIME_OUTPUT_DIRECTORY=bin")
    project.build()

    said = " ".join(project.configure(option).stderr.split())
    project.build()

    assert ("no budget is checked" in said) == ("Python" in option)
    assert reports_in(project.build_dir) == []


def test_a_fault_in_a_domain_removes_the_combined_report_and_no_other_domains(tmp_path):
    kept = ["CMakeCache.txt", "domains.yaml", "app/zephyr/.config", "mcuboot/memreport.json"]
    stale = ["memreport.json", "memreport.html", "app/memreport.json", "app/zephyr/memreport.json"]
    stale += ["app/tfm/bin/tfm_s.memreport.json", "app/tfm/bin/tfm_s.memreport.html"]
    top = tmp_path / "build"
    write_files(top, dict.fromkeys(kept + stale, ""))
    script = f'include("{PROJECT}/cmake/forget.cmake")\n_memreport_forget_reports("{top}/app")'
    write_files(tmp_path, {"forget.cmake": script})

    run("cmake", "-P", tmp_path / "forget.cmake")

    assert [name for name in kept + stale if (top / name).exists()] == kept


def test_a_closed_stream_changes_no_status(project):
    project.build()
    (project.source / "b.yaml").write_text(BROKEN)

    def status(stream, *arguments):
        done = memreport(*arguments, check=False, preexec_fn=lambda: os.close(stream))
        return done.returncode, done.stdout

    report = ("report", project.build_dir, "--format", "json")
    assert status(1, *report) == status(1, "--cmake-file") == (0, "")
    assert status(1, "check", project.build_dir, "--budget", project.source / "b.yaml")[0] == 1
    assert figures(json.loads(status(2, *report)[1])) == figures(project.report)
    assert status(2, "report", "absent") == (2, "")
