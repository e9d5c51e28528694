import csv
import itertools
import json
import os
import sys
import threading
import time

import pytest

from tests.support.needs import PROJECT, run
from west_memreport import MemreportError, Profiler
from west_memreport.running.host import resident

MIB = 1 << 20


def touch(mebibytes, hold=0.0):
    block = b"\1" * (mebibytes * MIB)
    time.sleep(hold)
    del block


@pytest.mark.parametrize("order", list(itertools.permutations([0, 64, 160])))
def test_a_span_that_touches_64_mib_reads_so_in_any_order(order):
    profiler = Profiler()
    for size in order:
        with profiler.span(str(size)):
            touch(size, hold=0 if sys.platform == "linux" else 0.1)
    for case in profiler.results().cases:
        assert case.memory_used == pytest.approx(int(case.function) * MIB, abs=0.05 * 64 * MIB)
        assert abs(case.memory_change) < 2 * MIB


def test_where_the_mark_cannot_be_reset_a_lower_peak_is_still_seen(monkeypatch):
    monkeypatch.setattr(resident, "reset_high_water", lambda: False)
    touch(128)
    profiler = Profiler()
    profiler.start("work")
    touch(64, hold=0.2)
    assert profiler.stop("work").memory_peak == pytest.approx(64 * MIB, rel=0.05)


def test_an_inner_span_does_not_erase_the_outer_one_s_peak():
    profiler, other = Profiler(model="m"), Profiler()
    with profiler.span("outer", backend="b"):
        touch(64, hold=0.05)
        with profiler.span("inner"), other.span("unrelated"):
            kept = b"\1" * (40 * MIB)
    outer, inner = profiler.results().cases
    assert outer.memory_peak == pytest.approx(64 * MIB, rel=0.05)
    assert inner.memory_peak == pytest.approx(len(kept), rel=0.05)
    assert inner.memory_change == pytest.approx(len(kept), rel=0.05)
    assert (inner.backend, inner.device, inner.model) == ("b", "CPU", "m")


def test_latency_has_the_minimum_the_true_mean_and_the_maximum(monkeypatch):
    clock = iter([0, 1, 10, 19, 20, 22])
    monkeypatch.setattr(time, "perf_counter_ns", lambda: next(clock) * 1_000_000)
    profiler = Profiler()
    work = profiler.span("work")(lambda: None)
    for _ in range(3):
        work()
    (case,) = profiler.results().cases
    assert case.calls == 3
    assert (case.latency_min_ms, case.latency_mean_ms, case.latency_max_ms) == (1, 4, 9)


def test_threads_keep_their_spans_apart():
    profiler, together = Profiler(), threading.Barrier(4)

    def work(backend):
        with profiler.span("outer", backend=backend):
            together.wait()
            for _ in range(20):
                with profiler.span("inner"):
                    pass

    threads = [threading.Thread(target=work, args=(name,)) for name in "aabb"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    calls = {(case.backend, case.function): case.calls for case in profiler.results().cases}
    assert calls == {("a", "outer"): 2, ("a", "inner"): 40, ("b", "outer"): 2, ("b", "inner"): 40}


def test_misuse_is_reported():
    profiler = Profiler()
    with pytest.raises(MemreportError, match="no open span named 'never'"):
        profiler.stop("never")
    with pytest.raises(MemreportError, match="name"):
        profiler.start("")
    profiler.start("open")
    assert "'open' is still open" in profiler.report()
    profiler.stop("open")


def test_an_exception_passes_through_a_span_and_closes_it():
    profiler = Profiler()
    with pytest.raises(ZeroDivisionError), profiler.span("fails"):
        print(1 / 0)
    assert (profiler.results().cases[0].calls, profiler.results().warnings) == (1, ())


def test_names_stay_text_in_every_format():
    profiler, name = Profiler(), "=a|b <i>\n"
    with profiler.span(name):
        pass
    assert r"| - | CPU | - | =a\|b &lt;i&gt;\\n | " in profiler.report()
    assert json.loads(profiler.report("json"))["cases"][0]["function"] == name
    assert (
        next(csv.DictReader(profiler.report("csv").splitlines(True)))["function"] == r"'=a|b <i>\n"
    )


SCRIPT = """
import os, time
from west_memreport import Profiler

def touch(mebibytes):
    print("noise")
    return [bytearray(b"x" * 4096) for _ in range(mebibytes * 256)]

def crash():
    os.write(2, b"last words")
    os.abort()

if __name__ == "__main__":
    profiler = Profiler()
    profiler.run(touch, 128, name="large")
    profiler.run(crash)
    profiler.run(int, "x")
    profiler.run(time.sleep, 60, timeout=0.5)
    profiler.run(touch, 64)
    print(profiler.report("json"))
"""


def test_cases_in_fresh_processes_share_no_memory_and_survive_each_other(tmp_path):
    (tmp_path / "cases.py").write_text(SCRIPT)
    environment = {**os.environ, "PYTHONPATH": str(PROJECT)}
    profile = json.loads(run(sys.executable, "cases.py", cwd=tmp_path, env=environment).stdout)
    _, crashed, raised, hung, touched = profile["cases"]
    assert touched["memory_used"] == pytest.approx(64 * MIB, rel=0.05)
    assert "last words" in crashed["error"] and crashed["latency_mean_ms"] is None
    assert raised["error"].startswith("ValueError: invalid literal")
    assert hung["error"] == "did not finish within 0.5 s"
    assert not profile["complete"]
