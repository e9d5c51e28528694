"""Which source files count as code that may start DMA. The texts are our own."""

import pytest

from west_memreport.analysis.moves.dma import may_use_dma

UART, SENSOR = "zephyr/drivers/serial/uart_mcux.c", "zephyr/drivers/sensor/acme/probe.c"
PLAIN = "int get(void) { return 0; }"
HEADERS = {"probe.h": "#include <zephyr/drivers/i2c.h>", "chip.h": "#include <soc.h>"}


@pytest.mark.parametrize(
    ("source", "text", "may"),
    [
        (UART, "void put(int c) { UART0->D = c; } /* No DMA. */", False),
        (UART, "void put(char *p) { dma_config(controller, 0, p); }", False),
        (UART, "void put(char *p) { UART0->DMA_ADDRESS = p; }", True),
        (UART, "void put(char *p) { UART0->TXD.PTR = p; }", True),
        (UART, "", True),
        ("zephyr/drivers/serial/uart_unheard_of.c", PLAIN, True),
        ("zephyr/drivers/ethernet/eth_acme.c", PLAIN, True),
        (SENSOR, '#include "probe.h"\n#include <errno.h>\nint mask = SecondMask;', False),
        (SENSOR, '#include "chip.h"', True),
        (SENSOR, "int base = DT_INST_REG_ADDR(0);", True),
        ("zephyr/boards/acme/pins.c", "void set_up(void) { GPIO0->MODE = 1; }", False),
        ("zephyr/boards/acme/splash.c", "void show(char *p) { DMA2D->FGMAR = p; }", True),
        ("zephyr/subsys/logging/log_core.c", PLAIN, False),
        ("zephyr/subsys/bluetooth/controller/ll_sw/nordic/hal/nrf5/radio/radio.c", PLAIN, True),
        ("modules/hal/nordic/nrfx/drivers/src/nrfx_twi.c", PLAIN, False),
        ("modules/hal/nordic/nrfx/drivers/src/nrfx_twim.c", PLAIN, True),
        ("app/src/main.c", PLAIN, False),
        ("app/src/main.c", "int half = 0x40000000;", False),
        ("app/src/main.c", "struct port *port = (struct port *)0x40011000;", True),
        ("app/src/main.c", "#define PORT (0x50000000UL)", True),
        ("app/src/system_audio.c", "void play(char *p) { DMA1->M0AR = p; }", True),
        ("app/src/main.c", "void send(char *p) { USB->DEVICE.DESCADD.reg = p; }", True),
    ],
)
def test_a_file_may_use_dma_unless_it_is_shown_not_to(source, text, may):
    def read(path):
        return text if path == f"/{source}" else HEADERS.get(path.rpartition("/")[2], "")

    assert may_use_dma(source, f"/{source}", read) == may
