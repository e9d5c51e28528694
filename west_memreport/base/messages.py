"""Messages for the user.

A program that imports the package gets them through the logger `west_memreport`. Our own commands
send them straight to the console, because importing `logging` would add 4% to every build's report.
"""

from __future__ import annotations

from collections.abc import Callable

INFO, WARNING, ERROR = 20, 30, 40
"""The levels of `logging`."""


def _to_logger(level: int, text: str) -> None:
    import logging

    logging.getLogger("west_memreport").log(level, "%s", text)


class Messages:
    """Its methods take a `%` format and its values, as a logger's do."""

    def __init__(self) -> None:
        self.write: Callable[[int, str], None] = _to_logger
        self.least_level = 0

    def log(self, level: int, text: str, *values: object) -> None:
        if level >= self.least_level:
            self.write(level, text % values if values else text)

    def info(self, text: str, *values: object) -> None:
        self.log(INFO, text, *values)

    def warning(self, text: str, *values: object) -> None:
        self.log(WARNING, text, *values)

    def error(self, text: str, *values: object) -> None:
        self.log(ERROR, text, *values)


log = Messages()
