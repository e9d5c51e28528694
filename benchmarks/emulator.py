"""Runs a Zephyr build under QEMU with painted stacks, drives it, and reads how deep each went.

The stacks are painted and read through QEMU's debug stub, so the firmware needs no option for it.
The guest's network is cut off from everything but two forwarded ports on this machine's loopback.
"""

from __future__ import annotations

import contextlib
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from west_memreport.records.stacks import Stack

_MACHINES = {
    "qemu_cortex_m3": "qemu-system-arm -machine lm3s6965evb -icount shift=6,sleep=on",
    "mps2": "qemu-system-arm -machine mps2-an385",
    "qemu_riscv32": "qemu-system-riscv32 -machine virt -bios none -m 256",
}
_COMMANDS = (
    *("help", "kernel -h", "kernel version", "kernel uptime", "kernel thread list", "history"),
    *("kernel thread stacks", "kernel threads", "kernel stacks", "device list", "date get"),
    *("log status", "log enable dbg", "log list_backends", "demo ping", "demo params a b"),
    *("demo hexdump abc", "demo dictionary value_1", "demo *", "dynamic add one", "dynamic show"),
    *(
        "log_test start demo",
        "kernel thr\t\t",
        "log_test stop",
        "resize default",
        "no such command",
    ),
    *("net iface", "net conn", "net stats", "net mem", "net arp", "net nbr", "net route"),
    *("net ping -c 1 192.0.2.1", "net ping -c 1 2001:db8::1", "net iface down 1", "net iface up 1"),
    *("net udp bind 192.0.2.1 5000", "net udp send 192.0.2.1 5000 self", "net udp close"),
    *("net tcp connect 2001:db8::1 4242", "net tcp send hello", "net tcp close"),
    *("net udp send 2001:db8::1 4242 hello", "kernel thread stacks"),
)
"""A build that lacks a command only prints an error."""
_PAINT, _CHUNK, _PROMPT = 0xAA, 256, b"$ "


def marks_of(
    elf: Path, config: dict[str, str], stacks: Sequence[Stack], options: Sequence[str] = ()
) -> list[int]:
    """The most that each stack held, without its guard. `options` are for QEMU."""
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port, stub_path = probe.getsockname()[1], f"{folder}/stub"
        probe.close()
        forwards = ",".join(f"hostfwd={p}:127.0.0.1:{port}-192.0.2.1:4242" for p in ("tcp", "udp"))
        network = f"user,model=lan9118,net=192.0.2.0/24,host=192.0.2.2,restrict=on,{forwards}"
        has_network = "CONFIG_ETH_SMSC911X" in config
        command = [*_MACHINES[config["CONFIG_BOARD"]].split(), "-kernel", str(elf), "-S"]
        command += ["-display", "none", "-serial", "stdio", "-monitor", "none"]
        command += ["-nic", network if has_network else "none"]
        command += ["-gdb", f"unix:{stub_path},server,nowait", *options]
        pipe, null = subprocess.PIPE, subprocess.DEVNULL
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=null, bufsize=0) as qemu:
            try:
                with contextlib.closing(_Stub(stub_path)) as stub:
                    for address, size in (part for stack in stacks for part in _parts(stack)):
                        stub.ask(f"M{address:x},{size:x}:{f'{_PAINT:x}' * size}")
                    stub.send("c")
                    _drive(qemu, "CONFIG_SHELL" in config, port if has_network else None)
                    stub.halt()
                    return [_mark(stub, stack) for stack in stacks]
            finally:
                qemu.kill()


def _parts(stack: Stack) -> Iterator[tuple[int, int]]:
    start, end = (stack.address or 0) + stack.guard, (stack.address or 0) + (stack.size or 0)
    return ((at, min(_CHUNK, end - at)) for at in range(start, end, _CHUNK))


def _mark(stub: _Stub, stack: Stack) -> int:
    content = b"".join(bytes.fromhex(stub.ask(f"m{at:x},{size:x}")) for at, size in _parts(stack))
    # A thread that enters user mode has its stack cleared first, unless the kernel paints it.
    return len(content.lstrip(bytes([_PAINT])) if content[0] else content.lstrip(b"\0"))


def _drive(qemu: subprocess.Popen[bytes], has_shell: bool, port: int | None) -> None:
    assert qemu.stdin
    answered = threading.Event()

    def listen() -> None:
        seen = b""
        while qemu.stdout and (data := qemu.stdout.read(4096)):
            seen = seen[-1:] + data
            if _PROMPT in seen:
                answered.set()

    threading.Thread(target=listen, daemon=True).start()
    time.sleep(4 if has_shell else 8)
    for kind in (socket.SOCK_DGRAM, socket.SOCK_STREAM) if port else ():
        with socket.socket(type=kind) as client:
            client.settimeout(20)
            client.connect(("127.0.0.1", port))
            for size in (10, 1200, 500):
                client.sendall(bytes(size))
                # QEMU does not let a cut-off guest's datagrams out.
                client.recv(2048) if kind == socket.SOCK_STREAM else time.sleep(1)
    for line in _COMMANDS if has_shell else ():
        answered.clear()
        for character in line.encode() + b"\r":
            qemu.stdin.write(bytes([character]))
            time.sleep(0.005)
        if not answered.wait(20):
            raise SystemExit(f"the shell did not answer {line!r}")
        time.sleep(0.5)


class _Stub:
    """As much of GDB's remote protocol as is needed."""

    def __init__(self, path: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        deadline = time.monotonic() + 30
        while self._socket.connect_ex(path) and time.monotonic() < deadline:
            time.sleep(0.05)
        self._socket.settimeout(30)

    def close(self) -> None:
        self._socket.close()

    def send(self, packet: str) -> None:
        self._socket.sendall(f"${packet}#{sum(packet.encode()) % 256:02x}".encode())

    def ask(self, packet: str) -> str:
        self.send(packet)
        return self._answer()

    def halt(self) -> None:
        self._socket.sendall(b"\x03")
        self._answer()

    def _answer(self) -> str:
        data = b""
        while data[-3:-2] != b"#":
            if not (more := self._socket.recv(4096)):
                raise SystemExit("QEMU has stopped")
            data += more
        self._socket.sendall(b"+")
        return data[data.rindex(b"$") + 1 : -3].decode()
