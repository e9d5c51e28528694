"""`try` and `shrink` build elsewhere, even what the user's own build writes among the sources."""

import json
import os

import pytest

from tests.support.configurable import Product, part
from tests.support.firmware import write_files
from tests.support.repository import Repo, used_in
from tests.support.untouched import untouched

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
COPY = "add_custom_command(TARGET app POST_BUILD COMMAND cmake -E copy $<TARGET_FILE:app> %s)\n"


def product_with(folder, lists):
    product = Product(folder, {"LOG": part("log", 2000)})
    write_files(folder, {"release/note": ""})
    with (folder / "app" / "CMakeLists.txt").open("a") as file:
        file.write(lists)
    return product


@pytest.mark.parametrize(
    "lists",
    [
        COPY % "${SHELF}/fw.elf",
        'file(WRITE ${SHELF}/log.h "${CONFIG_LOG}")\n',
        COPY.replace("copy $<TARGET_FILE:app>", "create_symlink ${ZEPHYR_BASE}") % "headers",
        COPY % "${CMAKE_SOURCE_DIR}/fw.elf",
        COPY % "${CMAKE_SOURCE_DIR}/../release/fw.elf",
        'set(HEADER ${CMAKE_SOURCE_DIR}/../release/log.h)\nfile(WRITE ${HEADER} "${CONFIG_LOG}")\n',
    ],
)
def test_try_gives_the_figures_of_a_rebuild_and_touches_nothing(tmp_path, lists):
    product = product_with(tmp_path, lists)
    shelf = f"-DSHELF={tmp_path}/release"
    without, _ = product.build(shelf, "-DCONFIG_LOG=n", into=tmp_path / "without")
    table, _ = product.build(shelf)

    with untouched(tmp_path):
        done = product.run("try", "CONFIG_LOG=n", "--format", "json")
    assert done.returncode == 0, done.stderr
    flash = json.loads(done.stdout)["images"][0]["regions"][0]
    assert flash["delta"] == without["FLASH"] - table["FLASH"] < 0


def test_shrink_touches_nothing_but_its_fragment(tmp_path):
    product = product_with(tmp_path, COPY % "${CMAKE_SOURCE_DIR}/fw.elf")
    product.build()
    with untouched(tmp_path / "app", product.build_dir):
        product.shrink("--target", "FLASH=1K")
        assert "would overwrite" in product.run("shrink", "--output", "app/prj.conf").stderr
    assert product.scratch_builds


@pytest.mark.parametrize(
    "lists",
    [
        "execute_process(COMMAND git config our.log x${CONFIG_LOG} WORKING_DIRECTORY %s)",
        'file(WRITE %s/.git/hooks/pre-commit "${CONFIG_LOG}")',
        "add_custom_target(setup ALL COMMAND git -C %s config our.log x${CONFIG_LOG})",
    ],
)
def test_try_leaves_the_repository_alone(tmp_path, lists):
    product = product_with(tmp_path, lists % "${CMAKE_SOURCE_DIR}")
    repo = Repo(tmp_path / "app")
    repo.git("add", ".")
    repo.commit()
    product.build()
    files = [p for p in (repo.path / ".git").rglob("*") if p.is_file()]
    before = [file.read_bytes() for file in files]

    done = product.run("try", "CONFIG_LOG=n")
    assert done.returncode == 0, done.stderr
    assert [file.read_bytes() for file in files] == before


@pytest.mark.parametrize("lists", [COPY, "configure_file(prj.conf %s)"])
def test_a_place_that_is_spelt_out_stops_the_scratch_build(tmp_path, lists):
    product = product_with(tmp_path, lists % (tmp_path / "release" / "fw.elf"))
    product.build()
    with untouched(tmp_path):
        done = product.run("try", "CONFIG_LOG=n")
    assert done.returncode == 2 and f"would write {tmp_path}/release/fw.elf" in done.stderr


def test_a_past_commit_is_built_with_the_changes_from_menuconfig(tmp_path):
    product = Product(tmp_path, {"LOG": part("log", 2000), "NET": part("net", 500)})
    repo = Repo(tmp_path / "app")
    lists = repo.path / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("../os", f"{tmp_path}/os"))
    repo.git("add", ".")
    repo.commit()
    table, _ = product.build("-DCONFIG_LOG=n", into=tmp_path / "without")
    write_files(repo.path, {"prj.conf": "CONFIG_NET=n\n"})  # Not committed, so not carried over.
    product.build()
    config = product.build_dir / "zephyr" / ".config"
    config.with_name(".config.old").write_text(config.read_text())
    config.write_text(config.read_text().replace("CONFIG_LOG=y", "# CONFIG_LOG is not set"))

    done = product.run("history", "build", "HEAD", "--format", "json")
    assert done.returncode == 0, done.stderr
    assert used_in(json.loads(done.stdout)["commits"][0]["images"][0]) == table
