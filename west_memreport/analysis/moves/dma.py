"""Whether an image has any code that can start a transfer by DMA.

Many peripherals have a DMA engine of their own, and no list of them can be complete. So a driver
counts as one unless it is known to move every byte by the CPU.
"""

from __future__ import annotations

import re

from ...readers.c_source.text import CFile
from ...records.report import Image
from ..levers.usage import headers_under
from ..options.source_tree import SourceTree

_BY_THE_CPU = re.compile(
    r"""zephyr/drivers/(
        (clock_control|pinctrl|gpio|interrupt_controller|timer|reset|hwinfo|watchdog)/.*
        | console/uart_console\.c
        | serial/uart_(stm32|cmsdk_apb|pl011|stellaris|sifive)\.c
        | (i2c/i2c_ll_stm32\w*|spi/spi_ll_stm32|adc/adc_stm32)\.c
        | (pwm/pwm_stm32|entropy/entropy_stm32)\.c
        | (adc/adc_common|flash/flash_(stm32(f[0-4]x|g[04]x|l4x)?|page_layout|util))\.c
    )""",
    re.X,
)
"""Where one of these can use DMA, it asks the driver of a DMA controller, which is not listed."""
_SET_UP_BY_A_HAL = re.compile(r".*/(system_\w+|stm32\w+_(hal|(hal|ll)_(rcc|rcc_ex|utils|pwr)))\.c")
_PORTABLE = ("zephyr/kernel/", "zephyr/lib/", "zephyr/arch/", "zephyr/subsys/", "zephyr/include/")
_GENERATED = ("build/zephyr/", "toolchain/")
_SIGNS = re.compile(
    r"(?i:dma)|\bPTR\b|\b(nrfx?|NRF|HAL|LL)_\w|\bsys_write32\b|\(\s*volatile\b[^()]*\*"
    r"|\b0[xX][45][0-9a-fA-F]{7}[uUlL]*\b"
)
"""Of code that handles DMA, or that programs a peripheral without a driver."""


def why_dma_may_run(image: Image, tree: SourceTree) -> str | None:
    """None if nothing in the image can start a transfer."""
    code = [item for item in image.items if item.kind == "code"]
    if named := next((item for item in code if "dma" in (item.symbol or "").lower()), None):
        return f"the image has {named.name}"
    if any(item.source is None for item in code if item.symbol):
        return "the image has code whose source is not known"
    for source in sorted({item.source for item in code if item.source}):
        if source.startswith("zephyr/drivers/"):
            may = not _BY_THE_CPU.fullmatch(source)
        elif source.startswith((*_PORTABLE, *_GENERATED)) or _SET_UP_BY_A_HAL.fullmatch(source):
            may = False
        elif source.startswith("zephyr/soc/"):
            may = False  # It sets the chip up, and is handed no buffer.
        else:
            text = tree.read(tree.paths[source]) if source in tree.paths else ""
            may = not text or "/hal" in source or bool(_SIGNS.search(CFile(text).code))
        if may:
            return f"{source} may use DMA"
    for header in tree.headers or headers_under(tree.application):
        is_own = header.startswith(f"{tree.application}/") and "/include/generated/" not in header
        if is_own and _SIGNS.search(CFile(tree.read(header)).code):
            return f"{header} may use DMA"
    return None
