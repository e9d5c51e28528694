"""An image's slot and headroom under each of MCUboot's modes and each kind of partition table.

The limits are those that MCUboot 2.3's own functions return for the same flash.
"""

import sys

import pytest

from tests.support.firmware import write_files
from tests.support.needs import run
from tests.support.zephyr_layout import config_text, configure, lay_out_sysbuild
from west_memreport.analysis.flash.partitions import attach_partitions
from west_memreport.builds.zephyr_images import zephyr_images
from west_memreport.records.report import Image, Item, Region

CELLS = "#address-cells = <1>; #size-cells = <1>;"
UNITS = "erase-block-size = <0x1000>; write-block-size = <4>;"
SIGNED = {"BOOTLOADER_MCUBOOT": "y", "ROM_START_OFFSET": "0x200"}
MODE = "MCUBOOT_BOOTLOADER_MODE_"
MOVE = {**SIGNED, f"{MODE}SWAP_USING_MOVE": "y"}
MANAGED = {"BOOTLOADER_MCUBOOT": "y", "PARTITION_MANAGER_ENABLED": "y"}
RSA_BOOT = {"MCUBOOT": "y", "BOOT_SIGNATURE_TYPE_RSA": "y", "BOOT_SWAP_USING_MOVE": "y"}


def table(body, name="partitions", kind='"fixed-partitions"'):
    return f"{name} {{ compatible = {kind}; {CELLS} {body} }};"


def tree(tables, units=UNITS, base=0, kind="soc-nv-flash"):
    flash = f'compatible = "{kind}"; reg = <{base:#x} 0x200000>; {units} {tables}'
    return f"/ {{ {CELLS} chosen {{ zephyr,flash = &flash0; }}; flash0: flash {{ {flash} }}; }};"


def slots(first=0x76000, second=0x76000, start=0xC000, units=UNITS):
    """The defaults are nrf52840dk's."""
    body = f"slot0_partition: a {{ reg = <{start:#x} {first:#x}>; }};"
    body += f"slot1_partition: b {{ reg = <{start + first:#x} {second:#x}>; }};"
    return tree(table(body), units)


def managed(**rows):
    """`partitions.yml` from an address, a size and the names that the partition spans."""
    return "".join(
        f"{name}: {{address: {address}, size: {size}, region: flash_primary"
        + (f", span: {span}}}\n" if span else "}\n")
        for name, (address, size, *span) in rows.items()
    )


def two_slots(second=0x40000):
    return managed(
        mcuboot=(0, 0xC000),
        mcuboot_pad=(0xC000, 0x200),
        app=(0xC200, 0x3FE00),
        mcuboot_primary=(0xC000, 0x40000, "mcuboot_pad", "app"),
        mcuboot_secondary_pad=(0x4C000, 0x200),
        mcuboot_secondary_app=(0x4C200, second - 0x200),
        mcuboot_secondary=(0x4C000, second, "mcuboot_secondary_pad", "mcuboot_secondary_app"),
    )


def linked(folder, config, dts=None, *, origin=0xC000, length=5000, size=0x8000, cache=None):
    configure(folder, config, cache)
    write_files(folder, {"zephyr/zephyr.dts": dts or slots()})
    item = Item("FLASH", origin, length, "f", "f", "text", None, False, None, "code")
    region = Region.of("FLASH", origin, max(size, length), length)
    image = Image("app", "app", None, None, "ok", (region,), items=(item,))
    return attach_partitions(image, zephyr_images(folder)[0])


def with_bootloader(top, config, *others):
    """The folder of an application in a sysbuild that has MCUboot."""
    lay_out_sysbuild(top, "app", "mcuboot", *others)
    configure(top / "mcuboot", {"MCUBOOT": "y", **config})
    return top / "app"


def limit(slot):
    assert slot.header + slot.payload + slot.tlvs + slot.trailer + slot.headroom == slot.size
    return slot.size - slot.trailer


