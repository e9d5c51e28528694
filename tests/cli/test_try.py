"""`memreport try`, up to where it would build. Real builds are in tests/analysis/options."""

import pytest

from tests.support.firmware import write_files
from tests.support.needs import memreport
from west_memreport.running.scratch.folders import FRAGMENT, Original, Scratch

CONFIG = 'CONFIG_LOG=y\n# CONFIG_SHELL is not set\nCONFIG_SIZE=0x10\nCONFIG_NAME="a"\n'


@pytest.fixture
def build_dir(tmp_path):
    cache = f"""\
APPLICATION_SOURCE_DIR:PATH={tmp_path}/app
APPLICATION_BINARY_DIR:PATH={tmp_path}/build
ZEPHYR_BASE:PATH={tmp_path}/os
CACHED_BOARD:STRING=board/soc
CACHED_SHIELD:STRING=display
CACHED_SNIPPET:STRING=
//No help, variable specified on the command line.
MY_FLAG:BOOL=ON
EXTRA_CONF_FILE:UNINITIALIZED=a b.conf;c.conf
CLI_CONFIG_LTO:INTERNAL=y
"""
    files = {"CMakeCache.txt": cache, "zephyr/.config": CONFIG, "mine.conf": "CONFIG_A=y\n"}
    write_files(tmp_path / "build", files)
    write_files(tmp_path, {"app/prj.conf": "", "os/Kconfig": ""})
    return tmp_path / "build"


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("CONFIG_LOG", "is not of the form CONFIG_NAME=VALUE"),
        ("CONFIG_LOG=n\nCONFIG_SHELL=y", "is not of the form"),
        ("CONFIG_SHELL=1", "takes y or n"),
        ("CONFIG_SIZE=2k", "takes a number"),
        ("mcuboot_CONFIG_LOG=n", "has no image 'mcuboot'"),
    ],
)
def test_a_bad_assignment_is_refused_before_any_build(build_dir, word, message):
    done = memreport("try", word, "-d", build_dir, check=False)
    assert (done.returncode, message in done.stderr) == (2, True)


def test_a_scratch_directory_with_the_user_s_files_in_it_is_refused(build_dir, tmp_path):
    write_files(tmp_path, {"notes/keep.conf": "mine"})
    for scratch, message in [
        (tmp_path / "notes", "is not empty"),
        (tmp_path / "notes" / "keep.conf", "keep.conf"),
        (build_dir / "inner", "overlaps the build directory"),
        (tmp_path, "overlaps the build directory"),
        (tmp_path / "app" / "scratch", "overlaps the sources"),
        (tmp_path / "os" / "scratch", "overlaps the sources"),
    ]:
        done = memreport("try", build_dir, "LOG=n", "--scratch", scratch, check=False)
        assert (done.returncode, message in done.stderr) == (2, True)
    assert (tmp_path / "notes" / "keep.conf").read_text() == "mine"
    assert not (build_dir / "inner").exists()


def test_a_folder_that_is_no_build_is_refused(tmp_path):
    done = memreport("try", "CONFIG_LOG=n", "-d", tmp_path, check=False)
    assert (done.returncode, "is not a Zephyr build directory" in done.stderr) == (2, True)


def test_the_user_s_settings_are_passed_on_and_the_build_s_own_paths_are_not(build_dir, tmp_path):
    arguments = Original(build_dir).west_arguments()
    assert arguments[:2] == ["--board", "board/soc"]
    assert set(arguments[arguments.index("--") + 1 :]) == {
        f"-DZEPHYR_BASE={tmp_path}/os",
        "-DSHIELD=display",
        "-DMY_FLAG=ON",
        "-DEXTRA_CONF_FILE=a b.conf;c.conf",
        "-DCONFIG_LTO=y",
    }


def test_values_go_into_a_fragment_with_text_quoted_and_replace_the_last_try_s(build_dir, tmp_path):
    original = Original(build_dir)
    Scratch(tmp_path / "s", original).assign([original.assignment("SHELL=y")])
    words = ("LOG=n", 'CONFIG_NAME=say "hi" $(x)', "CONFIG_SIZE=0x20")
    Scratch(tmp_path / "s", original).assign(map(original.assignment, words))
    assert (tmp_path / "s" / FRAGMENT).read_text().splitlines() == [
        "CONFIG_LOG=n",
        r'CONFIG_NAME="say \"hi\" $(x)"',
        "CONFIG_SIZE=0x20",
    ]
    assert (tmp_path / "s" / "mine.conf").read_text() == "CONFIG_A=y\n"
