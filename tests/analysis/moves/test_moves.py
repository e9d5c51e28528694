"""What is proposed for a move, on firmware of our own. tests/zephyr makes and runs real moves."""

import contextlib
import json

import jsonschema
import pytest

from tests.support.configurable import Product, part
from tests.support.firmware import write_files
from tests.support.needs import PROJECT

BANK = """%s: memory@10000000 {
  compatible = "zephyr,memory-region", "%s"; zephyr,memory-region = "%s"; %s
};"""
KCONFIG = (
    'config ARCH_HAS_CODE_DATA_RELOCATION\n\tdef_bool y\nconfig CODE_DATA_RELOCATION\n\tbool "R"\n'
)
SEND = "char *volatile last; void send(char *data) { last = data; }"
STACK = "_k_thread_stack_a"
MAIN = """
void send(char *);
static volatile char history[9000];
static char frame[6000];
__attribute__((section(".noinit.stack"))) volatile char _k_thread_stack_a[2000];
volatile int at;
int main(void) {
  history[at] = _k_thread_stack_a[at];
  send(frame);
  return history[at + 1];
}
"""


def devicetree(*nodes):
    return "/dts-v1/;\n/ {\n" + "\n".join(nodes) + "\n};\n"


def overflowed(folder, send=SEND, main=MAIN):
    parts = {"WATCHDOG": part("watchdog", 8, more=send)}
    product = Product(folder, parts, kconfig=KCONFIG, main=main)
    script = (folder / "os/link.ld").read_text()
    script = script.replace("MEMORY {", "MEMORY {\n  CCM : ORIGIN = 0x10000000, LENGTH = 16K")
    files = {
        "os/link.ld": script.replace("*(.bss*)", "*(.bss*) *(.noinit*)"),
        "os/scripts/build/gen_relocate_app.py": "# It has symbol_filter.\n",
        "build/zephyr/zephyr.dts": devicetree(BANK % ("ccm", "st,stm32-ccm", "CCM", "")),
    }
    write_files(folder, files)
    assert product.build(verb="memreport")[1]
    product.summary = product.done.stderr
    return product


@pytest.fixture(scope="module")
def without_dma(tmp_path_factory):
    return overflowed(tmp_path_factory.mktemp("moves"))


@contextlib.contextmanager
def changed(product, options="", compatible="st,stm32-ccm", label="ccm"):
    """The same link, as if it had these options too, and the bank were of this kind."""
    config, tree = (product.build_dir / "zephyr" / name for name in (".config", "zephyr.dts"))
    before = {path: path.read_text() for path in (config, tree)}
    config.write_text(before[config] + "".join(f"CONFIG_{word}\n" for word in options.split()))
    tree.write_text(devicetree(BANK % (label, compatible, "CCM", "")))
    try:
        yield product
    finally:
        for path, text in before.items():
            path.write_text(text)


def estimated(product, *arguments):
    image, done = product.shrink("--estimate", *arguments)
    schema = json.loads((PROJECT / "west_memreport/schema/shrink.schema.json").read_text())
    jsonschema.validate(json.loads(done.stdout), schema)
    return image


def names(entries):
    return [entry["what"].split()[0] for entry in entries]


def reasons(image):
    return {entry["what"].split()[0]: entry["reason"] for entry in image["unmoved"]}


def test_everything_can_move_if_the_image_has_no_dma_code(without_dma):
    image = estimated(without_dma)
    assert names(image["moves"]) == ["history", "frame", STACK]
    first = image["moves"][0]
    assert (first["from"], first["to"], first["bytes"]) == ("RAM", "CCM", 9000)
    assert 'src/main.c" FILTER "^.bss.history$" LOCATION CCM_BSS' in first["how"]


def test_what_dma_code_can_reach_is_never_proposed(tmp_path):
    send = """
    __attribute__((noinline)) void dma_start(char *data) { *(char *volatile *)0x40000000 = data; }
    void send(char *data) { dma_start(data); }
    """
    image = estimated(overflowed(tmp_path, send))
    assert (names(image["moves"]), names(image["unmoved"])) == (["history"], ["frame", STACK])
    assert all("DMA may reach it" in entry["reason"] for entry in image["unmoved"])


def test_an_estimate_counts_moves_only_if_they_are_asked_for(without_dma):
    before = without_dma.shrink("--estimate")[0]["outlook"]
    after = without_dma.shrink("--estimate", "--moves")[0]["outlook"]
    assert (before["reachable"], before["moved"]) == (False, None)
    assert (after["reachable"], after["moved"]) == (True, {"CCM": 9000})
    assert after["short"]["RAM"] == before["short"]["RAM"] - 9000
    assert "--moves" not in without_dma.run("shrink", "--estimate", "--moves").stdout


def test_no_move_is_listed_that_a_target_on_its_bank_has_no_room_for(without_dma):
    image, _ = without_dma.shrink("--estimate", "--moves", "--target", "CCM=7K")
    assert (names(image["moves"]), names(image["unmoved"])) == (["frame", STACK], ["history"])
    assert image["outlook"]["moved"] == {"CCM": 6000}


def test_an_overflow_s_summary_says_how_much_can_move(without_dma):
    # The bank has room for history and frame, and then none for the stack.
    assert "16,384 B idle, and `shrink --moves` can try to move 15,000 B" in without_dma.summary


