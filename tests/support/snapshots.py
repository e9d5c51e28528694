"""Firmware to take snapshots of: under QEMU's GDB server, or behind a server of our own."""

import contextlib
import json
import re
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path

from tests.support.firmware import build, readelf_symbols
from tests.support.needs import memreport, tool
from tests.support.zephyr_layout import configure
from west_memreport.running.debug_target import debug_target

RAM, RAM_SIZE = 0x20000000, 16 << 10
_SCRIPT = """
MEMORY { FLASH (rx) : ORIGIN = 0, LENGTH = 64K  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 16K }
ENTRY(reset)
EXTERN(z_thread_entry z_check_stack_sentinel)
SECTIONS {
  rom_start : { KEEP(*(.vectors)) . = 0x400; } > FLASH
  .text : { . += SHIFT; *(.text*) *(.rodata*) } > FLASH
  .data : { *(.data*) } > RAM
  .bss (NOLOAD) : { *(.bss*) } > RAM
  .noinit (NOLOAD) : { *(.noinit) } > RAM
}
"""


class SmallKernel:
    """`small_kernel.c` in the folders of a Zephyr build. `shift` moves its code."""

    def __init__(self, folder, *defines, packets=12, shift=0):
        source = Path(__file__).with_name("small_kernel.c").read_text()
        flags = ("-mcpu=cortex-m3", f"-DCONFIG_PACKETS={packets}", *(f"-D{d}" for d in defines))
        script = _SCRIPT.replace("SHIFT", str(shift))
        self._linked = build(folder, {"heap.c": source}, script=script, flags=flags).folder
        self.elf, self.symbols = folder / "fw.elf", readelf_symbols(folder / "fw.elf")
        self._config = {"KERNEL_BIN_NAME": '"zephyr"', "CPU_CORTEX_M": "y", "PACKETS": packets}
        self._config |= {"INIT_STACKS": "y"} if "PAINTED" in defines else {}

    def at(self, name):
        return self.symbols[name][0]

    def as_build(self, folder, **options):
        (folder / "app").mkdir()
        cache = {"APPLICATION_SOURCE_DIR": (folder / "app").as_posix()}
        configure(folder / "build", self._config | options, cache)
        shutil.copy(self._linked / "fw.map", folder / "build" / "zephyr" / "zephyr.map")
        shutil.copy(self.elf, folder / "build" / "zephyr" / "zephyr.elf")
        return folder / "build"

    @contextlib.contextmanager
    def running(self):
        with Qemu("qemu-system-arm -machine mps2-an385", self.elf) as qemu:
            until(lambda: any(qemu.read(self.at("rounds"), 4)))
            yield qemu

    def memory(self):
        """Its flash and RAM once it has started, by address."""
        with self.running() as qemu:
            return {0: qemu.read(0, 8 << 10), RAM: qemu.read(RAM, RAM_SIZE)}


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Qemu:
    """Its state and memory are read through its monitor, which owes nothing to our client."""

    def __init__(self, machine, elf, *options):
        program, *arguments = machine.split()
        self.port, self._folder, self.console = free_port(), Path(elf).parent, b""
        self.server = f"127.0.0.1:{self.port}"
        with socket.create_server(("127.0.0.1", 0)) as listener:
            monitor = f"tcp:127.0.0.1:{listener.getsockname()[1]}"
            arguments += ["-kernel", elf, "-display", "none", "-serial", "stdio", "-nic", "none"]
            arguments += ["-monitor", "none", "-qmp", monitor, "-gdb", f"tcp:{self.server}"]
            self._process = subprocess.Popen(
                [tool(program), *arguments, *options],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
            )
            listener.settimeout(60)
            with listener.accept()[0] as connection:
                self._monitor = connection.makefile("rw")
        self.command("qmp_capabilities")
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._process, self._monitor:
            self._process.kill()
            self._listener.join()

    def _listen(self):
        while data := self._process.stdout.read(4096):
            self.console += data

    def command(self, name, **arguments):
        print(json.dumps({"execute": name, "arguments": arguments}), file=self._monitor, flush=True)
        replies = map(json.loads, self._monitor)
        return next(reply for reply in replies if reply.keys() & {"return", "error"})["return"]

    @property
    def is_running(self):
        return self.command("query-status")["running"]

    def read(self, address, size):
        path = self._folder / f"{self.port}.bin"
        self.command("memsave", val=address, size=size, filename=str(path))
        return path.read_bytes()

    def write(self, address, content):
        with debug_target("127.0.0.1", self.port, 30) as target:
            target.write(address, content)

    def type(self, text):
        for character in text.encode():
            self._process.stdin.write(bytes([character]))
            time.sleep(0.01)


