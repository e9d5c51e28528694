import pytest

from west_memreport.ledger.kinds import without_path
from west_memreport.ledger.paths import PathNames

POSIX = PathNames(
    [("/home/ann/ws/zephyr/samples/blink", "app"), ("/home/ann/ws/build", "build"),
     ("/home/ann/ws/zephyr", "zephyr"), ("/opt/vendor hal", "modules/vendor")],
    "/home/ann/ws",
)  # fmt: skip
WINDOWS = PathNames([("C:/Users/Ann Lee/app", "app"), ("D:\\ncs\\zephyr", "zephyr")], "D:/ncs")


@pytest.mark.parametrize(
    ("names", "path", "shown"),
    [
        (POSIX, "/home/ann/ws/zephyr/samples/blink/src/main.c", "app/src/main.c"),
        (POSIX, "/home/ann/ws/zephyr/lib/../kernel/init.c", "zephyr/kernel/init.c"),
        (POSIX, "/home/ann/ws/zephyr-extras/a.c", "zephyr-extras/a.c"),
        (POSIX, "/home/ann/ws/build/zephyr/isr_tables.c", "build/zephyr/isr_tables.c"),
        (POSIX, "/opt/vendor hal/uart.c", "modules/vendor/uart.c"),
        (POSIX, "/home/ann/common/crc.c", "external/common/crc.c"),
        (POSIX, "/home/bob/lib/crc.c", "external/~/lib/crc.c"),
        (POSIX, "/build/gcc-12/src/libgcc/libgcc2.c", "toolchain/libgcc/libgcc2.c"),
        (WINDOWS, "c:\\users\\ann lee\\app\\src\\main.c", "app/src/main.c"),
        (WINDOWS, "D:\\ncs\\nrf\\lib\\a.c", "nrf/lib/a.c"),
        (WINDOWS, "C:\\Users\\Bob\\x\\a.c", "external/~/x/a.c"),
        (WINDOWS, "E:\\x\\a.c", "external/E/x/a.c"),
    ],
)
def test_sources_read_as_users_know_them(names, path, shown):
    assert names.source(path) == shown


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        (
            "c:/program files (x86)/gcc/bin/../lib/gcc/arm\\libgcc.a(_div.o)",
            "toolchain/libgcc.a(_div.o)",
        ),
        ("CMakeFiles/a.dir/home/ann/sdk/uart.c.obj", "CMakeFiles/a.dir/~/sdk/uart.c.obj"),
        ("CMakeFiles\\a.dir\\C_\\Users\\Ann\\uart.c.obj", "CMakeFiles/a.dir/~/uart.c.obj"),
        ("modules/m/lib..__..__home__ann__m.a(a.c.obj)", "modules/m/lib..__..__~__m.a(a.c.obj)"),
    ],
)
def test_objects_hold_no_home_directory(name, shown):
    assert POSIX.object(name) == shown


@pytest.mark.parametrize(
    "name", ['.noinit."/home/ann/a b.c".0', ".noinit./home/ann/a.c.1", ".noinit.C:\\Users\\a.c.1"]
)
def test_section_names_hold_no_path(name):
    assert without_path(name) == ".noinit"
