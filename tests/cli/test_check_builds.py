"""A build's own budget file, baseline and report, with real CMake."""

import json
import os
import re
import shutil

import pytest

from tests.support.firmware import Project
from tests.support.needs import memreport, shared_files
from tests.support.repository import command

BROKEN = "budgets: [{region: FLASH, max: 1}]"
KEPT = "budgets: [{region: FLASH, max: 100%}]"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("built"))
    project.build()
    return project


def outcomes(project):
    return [result["outcome"] for result in project.report["budgets"]]


def test_a_rule_can_name_the_only_image_by_its_target(project):
    budget = project.source / "memreport.yaml"
    budget.write_text("budgets: [{region: FLASH, image: logger, max: 1}]")

    assert project.build(check=False).returncode != 0
    assert outcomes(project) == ["failed"]
    assert memreport("check", project.build_dir, check=False).returncode == 1


def test_the_budget_flag_keeps_the_builds_baseline(built, project, tmp_path):
    baseline = shutil.copy(built.build_dir / "memreport.json", tmp_path / "base.json")
    project.edit("src/main.c", "LOG_LENGTH 1024", "LOG_LENGTH 2048")
    project.configure(f"-DMEMREPORT_BASELINE={baseline}")
    project.build()
    (tmp_path / "b.yaml").write_text("budgets: [{region: RAM, max_growth: 100}]")
    arguments = ("check", project.build_dir, "--budget", tmp_path / "b.yaml")

    done = memreport(*arguments, check=False)
    assert done.returncode == 1
    assert "grew by 2,048 B" in done.stdout

    baseline.unlink()
    done = memreport(*arguments, check=False)
    assert done.returncode == 2
    assert "the baseline base.json does not exist" in done.stderr


def test_a_build_is_not_its_own_baseline(project):
    (project.source / "memreport.yaml").write_text("budgets: [{region: RAM, max_growth: 0}]")
    project.configure(f"-DMEMREPORT_BASELINE={project.build_dir / 'memreport.json'}")

    assert "this build's own" in project.build().output
    assert outcomes(project) == ["not_checked"]


def test_a_budget_file_with_a_near_name_is_warned_of(project, tmp_path):
    (project.source / "memreport.yml").write_text(BROKEN)

    assert "memreport.yml is not applied" in project.build().output
    done = memreport("check", project.build_dir, cwd=tmp_path, check=False)
    assert done.returncode == 2
    assert "memreport.yml is not applied" in done.stderr


def test_each_build_of_a_folder_is_held_to_its_own_file_too(tmp_path):
    project = Project(tmp_path / "builds" / "one")
    project.build()
    (project.source / "memreport.yaml").write_text(BROKEN)
    (tmp_path / "memreport.yaml").write_text(KEPT)

    done = memreport("check", "builds", cwd=tmp_path, check=False)

    assert done.returncode == 1
    assert "1 failed, 1 passed" in done.stdout


def test_a_build_of_a_folder_that_cannot_be_read_does_not_pass(built, tmp_path):
    for name in ("good", "bad"):
        shutil.copytree(built.build_dir, tmp_path / "builds" / name)
    for name in ("logger.elf", "logger.map"):
        (tmp_path / "builds" / "bad" / name).write_bytes(b"\x7fELF")
    (tmp_path / "memreport.yaml").write_text(KEPT)

    done = memreport("check", "builds", cwd=tmp_path, check=False)

    assert done.returncode == 2
    assert re.search("not checked .*can be read +bad: ", done.stdout)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("does not compile", "bad: has not been linked"),
        ("does not configure", "the build failed"),
        ("never starts", "bad: is empty"),
    ],
)
def test_a_board_without_figures_fails_its_folder(built, tmp_path, fault, words):
    shutil.copytree(built.build_dir, tmp_path / "builds" / "good")
    project = Project(tmp_path)
    project.build_dir = tmp_path / "builds" / "bad"
    if fault == "does not compile":
        project.edit("src/main.c", "int main", "in t main")
        assert project.build(check=False).returncode
    elif fault == "does not configure":
        project.edit("CMakeLists.txt", "src/filter.c", "src/filter.c)\nno_such_command(")
        with pytest.raises(AssertionError):
            project.configure()
    else:
        project.build_dir.mkdir()

    done = memreport("check", "builds", "--allow-missing", cwd=tmp_path, check=False)

    assert done.returncode and words in done.stdout


def test_a_build_that_twister_filtered_out_does_not_fail_its_folder(built, tmp_path):
    shutil.copytree(built.build_dir, tmp_path / "builds" / "good")
    project = Project(tmp_path)
    project.build_dir = tmp_path / "builds" / "filtered"
    log = project.configure().stdout
    (project.build_dir / "build.log").write_text(log)

    assert memreport("check", "builds", "--allow-missing", cwd=tmp_path).returncode == 0


