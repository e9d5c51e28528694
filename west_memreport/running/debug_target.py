"""A target behind a GDB server: halting it, reading it, and leaving it as it was.

Every server halts the target when a client connects. They differ in what follows:

    server    after `D`      after the connection closes   tells whether it was running
    QEMU      runs           stays as it is                yes, but from 8.1 on only in part
    OpenOCD   stays halted   stays as it is                only if it is at a breakpoint
    probe-rs  stays halted   stays as it is                no
    pyOCD     runs           runs                          no

So `D` is never sent. A target that is to run gets `c`, and then the connection is closed. Nor is
`qCRC` used to compare the code: OpenOCD answers it by running a program in the target's RAM.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

from .gdb_remote import Connection, LostServerError, ServerError

_USUAL_PACKET, _LARGEST_PACKET, _OVERHEAD = 400, 1 << 13, 40
_HEX = re.compile(r"(?:[0-9a-fA-F]{2})+")
_AT_A_BREAKPOINT = re.compile(r"(?:swbreak|hwbreak|watch):")
_QUIET_QEMU = (8,)
"""Before this version, QEMU always reports the stop that a new connection causes."""


class DebugTarget:
    """`should_run` overrides what the server tells about the target's state."""

    def __init__(self, connection: Connection, should_run: bool | None) -> None:
        self._connection, self.name = connection, connection.name
        self._is_running, self._most_bytes = False, 0
        self.was_running: bool | None = None
        self._told_to_run, self.has_stopped_itself = should_run, False

    @property
    def should_run(self) -> bool:
        """A board is far more often running than halted, so that is assumed if none can tell."""
        if self.has_stopped_itself:
            return False
        return self.was_running is not False if self._told_to_run is None else self._told_to_run

    def greet(self) -> None:
        connection = self._connection
        features = connection.ask("qSupported:swbreak+;hwbreak+")
        size = re.search(r"PacketSize=([0-9a-fA-F]+)", features)
        packet = min(int(size[1], 16) if size else _USUAL_PACKET, _LARGEST_PACKET)
        self._most_bytes = max(4, (packet - _OVERHEAD) // 8 * 4)  # Two digits to a byte.
        if "QStartNoAckMode+" in features and connection.ask("QStartNoAckMode") == "OK":
            connection.acknowledges = False
        self.was_running = self._was_running()

    def _was_running(self) -> bool | None:
        connection = self._connection
        if connection.stop:
            return True
        stop = connection.ask("?")
        if stop[:1] in ("W", "X"):
            raise ServerError(f"{self.name} has no target")
        if _AT_A_BREAKPOINT.search(stop):
            return False
        if connection.ask("qqemu.sstepbits").startswith("ENABLE"):
            version = tuple(map(int, re.findall(r"\d+", self._monitor("info version"))[:2]))
            # As in "paused (prelaunch)". Our own connection leaves it at "paused".
            is_halted = version < _QUIET_QEMU or "(" in self._monitor("info status")
            return False if is_halted else None
        if stop == "S05" and "Open On-Chip Debugger" in self._monitor("version"):
            return False  # Its own halt on connecting is reported as S02.
        return None

    def _monitor(self, command: str) -> str:
        self._connection.ask(f"qRcmd,{command.encode().hex()}")
        return self._connection.output

    def halt(self) -> None:
        if self._is_running and not self.wait(0):
            self._connection.interrupt()
            self._is_running = False

    def release(self) -> None:
        """Let it run, if it is meant to."""
        if self.should_run and not self._is_running:
            self._connection.stop, self._is_running = None, True
            self._connection.send("c")

    @contextlib.contextmanager
    def halted(self) -> Iterator[None]:
        self.halt()
        yield
        self.release()

    def wait(self, seconds: float) -> bool:
        """Whether the target is halted, or halts by itself within that time."""
        if self._is_running and self._connection.wait_for_stop(seconds):
            self._is_running, self.has_stopped_itself = False, True
        return not self._is_running

    def read(self, address: int, size: int) -> bytes | None:
        """None if the server cannot read there. It may give fewer bytes than were asked for."""
        content = bytearray()
        while len(content) < size:
            wanted = min(size - len(content), self._most_bytes)
            reply = self._connection.ask(f"m{address + len(content):x},{wanted:x}")
            # An error is `E` and two digits or a text, so it is no whole number of bytes.
            if not _HEX.fullmatch(reply) or len(reply) > 2 * wanted:
                return None
            content += bytes.fromhex(reply)
        return bytes(content)

    def write(self, address: int, content: bytes) -> None:
        for start in range(0, len(content), self._most_bytes):
            part = content[start : start + self._most_bytes]
            reply = self._connection.ask(f"M{address + start:x},{len(part):x}:{part.hex()}")
            if reply != "OK":
                raise ServerError(f"{self.name} refused to write at {address + start:#x}")

    def register(self, number: int, size: int) -> bytes | None:
        """One of the general registers, which come first and are all of one size."""
        digits = self._connection.ask("g")[2 * size * number :][: 2 * size]
        return bytes.fromhex(digits) if len(digits) == 2 * size and _HEX.fullmatch(digits) else None

    def leave(self) -> None:
        connection = self._connection
        with contextlib.suppress(ServerError):
            connection.abandon_request()
            if connection.was_interrupted:  # Ctrl-C came between our halt and its report.
                self._is_running = False
            self.release()
        connection.close()


@contextlib.contextmanager
def debug_target(
    host: str, port: int, timeout: float, should_run: bool | None = None
) -> Iterator[DebugTarget]:
    """The target, halted. While the server answers, it is left running or halted as it was."""
    target = DebugTarget(Connection(host, port, timeout), should_run)
    try:
        target.greet()
        yield target
    except LostServerError as error:
        if not target.should_run:
            raise
        advice = "a snapshot with --leave running resumes it"
        raise ServerError(f"{error}. The target may be left halted; {advice}") from None
    finally:
        target.leave()
