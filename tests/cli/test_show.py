"""`memreport show`, as a user runs it."""

import json
import os
import re

import jsonschema
import pytest

from tests.support.configurable import Product
from tests.support.data_logger import SOURCE, build_logger, line_of
from tests.support.firmware import Project, readelf_symbols
from tests.support.needs import PROJECT, memreport, run, tool
from tests.support.toolchains import LAYOUT, TOO_SMALL, build_with


@pytest.fixture(scope="module")
def logger(tmp_path_factory):
    return build_logger(tmp_path_factory.mktemp("logger"), SOURCE, "-fstack-usage")


def shown(*arguments):
    result = json.loads(memreport("show", *arguments, "--format", "json").stdout)
    schema = json.loads((PROJECT / "west_memreport/schema/show.schema.json").read_text())
    jsonschema.validate(result, schema)
    return result


def test_a_type_has_its_holders_its_padding_and_its_smallest_order(logger):
    (record,) = shown(logger.elf, "struct record")["matches"]

    assert (record["size"], record["padding"], record["repacked_size"]) == (40, 16, 24)
    assert [(h["name"], h["kind"], h["count"], h["padding"]) for h in record["holders"]] == [
        ("history[]", "array", 200, 3200),
        ("records[]", "queue", 64, 1024),
        ("spare_records[]", "slab", 32, 512),
    ]
    text = memreport("show", "-d", logger.folder, "struct", "record").stdout
    assert "4,736 B of padding" in text and "changes any stored or sent layout" in text


def test_a_functions_parts_add_up_and_its_frame_is_the_compilers(logger):
    (take,) = shown(logger.elf, "take")["matches"]
    frame = re.search(r":take\S*\t(\d+)", (logger.folder / "main.c.su").read_text())[1]

    assert take["size"] == readelf_symbols(logger.elf)[take["name"]][1]
    assert take["size"] == sum(line["size"] for line in take["lines"])
    assert take["frame"] == int(frame) and take["code"] == []
    calls = {line["source"]: line["call"] for line in take["lines"] if line["call"]}
    assert calls == {line_of("__ASSERT"): "assert", line_of("LOG_INF"): "log"}


def test_logging_is_what_goes_when_the_calls_do(tmp_path):
    calls = "".join(
        f'port = {n}; LOG_INF("message {n}: %d %d",\n port,\n port * {n + 3});\n' for n in range(8)
    )
    main = f'#include "log.h"\nvolatile int port; int main(void) {{\n{calls} emit("", 0, 0); return 0; }}'
    emit = "__attribute__((noipa)) static void emit(const char *f, int a, int b) {}\n#define LOG_INF(...) "
    loud, quiet = (
        build_with("gcc", tmp_path / name, {"main.c": main, "log.h": emit + body})
        for name, body in (("loud", "emit(__VA_ARGS__)"), ("quiet", ""))
    )
    saved = readelf_symbols(loud.elf)["main"][1] - readelf_symbols(quiet.elf)["main"][1]
    assert shown(loud.elf, "main")["matches"][0]["logging"] == pytest.approx(saved, rel=0.1)

    (loud.folder / "main.c").unlink()
    assert shown(loud.elf, "main")["matches"][0]["logging"] is None


def test_the_code_has_objdumps_instructions_between_the_source_lines(logger):
    code = shown(logger.elf, "altitude", "--code")["matches"][0]["code"]
    listing = run(tool("arm-none-eabi-objdump"), "--disassemble=altitude", logger.elf).stdout
    rows = re.findall(r"^ +(\w+):\t[\w ]+\t(\S+)", listing, re.M)
    start = int(rows[0][0], 16)

    assert [line["offset"] for line in code] == [int(at, 16) - start for at, _ in rows]
    assert "bl pow" in [line["text"] for line in code]
    assert (
        "double ratio = pressure / 101325.0;"
        in memreport("show", logger.elf, "altitude", "--code").stdout
    )


def test_a_templates_name_gives_every_instance_and_their_sum(tmp_path):
    source = """volatile int port;
namespace dsp { template <typename T> __attribute__((noipa)) T scale(T n) { return n * port + 3; } }
int main() { return dsp::scale<int>(port) + dsp::scale<char>(port) + dsp::scale<long long>(port); }"""
    firmware = build_with("gcc", tmp_path, {"main.cpp": source})
    sizes = [size for name, (_, size) in readelf_symbols(firmware.elf).items() if "scale" in name]

    for name in ("scale", "dsp::scale"):
        result = shown(firmware.elf, name)
        assert (len(result["matches"]), result["code_size"]) == (3, sum(sizes))
    assert len(shown(firmware.elf, "scale<char>")["matches"]) == 1


def test_why_points_to_show_for_an_inlined_function(logger):
    assert "inlined into take" in memreport("why", logger.elf, "smooth", check=False).stderr