def test_a_report_beside_the_builds_of_a_folder_counts_too(built, project, tmp_path):
    shutil.copytree(built.build_dir, tmp_path / "builds" / "here")
    project.edit("src/main.c", "LOG_LENGTH 1024", "LOG_LENGTH 4096")
    project.build(check=False)
    (tmp_path / "builds" / "sent").mkdir()
    shutil.copy(project.build_dir / "memreport.json", tmp_path / "builds" / "sent")

    done = memreport("check", "builds", "--allow-missing", cwd=tmp_path, check=False)

    assert done.returncode == 1 and "RAM is over by" in done.stdout


def test_a_new_build_of_a_folder_has_no_baseline_yet_and_a_renamed_one_is_no_new_one(
    project, tmp_path
):
    (project.source / "memreport.yaml").write_text("budgets: [{region: RAM, max_growth: 0}]")
    project.build()
    for name in (
        "old/one",
        "old/two",
        "more/one",
        "more/two",
        "more/three",
        "other/one",
        "other/2",
    ):
        (tmp_path / name).mkdir(parents=True)
        shutil.copy(project.build_dir / "memreport.json", tmp_path / name)

    for folder, status in (("more", 0), ("other", 2)):
        options = ("--baseline", "old", "--allow-missing")
        assert memreport("check", folder, *options, cwd=tmp_path, check=False).returncode == status


def test_an_expected_build_can_be_named_by_its_folder(built, tmp_path):
    shutil.copytree(built.build_dir, tmp_path / "builds" / "one")
    for name, status in (("one", 0), ("two", 1)):
        options = ("--allow-missing", "--expect", name)
        assert (
            memreport("check", "builds", *options, cwd=tmp_path, check=False).returncode == status
        )


def test_a_report_keeps_a_budget_that_only_warned_in_its_build(project, tmp_path):
    (project.source / "memreport.yaml").write_text(BROKEN)
    project.configure("-DMEMREPORT_BUDGET_WARN_ONLY=ON")
    project.build()
    saved = shutil.copy(project.build_dir / "memreport.json", tmp_path / "saved.json")

    for subject in (project.build_dir, saved):
        assert memreport("check", subject, cwd=tmp_path, check=False).returncode == 1


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
@pytest.mark.parametrize("name", ["src/main.c", "src/filter.h", "link.ld", "CMakeLists.txt"])
def test_a_build_that_is_behind_its_sources_does_not_pass(tmp_path, generator, name):
    project = Project(tmp_path / "with space", generator)
    (project.source / "memreport.yaml").write_text(KEPT)
    project.build()
    (project.source / name).write_text((project.source / name).read_text() + "\n")

    for subject in (project.build_dir, project.build_dir / "memreport.json"):
        done = command(tmp_path, "check", subject, status=2)
        assert f"{name.rpartition('/')[2]} has changed since the link" in done.stderr

    project.build()
    command(tmp_path, "check", project.build_dir)


def test_with_expect_a_rule_for_another_image_is_for_no_other_job(built, tmp_path):
    shutil.copytree(built.build_dir, tmp_path / "builds" / "one")
    for image, options, status in (
        ("boot", (), 0),
        ("boot", ("--expect=one",), 2),
        ("[b]oot", ("--expect=one",), 0),
    ):
        (tmp_path / "memreport.yaml").write_text(
            f"budgets: [{{image: '{image}', region: RAM, max: 1}}]"
        )
        command(tmp_path, "check", "builds", "--allow-missing", *options, status=status)


def test_a_warning_does_not_name_the_home_directory(tmp_path):
    home = tmp_path / "someone"
    project = Project(home)
    project.configure("-DMEMREPORT_VELA=absent")

    project.build(env={**os.environ, "HOME": str(home), "USERPROFILE": str(home)})

    assert any("absent" in warning["message"] for warning in project.report["warnings"])
    for name in ("memreport.json", "memreport.html"):
        assert "someone" not in (project.build_dir / name).read_text(encoding="utf-8")


def test_the_report_of_something_else_does_not_replace_a_builds(built, tmp_path):
    build_dir = shutil.copytree(built.build_dir, tmp_path / "build")
    before = (build_dir / "memreport.json").read_bytes()
    log = tmp_path / "other.log"
    log.write_text("Memory region  Used Size  Region Size  %age Used\n FLASH: 10 B 1 KB 0.98%\n")

    done = memreport("report", log, "--output-dir", build_dir)

    assert (build_dir / "memreport.json").read_bytes() == before
    assert "memreport-report.json" in done.stderr
    other = json.loads((build_dir / "memreport-report.json").read_text())
    assert other["images"][0]["regions"][0]["used"] == 10


@pytest.mark.parametrize("model", shared_files("models/hello_world_int8.tflite"))
def test_a_models_report_does_not_replace_a_builds(built, tmp_path, model):
    build_dir = shutil.copytree(built.build_dir, tmp_path / "build")

    memreport("model", model, "--output-dir", build_dir)

    assert json.loads((build_dir / "memreport.json").read_text()) == built.report
    assert json.loads((build_dir / "memreport-model.json").read_text())["images"][0]["models"]
