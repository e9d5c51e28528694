"""What a build that fits prints, and how little it runs."""

import re
import sys

import pytest

from tests.support.firmware import Project, linker_table


def our_lines(output):
    """From our first line to the report's path."""
    return re.search(r"^app: .*?^Report: [^\n]*", output, re.M | re.S)[0].splitlines()


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "with space")
    project.edit(
        "link.ld", "MEMORY\n{", "MEMORY\n{\n  SPARE (rw) : ORIGIN = 0x30000000, LENGTH = 1K"
    )
    return project


def test_a_routine_build_says_what_is_free_and_what_changed_in_five_lines(project):
    first = project.build().output
    assert len(our_lines(first)) == 2
    project.edit("src/main.c", "LOG_LENGTH 1024", "LOG_LENGTH 1500")

    output = project.build().output

    lines, before, used = our_lines(output), linker_table(first), linker_table(output)
    sizes = {region["name"]: region["size"] for region in project.report["images"][0]["regions"]}
    assert len(lines) <= 5
    for name in ("FLASH", "RAM"):
        assert f"{name} has {sizes[name] - used[name]:,} B free" in lines[0]
    assert f"RAM +{used['RAM'] - before['RAM']:,} B" in lines[1]
    assert lines[2].split() == ["RAM", "+952", "B", "sample_log", "app/src/main.c", "grown"]
    assert "SPARE" in used and "SPARE" not in "".join(lines)


def test_a_relink_that_changes_nothing_does_not_repeat_the_last_growth(project):
    project.build()
    project.edit("src/main.c", "LOG_LENGTH 1024", "LOG_LENGTH 1500")
    project.build()
    (project.source / "src/main.c").touch()
    assert our_lines(project.build().output)[1:-1] == ["  No change since the last good build"]

    project.edit("src/main.c", "#define LOG_LENGTH", "\n#define LOG_LENGTH")  # Only DWARF changes.
    (line,) = our_lines(project.build().output)[1:-1]
    assert line.endswith("no change in size")


def test_budgets_that_are_kept_take_one_line(project):
    rules = "".join(f"  - {{region: {name}, max: 99%}}\n" for name in ("FLASH", "RAM"))
    (project.source / "memreport.yaml").write_text(f"budgets:\n{rules}")

    after = project.build().output.partition("Checking memory budgets\n")[2]

    assert len(after.splitlines()) == 1
    assert [result["outcome"] for result in project.report["budgets"]] == ["passed"] * 2


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for Python is a shell script")
@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_python_starts_once_a_link_until_there_is_a_budget(tmp_path, generator):
    project, calls = Project(tmp_path / "with space", generator), tmp_path / "calls"
    python = tmp_path / "python"
    python.write_text(
        f'#!/bin/sh\ncase "$1" in *hook.py) echo "$2" >>"{calls}";; esac\n'
        f'exec "{sys.executable}" "$@"\n'
    )
    python.chmod(0o755)
    project.configure(f"-DPython3_EXECUTABLE={python}")

    project.build()
    assert "Checking" not in project.build().output
    assert calls.read_text().split() == ["linked"]

    (project.source / "memreport.yaml").write_text("budgets:\n  - {region: RAM, max: 8}\n")
    assert project.build(check=False).returncode != 0
    assert calls.read_text().split() == ["linked", "budget"]


@pytest.mark.parametrize("generator", ["Ninja", "Ninja Multi-Config", "Unix Makefiles"])
@pytest.mark.parametrize("folder", ["build", "elsewhere"])
def test_the_budget_step_follows_a_link_only_if_there_is_a_budget(tmp_path, generator, folder):
    project = Project(tmp_path, generator)
    outputs = f"-DCMAKE_RUNTIME_OUTPUT_DIRECTORY={tmp_path / folder}"
    project.configure("-DMEMREPORT_BUDGET_WARN_ONLY=ON", outputs)
    project.build()
    project.edit("src/main.c", "LOG_LENGTH 1024", "LOG_LENGTH 16")
    assert "Checking" not in project.build().output

    (project.source / "memreport.yaml").write_text("budgets: [{region: RAM, max: 4K}]")
    assert "warning: budget" not in project.build().output
    assert "Checking" not in project.build().output
    project.edit("src/main.c", "LOG_LENGTH 16", "LOG_LENGTH 2048")
    assert "warning: budget RAM max 4K" in project.build().output.partition("Checking")[2]