@pytest.mark.parametrize("script", [{}, {"script": TOO_SMALL}], ids=["linked", "failed"])
def test_against_names_the_members_and_the_line_that_grew(logger, tmp_path, script):
    edited = "\n\n" + SOURCE.replace("bins[3000]", "bins[3100]; char label[12]")
    edited = edited.replace("\trecord->time =", "\tsensor = sensor * 77 + 5;\n\trecord->time =")
    new = build_logger(tmp_path, edited, **script)

    def against(name):
        return shown(new.map, name, "--against", logger.elf)["matches"][0]["against"]

    members = against("struct spectrum")
    assert {c["name"]: c["delta"] for c in members["changes"]} == {
        "bins (3,000 to 3,100 elements)": 200,
        "label": 12,
    }
    take = against("take")
    lines = [change for change in take["changes"] if change["kind"] == "line"]
    number = edited[: edited.index("sensor * 77")].count("\n") + 1
    assert (lines[0]["name"], lines[0]["old_size"]) == (f"app/main.c:{number}", None)
    assert sum(change["delta"] for change in lines) == take["delta"] > 0
    assert any(line.startswith("+") and "#0x4d" in line for line in take["code"])


@pytest.mark.parametrize("toolchain", ["gcc", "clang", "riscv"])
def test_code_that_only_moved_has_no_difference(tmp_path, toolchain):
    source = """char before[%d] = {1}; int table[9] = {1}; volatile int port; const char *volatile text;
__attribute__((noinline)) int work(int n) { return port * n; }
int main(void) { text = "hello"; while (port) port = work(table[port]) + before[port]; return 0; }"""
    moved = LAYOUT.replace("0x08000000", "0x08011200")
    old = build_with(toolchain, tmp_path / "old", {"main.c": source % 40})
    new = build_with(toolchain, tmp_path / "new", {"main.c": source % 5000}, script=moved)
    against = shown(new.elf, "main", "--against", old.elf)["matches"][0]["against"]
    assert (against["code"], against["changes"]) == ([], [])


def test_options_size_an_array_and_a_member(tmp_path):
    main = """#define SLOTS (CONFIG_COUNT * 2)
struct entry { int id;
  char name[CONFIG_LENGTH + 1]; char fixed[3];
};
struct entry entries[SLOTS];
volatile int i; int main(void) { return entries[i].id; }"""
    kconfig = 'config COUNT\n\tint "c"\n\tdefault 4\nconfig LENGTH\n\tint "l"\n\tdefault 9\n'
    product = Product(tmp_path, {}, main=main, kconfig=kconfig)
    assert product.build()[1] == 0
    (entries,) = shown(product.build_dir, "entries")["matches"]

    assert (entries["count"], entries["options"]) == (8, ["CONFIG_COUNT"])
    assert [member["options"] for member in entries["members"]] == [[], ["CONFIG_LENGTH"], []]


def test_a_missing_name_gets_near_ones(logger):
    for mistyped, meant in (
        ("spectrun", "spectrum"),
        ("smoth", "smooth"),
        ("struct recrod", "record"),
    ):
        done = memreport("show", logger.elf, mistyped, check=False)
        assert done.returncode == 2 and f"did you mean {meant}" in done.stderr


def test_without_debug_information_it_says_so(tmp_path):
    firmware = build_logger(tmp_path, SOURCE, "-g0")
    run(tool("arm-none-eabi-strip"), "--strip-debug", firmware.elf)
    done = memreport("show", firmware.elf, "history")

    assert "8,000 B" in done.stdout and "no debug information" in done.stderr
    assert (
        "without debug information" in memreport("show", firmware.elf, "smooth", check=False).stderr
    )


def test_damaged_debug_information_gives_no_traceback(logger, tmp_path):
    data = logger.elf.read_bytes()
    sections = run(tool("readelf"), "-SW", logger.elf).stdout
    for name in ("info", "abbrev", "line", "frame"):
        start = int(re.search(rf"\.debug_{name} +\w+ +\w+ (\w+)", sections)[1], 16) + 60
        (tmp_path / "bad.elf").write_bytes(
            data[:start] + bytes(range(7, 200)) + data[start + 193 :]
        )
        for symbol in ("take", "history"):
            assert memreport("show", tmp_path / "bad.elf", symbol, check=False).returncode in (0, 2)


def test_a_source_that_changed_since_the_build_is_named(tmp_path):
    firmware = build_logger(tmp_path)
    later = firmware.elf.stat().st_mtime + 5
    os.utime(tmp_path / "main.c", (later, later))
    assert (
        "app/main.c has changed since the build" in memreport("show", firmware.elf, "take").stderr
    )


def test_a_report_has_details_and_code_only_if_asked(logger):
    def page(*flags):
        return memreport("report", logger.elf, "--format", "html", *flags).stdout

    assert "app/main.c:10" not in page()
    details = page("--details")
    assert "app/main.c:10" in details and "101325" not in details and "bl pow" not in details
    assert all(text in page("--code") for text in ("101325", "bl pow"))


def test_an_overflow_outside_zephyr_shows_the_advice_and_the_details(tmp_path):
    project = Project(tmp_path)
    state = "struct { int first; char rest[15000]; } a = {1}, *volatile b = &a;\nconst char c[1 << 20] = {1};\n"
    project.edit(
        "src/main.c", "int main(void)\n{", state + "int main(void)\n{ b->first = c[b->first];"
    )
    project.configure("-DMEMREPORT_DETAILS=ON", "-DCMAKE_C_FLAGS=-g -mcpu=cortex-m4 -mthumb")
    output = project.build(check=False).output

    assert re.search(r"~14,9\d\d +app/src/main.c:\d+: set a in code", output)
    assert "shrink" not in output
    assert any(
        match["name"] == "a" and match["members"]
        for match in project.report["images"][0]["details"]
    )
