"""What `kernel thread stacks` and Zephyr's thread analyzer print."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

_FIGURES = r"unused\s+(?P<unused>\d{1,9})\s+usage\s+(?P<used>\d{1,9})\s*/\s*(?P<size>\d{1,9})\s*\("
_OF_SHELL = re.compile(
    rf"0x(?P<thread>[0-9a-fA-F]{{1,16}})\s(?P<name>.{{0,80}}?)\(real\s+size\s+\d+\):\s*{_FIGURES}"
)
_OF_ANALYZER = re.compile(rf":\s+(?:STACK:\s+)?{_FIGURES}")
_PREFIX = re.compile(r"^.*(?:thread_analyzer:|\$\s|\]\s)|^\s*(?:\d*>\s|I:\s)+")
_NAME_WIDTH = 20
_INTERRUPTS = re.compile(r"(?:IRQ |ISR)(\d{1,2})")
_PART_OF_A_ROW = re.compile(r"\(real\s+size|\sSTACK:|unused\s+\d+\s+usage")


class LoggedStack(NamedTuple):
    name: str
    thread: int | None
    """The address of its `struct k_thread`, or for interrupts that of the stack."""
    size: int
    used: int

    @property
    def cpu(self) -> int | None:
        """Whose interrupt stack it is, if it is one."""
        match = _INTERRUPTS.fullmatch(self.name)
        return int(match[1]) if match else None


class StackLog(NamedTuple):
    rows: list[LoggedStack]
    damaged_lines: int


def parse_stack_log(lines: Iterable[str]) -> StackLog:
    rows, damaged, has_failed = [], 0, False
    for line in lines:
        if "PRIV_STACK" in line:
            continue
        if "unable to get stack space" in line:
            has_failed = True  # The analyzer goes on to print that stack as full.
        elif row := _row(line):
            rows += [] if has_failed else [row]
            has_failed = False
        elif _PART_OF_A_ROW.search(line):
            damaged += 1
    return StackLog(rows, damaged)


def _row(line: str) -> LoggedStack | None:
    thread = None
    if match := _OF_SHELL.search(line):
        name, thread = match["name"], int(match["thread"], 16)
    elif "real size" not in line and (match := _OF_ANALYZER.search(line)):
        name = line[: match.start()]
        # A padded name shows where it starts, whatever a terminal or a log puts before it.
        name = _PREFIX.sub("", name[-_NAME_WIDTH:] if name.endswith("  ") else name)
        if address := re.search(r"0x([0-9a-f]{1,16})\s*$", name):  # A thread without a name.
            name, thread = "", int(address[1], 16)
    else:
        return None
    unused, used, size = (int(match[key]) for key in ("unused", "used", "size"))
    is_whole = size and unused + used == size
    return LoggedStack(" ".join(name.split()), thread, size, used) if is_whole else None
