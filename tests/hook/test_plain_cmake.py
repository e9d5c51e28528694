"""`memreport_add()` with real CMake, on the bare-metal sample."""

import os
import re
import shutil
import sys
import venv

import pytest

from tests.support.firmware import Project, linker_table, write_files
from tests.support.needs import PROJECT, memreport, run, tool
from west_memreport import analyze

GENERATORS = ["Ninja", "Unix Makefiles"]


def figures(image):
    return {region["name"]: region["used"] for region in image["regions"]}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "with space")


@pytest.mark.parametrize("generator", [*GENERATORS, "Ninja Multi-Config"])
def test_a_build_writes_both_reports_and_a_second_does_nothing(tmp_path, generator):
    project = Project(tmp_path / "with space", generator)

    done = project.build()

    (image,) = project.report["images"]
    assert (figures(image), project.report["warnings"]) == (linker_table(done.output), [])
    sources = {item["name"]: item["source"] for item in image["items"]}
    assert (sources["main"], sources["taps"]) == ("app/src/main.c", "app/src/filter.c")
    assert sources["__udivmoddi4"] == "toolchain/libgcc.a/_udivmoddi4.o"
    assert str(tmp_path) not in (project.build_dir / "memreport.json").read_text()
    written = (project.build_dir / "memreport.html").stat().st_mtime_ns
    assert not re.search("Linking|Checking", project.build().output)
    assert (project.build_dir / "memreport.html").stat().st_mtime_ns == written


def test_the_firmware_is_the_same_without_the_hook(project):
    project.build()
    elf = project.build_dir / "logger.elf"
    with_hook = elf.read_bytes()
    shutil.rmtree(project.build_dir)

    project.configure("-DMEMREPORT=OFF")
    project.build()

    assert elf.read_bytes() == with_hook
    assert not (project.build_dir / "memreport.json").exists()


@pytest.mark.parametrize("generator", GENERATORS)
def test_an_overflow_is_explained_and_the_last_good_build_kept(tmp_path, generator):
    project = Project(tmp_path, generator)
    project.build()
    project.edit("src/main.c", "LOG_LENGTH 1024", "LOG_LENGTH 4096")

    done = project.build(check=False)

    (amount,) = re.findall(r"region `RAM' overflowed by (\d+) bytes", done.output)
    (image,) = project.report["images"]
    assert done.returncode != 0
    assert (image["status"], image["regions"][1]["overflowed_by"]) == ("overflow", int(amount))
    assert f"RAM is over by {int(amount):,} B" in done.output
    assert "Largest in RAM: sample_log 8,192 B" in done.output
    assert "Largest files in RAM: app/src/main.c" in done.output
    assert re.search(
        r"last good build: RAM \+6,144 B\n.*\n +RAM +\+6,144 B +sample_log", done.output
    )
    assert done.output.count("Memory region") == 1
    assert memreport("report", project.build_dir).returncode == 0

    project.edit("src/main.c", "LOG_LENGTH 4096", "LOG_LENGTH 2048")
    assert "previous different build: RAM +2,048 B" in project.build().output
    (project.build_dir / "logger.elf").unlink()
    assert "No change since the last good build" in project.build().output
    assert project.report["changes"]["images"][0]["regions"][1]["delta"] == 2048


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [("src/main.c", "filter_step(ADC", "missing(ADC"), ("link.ld", "SECTIONS", "SECTION S")],
)
def test_another_link_error_says_failed(project, file, old, new):
    project.build()
    project.edit(file, old, new)

    assert project.build(check=False).returncode != 0

    (image,) = project.report["images"]
    assert (image["status"], image["elf_sha256"]) == ("failed", None)
    assert bool(image["items"]) == (file != "link.ld")
    assert analyze(project.build_dir).images[0].status == "failed"


