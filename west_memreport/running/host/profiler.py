"""`Profiler`: the latency and resident memory of named spans of Python code."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...base.errors import MemreportError
from ...records.notice import Notice
from ...records.profile import ACCELERATOR_NOTE, Case, Profile
from .resident import MemoryInterval, meter

_NOTES = (
    "Latency is the mean. Memory is the peak of the process's resident memory above its level at "
    "the start of a call; Change is what the calls kept.",
    ACCELERATOR_NOTE,
)


class _Key(NamedTuple):
    function: str
    backend: str | None
    device: str | None
    model: str | None


@dataclass
class _OpenSpan:
    key: _Key
    memory: MemoryInterval
    start_ns: int = 0


class Profiler:
    """Measures spans between `start` and `stop`, which may nest and come from several threads.

    The labels given here are those of every span that has none of its own and is nested in none.
    Resident memory belongs to the whole process: a span sees what other threads allocate meanwhile,
    and does not see memory that it reuses. `run` avoids both.
    """

    def __init__(
        self, *, backend: str | None = None, device: str | None = "CPU", model: str | None = None
    ) -> None:
        self._labels = _Key("", backend, device, model)
        self._lock = threading.Lock()
        self._cases: dict[_Key, Case] = {}
        self._open: dict[threading.Thread, list[_OpenSpan]] = {}

    def _key(self, name: str, *labels: str | None) -> _Key:
        if not isinstance(name, str) or not name:
            raise MemreportError(f"a span's name must be a text that is not empty, not {name!r}")
        spans = self._open.get(threading.current_thread())
        outer = spans[-1].key if spans else self._labels
        pairs = zip(labels, outer[1:], strict=True)
        return _Key(name, *(inherited if own is None else str(own) for own, inherited in pairs))

    def start(
        self,
        name: str,
        *,
        backend: str | None = None,
        device: str | None = None,
        model: str | None = None,
    ) -> None:
        """Start a span on this thread. A label left out is that of the span it is nested in."""
        with self._lock:
            key = self._key(name, backend, device, model)
            self._cases.setdefault(key, Case(*key))
            span = _OpenSpan(key, meter.begin())
            self._open.setdefault(threading.current_thread(), []).append(span)
        span.start_ns = time.perf_counter_ns()

    def stop(self, name: str) -> Case:
        """Stop this thread's innermost open span of that name; returns that one call's figures."""
        now = time.perf_counter_ns()
        thread = threading.current_thread()
        with self._lock:
            spans = self._open.get(thread, [])
            span = next((s for s in reversed(spans) if s.key.function == name), None)
            if span is None:
                raise MemreportError(f"this thread has no open span named {name!r} to stop")
            meter.end(span.memory)
            spans.remove(span)
            if not spans:
                del self._open[thread]
        ms = (now - span.start_ns) / 1e6
        peak, change = (size - span.memory.start for size in (span.memory.peak, span.memory.end))
        call = Case(*span.key, 1, ms, ms, ms, peak, peak, change)
        self.add(call)
        return call

    @contextmanager
    def span(
        self,
        name: str,
        *,
        backend: str | None = None,
        device: str | None = None,
        model: str | None = None,
    ) -> Iterator[None]:
        """`start` and `stop` around a `with` block or, as a decorator, around each call."""
        self.start(name, backend=backend, device=device, model=model)
        try:
            yield
        finally:
            self.stop(name)

    def run(
        self,
        function: Callable[..., object],
        *arguments: object,
        name: str | None = None,
        backend: str | None = None,
        device: str | None = None,
        model: str | None = None,
        timeout: float | None = None,
    ) -> Case:
        """Measure `function(*arguments)` in a fresh process, which `multiprocessing` spawns.

        An exception, a crash or a time-out becomes the case's `error`, and is not raised.
        """
        from .isolated import run_isolated

        key = self._key(name or getattr(function, "__name__", "call"), backend, device, model)
        cases, error = run_isolated(_measure_call, (key, function, arguments), timeout)
        self.add(case := replace(cases[0] if cases else Case(*key), error=error))
        return case

    def add(self, case: Case) -> None:
        """Add calls that were measured elsewhere to those with the same name and labels."""
        key = _Key(case.function, case.backend, case.device, case.model)
        with self._lock:
            self._cases[key] = _added(self._cases.get(key, Case(*key)), case)

    def results(self) -> Profile:
        """Everything so far, with the cases in the order of their first start."""
        with self._lock:
            cases = tuple(self._cases.values())
            still_open = [span.key.function for spans in self._open.values() for span in spans]
        warnings = tuple(
            Notice("profile-open-span", f"a span named {name!r} is still open")
            for name in dict.fromkeys(still_open)
        )
        complete = not any(case.error for case in cases)
        return Profile("host", cases, complete=complete, notes=_NOTES, warnings=warnings)

    def report(self, format: str = "markdown") -> str:
        """The results as `markdown`, `text`, `json` or `csv`."""
        from ...render.profile import render_profile

        return render_profile(self.results(), format)


def _measure_call(
    send: Callable[[Case], None],
    key: _Key,
    function: Callable[..., object],
    arguments: tuple[Any, ...],
) -> None:
    profiler = Profiler(backend=key.backend, device=key.device, model=key.model)
    profiler.start(key.function)
    result = function(*arguments)
    send(profiler.stop(key.function))
    del result  # Held until here, so that it counts as kept.


def _added(before: Case, after: Case) -> Case:
    error = before.error or after.error
    if not before.calls or not after.calls:
        return replace(before if before.calls else after, error=error)

    def both(field: str) -> list[Any]:
        return [getattr(case, field) or 0 for case in (before, after)]

    calls = before.calls + after.calls
    earlier, later = both("latency_mean_ms")
    return replace(
        before,
        calls=calls,
        latency_min_ms=min(both("latency_min_ms")),
        latency_mean_ms=(earlier * before.calls + later * after.calls) / calls,
        latency_max_ms=max(both("latency_max_ms")),
        memory_used=max(both("memory_used")),
        memory_peak=max(both("memory_peak")),
        memory_change=sum(both("memory_change")),
        error=error,
    )
