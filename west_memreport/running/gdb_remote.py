"""The packets of GDB's remote protocol, over TCP."""

from __future__ import annotations

import contextlib
import re
import socket
import time

from ..base.errors import MemreportError

_PACKET = re.compile(rb"\$([^$#]*)#(..)", re.S)
_RUN = re.compile(rb"\*(.)", re.S)
_STOP = re.compile(r"[STWX][0-9a-fA-F]{2}")
_OUTPUT = re.compile(r"O(?:[0-9a-fA-F]{2})*")
_MOST_BYTES, _MOST_REPEATS, _PARTING_SECONDS = 1 << 20, 3, 0.5


class ServerError(MemreportError):
    """The debug server is absent, slow or cut off, or does not speak the protocol."""


class LostServerError(ServerError):
    """It was connected, and may take no further request."""


def expand_runs(data: bytes) -> bytes:
    """`*` and a character of code N repeat the character before them N - 29 more times."""
    first, *rest = _RUN.split(data)
    expanded = bytearray(first)
    for count, following in zip(rest[::2], rest[1::2], strict=True):
        expanded += expanded[-1:] * (count[0] - 29) + following
    return bytes(expanded)


class Connection:
    """`timeout` is the seconds that connecting, and each answer, may take."""

    def __init__(self, host: str, port: int, timeout: float) -> None:
        self.name = f"the debug server at {f'[{host}]' if ':' in host else host}:{port}"
        self.acknowledges = True
        self.stop: str | None = None
        """The last report of a stop, which can come at any time."""
        self.output = ""
        """What the server printed in answer to the last request."""
        self._timeout, self._received, self._sent, self._repeats = timeout, b"", b"", 0
        self._awaits_reply = False
        self.was_interrupted = False
        """A halt was asked for, and its report has not been taken."""
        try:
            self._socket = socket.create_connection((host, port), timeout)
        except (OSError, UnicodeError) as error:
            late = isinstance(error, TimeoutError)
            cause = f"no answer in {timeout:g} s" if late else getattr(error, "strerror", error)
            raise ServerError(f"cannot connect to {self.name}: {cause}") from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def ask(self, request: str) -> str:
        """The reply, which is empty if the server does not know the request."""
        self.output, self._awaits_reply = "", True
        self.send(request)
        return self._reply(time.monotonic() + self._timeout, expects_stop=request == "?")

    def send(self, request: str) -> None:
        data = request.encode()
        self._sent, self._repeats = b"$%s#%02x" % (data, sum(data) % 256), 0
        self._write(self._sent)

    def interrupt(self) -> None:
        self.was_interrupted = True
        self._write(b"\x03")
        if not self.wait_for_stop(self._timeout):
            raise LostServerError(f"{self.name} did not halt the target in {self._timeout:g} s")
        self.was_interrupted = False

    def wait_for_stop(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not self.stop and (packet := self._packet(deadline)) is not None:
            self.stop = packet if _STOP.match(packet) else None
        return bool(self.stop)

    def abandon_request(self) -> None:
        """Take the reply that Ctrl-C left on its way, so that the server listens again."""
        with contextlib.suppress(ServerError):
            if self.was_interrupted:
                self.wait_for_stop(self._timeout / 2)
            elif self._awaits_reply:
                self._reply(time.monotonic() + self._timeout / 2)

    def close(self) -> None:
        """A socket that is closed with unread bytes is reset, and can lose the last request."""
        deadline = time.monotonic() + _PARTING_SECONDS
        with self._socket, contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
            self._socket.settimeout(_PARTING_SECONDS)
            while self._socket.recv(4096) and time.monotonic() < deadline:
                pass

    def _reply(self, deadline: float, *, expects_stop: bool = False) -> str:
        while (packet := self._packet(deadline)) is not None:
            if _OUTPUT.fullmatch(packet):
                self.output += bytes.fromhex(packet[1:]).decode("latin-1")
            elif _STOP.match(packet) and not expects_stop:
                self.stop = packet
            else:
                self._awaits_reply = False
                return packet
            if time.monotonic() > deadline:
                break
        self._awaits_reply = False
        raise LostServerError(
            f"{self.name} did not answer in {self._timeout:g} s; see that this is its GDB port "
            "and that no debugger is using it, or raise --timeout"
        )

    def _packet(self, deadline: float) -> str | None:
        """The next whole one; None once the time is up."""
        while True:
            between, start, rest = self._received.partition(b"$")
            self._received = start + rest
            if b"-" in between and not between.strip(b"+-") and self.acknowledges:
                self._repeat(self._sent)
            if match := _PACKET.search(self._received):
                self._received = self._received[match.end() :]
                if not self.acknowledges or match[2].lower() == b"%02x" % (sum(match[1]) % 256):
                    self._write(b"+" * self.acknowledges)
                    return expand_runs(match[1]).decode("latin-1")
                self._repeat(b"-")
            elif not self._receive(deadline):
                return None

    def _repeat(self, data: bytes) -> None:
        self._repeats += 1
        if self._repeats > _MOST_REPEATS:
            raise LostServerError(f"the packets to and from {self.name} keep arriving damaged")
        self._write(data)

    def _receive(self, deadline: float) -> bool:
        if len(self._received) > _MOST_BYTES:
            raise LostServerError(f"{self.name} does not speak GDB's remote protocol")
        left = deadline - time.monotonic()
        if left < -_PARTING_SECONDS:  # The server keeps sending, but never a packet.
            return False
        try:
            self._socket.settimeout(max(left, 0.001))
            data = self._socket.recv(1 << 16)
        except TimeoutError:
            return False
        except OSError:
            data = b""
        if not data:
            raise LostServerError(f"{self.name} closed the connection")
        self._received += data
        return True

    def _write(self, data: bytes) -> None:
        try:
            self._socket.settimeout(self._timeout)
            self._socket.sendall(data)
        except OSError:
            raise LostServerError(f"{self.name} closed the connection") from None
