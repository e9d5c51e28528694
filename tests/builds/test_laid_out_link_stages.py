"""Which link a report is of, with firmware of our own laid out as a Zephyr build."""

import shutil

import pytest

from tests.support.firmware import ARM, PER_SYMBOL, SCRIPT, lld, used, write_files
from tests.support.needs import memreport, run, tool
from tests.support.zephyr_layout import configure, copied, delete_elves, lay_out
from west_memreport.base.errors import InputError
from west_memreport.builds.layout import find_images
from west_memreport.pipeline.analyzer import analyze

TOO_LARGE = 70_000


@pytest.fixture(params=["in place", "copied"])
def handed_over(request, tmp_path):
    """Times count only where a build was made, so each case is tried both ways."""
    return lambda build: copied(build, tmp_path / "copy") if request.param == "copied" else build


@pytest.mark.parametrize("kernel", ["zephyr", "product"])
def test_a_finished_build_is_read_from_its_last_link(tmp_path, handed_over, kernel):
    table = lay_out(tmp_path / "b", kernel=kernel)
    (image,) = analyze(handed_over(tmp_path / "b")).images
    assert (image.name, image.status, used(image)) == ("app", "ok", table)


@pytest.mark.parametrize("kernel", ["zephyr", "product"])
def test_a_finished_build_without_its_elf_files_is_ok(tmp_path, handed_over, kernel):
    table = lay_out(tmp_path / "b", kernel=kernel)
    build = handed_over(tmp_path / "b")
    delete_elves(build)

    (image,) = analyze(build).images

    assert (image.status, used(image)) == ("ok", table)
    assert "FAILED" not in memreport("report", build).stdout


def test_the_final_map_alone_is_a_finished_build(tmp_path):
    table = lay_out(tmp_path / "b")
    (tmp_path / "kept/zephyr").mkdir(parents=True)
    (tmp_path / "b/zephyr/zephyr.map").rename(tmp_path / "kept/zephyr/zephyr.map")
    (image,) = analyze(tmp_path / "kept").images
    assert (image.status, used(image)) == ("ok", table)


@pytest.mark.parametrize("keeps_elves", [True, False])
@pytest.mark.parametrize("built_before", [True, False])
def test_a_failed_first_link_hides_an_older_build(tmp_path, handed_over, built_before, keeps_elves):
    assert not built_before or lay_out(tmp_path / "b")
    assert lay_out(tmp_path / "b", TOO_LARGE) is None
    build = handed_over(tmp_path / "b")
    if not keeps_elves:
        delete_elves(build)

    (files,) = find_images(build)

    assert (files.map.name, files.script.name) == ("zephyr_pre0.map", "linker_zephyr_pre0.cmd")
    assert (files.elf, analyze(build).images[0].status) == (None, "overflow")


@pytest.mark.parametrize(("keeps_elves", "size"), [(True, 1000), (False, 1000), (False, 2000)])
def test_a_failed_last_link_is_not_taken_for_a_deletion(tmp_path, handed_over, keeps_elves, size):
    assert lay_out(tmp_path / "b")
    assert lay_out(tmp_path / "b", size, final_padding=TOO_LARGE) is None
    build = handed_over(tmp_path / "b")
    if not keeps_elves:
        delete_elves(build)
    assert find_images(build)[0].map.name == "zephyr_final.map"
    assert analyze(build).images[0].status == "overflow"


def test_a_build_that_was_mended_is_ok_again(tmp_path, handed_over):
    assert lay_out(tmp_path / "b", TOO_LARGE) is None
    table = lay_out(tmp_path / "b", 2000)
    (image,) = analyze(handed_over(tmp_path / "b")).images
    assert (image.status, used(image)) == ("ok", table)


def test_an_earlier_stage_is_read_when_it_is_named(tmp_path):
    table = lay_out(tmp_path)
    (image,) = analyze(tmp_path / "zephyr/zephyr_pre0.elf").images
    assert (image.status, used(image)["FLASH"]) == ("ok", table["FLASH"] + 64)


def test_a_build_that_is_only_configured_says_so(tmp_path):
    configure(tmp_path)
    with pytest.raises(InputError, match="has not been linked yet"):
        analyze(tmp_path)


def test_an_output_section_that_moves_between_the_stages_is_no_failure(tmp_path, monkeypatch):
    # Zephyr's output sections have no leading dot, and with LTO the first link's are elsewhere.
    monkeypatch.setattr(
        "tests.support.zephyr_layout.SCRIPT", SCRIPT.replace(".rodata :", "rodata :")
    )
    lay_out(tmp_path / "b")
    build = copied(tmp_path / "b", tmp_path / "copy")
    delete_elves(build)
    assert analyze(build).images[0].status == "ok"


def link_twice(folder, size, linker):
    """Both stages, with a linker whose map does not name the library's members as GNU ld's does."""
    configure(folder)
    source = f"const char table[{size}] = {{1}}; int main(int i) {{ return table[i]; }}"
    write_files(folder, {"main.c": source, "zephyr/linker.cmd": SCRIPT})
    gcc = (tool("arm-none-eabi-gcc"), *ARM, *PER_SYMBOL, *["-flto"] * (linker == "lto"))
    run(*gcc, "-c", "main.c", "-o", "main.c.obj", cwd=folder)
    run(tool("arm-none-eabi-gcc-ar"), "rcs", "libapp.a", "main.c.obj", cwd=folder)
    for stage, elf in (("zephyr_pre0", "zephyr_pre0"), ("zephyr_final", "zephyr")):
        options = ["-Tzephyr/linker.cmd", f"-Map=zephyr/{stage}.map", "-umain", "libapp.a"]
        command = [*gcc, "-nostdlib", *(f"-Wl,{word}" for word in options)]
        command = command if linker == "lto" else [lld(), *options]
        if run(*command, "-o", f"zephyr/{elf}.elf", cwd=folder, check=False).returncode:
            return
    shutil.copy(folder / "zephyr/zephyr_final.map", folder / "zephyr/zephyr.map")


@pytest.mark.parametrize("linker", ["lto", "lld"])
@pytest.mark.parametrize(("size", "status"), [(2000, "ok"), (TOO_LARGE, "overflow")])
def test_a_copy_without_elf_files_is_of_its_latest_link(tmp_path, linker, size, status):
    link_twice(tmp_path / "b", 1000, linker)
    link_twice(tmp_path / "b", size, linker)
    build = copied(tmp_path / "b", tmp_path / "copy")
    delete_elves(build)
    assert analyze(build).images[0].status == status


@pytest.mark.parametrize(("library_time", "status"), [(10, "ok"), (30, "failed")])
def test_ninjas_log_tells_of_a_link_that_wrote_no_map(tmp_path, library_time, status):
    lay_out(tmp_path / "b")
    times = {"zephyr/zephyr.elf": 20, "app/libapp.a": library_time, "extension.obj": 40}
    rows = "".join(f"0\t1\t{time}\t{output}\tabc\n" for output, time in times.items())
    write_files(tmp_path / "b", {".ninja_log": f"# ninja log v5\n{rows}"})
    build = copied(tmp_path / "b", tmp_path / "copy")
    delete_elves(build)
    assert analyze(build).images[0].status == status
