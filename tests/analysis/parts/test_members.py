"""Parts that debug information does not place, against what the compiler and GDB say."""

import re

import pytest

from tests.support.firmware import readelf_symbols
from tests.support.needs import run, tool
from tests.support.toolchains import build_with
from west_memreport.pipeline.show import show

MAIN = "void *volatile seen; int main(void) { seen = &it; return 0; }"


def printed(firmware, expression):
    command = (tool("gdb-multiarch"), "-nx", "-batch", firmware.elf, "-ex", f"print {expression}")
    return int(re.search(r"= (\d+)", run(*command).stdout)[1])


def holes_in(members, size):
    """Their sum at every depth, after checking that each level adds up."""
    assert sum(member.size + member.hole for member in members) == size
    inner = (holes_in(member.members, member.size) for member in members if member.members)
    return sum(member.hole for member in members) + sum(inner)


@pytest.mark.parametrize("toolchain", ["gcc", "clang"])
@pytest.mark.parametrize(
    ("classes", "is_settled"),
    [
        ("struct T : virtual V { char a; long long t; char c; };", True),
        (
            "struct L : virtual V { char l; }; struct R : virtual V { short r; }; struct T : L, R { char c; };",
            True,
        ),
        ("struct M : virtual V { long long m; char n; }; struct T : virtual M { char c; };", False),
    ],
)
def test_a_virtual_base_has_its_bytes(tmp_path, toolchain, classes, is_settled):
    source = f"struct V {{ int q; }};\n{classes}\nT it;\n{MAIN}"
    firmware = build_with(toolchain, tmp_path, {"main.cpp": source}, "-Wl,--undefined=_ZTV1T")
    (match,) = show(firmware.elf, "it").matches
    last = match.members[-1]

    assert holes_in(match.members, printed(firmware, "sizeof(it)")) == match.padding
    if is_settled:
        assert (last.name, last.size) == ("V", printed(firmware, "sizeof(V)"))
        # The virtual table starts with the offset of the virtual base.
        table = readelf_symbols(firmware.elf)["_ZTV1T"][0]
        assert last.offset == printed(firmware, f"*(int *){table}")
    else:
        assert (last.name, last.offset) == ("M, V", None)


def test_what_a_derived_class_puts_in_its_base_is_no_padding(tmp_path):
    source = (
        "struct B { B() {} long long t; char c; };\nstruct T : B { char x; short y; int z; } it;"
    )
    firmware = build_with("gcc", tmp_path, {"main.cpp": f"{source}\n{MAIN}"})
    (match,) = show(firmware.elf, "it").matches
    assert holes_in(match.members, printed(firmware, "sizeof(it)")) == match.padding == 0


@pytest.mark.parametrize("toolchain", ["gcc", "clang"])
@pytest.mark.parametrize("length", [3, 20])
def test_a_flexible_member_has_its_data(tmp_path, toolchain, length):
    values = ", ".join(["7"] * length)
    source = (
        f"struct T {{ char a; long long t; char n; char d[]; }} it = {{1, 2, 3, {{{values}}}}};"
    )
    firmware = build_with(toolchain, tmp_path, {"main.c": f"{source}\n{MAIN}"})
    (match,) = show(firmware.elf, "it").matches
    data = match.members[-1]

    assert (data.name, data.offset) == ("d", printed(firmware, "(char *)it.d - (char *)&it"))
    assert printed(firmware, f"(int)it.d[{length - 1}]") == 7
    # clang rounds the variable up, and leaves no sign of where the data ends.
    room = readelf_symbols(firmware.elf)["it"][1] - data.offset
    assert data.size == (room if toolchain == "clang" else length)
    assert holes_in(match.members, match.size) == match.padding


def test_a_virtual_table_is_not_blamed_on_missing_debug_information(tmp_path):
    source = f"struct T {{ virtual int f() {{ return 1; }} }} it;\n{MAIN}"
    firmware = build_with("gcc", tmp_path, {"main.cpp": source})
    (match,) = show(firmware.elf, "_ZTV1T").matches
    assert match.notes == ("The compiler made it, and describes no parts of it.",)
