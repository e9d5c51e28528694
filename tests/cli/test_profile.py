import csv
import json
import os
import subprocess
import sys

import pytest

from tests.support.consoles import SPAN, console, dump, record
from tests.support.needs import PROJECT, SHARED_DATA, memreport
from tests.support.zoo import stripe_model

LINES = dump(
    SPAN.format("invoke backend=tflm model=kws"),
    "stack name=main used=600 size=4096 at=4096",
    identity="board=acme emulator=qemu",
)
ROW = "| tflm | acme | kws | invoke | 20.000 | 2.50 | 2 | 10.000 | 30.000 |"


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "console.log").write_bytes(console(f"\x1b[32m[1.5] {x}\x1b[0m" for x in LINES))
    return tmp_path / "console.log"


@pytest.fixture
def model(tmp_path):
    pytest.importorskip("ai_edge_litert")
    pytest.importorskip("tflite_micro")
    (tmp_path / "stripes.tflite").write_bytes(stripe_model())
    return tmp_path / "stripes.tflite"


def test_a_log_gives_a_markdown_table_with_emulated_times_marked(log):
    out = memreport("profile", "--log", log).stdout
    assert (
        "| Backend | Target device | Model | Function | Latency (ms, emulated) | Memory (KiB)"
        in out
    )
    assert ROW in out
    assert "| stack | main | 4,096 | 600 | 14.65% | - | - | - | 768 |" in out
    assert "GPU and NPU memory is not measured" in out


def test_a_log_reads_the_same_from_stdin_and_as_utf_16(log):
    expected = memreport("profile", "--log", log).stdout
    assert memreport("profile", "--log", "-", input=log.read_text()).stdout == expected
    log.write_text(log.read_text(), "utf-16")
    assert memreport("profile", "--log", log).stdout == expected


def test_json_and_csv_are_alone_on_stdout(log):
    data = json.loads(memreport("profile", "--log", log, "--format", "json").stdout)
    assert (data["schema_version"], data["cases"][0]["memory_used"]) == (1, 2560)
    as_csv = ("profile", "--log", log, "--format", "csv")
    (row,) = csv.DictReader(memreport(*as_csv).stdout.splitlines())
    assert (row["latency_ms"], row["memory_kib"], row["emulated"]) == ("20.0", "2.5", "true")
    (row,) = csv.DictReader(memreport(*as_csv, "--table", "usage").stdout.splitlines())
    assert (row["name"], row["used_bytes"], row["option"]) == ("main", "600", "")


@pytest.mark.parametrize(
    ("name", "start"), [("a.md", "###"), ("a.json", "{"), ("a.csv", "backend,")]
)
def test_a_file_s_format_follows_its_name(log, name, start):
    assert ROW in memreport("profile", "--log", log, "--output", name).stdout
    assert log.with_name(name).read_text().startswith(start)


def test_an_output_directory_gets_a_report_of_the_results_alone(log):
    memreport("profile", "--log", log, "--output-dir", "out")
    report = json.loads(log.with_name("out").joinpath("memreport.json").read_text())
    assert (report["images"], report["profile"]["cases"][0]["function"]) == ([], "invoke")
    page = log.with_name("out").joinpath("memreport.html").read_text("utf-8")
    assert page == memreport("profile", "--log", log, "--format", "html").stdout


