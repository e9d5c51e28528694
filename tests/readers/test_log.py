import io
import json
import random
import tracemalloc
from itertools import chain, cycle, islice

import pytest

from tests.support.needs import shared_files
from west_memreport import analyze, parse_memory_usage
from west_memreport.readers.log import parse_stream

TABLE = """\
Memory region         Used Size  Region Size  %age Used
           FLASH:       27224 B         1 MB      2.60%
             RAM:         16 KB       448 KB      3.57%
        IDT_LIST:          0 GB        32 KB      0.00%
"""
FIGURES = {"FLASH": (27224, 1 << 20), "RAM": (16384, 458752), "IDT_LIST": (0, 32768)}


def figures(images):
    return [{r.name: (r.used, r.size) for r in image.regions} for image in images]


@pytest.mark.parametrize("log", shared_files("logs/*.log"))
def test_real_logs_give_their_recorded_values_and_no_prefix_raises(log):
    expected = json.loads(log.with_name("expected.json").read_text())[log.name]

    images = analyze(log).images

    tables = [
        {r.name: {"used": r.used, "size": r.size} for r in i.regions if r.used is not None}
        for i in images
    ]
    assert [table for table in tables if table] == expected["tables"]
    over = {r.name: r.overflowed_by for image in images for r in image.regions}
    assert {name: over[name] for name in expected["overflowed_by"]} == expected["overflowed_by"]
    data = log.read_bytes()
    for end in range(len(data)):
        assert len(parse_memory_usage(data[:end].splitlines())) <= len(images) + 1


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_any_encoding_and_line_ending_reads_the_same(ending, encoding):
    data = ("é building\n" + TABLE).replace("\n", ending).encode(encoding)

    assert figures(parse_memory_usage(io.BytesIO(data))) == [FIGURES]
    assert figures(parse_stream(data[n : n + 1] for n in range(len(data)))) == [FIGURES]


def test_utf16_opened_as_narrow_text_still_reads():
    assert figures(parse_memory_usage(io.StringIO(TABLE.encode("utf-16").decode("latin-1")))) == [
        FIGURES
    ]


@pytest.mark.parametrize(
    "form",
    [
        "[build] {}",
        "2026-01-02T03:04:05.678Z {}",
        "\x1b[1;32m{}\x1b[0m\x1b[K",
        "job: step:  {}  ",
        "> {}",
    ],
)
def test_prefixes_and_colours_are_passed_over(form):
    assert figures(parse_memory_usage(map(form.format, TABLE.splitlines()))) == [FIGURES]


def test_other_output_within_a_table_does_not_split_it():
    lines = TABLE.splitlines()
    lines[2:2] = ["[4/9] Building C object a.obj", "note: 12 KB were cached", "", "ld: warning"]
    assert figures(parse_memory_usage(lines)) == [FIGURES]


def test_a_cut_off_row_has_an_unknown_size_not_zero():
    (image,) = parse_memory_usage(TABLE[: TABLE.index("448") + 2])
    assert (image.regions[-1].used, image.regions[-1].size, image.regions[-1].free) == (
        16384,
        None,
        None,
    )


def test_prose_with_sizes_is_no_table():
    assert parse_memory_usage(["Downloaded: 12 MB in 3 s", "cache: 5 GB", "a: 1 B 2 B apart"]) == []


def test_lld_repeats_an_aliased_region_within_one_table():
    assert figures(parse_memory_usage(TABLE + TABLE.splitlines()[1])) == [FIGURES]


def test_tables_are_tied_to_their_images():
    log = "".join(
        f"{lead}\n{TABLE}"
        for lead in (
            "[1/9] Performing build step for 'mcuboot'\n[5/5] Linking C executable zephyr/zephyr.elf",
            "[2/9] Performing build step for 'blinky'\n[5/9] Linking C executable bin/tfm_s.axf",
            "[7/7] Linking CXX executable zephyr\\renamed.elf",
        )
    )
    images = parse_memory_usage(log + "Generating files from b/zephyr/renamed.elf for board: x1\n")
    assert [(i.name, i.role, i.board) for i in images] == [
        ("mcuboot", "bootloader", None),
        ("tfm_s", "secure", None),
        ("blinky", "app", "x1"),
    ]


@pytest.mark.parametrize(
    ("line", "status", "over"),
    [
        ("ld: region `RAM' overflowed by 1 byte", "overflow", {"RAM": 1}),
        ("ld: region \u2018RAM\u2019 overflowed by 72 bytes", "overflow", {"RAM": 72}),
        (
            "ld.lld: error: section '.a' will not fit in region 'R': overflowed by 9 bytes",
            "overflow",
            {"R": 9},
        ),
        ("ld: a.elf section `bss' will not fit in region `RAM'", "overflow", {"RAM": None}),
        ("a.c:3: undefined reference to `f'", "failed", {}),
    ],
)
def test_an_error_without_a_table_gives_an_image(line, status, over):
    (image,) = parse_memory_usage([line])
    assert (image.status, {r.name: r.overflowed_by for r in image.regions}) == (status, over)
    assert all(region.used is None for region in image.regions)


@pytest.mark.parametrize(
    "junk", [None, 5, [None, 3, b"\xff\xfe\x00"], ["A: " + "9" * 9000 + " B 1 B"], ["x" * 10**6]]
)
def test_nothing_makes_it_raise(junk):
    assert parse_memory_usage(junk) == []


def test_damaged_tables_never_give_a_negative_figure():
    rng = random.Random(1)
    for _ in range(500):
        data = bytearray(TABLE.encode())
        for _ in range(rng.randint(1, 12)):
            data[rng.randrange(len(data))] = rng.randrange(256)
        assert all(r.used >= 0 for image in parse_memory_usage(bytes(data)) for r in image.regions)


def test_memory_stays_flat_on_a_long_log():
    noise = islice(
        cycle(["[1/2] Building C object " + "x" * 200, "Linking C executable a.elf"]), 20_000
    )
    tracemalloc.start()
    images = parse_memory_usage(chain(noise, [TABLE]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert figures(images) == [FIGURES]
    assert peak < 200_000