def test_the_list_says_how_much_of_it_the_bank_can_hold(without_dma):
    (bank,) = estimated(without_dma)["banks"]
    assert (bank["name"], bank["free"], bank["movable"]) == ("CCM", 16384, 9000 + 6000)
    text = without_dma.run("shrink", "--estimate").stdout
    assert "CCM has 16,384 B free, and can take 15,000 B in all." in text


def test_a_bank_that_is_not_known_to_work_from_reset_is_used_only_if_it_is_named(without_dma):
    with changed(without_dma, compatible="mmio-sram") as product:
        unasked, asked = estimated(product, "--moves"), estimated(product, "--move-to", "CCM")
        text = product.run("shrink", "--estimate").stdout
    assert not any(move["automatic"] for move in unasked["moves"])
    assert (unasked["outlook"]["moved"], asked["outlook"]["moved"]) == ({}, {"CCM": 9000})
    assert "It takes --move-to CCM, because nothing shows that it works from reset" in text


def test_a_name_that_is_no_idle_bank_is_refused(without_dma):
    done = without_dma.run("shrink", "--move-to", "RAM")
    assert done.returncode == 2 and "RAM is not an idle bank" in done.stderr
    assert "the idle ones are CCM" in done.stderr


def test_no_move_changes_an_option_that_is_to_be_kept(tmp_path):
    image, _ = overflowed(tmp_path).shrink("--moves", "--builds=1", "--keep=CODE_DATA_RELOCATION")
    assert reasons(image)["history"] == "it changes CONFIG_CODE_DATA_RELOCATION"


@pytest.mark.parametrize(
    ("options", "staying", "words"),
    [
        ("SKIP_BSS_CLEAR=y", {"history", "frame"}, "nothing would clear it"),
        ("PM_S2RAM=y", {"history", "frame", STACK}, "suspend to RAM"),
        ('ARCH="xtensa"', {"history", "frame", STACK}, "only on Cortex-M and RISC-V"),
        ("MPU_STACK_GUARD=y CPU_HAS_NXP_SYSMPU=y", {STACK}, "guards stacks only in the main RAM"),
        ("MPU_STACK_GUARD=y", set(), ""),
    ],
)
def test_what_an_option_would_break_stays(without_dma, options, staying, words):
    with changed(without_dma, options) as product:
        found = reasons(estimated(product))
    assert found.keys() == staying and all(words in reason for reason in found.values())


def test_a_variable_that_outlives_a_reset_stays(tmp_path):
    image = estimated(overflowed(tmp_path, main=MAIN.replace(STACK, "crash_log")))
    assert "crash_log may be meant to outlive a reset" in reasons(image)["crash_log"]
    assert names(image["moves"]) == ["history", "frame"]


def test_the_first_stack_moves_only_where_nothing_can_harm_it(tmp_path):
    main = MAIN.replace(STACK, "z_main_stack") + "// K_THREAD_STACK_DEFINE(z_main_stack, 2000);"
    product = overflowed(tmp_path, main=main)
    assert not reasons(estimated(product))
    with changed(product, compatible="arm,dtcm"):
        assert reasons(estimated(product)) == {"z_main_stack": "it is in use before CCM is set up"}
    with changed(product, "FLASH_LOAD_OFFSET=0x4000"):
        assert "a bootloader may refuse" in reasons(estimated(product))["z_main_stack"]
    with changed(product, "FLASH_LOAD_OFFSET=0x4000 BOOTLOADER_MCUBOOT=y"):
        assert not reasons(estimated(product))


@pytest.mark.parametrize("use", ["((char *)0x10000400)", "DT_REG_ADDR(DT_NODELABEL(ccm))"])
def test_a_bank_that_the_application_uses_by_address_is_left_to_the_user(tmp_path, use):
    (bank,) = estimated(overflowed(tmp_path, main=f"#define CANVAS {use}\n{MAIN}"))["banks"]
    assert (bank["automatic"], bank["doubt"]) == (False, "app/src/main.c may use it by its address")


def test_nothing_leaves_the_bit_band_of_an_application_that_uses_it(tmp_path):
    main = f"#define BIT(p) (0x22000000 + ((int)(p) << 5))\n{MAIN}"
    image = estimated(overflowed(tmp_path, main=main))
    assert not image["moves"] and "bit-banding" in reasons(image)["history"]


def test_external_ram_takes_only_what_main_alone_leads_to(tmp_path):
    early = """
    static volatile char trace[700];
    static int start(void) { return trace[at]++; }
    __attribute__((used, section(".init_entry"))) static int (*const entry)(void) = start;
    """
    product = overflowed(tmp_path, main=MAIN + early)
    with changed(product, "MEMC=y", "mmio-sram", "sdram1"):
        image = estimated(product)
    assert names(image["moves"]) == ["history", "frame"]
    assert not any(move["automatic"] for move in image["moves"])
    assert "before CCM is ready: entry leads to it" in reasons(image)["trace"]
    assert "only variables that start as 0" in reasons(image)[STACK]


@pytest.mark.parametrize(
    "call",
    [
        "typedef int (*run_t)(void); ((run_t)frame)();",
        "send(frame); ((void (*)(void))((uintptr_t)last | 1))();",
    ],
)
def test_a_variable_that_code_may_run_from_stays(tmp_path, call):
    declared = "typedef unsigned uintptr_t; extern char *volatile last;"
    image = estimated(overflowed(tmp_path, main=declared + MAIN.replace("send(frame);", call)))
    assert "history" in names(image["moves"])
    assert "code may run from it" in reasons(image)["frame"]
