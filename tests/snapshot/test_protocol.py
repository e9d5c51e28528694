"""The client of GDB's remote protocol, against a server of our own with each server's habits."""

import socket
import struct

import pytest

from tests.support.snapshots import RAM, Result, Server, free_port, packet, refusal
from west_memreport.running.debug_target import debug_target
from west_memreport.running.gdb_remote import ServerError, expand_runs

CONTENT = bytes(300) + bytes(range(256)) + b"\xe0\x01" * 20


def connected(server, timeout=20, **options):
    return debug_target("127.0.0.1", server.port, timeout, **options)


def changed(memory, address, content):
    ram = bytearray(memory[RAM])
    ram[address - RAM : address - RAM + len(content)] = content
    return {**memory, RAM: bytes(ram)}


def test_runs_are_expanded_as_in_the_specification():
    assert expand_runs(b"0* ") == b"0000"
    assert expand_runs(b'0*"00') == b"00000000"
    assert expand_runs(b"a**b") == b"a" * 14 + b"b"


@pytest.mark.parametrize("features", ["", "PacketSize=50", "PacketSize=4000;QStartNoAckMode+"])
def test_a_read_is_cut_to_the_servers_packets(features):
    with Server({RAM: CONTENT}, features) as server, connected(server) as target:
        assert target.read(RAM, len(CONTENT)) == CONTENT
        assert target.read(RAM - 4, 4) is None
    most = {"": 400, "PacketSize=50": 0x50}.get(features, 0x4000)
    sizes = [int(r.partition(",")[2], 16) for r in server.requests if r.startswith("m")]
    assert 2 * max(sizes) + 4 <= most
    assert server.is_running and "D" not in server.requests


@pytest.mark.parametrize(
    "answer",
    [
        packet("00"),  # Fewer bytes than were asked for.
        b"$0000#00",  # A wrong checksum, after which the server sends its reply again.
        packet("O6869") + packet("O") + packet("0000"),  # Console output comes first.
    ],
)
def test_an_unusual_reply_changes_no_byte(answer):
    answers = iter([answer])
    server = Server({RAM: CONTENT}, answer=lambda r: next(answers, None) if r[0] == "m" else None)
    with server, connected(server) as target:
        assert target.read(RAM, len(CONTENT)) == CONTENT


def monitor(text):
    return packet("O" + text.encode().hex()) + packet("OK")


def qemu_9(status):
    return {
        "qqemu.sstepbits": packet("ENABLE=1,NOIRQ=2,NOTIMER=4"),
        "qRcmd," + b"info version".hex(): monitor("9.1.0"),
        "qRcmd," + b"info status".hex(): monitor(f"VM status: {status}"),
    }


OPENOCD = {"qRcmd," + b"version".hex(): monitor("Open On-Chip Debugger 0.12.0")}


@pytest.mark.parametrize(
    ("answers", "should_run", "runs"),
    [
        ({}, None, True),
        ({}, False, False),
        ({"?": packet("S05")}, None, True),
        ({"?": packet("T05hwbreak:;")}, None, False),
        ({"?": packet("T05hwbreak:;")}, True, True),
        (OPENOCD, None, True),
        (OPENOCD | {"?": packet("S05")}, None, False),
        (qemu_9("paused"), None, True),
        (qemu_9("paused (debug)"), None, False),
    ],
)
def test_a_target_is_left_halted_if_the_server_shows_that_it_was(answers, should_run, runs):
    server = Server({RAM: CONTENT}, answer=answers.get)
    with server, connected(server, should_run=should_run) as target:
        target.read(RAM, 4)
    assert server.is_running == runs


def test_a_target_that_stops_by_itself_is_not_started_again():
    server = Server({RAM: CONTENT}, answer={"c": packet("T05")}.get)
    with server, connected(server) as target:
        target.release()
        assert target.wait(20)
    assert server.requests.count("c") == 1 and "\x03" not in server.requests


@pytest.mark.parametrize(
    ("answer", "cause"),
    [(b"", "did not answer in 0.5 s"), (b"HTTP/1.1 400 Bad-Request", "did not answer")],
)
def test_a_server_that_gives_no_reply_is_an_error_and_the_target_runs_on(answer, cause):
    server = Server({RAM: CONTENT}, answer=lambda r: answer if r[0] == "m" else None)
    with server, pytest.raises(ServerError, match=cause), connected(server, 0.5) as target:
        target.read(RAM, 4)
    assert server.is_running


def test_an_absent_server_is_named(build):
    address = f"127.0.0.1:{free_port()}"
    assert f"cannot connect to the debug server at {address}" in refusal(build, "--gdb", address)


def test_a_server_that_is_cut_off_is_named(build, memory):
    def answer(request):
        if request.startswith("m2000"):
            raise ConnectionResetError

    with Server(memory, answer=answer) as server:
        message = refusal(build, "--gdb", server.address)
    assert "closed the connection" in message and "may be left halted" in message


def test_a_wild_pointer_is_never_followed_to_a_peripheral(kernel, build, memory):
    peripheral = struct.pack("<I", 0x40004000)
    for address in (kernel.at("frames") + 4, kernel.at("packets") + 4, kernel.at("_kernel")):
        memory = changed(memory, address, peripheral)
    with Server(memory) as server:
        result = Result(build, "--gdb", server.address)

    assert result["frames"]["unknown"] and result["packets"]["unknown"]
    assert not any(request.startswith(("m4000400", "M", "X")) for request in server.requests)


def test_a_heap_that_was_halted_while_it_changed_is_read_again(kernel, build, memory):
    taken_from_its_list = changed(memory, kernel.at("kheap_frames") + 12, bytes(4))

    def answer(request):
        if server.requests.count("\x03") > 1:
            server.memory = memory

    with Server(taken_from_its_list, answer=answer) as server:
        assert Result(build, "--gdb", server.address).figures("frames") == (240, 400)


def test_a_watch_keeps_the_highest_and_halts_only_to_read(kernel, build, memory):
    events = kernel.at("events")
    busy = changed(memory, events, struct.pack("<I", 5))
    busy = changed(busy, events + 24, struct.pack("<I", kernel.at("event_slots") + 20))

    def answer(request):
        server.memory = busy if server.requests.count("\x03") == 2 else memory

    with Server(memory, answer=answer) as server:
        result = Result(build, "--gdb", server.address, "--watch", "3", "--interval", "0.1")

    assert result.figures("events", "used", "most_seen", "peak") == (2, 5, None)
    assert result.image["snapshots"] == server.requests.count("\x03") > 2
    kinds = "".join(request[0] for request in server.requests).partition("\x03")[2]
    assert set(kinds.replace("c\x03", "").removesuffix("c")) == {"m"} and server.is_running


def test_only_the_given_address_is_connected_to(monkeypatch):
    addresses, connect = [], socket.socket.connect
    monkeypatch.setattr(socket.socket, "connect", lambda s, a: addresses.append(a) or connect(s, a))
    with Server({}) as server, connected(server):
        assert addresses == [("127.0.0.1", server.port)]