@pytest.mark.parametrize(
    ("option", "mode", "sizes", "largest"),
    [
        ("SWAP_USING_MOVE", "swap-move", (), 475_136),
        ("SWAP_WITHOUT_SCRATCH", "swap-move", (), 475_136),
        ("SWAP_USING_OFFSET", "swap-offset", (), 475_136),
        ("SWAP_USING_MOVE", "swap-move", (0x77000, 0x76000), 479_232),
        ("SWAP_USING_MOVE", "swap-move", (0x76000, 0x77000), 475_136),
        ("SWAP_USING_OFFSET", "swap-offset", (0x76000, 0x77000), 479_232),
        ("SWAP_USING_OFFSET", "swap-offset", (0x77000, 0x76000), 475_136),
        ("OVERWRITE_ONLY", "overwrite", (), 483_288),
        ("DIRECT_XIP", "direct-xip", (), 483_288),
        ("RAM_LOAD", "ram-load", (), 483_288),
        ("SINGLE_APP", "single-slot", (0x76000, 0x1000), 483_280),
    ],
)
def test_the_limit_is_mcuboots_for_each_mode(tmp_path, option, mode, sizes, largest):
    # With --overwrite-only, imgtool's own limit is the looser one.
    config = {**SIGNED, MODE + option: "y", "MCUBOOT_IMGTOOL_OVERWRITE_ONLY": "y"}
    slot = linked(tmp_path, config, slots(*sizes))[0].slot
    assert (slot.mode, limit(slot), slot.estimate) == (mode, largest, None)


def test_an_image_that_imgtool_signs_can_be_too_large_to_swap(tmp_path):
    image, notices = linked(tmp_path, MOVE, length=478_000)
    assert image.slot.headroom == 475_136 - 478_000 - 40
    assert [notice.code for notice in notices] == ["slot-overflow"]


@pytest.mark.parametrize(
    ("boot", "largest"),
    [
        ({"BOOT_SWAP_USING_MOVE": "y", "BOOT_MAX_IMG_SECTORS": "512"}, 471_040),
        ({"BOOT_SWAP_USING_OFFSET": "y", "BOOT_MAX_IMG_SECTORS": "500"}, 475_136),
        ({"BOOT_SWAP_USING_SCRATCH": "y", "BOOT_MAX_IMG_SECTORS": "256"}, 480_208),
        # 8 B of the trailer are in its first sector, where the scratch area needs 60.
        ({"BOOT_SWAP_USING_SCRATCH": "y", "BOOT_MAX_IMG_SECTORS": "338"}, 479_172),
        # MCUboot would take 481,864 B, but imgtool counts 128 sectors.
        ({"BOOT_SWAP_USING_SCRATCH": "y", "BOOT_MAX_IMG_SECTORS_AUTO": "y"}, 481_744),
    ],
)
def test_the_bootloader_in_the_build_decides(tmp_path, boot, largest):
    slot = linked(with_bootloader(tmp_path, boot), MOVE)[0].slot
    assert (limit(slot), slot.estimate) == (largest, None)


@pytest.mark.parametrize(
    ("config", "dts", "reason"),
    [
        (SIGNED, None, "mode is not known"),
        (MOVE, slots(units="write-block-size = <4>;"), "erase-block-size"),
        ({**SIGNED, f"{MODE}SWAP_SCRATCH": "y"}, None, "BOOT_MAX_IMG_SECTORS"),
        ({**MOVE, "MCUBOOT_SIGNATURE_KEY_FILE": '"gone.pem"'}, None, "gone.pem cannot be read"),
        ({**MOVE, "MCUBOOT_SIGNATURE_KEY_FILE": '""'}, None, "no signing key"),
        ({"TFM_BL2": "y"}, None, "TF-M signs"),
    ],
)
def test_an_estimate_gives_its_reason(tmp_path, config, dts, reason):
    image, (notice,) = linked(tmp_path, config, dts)
    assert reason in image.slot.estimate
    assert (notice.code, reason in notice.message) == ("estimated-headroom", True)


def test_an_unknown_sector_is_taken_as_large_as_the_slots_allow(tmp_path):
    dts = slots(0x60000, 0x60000, 0x20000, "write-block-size = <1>;")
    assert limit(linked(tmp_path, MOVE, dts, origin=0x20000)[0].slot) == 0x20000


@pytest.mark.parametrize(
    "name",
    [
        "${APPLICATION_CONFIG_DIR}/keys/k.pem",
        "\\${APPLICATION_SOURCE_DIR}/keys/k.pem",
        "@CMAKE_SOURCE_DIR@/keys/k.pem",
        "${ZEPHYR_OUR_KEYS_MODULE_DIR}/k.pem",
        "${WEST_TOPDIR}/src/keys/k.pem",
        "$ENV{KEYS}/k.pem",
        "keys/k.pem",
        "src/keys/k.pem",
    ],
)
def test_the_key_is_found_where_zephyr_finds_it(tmp_path, monkeypatch, name):
    pytest.importorskip("imgtool")
    keys = tmp_path / "src/keys"
    keys.mkdir(parents=True)
    (tmp_path / ".west").mkdir()
    run(sys.executable, "-m", "imgtool.main", "keygen", "-t", "ed25519", "-k", keys / "k.pem")
    monkeypatch.setenv("KEYS", str(keys))
    write_files(tmp_path, {"b/zephyr_modules.txt": f'"our-keys":"{keys.as_posix()}":""\n'})
    cache = {"APPLICATION_SOURCE_DIR": keys.parent, "ZEPHYR_BASE": tmp_path / "deps/zephyr"}
    config = {**MOVE, "MCUBOOT_SIGNATURE_KEY_FILE": f'"{name}"'}

    slot = linked(tmp_path / "b", config, cache=cache)[0].slot

    assert (slot.tlvs, slot.estimate) == (144, None)


