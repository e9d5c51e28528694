"""This process's resident memory, and its peak over stretches of time that may overlap."""

from __future__ import annotations

import os
import re
import sys
import threading
import time
from dataclasses import dataclass

_SAMPLE_SECONDS = 0.001


def read_resident() -> tuple[int, int]:
    """The resident bytes now, and the system's own high-water mark of them."""
    if sys.platform == "linux":
        with open("/proc/self/status", "rb") as file:
            sizes = dict(re.findall(rb"Vm(RSS|HWM):\s*(\d+)", file.read()))
        return int(sizes[b"RSS"]) << 10, int(sizes.get(b"HWM", 0)) << 10
    import psutil

    memory = psutil.Process().memory_info()
    if sys.platform == "win32":
        return memory.rss, memory.peak_wset
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return memory.rss, peak if sys.platform == "darwin" else peak << 10


def reset_high_water() -> bool:
    """Bring the system's mark down to the present use, where it allows that."""
    try:
        with open("/proc/self/clear_refs", "r+b", buffering=0) as file:
            file.write(b"5")
    except OSError:
        return False
    return True


@dataclass(eq=False)
class MemoryInterval:
    start: int
    peak: int
    end: int = 0


class _Meter:
    """The mark belongs to the process, so one meter serves every profiler in it."""

    def __init__(self) -> None:
        self._forget()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._open: list[MemoryInterval] = []
        self._mark = 0
        self._sampling = False

    def begin(self) -> MemoryInterval:
        with self._lock:
            self._update()
            if not reset_high_water() and not self._sampling:
                # A peak below an earlier one does not move the mark, so it has to be watched for.
                self._sampling = True
                threading.Thread(target=self._sample, name="memreport", daemon=True).start()
            now, self._mark = read_resident()
            self._open.append(stretch := MemoryInterval(now, now))
            return stretch

    def end(self, stretch: MemoryInterval) -> None:
        with self._lock:
            stretch.end = self._update()
            if stretch in self._open:  # Unless it began before a fork.
                self._open.remove(stretch)

    def _update(self) -> int:
        now, mark = read_resident()
        highest = max(now, mark) if mark > self._mark else now
        self._mark = mark
        for stretch in self._open:
            stretch.peak = max(stretch.peak, highest)
        return now

    def _sample(self) -> None:
        while True:
            time.sleep(_SAMPLE_SECONDS)
            with self._lock:
                if not self._open:
                    self._sampling = False
                    return
                self._update()


meter = _Meter()
