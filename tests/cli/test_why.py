"""`memreport why` on firmware of our own."""

import json

import pytest

from tests.support.firmware import build, readelf_symbols
from tests.support.needs import memreport

SOURCES = {
    "main.c": """
        void report(void), slow_path(void), tick(void);
        int main(void) { slow_path(); report(); tick(); return 0; }
    """,
    "report.c": """
        int format_float(int);
        volatile int sink;
        static void helper(void) { sink = 1; }
        void report(void) { helper(); sink = format_float(sink); }
        void detour(void) { sink = format_float(2); }
        void slow_path(void) { detour(); sink = 3; }
        void left_out(void) { sink = 4; }
    """,
    "lib/format.c": """
        extern volatile int sink;
        const int powers[64] = {1, 10};
        static void helper(void) { sink = 5; }
        int format_float(int n) { return powers[n]; }
        void tick(void) { helper(); sink = 6; }
    """,
}
FLAGS = ("-fno-inline", "-falign-functions=4")


@pytest.fixture(scope="module")
def firmware(tmp_path_factory):
    return build(tmp_path_factory.mktemp("why"), SOURCES, flags=FLAGS)


def ask(path, name):
    return json.loads(memreport("why", path, name, "--format", "json").stdout)


def names(steps):
    return [step["name"] for step in steps]


def test_it_gives_the_shortest_chain_the_other_referrers_and_what_is_retained(firmware):
    (answer,) = ask(firmware.elf, "format_float")["answers"]
    sizes = {name: size for name, (_, size) in readelf_symbols(firmware.elf).items()}
    assert (answer["root"], answer["reaches_root"]) == ("entry point", True)
    assert names(answer["chain"]) == ["main", "report", "format_float"]
    assert answer["chain"][1]["source"].endswith("/report.c")
    assert names(answer["other_referrers"]) == ["detour"]
    assert answer["retained"]["FLASH"] == pytest.approx(sizes["format_float"] + 256, abs=3)
    text = memreport("why", firmware.elf, "format_float").stdout
    assert text.index("main") < text.index("-> report") < text.index("-> format_float")
    assert "detour" in text


def test_each_static_symbol_of_a_name_gets_its_own_answer(firmware):
    chains = sorted(names(answer["chain"]) for answer in ask(firmware.elf, "helper")["answers"])
    assert chains == [["main", "report", "helper"], ["main", "tick", "helper"]]


@pytest.mark.parametrize(
    "name", ["format.c", "lib/format.c", "lib\\format.c", "lib/", "format.c.o"]
)
def test_a_file_is_named_by_the_end_of_its_path(firmware, name):
    (answer,) = ask(firmware.elf, name)["answers"]
    assert (answer["subject"], names(answer["chain"])) == ("file", ["main", "tick"])
    assert names(answer["other_referrers"]) == ["detour", "report"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("format_flaot", "did you mean format_float"),
        ("FLOAT", "did you mean format_float"),
        ("left_out", "the linker dropped it"),
        ("(*[", "is not in the image"),
        (" ", "NAME is empty"),
    ],
)
def test_a_name_that_is_not_there_gets_a_reason_or_a_suggestion(firmware, name, message):
    done = memreport("why", firmware.elf, name, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.parametrize("content", [None, b"", b"\x7fELF\x01\x01 cut off"])
def test_a_missing_or_damaged_object_file_is_named_and_cuts_the_chain_short(tmp_path, content):
    firmware = build(tmp_path, SOURCES, flags=FLAGS)
    (tmp_path / "report.c.o").unlink()
    if content is not None:
        (tmp_path / "report.c.o").write_bytes(content)
    result = ask(firmware.elf, "powers")
    (answer,), (warning,) = result["answers"], result["warnings"]
    assert (warning["code"], "report.c.o" in warning["message"]) == ("missing-objects", True)
    assert names(answer["chain"]) == ["format_float", "powers"]
    assert (answer["reaches_root"], answer["retained"]) == (False, None)


def test_under_lto_it_says_that_the_answer_is_limited(tmp_path):
    result = ask(build(tmp_path, SOURCES, flags=(*FLAGS, "-flto")).elf, "report")
    assert "lto-references" in [warning["code"] for warning in result["warnings"]]
    assert [(a["reaches_root"], a["retained"]) for a in result["answers"]] == [(False, None)]


def test_a_link_that_overflowed_can_be_asked_too(tmp_path):
    huge = SOURCES["lib/format.c"].replace("[64]", "[64 * 1024]")
    firmware = build(tmp_path, SOURCES | {"lib/format.c": huge}, flags=FLAGS, check=False)
    (answer,) = ask(firmware.map, "powers")["answers"]
    assert names(answer["chain"]) == ["main", "report", "format_float", "powers"]


def test_without_a_map_it_says_what_it_needs(firmware, tmp_path):
    (tmp_path / "alone.elf").write_bytes(firmware.elf.read_bytes())
    done = memreport("why", tmp_path / "alone.elf", "main", check=False)
    assert (done.returncode, "alone.elf: has no linker map" in done.stderr) == (2, True)
