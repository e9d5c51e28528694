"""The public interface, the stored formats and the installed package."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

import west_memreport
from tests.support.firmware import Project, build, linker_table
from tests.support.needs import PROJECT, run
from west_memreport.base.version import __version__
from west_memreport.records.serial import to_json
from west_memreport.schema import DOCUMENTS, schema_text


def test_every_public_name_loads():
    assert all(getattr(west_memreport, name) for name in west_memreport.__all__)


def test_the_version_is_the_changelogs_newest_and_is_no_released_one():
    changelog = (PROJECT / "CHANGELOG.md").read_text(encoding="utf-8")
    versions = [tuple(map(int, v.split("."))) for v in re.findall(r"^## (\S+)$", changelog, re.M)]
    released = {
        json.loads(p.read_text())["tool_version"] for p in PROJECT.glob("tests/released/*.json")
    }

    assert versions == sorted(set(versions), reverse=True)
    assert __version__ == ".".join(map(str, versions[0])) and __version__ not in released


def test_settings_are_public(tmp_path):
    elf = build(tmp_path, {"main.c": 'const char *main(void) { return "a secret"; }'}).elf

    def texts(settings):
        return {item.text for item in west_memreport.analyze(elf, settings).images[0].items}

    assert "a secret" in texts(west_memreport.Settings(strings=True))
    assert texts(None) == {None}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_the_published_schemas_are_those_of_the_records(name):
    published = PROJECT / "west_memreport" / "schema" / f"{name}.schema.json"
    assert published.read_text() == schema_text(DOCUMENTS[name]), (
        "run: python -m west_memreport.schema"
    )


def contains(whole, part):
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).with_name("released").glob("*.json")), ids=lambda p: p.name
)
def test_reports_of_every_release_open_whole(path):
    assert contains(json.loads(to_json(west_memreport.analyze(path))), json.loads(path.read_text()))


def test_a_stored_suggestion_that_met_no_bound_opens_with_a_caution():
    path = PROJECT / "tests" / "released" / "report-1-profile.json"
    cautions = {(u.kind, u.caution) for u in west_memreport.analyze(path).profile.usage}
    unknown = "the bound is unknown, so more may be needed"
    assert cautions == {("stack", unknown), ("heap", None), ("arena", None)}


def test_a_wheel_runs_the_hook_outside_the_checkout(tmp_path):
    pytest.importorskip("hatchling")
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, PROJECT)
    install = ("install", "--no-deps", "--no-index", "--target", tmp_path / "site")
    run(sys.executable, "-m", "pip", *install, *tmp_path.glob("*.whl"))
    env = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}

    def ask(flag):
        return Path(
            run(sys.executable, "-m", "west_memreport", flag, env=env, cwd=tmp_path).stdout.strip()
        )

    assert ask("--cmake-file").is_relative_to(tmp_path)
    assert all(
        (ask("--module-dir") / name).is_file() for name in ("zephyr/module.yml", "runtime/Kconfig")
    )
    project = Project(tmp_path)
    project.configure(hook=ask("--cmake-file"))
    table = linker_table(project.build().output)
    assert {r["name"]: r["used"] for r in project.report["images"][0]["regions"]} == table
    assert (project.build_dir / "memreport.html").is_file()
