"""Runs a Zephyr build under QEMU with painted stacks, drives it, and reads how deep each went.

The stacks are painted and read through QEMU's GDB server, so the firmware needs no option for it.
The guest's network is cut off from everything but two forwarded ports on this machine's loopback.
"""

from __future__ import annotations

import contextlib
import socket
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from west_memreport.records.stacks import Stack
from west_memreport.running.debug_target import debug_target
from west_memreport.running.gdb_remote import ServerError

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
_PAINT, _PATIENCE, _PROMPT = b"\xaa", 30, b"$ "


class Emulated(NamedTuple):
    qemu: subprocess.Popen[bytes]
    gdb_port: int
    echo_port: int | None


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def emulated(elf: Path, config: dict[str, str], options: Sequence[str] = ()) -> Iterator[Emulated]:
    """`options` are for QEMU."""
    gdb_port, port = _free_port(), _free_port()
    forwards = ",".join(f"hostfwd={p}:127.0.0.1:{port}-192.0.2.1:4242" for p in ("tcp", "udp"))
    network = f"user,model=lan9118,net=192.0.2.0/24,host=192.0.2.2,restrict=on,{forwards}"
    has_network = "CONFIG_ETH_SMSC911X" in config
    command = [*_MACHINES[config["CONFIG_BOARD"]].split(), "-kernel", str(elf)]
    command += ["-display", "none", "-serial", "stdio", "-monitor", "none"]
    command += ["-nic", network if has_network else "none"]
    command += ["-gdb", f"tcp:127.0.0.1:{gdb_port}", *options]
    pipe, null = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=null, bufsize=0) as qemu:
        try:
            _wait_for_server(gdb_port, should_run="-S" not in options)
            yield Emulated(qemu, gdb_port, port if has_network else None)
        finally:
            qemu.kill()


def _wait_for_server(port: int, *, should_run: bool) -> None:
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        with (
            contextlib.suppress(ServerError),
            debug_target("127.0.0.1", port, _PATIENCE, should_run),
        ):
            return
        time.sleep(0.05)
    raise SystemExit("QEMU did not start")


def marks_of(
    elf: Path, config: dict[str, str], stacks: Sequence[Stack], options: Sequence[str] = ()
) -> list[int]:
    """The most that each stack held, without its guard. `options` are for QEMU."""
    spans = [((s.address or 0) + s.guard, (s.size or 0) - s.guard) for s in stacks]
    with (
        emulated(elf, config, ("-S", *options)) as run,
        debug_target("127.0.0.1", run.gdb_port, _PATIENCE, should_run=True) as target,
    ):
        for address, size in spans:
            target.write(address, _PAINT * size)
        target.release()
        drive(run.qemu, "CONFIG_SHELL" in config, run.echo_port)
        target.halt()
        return [_mark(target.read(address, size) or b"") for address, size in spans]


def _mark(content: bytes) -> int:
    # A thread that enters user mode has its stack cleared first, unless the kernel paints it.
    return len(content.lstrip(_PAINT) if content[0] else content.lstrip(b"\0"))


def drive(qemu: subprocess.Popen[bytes], has_shell: bool, port: int | None) -> None:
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
