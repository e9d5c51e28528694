"""The C library's core on the host's threads, read back by the real parser."""

import re
import sys
from pathlib import Path

import pytest

from tests.runtime.call_direction import not_downward, uses_between
from tests.support.needs import PROJECT, run, tool
from west_memreport.analysis.profiles.target import target_profile
from west_memreport.readers.dumps import DumpReader

HERE = Path(__file__).parent
RUNTIME = PROJECT / "runtime"
CORE = [path for path in sorted(RUNTIME.glob("src/*.c")) if not path.name.startswith("zephyr_")]
WARNINGS = ["-Wall", "-Wextra", "-Werror", "-I", RUNTIME / "include"]
SIZES = {"CASES": 6, "OPEN_SPANS": 4, "FIGURES": 2, "TEXT_SIZE": 256}
ON = ["-DCONFIG_MEMREPORT_PROFILE=1"]
ON += [f"-DCONFIG_MEMREPORT_PROFILE_{name}={size}" for name, size in SIZES.items()]
FRAMES = 384
"""The most that the profiler's own frames and those of the mutex add on a 64-bit host."""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the test port is for Linux")


@pytest.fixture(scope="module", params=["-O0", "-O2"])
def scenario(request, tmp_path_factory):
    program = tmp_path_factory.mktemp("core") / "scenarios"
    sources = [*CORE, HERE / "port.c", HERE / "scenarios.c"]
    # Binding a symbol lazily takes kilobytes of stack.
    flags = [request.param, "-pthread", "-Wl,-z,now", *WARNINGS, *ON, "-I", RUNTIME / "src"]
    run(tool("gcc"), *flags, *sources, "-o", program)

    def results(name):
        reader = DumpReader()
        for line in run(program, name).stdout.splitlines():
            reader.feed(line)
        profile = target_profile(reader)
        assert profile.complete and not profile.damaged_lines
        return profile

    return results


def by_name(profile):
    return {case.function: case for case in profile.cases}


def messages(profile):
    return [warning.message for warning in profile.warnings]


def test_latency_has_the_minimum_the_true_mean_and_the_maximum(scenario):
    work = by_name(scenario("latency"))["work"]
    assert work.calls == 3
    assert (work.latency_min_ms, work.latency_mean_ms, work.latency_max_ms) == (1, 4, 9)


def test_latency_is_exact_however_often_the_counter_wraps(scenario):
    cases = by_name(scenario("latency"))
    assert cases["across_wrap"].latency_mean_ms == 0.5
    assert cases["three_wraps"].latency_mean_ms == ((3 << 32) + 7) / 1000


def test_heap_counts_in_each_open_span_of_the_allocating_thread_alone(scenario):
    cases = by_name(scenario("heap"))
    figures = {name: (case.memory_peak, case.memory_change) for name, case in cases.items()}
    assert figures == {
        "outer": (100 + 96 + 4096, 292),
        "inner": (4096, 192),
        "release": (0, -292),
    }


def test_a_span_has_its_own_depth_and_the_thread_keeps_its_mark(scenario):
    profile = scenario("stack")
    cases = by_name(profile)
    depths = {"outer": 20000, "after_deeper": 1024, "later_outer": 8000, "empty": 0}
    for name, depth in depths.items():
        assert depth <= cases[name].stack_used <= depth + FRAMES, name
        assert cases[name].stack_high_water == profile.figures[0].value


def test_a_stack_that_cannot_be_measured_is_unknown(scenario):
    work = by_name(scenario("latency"))["work"]
    assert (work.stack_used, work.stack_high_water) == (None, None)


def test_labels_are_copied_inherited_and_may_hold_any_text(scenario):
    labels = [(c.function, c.backend, c.device, c.model) for c in scenario("labels").cases]
    assert labels == [
        ("case", "cmsis nn", "café *100%+", 'a|b\n="c"'),
        ("first", "cmsis nn", "npu", 'a|b\n="c"'),
        ("case", None, "pthreads", None),
    ]


def test_spans_may_overlap_and_recurse(scenario):
    profile = scenario("overlap")
    times = [(c.calls, c.latency_min_ms, c.latency_max_ms) for c in profile.cases]
    assert times == [(1, 2, 2), (2, 1, 2)]
    assert not profile.warnings


def test_threads_that_share_a_name_lose_no_call(scenario):
    (case,) = scenario("threads").cases
    assert (case.calls, case.memory_peak, case.memory_change) == (6000, 8, 48000)


