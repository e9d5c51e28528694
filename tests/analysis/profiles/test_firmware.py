"""Tying dumps to a build, on an ELF of our own."""

import zlib
from dataclasses import replace

import pytest

from tests.support.consoles import SPAN, codes, dump, profile_of
from tests.support.needs import run, tool
from west_memreport.analysis.profiles.firmware import Firmware
from west_memreport.pipeline.saved_profile import load_profile, profile_path, save_profile
from west_memreport.readers.elf import read_elf
from west_memreport.records.models import Arena, Model
from west_memreport.records.options import OptionCost, SizedItem
from west_memreport.records.report import Image, Item

SOURCE = """
const char table[4] __attribute__((aligned(64))) = {1, 2, -1, 4};
char z_main_stack[2048], sys_work_q_stack[1024], rx_thread_stack[1200], shell_helper_stack[3000];
char sensor_stack[768], kheap__system_heap[4096], _system_heap[20], tensor_arena[5008];
int start(int i) { return table[i]; }
"""
CONFIG = {
    "CONFIG_MAIN_STACK_SIZE": "2048",
    "CONFIG_SYSTEM_WORKQUEUE_STACK_SIZE": "4096",
    "CONFIG_BT_RX_STACK_SIZE": "1200",
    "CONFIG_NET_RX_STACK_SIZE": "1200",
    "CONFIG_SHELL_STACK_SIZE": "3000",
    "CONFIG_APP_SENSOR_THREAD_STACK_SIZE": "768",
    "CONFIG_HEAP_MEM_POOL_SIZE": "4096",
    "CONFIG_TENSOR_ARENA_SIZE": "5000",
    "CONFIG_COMMON_LIBC_MALLOC_ARENA_SIZE": "-1",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The firmware, its symbols' addresses by `nm`, and the identity that it would print."""
    folder = tmp_path_factory.mktemp("firmware")
    (folder / "main.c").write_text(SOURCE)
    flags = ["-nostdlib", "-e", "start", "-Ttext=0x1000"]
    run(tool("arm-none-eabi-gcc"), *flags, "main.c", "-o", "a.elf", cwd=folder)
    only = ["-j", ".text", "-j", ".rodata"]
    run(tool("arm-none-eabi-objcopy"), "-O", "binary", *only, "a.elf", "a.bin", cwd=folder)
    rows = run(tool("arm-none-eabi-nm"), folder / "a.elf").stdout.splitlines()
    at = {row.split()[-1]: int(row[:8], 16) for row in rows if row[0] != " "}
    flash = (folder / "a.bin").read_bytes().replace(b"\xff", b"\0")
    identity = (
        f"code=4096 code_end={at['table']} const={at['table']} const_end={at['table'] + 4} "
        f"sum={zlib.crc32(flash)}"
    )
    source = "zephyr/subsys/bluetooth/host/hci_core.c"
    item = Item("RAM", at["rx_thread_stack"], 1200, "", "rx", None, None, False, source, "bss")
    image = Image("app", "app", "acme", "abc123", "ok", items=(item,))
    return Firmware(image, read_elf(folder / "a.elf"), CONFIG), at, identity


def test_a_dump_with_the_build_s_checksum_is_tied_to_it(built):
    firmware, _, identity = built
    profile = profile_of(dump(SPAN.format("a"), identity=identity), firmware)
    assert (profile.elf_sha256, profile.image, codes(profile)) == ("abc123", "app", [])


def test_a_dump_of_other_firmware_is_shown_without_the_build_s_names(built):
    firmware, at, identity = built
    stack = f"stack used=1 size=2048 at={at['z_main_stack']}"
    profile = profile_of(dump(stack, identity=identity + "1"), firmware)
    assert (profile.elf_sha256, profile.usage[0].option) == (None, None)
    assert codes(profile) == ["profile-other-firmware"]


def test_the_build_s_boots_are_picked_from_a_log_of_several_firmwares(built):
    firmware, _, identity = built
    lines = dump(SPAN.format("ours"), identity=identity)
    profile = profile_of(lines + dump(SPAN.format("b"), identity=identity + "1"), firmware)
    assert [case.function for case in profile.cases] == ["ours"]


def test_a_dump_without_a_checksum_is_tied_with_a_warning(built):
    profile = profile_of(dump(), built[0])
    assert (profile.elf_sha256, codes(profile)) == ("abc123", ["profile-unverified"])


@pytest.mark.parametrize(
    ("symbol", "fields", "option"),
    [
        ("z_main_stack", "stack name=main size=2048", "CONFIG_MAIN_STACK_SIZE"),
        ("sys_work_q_stack", "stack name=sysworkq size=1024", None),
        ("rx_thread_stack", "stack name=BT+RX+WQ size=1200", "CONFIG_BT_RX_STACK_SIZE"),
        ("shell_helper_stack", "stack size=3000", None),
        ("sensor_stack", "stack size=768", "CONFIG_APP_SENSOR_THREAD_STACK_SIZE"),
        ("tensor_arena", "arena name=model size=5008", "CONFIG_TENSOR_ARENA_SIZE"),
    ],
)
def test_an_option_is_named_only_where_its_value_and_name_fit(built, symbol, fields, option):
    firmware, at, identity = built
    lines = dump(f"{fields} used=100 at={at[symbol]}", identity=identity)
    (usage,) = profile_of(lines, firmware).usage
    assert (usage.symbol, usage.option) == (symbol, option)


def test_the_option_in_a_definition_comes_before_one_whose_name_fits(built):
    firmware, at, identity = built
    item = SizedItem("rx_thread_stack", firmware.image.items[0].source, "RAM", 1200)
    cost = OptionCost(
        name="CONFIG_NET_RX_STACK_SIZE", value="1200", own={}, total={}, sizes=(item,)
    )
    defined = replace(firmware, image=replace(firmware.image, options=(cost,)))
    lines = dump(f"stack size=1200 used=100 at={at['rx_thread_stack']}", identity=identity)
    assert profile_of(lines, defined).usage[0].option == "CONFIG_NET_RX_STACK_SIZE"


@pytest.mark.parametrize(("allowance", "suggested"), [(0, 2208), (None, None)])
def test_an_arena_s_suggested_size_lets_its_model_start(built, allowance, suggested):
    firmware, at, identity = built
    model = Model("net", arena=Arena(estimate=2208, allowance=allowance))
    with_model = replace(firmware, image=replace(firmware.image, models=(model,)))
    lines = dump(f"arena name=a used=1000 size=5008 at={at['tensor_arena']}", identity=identity)
    sizes = [profile_of(lines, one).usage[0].suggested for one in (with_model, firmware)]
    assert sizes == [suggested, 1024]


def test_a_suggestion_includes_what_the_kernel_takes_from_a_stack(built):
    firmware, at, identity = built
    lines = dump(f"stack used=1024 size=1984 at={at['z_main_stack']}", identity=identity)
    (usage,) = profile_of(lines, firmware).usage
    assert (usage.option, usage.suggested) == ("CONFIG_MAIN_STACK_SIZE", 1024 + 256 + 64)


def test_a_heap_s_reserved_and_suggested_sizes_include_its_bookkeeping(built):
    firmware, at, identity = built
    heap = f"heap used=1000 size=4016 at={at['kheap__system_heap']} owner={at['_system_heap']}"
    (usage,) = profile_of(dump(heap, identity=identity), firmware).usage
    assert (usage.name, usage.reserved, usage.option) == (
        "k_malloc",
        4096,
        "CONFIG_HEAP_MEM_POOL_SIZE",
    )
    assert usage.suggested is None  # A peak does not show how far the run went.
    assert usage.measured_only == 1344  # 1000 + 250 + 80, rounded up to 64


@pytest.mark.parametrize(("used", "suggested"), [(0, None), (48, 192), (1000, 1280), (2000, 2560)])
def test_a_stack_s_suggested_size_has_a_margin_even_if_that_is_larger(used, suggested):
    (usage,) = profile_of(dump(f"stack used={used} size=2048 at=8")).usage
    assert usage.suggested == suggested


def test_saved_results_come_back_for_their_firmware_alone(built, tmp_path):
    firmware, _, identity = built
    assert load_profile(tmp_path, [firmware.image]) == (None, [])
    profile = profile_of(dump(SPAN.format("a"), identity=identity), firmware)
    save_profile(tmp_path, profile)
    assert load_profile(tmp_path, [firmware.image]) == (profile, [])
    assert load_profile(tmp_path, [replace(firmware.image, elf_sha256="def")]) == (None, [])


def test_saved_results_that_cannot_be_tied_to_stacks_are_refused_aloud(tmp_path):
    profile = profile_of(dump("stack used=48 size=2048 at=8"))
    save_profile(tmp_path, replace(profile, usage=(replace(profile.usage[0], address=None),)))
    profile, (notice,) = load_profile(tmp_path, [])
    assert profile is None and "run `memreport profile` again" in notice.message


@pytest.mark.parametrize("text", ["", "[]", '{"version": 1}', '{"version": 2}', '{"vers'])
def test_unreadable_saved_results_are_one_warning(tmp_path, text):
    profile_path(tmp_path).parent.mkdir()
    profile_path(tmp_path).write_text(text)
    profile, (notice,) = load_profile(tmp_path, [])
    assert profile is None and "profile.json" in notice.message