def test_an_existing_launcher_and_map_are_kept(project, tmp_path):
    launcher = tmp_path / "launcher.py"
    launcher.write_text(
        "import subprocess, sys; print('launched'); sys.exit(subprocess.call(sys.argv[1:]))"
    )
    project.edit(
        "CMakeLists.txt",
        "memreport_add(logger)",
        "memreport_add(logger)\ntarget_link_options(logger PRIVATE -Wl,-Map=own.map)",
    )
    project.configure(f"-DCMAKE_C_LINKER_LAUNCHER={sys.executable};{launcher}")

    done = project.build()

    assert "launched" in done.output
    assert [path.name for path in project.build_dir.glob("*.map")] == ["own.map"]
    assert figures(project.report["images"][0]) == linker_table(done.output)


@pytest.mark.parametrize("generator", GENERATORS)
def test_a_budget_that_appears_breaks_each_build_until_it_is_mended(tmp_path, generator):
    project = Project(tmp_path, generator)
    project.build()
    budget = project.source / "memreport.yaml"

    for text, words in (
        ("RAM, max: 1K", "B over"),
        ("RAM, max: 1K", "B over"),
        ("RMA, max: 1K", "did you mean 'RAM'"),
    ):
        if not budget.exists() or text not in budget.read_text():
            budget.write_text(f"budgets:\n- {{region: {text}}}\n")
        done = project.build(check=False)
        assert done.returncode != 0
        assert words in done.output
        assert "Linking" not in done.output

    budget.write_text("budgets:\n- {region: RAM, max: 4K}\n")
    project.build()
    assert [result["outcome"] for result in project.report["budgets"]] == ["passed"]
    budget.unlink()
    project.build()
    assert project.report["budgets"] == []


def test_a_growth_budget_uses_the_named_baseline_and_can_only_warn(project):
    project.build()
    shutil.copy(project.build_dir / "memreport.json", project.source / "base.json")
    write_files(project.source, {"size.yaml": "budgets:\n- {region: RAM, max_growth: 100}\n"})
    project.edit(
        "CMakeLists.txt",
        "add(logger)",
        "add(logger BUDGET size.yaml BASELINE base.json BUDGET_WARN_ONLY)",
    )
    project.edit("src/main.c", "LOG_LENGTH 1024", "LOG_LENGTH 2048")

    assert "warning: budget RAM max_growth 100 (line 2): grew by 2,048 B" in project.build().output


def test_several_targets_and_same_named_members_stay_apart(project):
    write_files(
        project.source,
        {
            "a/util.c": "static volatile char pool[8]; int one(void) { return pool[1]; }"
            "static volatile int twin; int unused(void) { return twin; }",
            "b/util.c": "static volatile char pool[24]; static volatile int twin;"
            "int two(void) { return pool[2] + twin; }",
            "tool/main.c": "int one(void), two(void); int main(void) { return one() + two(); }",
            "tool/CMakeLists.txt": """
                add_library(both STATIC ../a/util.c ../b/util.c)
                set_target_properties(both PROPERTIES OUTPUT_NAME renamed)
                add_executable(tool main.c ../src/startup.c)
                target_link_libraries(tool both)
                target_link_options(tool PRIVATE -nostdlib -T${PROJECT_SOURCE_DIR}/link.ld)
            """,
        },
    )
    project.edit(
        "CMakeLists.txt",
        "memreport_add(logger)",
        "memreport_add(logger)\nadd_subdirectory(tool)\nmemreport_add(tool)",
    )
    assert "warning" not in project.build().output
    moved = project.build_dir.with_name("moved")
    report = project.report
    project.build_dir.rename(moved)

    assert [image["name"] for image in report["images"]] == ["logger", "tool"]
    pools = {
        i.size: i.source for i in analyze(moved).images[1].items if i.symbol in ("pool", "twin")
    }
    assert pools == {8: "app/a/util.c", 24: "app/b/util.c", 4: "app/b/util.c"}
    assert (moved / "logger.memreport.html").is_file()
    assert (moved / "tool" / "memreport.html").is_file()


