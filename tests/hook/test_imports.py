"""What the hook imports on a plain build. Every build pays for it, so add to this with care."""

import shutil
import sys

import pytest

from tests.support.firmware import Project
from tests.support.needs import PROJECT, run

OURS = {
    "analysis": "diff table_check",
    "analysis.flash": "layout partitions",
    "analysis.models": "attach",
    "base": "dataclasses errors files messages observed patterns requirements revisions settings sizes text version",
    "builds": "cmake_images failure finished identity image_files layout result_cache state zephyr_folders zephyr_images",
    "cli": "console hook verdicts",
    "ledger": "demangle kinds ledger link names paths pieces placed placement shared_memory sources stored strings tiling",
    "ledger.linkers": "gnu rules",
    "pipeline": "analyzer budgeting folders image inputs last_good linker_tables refresh report_files",
    "readers": "archive cmake_cache compile_commands devicetree elf kconfig link_command objects saved_report script",
    "readers.maps": "formats gnu link_map lld",
    "records": "budgets diff flash notice options owners report serial",
    "running": "recorded",
    "render": "brief document html html_cards html_data html_figures html_images html_overview markup summary",
}
FOR_ZEPHYR = {
    "analysis.options": "costs own sizing source_tree",
    "readers": "conditions wildcards",
}
SLOW = {
    "argparse",
    "asyncio",
    "concurrent",
    "dataclasses",
    "difflib",
    "logging",
    "multiprocessing",
    "subprocess",
    "xml",
}

_LIST_IMPORTS = """
import runpy, sys
before = set(sys.modules)
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
print(*set(sys.modules) - before)
"""


def imported(step, build_dir, key):
    hook = (PROJECT / "cmake" / "hook.py", step, build_dir, key)
    outcome, names = run(sys.executable, "-c", _LIST_IMPORTS, *hook).stdout.splitlines()
    assert outcome == "memreport-outcome: done"
    return set(names.split())


def ours(names):
    """Without the packages, which hold next to no code."""
    paths = (name.split(".") for name in names if name.startswith("west_memreport."))
    return {".".join(path[1:]) for path in paths if not PROJECT.joinpath(*path).is_dir()}


def listed(*tables):
    return {
        f"{p}.{name}" for table in tables for p, names in table.items() for name in names.split()
    }


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.build()
    (project.build_dir / "memreport.html").unlink()  # So that nothing is reused.
    shutil.rmtree(project.build_dir / ".memreport/logger")
    return project


def test_the_report_after_a_link_imports_only_these(project):
    names = imported("linked", project.build_dir, "logger")
    assert ours(names) == listed(OURS)
    tops = {name.partition(".")[0] for name in names}
    assert {top for top in tops - sys.stdlib_module_names if top[0] != "_"} == {"west_memreport"}
    assert not tops & SLOW


def test_a_kconfig_file_adds_only_the_option_costs(project):
    (project.build_dir / "logger.config").write_text("CONFIG_LOG=y\n")
    assert ours(imported("linked", project.build_dir, "logger")) == listed(OURS, FOR_ZEPHYR)
