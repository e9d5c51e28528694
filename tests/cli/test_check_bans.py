"""A ban passes only if it names something that exists, and that is not in the image in any form."""

import shutil

import pytest

from tests.support.firmware import SCRIPT, build, readelf_symbols, write_files
from tests.support.needs import run, tool
from tests.support.repository import command
from tests.support.zephyr_layout import lay_out

MAIN = """
volatile int level;
static int scramble(int n) { return n * level + 12345; }
static int tidy(int n) { return n ^ level; }
int never_called(int n) { return tidy(n); }
int filter(int);
int main(int n) { return scramble(n) + filter(n); }
"""
CXX = """
extern volatile int level;
namespace dsp { inline int fir(int n) { return n * level; } int iir(int n) { return n; } }
extern "C" int filter(int n) { return dsp::fir(n); }
"""


def ban(folder, subject, name):
    (folder / "b.yaml").write_text(f"budgets: [{{symbol: '{name}', max: 0}}]")
    return command(folder, "check", subject, "--budget", "b.yaml", status=None)


@pytest.fixture(scope="module", params=["ld", "lld", "lto", "flash at 0"])
def firmware(request, tmp_path_factory):
    options = {
        "ld": {},
        "lld": {"use_lld": True},
        "lto": {"flags": ("-flto", "-fno-exceptions")},
        "flash at 0": {"script": SCRIPT.replace("0x08000000", "0")},
    }[request.param]
    options.setdefault("flags", ("-fno-exceptions",))
    return build(tmp_path_factory.mktemp("fw"), {"main.c": MAIN, "dsp.cpp": CXX}, **options)


@pytest.mark.parametrize("name", ["scramble", "dsp::fir", "scr*"])
def test_a_function_that_is_inlined_everywhere_breaks_its_ban(firmware, tmp_path, name):
    assert not [
        symbol
        for symbol in readelf_symbols(firmware.elf)
        if "scramble" in symbol or "fir" in symbol
    ]
    done = ban(tmp_path, firmware.elf, name)
    assert done.returncode == 1 and "is inlined in" in done.stdout


@pytest.mark.parametrize("name", ["malloc", "[t]idy", "[l]egacy_crc"])
def test_a_ban_that_is_kept_passes(firmware, tmp_path, name):
    assert ban(tmp_path, firmware.elf, name).returncode == 0


@pytest.mark.parametrize("firmware", ["ld", "flash at 0"], indirect=True)
@pytest.mark.parametrize("name", ["never_called", "dsp::iir", "__aeabi_dadd", "__aeabi_d*"])
def test_what_the_linker_left_out_can_be_banned(firmware, tmp_path, name):
    assert ban(tmp_path, firmware.elf, name).returncode == 0


@pytest.mark.parametrize(
    ("name", "words"),
    [
        (".*printf", "is a regular expression; write '*printf'"),
        ("^malloc$", "is a regular expression; write 'malloc'"),
        ("legacy_crc", "write '[l]egacy_crc'"),
        ("dsp::fft", "no symbol matches 'dsp::fft'"),
    ],
)
def test_a_ban_on_what_nothing_defines_is_an_error(firmware, tmp_path, name, words):
    done = ban(tmp_path, firmware.elf, name)
    assert done.returncode == 2 and words in done.stderr


def test_without_the_objects_or_debug_information_a_ban_is_not_checked(tmp_path):
    firmware = build(tmp_path / "fw", {"main.c": MAIN + "int filter(int n) { return n; }"})
    (tmp_path / "alone").mkdir()
    for file in (firmware.elf, firmware.map):
        shutil.copy(file, tmp_path / "alone")
    run(tool("arm-none-eabi-strip"), "--strip-debug", firmware.elf)

    for elf, name, words in (
        (tmp_path / "alone" / "fw.elf", "legacy_crc", "only the link's objects show"),
        (firmware.elf, "[s]cramble", "build with -g"),
    ):
        done = ban(tmp_path, elf, name)
        assert done.returncode == 2 and words in done.stderr


@pytest.mark.parametrize(
    ("board", "status"),
    [
        ("other_dk", 0),
        ("other*", 0),
        ("othr_dk", 2),
        ("elsewhere", 0),
        ("[o]thr_dk", 0),
        ("other_dk/chip/cpu", 0),
        ("other_dk/chop", 2),
    ],
)
def test_a_rule_for_a_board_that_is_mistyped_is_an_error(tmp_path, board, status):
    boards = {
        f"os/boards/us/{n}/board.yml": f"board:\n  name: {n}\n  socs: [{{name: chip}}]\n"
        for n in ("ours", "other_dk")
    }
    rule = f"budgets: [{{board: '{board}', region: FLASH, max: 1}}]"
    write_files(tmp_path, {**boards, "memreport.yaml": rule})
    lay_out(tmp_path / "build", cache={"ZEPHYR_BASE": (tmp_path / "os").as_posix()})

    command(tmp_path, "check", "build", "--allow-missing", status=status)
