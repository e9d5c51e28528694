"""What is proposed for a move, on firmware of our own. tests/zephyr makes and runs real moves."""

import json

import jsonschema
import pytest

from tests.support.configurable import Product, part
from tests.support.firmware import write_files
from tests.support.needs import PROJECT
from west_memreport.analysis.moves.banks import idle_banks
from west_memreport.readers.devicetree import read_devicetree
from west_memreport.records.report import Image, Region

BANK = """%s: memory@10000000 {
  compatible = "zephyr,memory-region", "%s"; zephyr,memory-region = "%s"; %s
};"""
KCONFIG = "config ARCH_HAS_CODE_DATA_RELOCATION\n\tdef_bool y\n"
MAIN = """
void send(char *);
static volatile char history[9000];
static char frame[6000];
__attribute__((section(".noinit.stack"))) volatile char stack[2000];
volatile int at;
int main(void) {
  history[at] = stack[at];
  send(frame);
  return history[at + 1];
}
"""


def devicetree(*nodes):
    return "/dts-v1/;\n/ {\n" + "\n".join(nodes) + "\n};\n"


def overflowed(folder, send):
    parts = {"WATCHDOG": part("watchdog", 8, more=send)}
    product = Product(folder, parts, kconfig=KCONFIG, main=MAIN)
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
    send = "char *volatile last; void send(char *data) { last = data; }"
    return overflowed(tmp_path_factory.mktemp("moves"), send)


def estimated(product):
    image, done = product.shrink("--estimate")
    schema = json.loads((PROJECT / "west_memreport/schema/shrink.schema.json").read_text())
    jsonschema.validate(json.loads(done.stdout), schema)
    return image


def names(entries):
    return [entry["what"].split()[0] for entry in entries]


def test_everything_can_move_if_the_image_has_no_dma_code(without_dma):
    image = estimated(without_dma)
    assert names(image["moves"]) == ["history", "frame", "stack"]
    first = image["moves"][0]
    assert (first["from"], first["to"], first["bytes"]) == ("RAM", "CCM", 9000)
    assert 'src/main.c" FILTER "^.bss.history$" LOCATION CCM_BSS' in first["how"]


def test_what_dma_code_can_reach_is_never_proposed(tmp_path):
    send = """
    __attribute__((noinline)) void dma_start(char *data) { *(char *volatile *)0x40000000 = data; }
    void send(char *data) { dma_start(data); }
    """
    image = estimated(overflowed(tmp_path, send))
    assert (names(image["moves"]), names(image["unmoved"])) == (["history"], ["frame", "stack"])
    assert all("DMA may reach it" in entry["reason"] for entry in image["unmoved"])


@pytest.mark.parametrize(
    ("nodes", "shares_with", "kinds"),
    [
        ([BANK % ("a", "arm,dtcm", "B", ""), "chosen { zephyr,dtcm = &a; };"], (), ["coupled"]),
        ([BANK % ("a", "mmio-sram", "B", "")], (), ["internal"]),
        ([BANK % ("sdram1", "mmio-sram", "B", "")], (), ["external"]),
        ([BANK % ("ext_flash", "x", "B", "")], (), ["flash"]),
        ([BANK % ("a", "mmio-sram", "B", "")], ("RAM",), []),
        ([BANK % ("a", "mmio-sram", "B", 'status = "disabled";')], (), []),
        ([BANK % ("a", "mmio-sram", "B", ""), "radio { memory-region = <&a>; };"], (), []),
        ([BANK % ("a", "mmio-sram", "B", "retainedmem { };")], (), []),
        ([BANK % ("backup_sram", "mmio-sram", "B", "")], (), []),
        ([BANK % ("a", "vendor,unknown", "B", "")], (), []),
    ],
)
def test_a_bank_is_idle_only_if_nothing_else_has_a_claim(tmp_path, nodes, shares_with, kinds):
    (tmp_path / "zephyr.dts").write_text(devicetree(*nodes))
    region = Region("B", 0x10000000, 4096, 0, 4096, 0, shares_with=shares_with)
    image = Image("app", "app", None, None, "ok", (region,))
    banks = idle_banks(image, read_devicetree(tmp_path / "zephyr.dts"))
    assert [bank.kind for bank in banks] == kinds


def test_an_estimate_counts_moves_only_if_they_are_asked_for(without_dma):
    before = without_dma.shrink("--estimate")[0]["outlook"]
    after = without_dma.shrink("--estimate", "--moves")[0]["outlook"]
    assert (before["reachable"], before["moved"]) == (False, None)
    assert (after["reachable"], after["moved"]) == (True, {"CCM": 9000})
    assert after["short"]["RAM"] == before["short"]["RAM"] - 9000
    assert "--moves" not in without_dma.run("shrink", "--estimate", "--moves").stdout


def test_no_move_is_listed_that_a_target_on_its_bank_has_no_room_for(without_dma):
    image, _ = without_dma.shrink("--estimate", "--moves", "--target", "CCM=7K")
    assert (names(image["moves"]), names(image["unmoved"])) == (["frame", "stack"], ["history"])
    assert image["outlook"]["moved"] == {"CCM": 6000}


def test_an_overflow_s_summary_says_how_much_can_move(without_dma):
    # The bank has room for history and frame, and then none for the stack.
    assert "16,384 B idle, and `shrink --moves` can try to move 15,000 B" in without_dma.summary