def test_a_child_bootloader_tells_the_kind_of_key(tmp_path):
    configure(tmp_path / "mcuboot", RSA_BOOT, {"IMAGE_NAME": "mcuboot"})
    write_files(tmp_path, {"partitions.yml": two_slots()})
    config = {**MANAGED, "MCUBOOT_SIGNATURE_KEY_FILE": '""'}
    slot = linked(tmp_path, config, origin=0xC200)[0].slot
    assert (slot.tlvs, slot.signed_size, slot.estimate) == (336, 0x200 + 5000 + 336, None)


def test_a_domain_named_app_has_the_partition_managers_layout(tmp_path):
    folder = with_bootloader(tmp_path, RSA_BOOT)
    write_files(tmp_path, {"partitions.yml": two_slots()})
    image, notices = linked(folder, MANAGED, slots(0x8000, 0x8000), origin=0xC200, length=0x10000)
    assert (image.slot.partition, limit(image.slot), notices) == ("mcuboot_primary", 0x3E000, [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [(None, "missing"), ("app: [", "at line 1"), ("", "names none"), ("app: {}", "app needs")],
)
def test_the_devicetree_does_not_stand_in_for_the_partition_manager(tmp_path, text, cause):
    write_files(tmp_path, {} if text is None else {"partitions.yml": text})
    image, notices = linked(tmp_path, MANAGED, origin=0xC200)
    assert (image.slot, [notice.code for notice in notices]) == (None, ["bad-partitions"])
    assert cause in notices[0].message


def test_the_file_of_a_partition_manager_that_was_switched_off_is_passed_over(tmp_path):
    write_files(tmp_path, {"partitions.yml": two_slots()})
    slot = linked(tmp_path, {**MOVE, "NCS_BOOT_BANNER": "y"})[0].slot
    assert slot.partition == "slot0_partition"


def test_a_direct_xip_variant_is_in_the_secondary_slot(tmp_path):
    config = {f"{MODE}DIRECT_XIP": "y"}
    slot = linked(tmp_path, SIGNED | config, origin=0x82000)[0].slot
    assert (slot.partition, slot.header + slot.payload) == ("slot1_partition", 5000)

    write_files(tmp_path, {"partitions.yml": two_slots()})
    slot = linked(tmp_path, MANAGED | config, origin=0x4C200)[0].slot
    assert (slot.partition, slot.header, slot.payload) == ("mcuboot_secondary", 0x200, 5000)


def test_the_sdk_signs_by_rules_of_its_own(tmp_path):
    write_files(tmp_path, {"partitions.yml": two_slots(second=0x30000)})
    config = {**MANAGED, f"{MODE}OVERWRITE_ONLY": "y", "MCUBOOT_IMGTOOL_OVERWRITE_ONLY": "y"}
    plain = linked(tmp_path, config, origin=0xC200)[0].slot
    config["MCUBOOT_COMPRESSED_IMAGE_SUPPORT_ENABLED"] = "y"
    packed = linked(tmp_path, config, origin=0xC200)[0].slot

    assert limit(plain) == 0x30000 - 40
    # imgtool's trailer for a swap, as it is not given --overwrite-only.
    assert (limit(packed), packed.signed_size) == (0x40000 - 1584, None)
    assert "compressed update must fit mcuboot_secondary" in packed.estimate


def test_tfms_secure_image_is_payload_and_not_header(tmp_path):
    layout = managed(
        mcuboot_pad=(0x10000, 0x200),
        tfm=(0x10200, 0x7E00),
        app=(0x18000, 0x38000),
        mcuboot_primary=(0x10000, 0x40000, "mcuboot_pad", "tfm", "app"),
    )
    write_files(tmp_path, {"partitions.yml": layout})

    image, _ = linked(tmp_path, {**MANAGED, "BUILD_WITH_TFM": "y"}, origin=0x18000)

    slot = image.slot
    assert (slot.header, slot.secure, slot.payload) == (0x200, 0x7E00, 0x7E00 + 5000)
    assert [(p.name, p.parent, p.used) for p in image.partitions] == [
        ("mcuboot_primary", None, slot.signed_size),
        ("tfm", "mcuboot_primary", None),
        ("app", "mcuboot_primary", 5000),
    ]


def test_an_image_of_b0_has_a_validation_record(tmp_path):
    layout = managed(
        b0=(0, 0x8000),
        s0_pad=(0x8000, 0x200),
        mcuboot=(0x8200, 0x13E00),
        s0=(0x8000, 0x14000, "s0_pad", "mcuboot"),
    )
    write_files(tmp_path, {"partitions.yml": layout})
    config = {"PARTITION_MANAGER_ENABLED": "y", "SECURE_BOOT": "y"}
    alone = linked(tmp_path, config, origin=0x8200, length=5001)[0].slot
    assert (alone.partition, alone.signed_size, alone.estimate) == ("s0", 5004 + 176, None)

    lay_out_sysbuild(tmp_path, "app", "mcuboot")
    both = linked(tmp_path / "mcuboot", config | RSA_BOOT, origin=0x8200)[0].slot
    assert (both.signed_size, limit(both)) == (0x200 + 5000 + 176 + 336, 0x13E00 - 1584)


def test_the_network_core_has_its_own_layout(tmp_path):
    with_bootloader(tmp_path, RSA_BOOT, "radio")
    layout = managed(b0n=(0x1000000, 0x8800), app=(0x1008800, 0x37800))
    write_files(tmp_path, {"partitions.yml": two_slots(), "partitions_CPUNET.yml": layout})
    cache = {"CACHED_BOARD": "ours/soc/cpunet"}
    config = {"PARTITION_MANAGER_ENABLED": "y", "SECURE_BOOT": "y"}

    image, _ = linked(tmp_path / "radio", config, origin=0x1008800, cache=cache)

    assert [(p.name, bool(p.image)) for p in image.partitions] == [("b0n", False), ("app", True)]
    assert image.slot.signed_size == 0x200 + 5000 + 176 + 336


@pytest.mark.parametrize(
    ("ranges", "base"), [("ranges = <0 {0} 0x70000>;", 0), ("", 0), ("", 1), ("ranges;", 1)]
)
def test_a_slot_with_subpartitions_is_still_the_slot(tmp_path, ranges, base):
    def slot_node(number, start):
        first = start * base
        return f"""slot{number}_partition: p{number} {{ compatible = "fixed-subpartitions"; {CELLS}
            reg = <{start} 0x70000>; {ranges.format(start)}
            slot{number}_s_partition: s {{ reg = <{first} 0x40000>; }};
            slot{number}_ns_partition: ns {{ reg = <{first + 0x40000} 0x30000>; }}; }};"""

    dts = tree(table(slot_node(0, 0x10000) + slot_node(1, 0x80000)))

    image, _ = linked(tmp_path, MOVE, dts, origin=0x10000)

    assert (image.slot.partition, limit(image.slot)) == ("slot0_partition", 0x6E000)
    assert [(p.name, p.address, p.parent) for p in image.partitions[:3]] == [
        ("slot0_partition", 0x10000, None),
        ("slot0_s_partition", 0x10000, "slot0_partition"),
        ("slot0_ns_partition", 0x50000, "slot0_partition"),
    ]
    assert linked(tmp_path, MOVE, dts, origin=0x10000, length=0x60000)[0].fits
    assert linked(tmp_path, {}, dts, origin=0x50000)[0].slot.partition == "slot0_ns_partition"
    assert linked(tmp_path, {}, dts, origin=0x10000, size=0x70000)[0].slot.size == 0x70000
    slot = linked(tmp_path, {**MOVE, "BUILD_WITH_TFM": "y"}, dts, origin=0x50000)[0].slot
    assert (slot.header, slot.secure, slot.signed_size) == (0x200, 0x40000, 5040)


def test_a_memory_can_have_several_tables_under_any_name(tmp_path):
    kind = '"nordic,owned-partitions", "fixed-partitions"'
    tables = table("code: a { reg = <0xa6000 0x3e000>; };", "cpuapp-rx-partitions", kind)
    tables += table("data: b { reg = <0x100000 0x6000>; };", "cpuapp-rw-partitions", kind)
    dts = tree(tables, base=0xE000000, kind="nordic,mram")

    image, _ = linked(tmp_path, {}, dts, origin=0xE0A6000)

    assert [(p.name, p.device, p.address, p.used) for p in image.partitions] == [
        ("code", "flash0", 0xE0A6000, 5000),
        ("data", "flash0", 0xE100000, None),
    ]


def test_a_configuration_with_windows_line_endings_gives_the_same_slot(tmp_path):
    expected = linked(tmp_path, MOVE)[0]
    (tmp_path / "zephyr/.config").write_bytes(config_text(MOVE).replace("\n", "\r\n").encode())
    assert attach_partitions(expected, zephyr_images(tmp_path)[0])[0].slot == expected.slot


def test_a_default_mode_does_not_vouch_for_the_bootloader_on_the_device(tmp_path):
    # Here a swap by move takes 479,232 B, and a swap by offset 475,136 B.
    def fits(length, folder=tmp_path):
        return linked(folder, MOVE, slots(0x77000, 0x76000), length=length)[0].fits

    assert [fits(n - 40) for n in (475_136, 475_137, 479_232, 479_233)] == [True, None, None, False]
    assert fits(479_000, with_bootloader(tmp_path / "both", RSA_BOOT)) is False
    assert fits(478_000, tmp_path / "both/app") is True
    stated = "zephyr/misc/generated/extra_kconfig_options.conf"
    write_files(tmp_path, {stated: config_text({f"{MODE}SWAP_USING_MOVE": "y"})})
    assert fits(479_000) is True


@pytest.mark.parametrize("config", [SIGNED, {"TFM_BL2": "y"}])
def test_what_an_estimate_leaves_out_is_no_room(tmp_path, config):
    def image(length):
        return linked(tmp_path, config, length=length, size=0x76000)[0]

    assert image(460_000).fits is True
    assert (image(478_000).slot.headroom > 0, image(478_000).fits) == (True, None)


def test_a_compressed_update_is_judged_by_its_signed_file(tmp_path):
    write_files(tmp_path, {"partitions.yml": two_slots(0x20000), "zephyr/zephyr.elf": ""})
    config = {
        **MANAGED,
        f"{MODE}OVERWRITE_ONLY": "y",
        "MCUBOOT_COMPRESSED_IMAGE_SUPPORT_ENABLED": "y",
    }

    def fits(packed):
        if packed:
            (tmp_path / "zephyr/zephyr.signed.bin").write_bytes(bytes(packed))
        return linked(tmp_path, config, origin=0xC200, length=0x30000)[0].fits

    assert [fits(packed) for packed in (None, 0x1F000, 0x20001)] == [None, True, False]


def test_a_boot_record_is_counted_at_no_less_than_imgtool_writes(tmp_path):
    pytest.importorskip("imgtool")
    (tmp_path / "in.bin").write_bytes(bytes(5000))
    extra = "--boot-record twelve_chars"
    sign = f"sign -v 255.255.65535+4294967295 -H0x200 -S0x76000 {extra} in.bin out.bin"
    run(sys.executable, "-m", "imgtool.main", *sign.split(), cwd=tmp_path)
    slot = linked(tmp_path, {**MOVE, "MCUBOOT_EXTRA_IMGTOOL_ARGS": f'"{extra}"'})[0].slot
    assert 0 <= slot.signed_size - (tmp_path / "out.bin").stat().st_size < 32


def test_an_esp32_image_without_a_bootloader_is_stored_in_the_boot_partition(tmp_path):
    body = "boot_partition: a { reg = <0x1000 0xf000>; };"
    body += "storage_partition: b { reg = <0x30000 0x6000>; };"
    config = {"ESP_SIMPLE_BOOT": "y", "SETTINGS_NVS": "y"}
    image, _ = linked(tmp_path, config, tree(table(body)), origin=0, size=0x1FFF00)
    assert image.region("FLASH").limit == 0x2F000


def test_a_region_in_a_controllers_window_ends_at_the_external_flashs_partition(tmp_path):
    storage = table("storage_partition: b { reg = <0x30000 0x6000>; };")
    external = f"""qspi {{ reg = <0x40029000 0x1000>, <0x12000000 0x8000000>;
        #address-cells = <1>; #size-cells = <0>; nor: n {{ reg = <0>; {storage} }}; }}; flash0:"""
    configure(tmp_path, {"XIP": "y", "SETTINGS_NVS": "y"})
    write_files(tmp_path, {"zephyr/zephyr.dts": tree("").replace("flash0:", external)})
    item = Item("EXT", 0x12000000, 5000, "f", "f", "text", None, False, None, "code")
    region = Region.of("EXT", 0x12000000, 0x800000, 5000)
    image = Image("app", "app", None, None, "ok", (region,), items=(item,))
    assert attach_partitions(image, zephyr_images(tmp_path)[0])[0].regions[0].limit == 0x30000