def test_strict_turns_a_warning_into_status_1(log):
    memreport("profile", "--log", log, "--strict")
    log.write_bytes(console(LINES[:-1]))
    assert "Warning: the last dump has no end" in memreport("profile", "--log", log).stdout
    assert memreport("profile", "--log", log, "--strict", check=False).returncode == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "has no dump"),
        (bytes(range(256)) * 8, "has no dump"),
        (console([LINES[1][:-3]]), "1 damaged"),
        (console([record("1.0 begin", 7)]), "version 7"),
        (b">>> ZEPHYR FATAL ERROR 2: Stack overflow\n", "FATAL_DUMP"),
    ],
)
def test_a_log_without_results_is_a_one_line_error(log, content, cause):
    log.write_bytes(content)
    done = memreport("profile", "--log", log, check=False)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "console.log" in done.stderr and cause in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--log absent.log", "absent.log"),
        ("--log console.log -d absent", "is not a build directory"),
        ("--log console.log -b board", "no use for -b board"),
        ("--log console.log --output console.log", "overwrite"),
        ("--log console.log --table usage", "goes with CSV"),
        ("--backend tflm", "goes with --model"),
        ("--model a.tflite --backend tflite", "is not a backend"),
        ("--model a.tflite --runs 0", "above 0"),
        ("--serial port --timeout nan", "seconds"),
    ],
)
def test_bad_usage_says_what_is_wrong(log, arguments, cause):
    done = memreport("profile", *arguments.split(), check=False)
    assert done.returncode == 2 and cause in done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs pseudo-terminals")
def test_a_serial_port_is_read_until_the_dump_ends(log):
    pytest.importorskip("serial")
    board, port = os.openpty()
    command = [sys.executable, "-m", "west_memreport", "profile", "--serial", os.ttyname(port)]
    env = {**os.environ, "PYTHONPATH": str(PROJECT)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=env, text=True, **pipes) as process:
        assert process.stderr.readline().startswith("Reading ")
        os.write(board, b"\0\xff\0hello\r\n" + log.read_bytes())
        out, err = process.communicate()
    os.close(board)
    os.close(port)
    assert process.returncode == 0 and ROW in out and "hello" in err


def test_a_port_that_is_not_there_is_named(log):
    pytest.importorskip("serial")
    done = memreport("profile", "--serial", log.with_name("tty"), check=False)
    assert done.returncode == 2 and "tty: cannot be opened as a serial port" in done.stderr


def profile_models(*paths):
    arguments = ("--backend", "litert,tflm", "--runs", "3", "--format", "json")
    done = memreport("profile", "--model", *paths, *arguments)
    return json.loads(done.stdout)["cases"], done.stderr


def test_a_model_that_fails_is_reported_while_the_rest_go_on(model):
    cut, foreign = model.with_name("cut.tflite"), model.with_name("text.tflite")
    cut.write_bytes(model.read_bytes()[:200])
    foreign.write_text("not a model")
    cases, messages = profile_models(cut, foreign, model)
    assert [(c["model"], c["function"]) for c in cases if c["error"]] == [
        *[("cut.tflite", "load")] * 2,
        *[("text.tflite", "load")] * 2,
    ]
    assert [(c["backend"], c["function"], c["calls"]) for c in cases if not c["error"]] == [
        (backend, *stage)
        for backend in ("litert", "tflm")
        for stage in (("load", 1), ("inference", 3), ("unload", 1))
    ]
    assert "[5/6] stripes.tflite on tflm" in messages


def test_a_model_s_tensors_count_in_its_memory(model):
    side = 2000
    large = model.with_name("large.tflite")
    large.write_bytes(stripe_model(side))
    cases, _ = profile_models(large, model)
    used = {
        (c["model"], c["backend"]): c["memory_used"] for c in cases if c["function"] == "inference"
    }
    picture_and_edges = side**2 + 4 * (side - 2) ** 2
    for backend in ("litert", "tflm"):
        assert (
            used["large.tflite", backend] - used["stripes.tflite", backend]
            > 0.9 * picture_and_edges
        )


@pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="../shared/data is absent")
def test_two_real_models_run_on_both_backends(model):
    names = ("kws_ref_model.tflite", "vww_96_int8.tflite")
    cases, _ = profile_models(*(SHARED_DATA / "models" / name for name in names))
    assert len(cases) == 12
    assert all(c["latency_mean_ms"] > 0 and c["memory_used"] > 0 and not c["error"] for c in cases)