def test_misuse_is_reported(scenario):
    profile = scenario("misuse")
    assert profile.cases[0].error == "started, but never stopped"
    assert profile.cases[0].latency_mean_ms is None
    assert [message.split(",")[0] for message in messages(profile)] == [
        "1 span named 'left_open' still open at the dump",
        "4 calls refused for an empty name",
        "2 stops (first: 'left_open') without a start of that name on the same thread",
    ]


def test_a_full_table_is_reported_once_with_its_option(scenario):
    profile = scenario("full")
    assert list(by_name(profile)) == ["deep", "x" * 160, "n0", "n1", "n2", "n3"]
    found = [(text.split(" not ")[0], text.split("PROFILE_")[-1]) for text in messages(profile)]
    assert found == [
        ("2 spans (first: 'n4')", "CASES"),
        ("1 span (first: 'deep')", "OPEN_SPANS"),
        ("4 figures (first: 'n2')", "FIGURES"),
        (f"1 call (first: 'y{'x' * 18}')", "TEXT_SIZE"),
    ]


def test_an_arena_keeps_its_largest_use_and_a_figure_its_latest_value(scenario):
    profile = scenario("figures")
    assert [(u.kind, u.name, u.reserved, u.used) for u in profile.usage] == [
        ("arena", "tensors", 1000, 700)
    ]
    assert [(figure.name, figure.value) for figure in profile.figures] == [("tensors", -(2**63))]


def test_the_core_allocates_nothing(tmp_path):
    run(tool("gcc"), "-O2", "-r", "-nostdlib", *WARNINGS, *ON, *CORE, "-o", tmp_path / "core.o")
    needed = {
        line.split()[-1] for line in run(tool("nm"), "-u", tmp_path / "core.o").stdout.splitlines()
    }
    outside = {name for name in needed if not name.startswith(("memreport_port_", "_"))}
    assert outside <= {"memcpy", "memset", "strcmp", "strlen"}


def test_a_scoped_span_works_from_cpp(tmp_path):
    source = tmp_path / "main.cpp"
    source.write_text(
        "#include <memreport/profile.h>\n"
        'int main() { { memreport::Span span("scoped", "tflm"); } return memreport_dump(); }\n'
    )
    run(tool("g++"), "-std=c++98", *WARNINGS, *ON, "-c", source, "-o", tmp_path / "main.o")
    flags = ["-pthread", *WARNINGS, *ON, "-I", RUNTIME / "src"]
    run(tool("gcc"), *flags, *CORE, HERE / "port.c", tmp_path / "main.o", "-o", tmp_path / "main")
    assert " span name=scoped backend=tflm calls=1 " in run(tmp_path / "main").stdout


@pytest.mark.parametrize("level", ["-O0", "-Og", "-Os", "-O2"])
def test_turned_off_the_calls_cost_no_byte(tmp_path, level):
    calls = """
        memreport_start("a"); memreport_start_case("b", "c", "d", "e"); memreport_stop("b");
        memreport_arena("f", arena, sizeof(arena), 1); memreport_figure("g", x);
        memreport_watch_heap(NULL); memreport_dump();
    """
    binaries = []
    for body in (calls, ""):
        source = tmp_path / "main.c"
        source.write_text(
            "#include <memreport/profile.h>\nchar arena[8];\n"
            f"int work(int x) {{ {body} return x + 1; }}\n"
        )
        flags = [level, "-mcpu=cortex-m3", "-mthumb", "-ffreestanding", "-nostdlib", "-e", "work"]
        run(tool("arm-none-eabi-gcc"), *flags, *WARNINGS, source, "-o", tmp_path / "a.elf")
        run(tool("arm-none-eabi-objcopy"), "-O", "binary", tmp_path / "a.elf", tmp_path / "a.bin")
        binaries.append((tmp_path / "a.bin").read_bytes())
    assert binaries[0] == binaries[1]


def test_the_core_needs_only_what_the_port_header_declares(tmp_path):
    run(tool("gcc"), "-r", "-nostdlib", *WARNINGS, *ON, *CORE, "-o", tmp_path / "core.o")
    needed = re.findall(r"memreport_\w+", run(tool("nm"), "-u", tmp_path / "core.o").stdout)
    declared = re.findall(r"(memreport_\w+)\(", (RUNTIME / "src" / "port.h").read_text())
    assert sorted(needed) == sorted(declared)


def test_the_core_s_files_call_only_downward(tmp_path):
    for source in CORE:
        run(tool("gcc"), "-c", *WARNINGS, *ON, source, "-o", tmp_path / f"{source.name}.o")
    uses = uses_between(list(tmp_path.glob("*.o")))
    assert ("dump.c", "spans.c") in uses
    assert not not_downward(uses)
