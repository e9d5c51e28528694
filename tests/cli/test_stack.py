"""`memreport stack`, as a user runs it."""

import csv
import json
import random

import jsonschema
import pytest

from tests.support.needs import PROJECT, memreport, run, tool
from tests.support.running_firmware import build_program
from west_memreport import MemreportError, analyze
from west_memreport.pipeline.stacks import stacks_in

SOURCE = """
struct api { void (*read)(int); void (*write)(int); };
struct other { void (*read)(int); };
static void read_uart(int x) { FRAME(200); bottom(); DONE(); }
static void write_uart(int x) { FRAME(100); bottom(); DONE(); }
static void read_flash(int x) { FRAME(900); bottom(); DONE(); }
struct api uart = {read_uart, write_uart};
struct other flash = {read_flash};
void *volatile device = &uart;
void reader(void) { ((struct api *)device)->read(1); sink = 0; }
KEEP void parse(int n) { FRAME(32); if (n) parse(n - 1); DONE(); }
void loader(void) { (&flash + zero)->read(1); parse(zero); sink = 0; }
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("stack"), {"app.c": SOURCE}, ["reader", "loader"])


@pytest.fixture(scope="module")
def mark(program):
    return program.marks()["reader"]


def stack(program, *arguments, elf=None, **options):
    return memreport("stack", elf or program.elf, "--facts", program.state(), *arguments, **options)


def bound_of_reader(done):
    return next(
        s["bound"]
        for s in json.loads(done.stdout)["images"][0]["stacks"]
        if s["symbol"] == "reader_stack"
    )


def test_the_table_has_each_verdict_and_the_line_that_settles_an_assumption(program, mark):
    lines = [" ".join(line.split()) for line in stack(program).stdout.splitlines()]

    assert f"reader_stack 1,792 {mark} {mark} {1792 - mark:,} {mark} holds" in lines
    assert "- {recursion: parse, depth: TIMES}" in lines


def test_one_thread_is_shown_frame_by_frame(program, mark):
    done = stack(program, "--thread", "reader")

    assert [line.split()[2] for line in done.stdout.splitlines()[-3:]] == [
        "reader",
        "read_uart",
        "(exception",
    ]
    assert done.stdout.splitlines()[-1].split()[1] == str(mark)
    assert "loader" not in done.stdout


def test_a_mistyped_thread_is_an_error_that_names_the_nearest(program):
    done = stack(program, "--thread", "reader_stak", check=False)

    assert (done.returncode, done.stdout) == (2, "")
    assert "did you mean 'reader_stack'?" in done.stderr


def test_json_follows_its_schema_and_csv_has_the_same_bounds(program, mark):
    done = stack(program, "--format", "json")
    rows = list(csv.DictReader(stack(program, "--format", "csv").stdout.splitlines()))

    jsonschema.validate(
        json.loads(done.stdout),
        json.loads((PROJECT / "west_memreport/schema/stack.schema.json").read_text()),
    )
    assert bound_of_reader(done) == mark
    assert [row["bound"] for row in rows if row["name"] == "reader_stack"] == [str(mark)]


def test_a_report_has_stacks_only_if_asked_and_keeps_them_when_saved(program, tmp_path):
    (tmp_path / "saved.json").write_text(
        memreport("report", program.elf, "--stacks", "--format", "json").stdout
    )

    assert analyze(program.elf).images[0].stacks is None
    assert (
        analyze(tmp_path / "saved.json").images[0].stacks == stacks_in(program.elf).images[0].stacks
    )


def test_calls_lists_each_indirect_call_with_the_targets_that_the_run_reached(program):
    _, seen = program.marks_and_calls()

    done = stack(program, "--calls", "--format", "json")
    rows = list(csv.DictReader(stack(program, "--calls", "--format", "csv").stdout.splitlines()))

    calls = json.loads(done.stdout)["images"][0]["calls"]
    assert {(call["address"], target) for call in calls for target in call["targets"]} >= seen
    assert [(r["evidence"], r["targets"]) for r in rows if r["function"] == "reader"] == [
        ("pointer", "read_uart")
    ]
    assert json.loads(stack(program, "--format", "json").stdout)["images"][0]["calls"] is None


def test_without_the_source_tree_a_pointer_that_is_followed_needs_none(tmp_path, mark):
    program = build_program(tmp_path, {"app.c": SOURCE}, ["reader", "loader"])
    (tmp_path / "app.c").unlink()

    done = stack(program, "--format", "json")

    assert bound_of_reader(done) == mark


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        (["--strip-debug"], "has no debug information"),
        (["-R", ".debug_abbrev"], "debug information is damaged"),
        (["-R", ".debug_frame"], ""),
        (["-R", ".debug_line"], ""),
        (["-R", ".debug_loclists"], ""),
    ],
)
def test_without_a_debug_section_the_bound_still_covers_the_mark(
    program, mark, tmp_path, options, warning
):
    run(tool("arm-none-eabi-objcopy"), *options, program.elf, tmp_path / "fw.elf")

    done = stack(program, "--format", "json", elf=tmp_path / "fw.elf")

    assert bound_of_reader(done) >= mark
    assert warning in done.stderr


def test_a_stripped_elf_and_another_architecture_are_refused_with_the_cause(program, tmp_path):
    run(tool("arm-none-eabi-strip"), program.elf, "-o", tmp_path / "bare.elf")
    (tmp_path / "main.c").write_text("void _start(void) { for (;;) {} }")
    run(tool("riscv64-unknown-elf-gcc"), "-nostdlib", "main.c", "-o", "wide.elf", cwd=tmp_path)

    for name, cause in (
        ("bare.elf", "has no symbols"),
        ("wide.elf", "is built for RISC-V 64; stacks can be analysed for"),
    ):
        done = memreport("stack", tmp_path / name, check=False)
        assert (done.returncode, f"{name}: {cause}" in done.stderr) == (2, True)
    report = json.loads(
        memreport("report", tmp_path / "wide.elf", "--stacks", "--format", "json").stdout
    )
    assert report["images"][0]["stacks"] is None
    assert "no-stacks" in [warning["code"] for warning in report["warnings"]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{recursion: parse}", "'recursion' needs 'depth'"),
        ("{recursion: parse, depth: 0}", "is not a number from 1"),
        ("{recursion: parse, depth: 2, size: 4}", "'size' does not go with 'recursion'"),
        ("{dynamic: parse, size: 50%}", "is not a number"),
        ("{recursoin: parse, depth: 2}", "did you mean 'recursion'"),
        ("{in: parse}", "needs exactly one of"),
        ("{stack: reader_stack, entry: []}", "'entry' needs a name"),
        ("parse", "a fact looks like"),
    ],
)
def test_a_malformed_fact_is_an_error_with_its_line(program, line, cause):
    with pytest.raises(MemreportError, match=f"memreport.yaml:4: .*{cause}"):
        program.stacks(line)


def test_a_damaged_elf_gives_a_result_or_an_error_but_no_traceback(program, tmp_path):
    data, rng, refused = program.elf.read_bytes(), random.Random(1), 0
    facts = program.state()
    for round_ in range(150):
        damaged = bytearray(data[: rng.randrange(len(data))] if round_ % 10 == 0 else data)
        for _ in range(rng.choice((3, 30))):
            at = rng.choice(
                (
                    rng.randrange(52),
                    rng.randrange(4096, 4600),
                    *[rng.randrange(max(0, len(data) - 9000), len(data))] * 18,
                )
            )
            damaged[at % len(damaged)] = rng.randrange(256)
        (tmp_path / "fw.elf").write_bytes(damaged)
        try:
            stacks_in(tmp_path / "fw.elf", facts_file=facts)
        except MemreportError as error:
            assert "fw.elf" in str(error)
            refused += 1
    assert 0 < refused < 150
