"""No output replaces an input of the same command."""

import json
import os
import shutil

import pytest

from tests.support.firmware import Project
from tests.support.needs import memreport
from tests.support.repository import command, linked, save


@pytest.fixture(scope="module")
def link(tmp_path_factory):
    return linked(tmp_path_factory.mktemp("link"), taps=64)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_refused(folder, words):
    before = contents(folder)
    done = command(folder, *words.split(), status=2)
    assert "choose another place" in done.stderr and not done.stdout
    assert contents(folder) == before


@pytest.mark.parametrize(
    "words",
    [
        "check new.json --baseline out/memreport.json --output-dir out",
        "check new.json --baseline out --output-dir out",
        "check new.json --baseline link.json --output-dir out",
        "check new.json --baseline hard.json --output-dir out",
        "check new.json --baseline out/memreport.json --output-dir alias",
        "diff out/memreport.json new.json --output-dir out/../out",
        "diff new.json out/memreport.json --output-dir out",
        "report out/memreport.json --output-dir out",
        "model out/memreport.json --output-dir out",
        "report reports --output-dir reports",
        "report reports --output-dir reports/beta",
        "report links --output-dir out",
        "profile --log link.json --output hard.json",
    ],
)
def test_an_output_that_is_an_input_is_refused(tmp_path, link, words):
    for name in ("new", "out/memreport", "reports/alpha", "reports/beta/memreport"):
        save(link, tmp_path / f"{name}.json")
    (tmp_path / "memreport.yaml").write_text("budgets: [{region: FLASH, max_growth: 100}]")
    (tmp_path / "links").mkdir()
    for name in ("link.json", "links/alpha.json"):
        (tmp_path / name).symlink_to(tmp_path / "out/memreport.json")
    (tmp_path / "alias").symlink_to(tmp_path / "out")
    os.link(tmp_path / "out/memreport.json", tmp_path / "hard.json")
    assert_refused(tmp_path, words)


def test_standard_input_is_an_input_too(tmp_path, link):
    saved = save(link, tmp_path / "out/memreport.json")
    with saved.open() as file:
        done = memreport("report", "-", "--output-dir", saved.parent, stdin=file, check=False)
    assert done.returncode == 2 and "would overwrite" in done.stderr


def test_an_earlier_output_is_replaced(tmp_path, link):
    for board in ("alpha", "beta"):
        command(tmp_path, "report", save(link, tmp_path / "new.json", board), "--output-dir", ".")
        assert json.loads((tmp_path / "memreport.json").read_text())["images"][0]["board"] == board


def test_a_builds_own_baseline_and_elf_are_inputs_and_its_own_report_is_not(tmp_path):
    project = Project(tmp_path / "builds")
    project.configure(f"-DMEMREPORT_BASELINE={tmp_path}/out/memreport.json")
    project.build()
    (project.source / "memreport.yaml").write_text("budgets: [{region: FLASH, max_growth: 100}]")
    (tmp_path / "out").mkdir()
    shutil.copy(project.build_dir / "memreport.json", tmp_path / "out")
    elf = next(project.build_dir.glob("*.elf"))

    assert_refused(tmp_path, "check builds/build --output-dir out")
    assert_refused(tmp_path, "check builds --output-dir out")
    assert_refused(project.build_dir, f"report --output-dir {tmp_path}/out")
    assert_refused(tmp_path, f"profile --log console.log -d builds/build --output {elf}")
    for verb in ("report", "check"):
        command(tmp_path, verb, "builds/build", "--output-dir", "builds/build")