def test_an_object_that_wraps_a_generated_table_is_its_own_source(project):
    (project.source / "table.bin").write_bytes(b"\1" * 300)
    wrap = f"""
        add_custom_command(OUTPUT table.o COMMAND "{tool("arm-none-eabi-objcopy")}" -I binary
          -O elf32-littlearm table.bin ${{CMAKE_BINARY_DIR}}/table.o WORKING_DIRECTORY ${{CMAKE_SOURCE_DIR}})
        add_custom_target(table DEPENDS table.o)
        add_dependencies(logger table)
        target_link_libraries(logger PRIVATE ${{CMAKE_BINARY_DIR}}/table.o)
        target_link_options(logger PRIVATE -u_binary_table_bin_start)
        memreport_add(logger)"""
    project.edit("CMakeLists.txt", "memreport_add(logger)", wrap)

    project.build()

    items = project.report["images"][0]["items"]
    assert {(i["source"], i["size"]) for i in items if i["object"] == "table.o"} == {
        ("build/table.o", 300)
    }


def test_a_target_that_was_not_built_is_named(project):
    more = "add_executable(spare src/main.c)\nmemreport_add(spare)\nmemreport_add(logger)"
    project.edit("CMakeLists.txt", "memreport_add(logger)", more)

    project.build("--target", "logger")

    assert [(w["code"], w["image"]) for w in project.report["warnings"]] == [("not-built", "spare")]
    assert [(w.code, w.image) for w in analyze(project.build_dir).warnings] == [
        ("not-built", "spare")
    ]


def test_without_any_package_both_reports_are_written(project, tmp_path):
    venv.create(tmp_path / "bare", symlinks=os.name != "nt")
    python = next((tmp_path / "bare").glob("*/python"))
    project.configure(f"-DPython3_EXECUTABLE={python}")

    done = project.build()

    assert figures(project.report["images"][0]) == linker_table(done.output)
    assert "The firmware fits" in (project.build_dir / "memreport.html").read_text("utf-8")
    assert "warning" not in done.output


def test_without_pyyaml_a_budget_fails_the_build(project, tmp_path):
    venv.create(tmp_path / "bare", symlinks=os.name != "nt")
    project.configure(f"-DPython3_EXECUTABLE={next((tmp_path / 'bare').glob('*/python'))}")
    (project.source / "memreport.yaml").write_text("budgets: [{region: RAM, max: 1}]")

    done = project.build(check=False)

    assert done.returncode != 0 and "pip install PyYAML" in done.output
    assert [result["outcome"] for result in project.report["budgets"]] == ["not_checked"]


@pytest.mark.parametrize("generator", GENERATORS)
def test_deleting_the_state_folder_does_not_break_the_build(tmp_path, generator):
    project = Project(tmp_path, generator)
    project.build()
    shutil.rmtree(project.build_dir / ".memreport")
    project.edit("src/main.c", "LOG_LENGTH 1024", "LOG_LENGTH 2048")

    done = project.build()

    assert figures(project.report["images"][0]) == linker_table(done.output)


@pytest.mark.parametrize("fault", ["crash", "unwritable"])
def test_a_fault_of_the_hook_is_one_warning_and_leaves_no_stale_report(project, tmp_path, fault):
    copy = tmp_path / "checkout"
    for name in ("cmake", "west_memreport"):
        shutil.copytree(PROJECT / name, copy / name)
    project.configure(hook=copy / "cmake" / "memreport.cmake")
    project.build()
    if fault == "crash":
        (copy / "west_memreport" / "ledger" / "tiling.py").write_text("raise KeyError('broken')")
    else:
        (project.build_dir / "memreport.json").unlink()
        (project.build_dir / "memreport.json").mkdir()
    project.edit("src/main.c", "900", "901")

    done = project.build()

    assert len(re.findall("memreport: warning", done.output)) == 1
    assert "Traceback" not in done.output
    assert not (project.build_dir / "memreport.html").exists()


def test_the_sample_builds_as_it_is(tmp_path):
    tool("arm-none-eabi-gcc")
    run(tool("cmake"), "-S", PROJECT / "samples" / "bare_metal", "-B", tmp_path, "-GNinja")
    output = run(tool("cmake"), "--build", tmp_path).stdout
    assert "Budgets: 2 passed" in output