class Server:
    """Serves `memory` as GDB's specification says, for one connection. `answer` can take a request
    over: it returns the bytes to send, or None to leave the request to the server."""

    def __init__(self, memory, features="PacketSize=100", answer=lambda request: None):
        self.memory, self._features, self._answer = memory, features, answer
        self.requests, self.is_running, self._acknowledges, self._last = [], False, True, b""
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(120)
        self.port = self._listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._thread.join(30)
        self._listener.close()

    def _serve(self):
        with contextlib.suppress(OSError), self._listener.accept()[0] as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            received = b""
            while data := connection.recv(4096):
                received += data
                while match := re.match(rb"\+*(?:(\x03)|(-)|\$([^#]*)#(..))", received):
                    received = received[match.end() :]
                    connection.sendall(self._last if match[2] else self._react(match))

    def _react(self, match):
        assert match[1] or match[4] == b"%02x" % (sum(match[3]) % 256)
        self.requests.append(request := (match[1] or match[3]).decode())
        acknowledgement = b"+" * (self._acknowledges and not match[1])
        if (answer := self._answer(request)) is not None:
            self._last = packet(self._reply(request))
            return acknowledgement + answer
        self.is_running = request == "c"
        self._last = b"" if self.is_running else packet(self._reply(request))
        self._acknowledges &= request != "QStartNoAckMode"
        return acknowledgement + self._last

    def _reply(self, request):
        if request.startswith("m"):
            address, size = (int(number, 16) for number in request[1:].split(","))
            for start, content in self.memory.items():
                if 0 <= address - start < len(content):
                    digits = content[address - start :][:size].hex()
                    return re.sub(r"(.)\1{9,90}", lambda m: f"{m[1]}*{chr(len(m[0]) + 28)}", digits)
            return "E14"
        replies = {"qSupported": self._features, "QStartNoAckMode": "OK", "?": "S02", "\x03": "T02"}
        return replies.get(request.partition(":")[0], "")


def packet(text):
    return b"$%s#%02x" % (text.encode(), sum(text.encode()) % 256)


class Result:
    """What one `snapshot` printed. Stacks, heaps and pools are found by their symbols."""

    def __init__(self, *arguments):
        self.done = memreport("snapshot", *arguments, "--format", "json")
        self.document = json.loads(self.done.stdout)
        (self.image,) = self.document["images"]
        self.codes = [warning["code"] for warning in self.document["warnings"]]
        self.stacks = {stack["symbol"]: stack for stack in self.image["stacks"]}
        self.usage = {one["symbol"]: one for one in self.image["usage"] if one["kind"] == "stack"}
        self.marks = {symbol: stack["measured"] for symbol, stack in self.stacks.items()}

    def __getitem__(self, symbol):
        parts = (*self.image["heaps"], *self.image["pools"])
        return next(part for part in parts if part["symbol"] == symbol)

    def figures(self, symbol, *keys):
        return tuple(self[symbol][key] for key in keys or ("used", "peak"))


def refusal(*arguments):
    done = memreport("snapshot", *arguments, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    return done.stderr
