"""Whether an image has any code that can start a transfer by DMA.

Many peripherals have a DMA engine of their own, and no list of them can be complete. So a driver
counts as one unless it is known to move every byte by the CPU, or touches no register at all.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Mapping

from ...readers.c_source.text import CFile
from ...records.report import Image
from ..levers.usage import TOUCHES_REGISTERS
from ..options.source_tree import SourceTree

_HANDED_NO_BUFFER = re.compile(
    r"""zephyr/(kernel|lib|arch|include|soc)/ | build/zephyr/ | toolchain/
    | zephyr/drivers/(clock_control|pinctrl|gpio|interrupt_controller|timer|reset|hwinfo|watchdog)/
    | (?!app/)(.*/)?hal[/_].*/(
        system_\w+ | stm32\w+_(hal|(hal|ll)_(rcc|rcc_ex|utils|pwr))
        | nrfx_(clock\w*|gpiote|gppi\w*|d?ppi|flag32_allocator|glue|grtc|power|wdt)
        | fsl_(clock|common|common_arm|gpio|power|reset) | (em|sl_hal)_(cmu|core|emu|gpio|system)
    )\.c$""",
    re.X,
)
_BY_THE_CPU = re.compile(
    r"""zephyr/drivers/(
        console/uart_console
        | serial/(
            uart_(shell|pipe|bitbang|async_rx)
            | uart_(stm32|cmsdk_apb|pl011|stellaris|sifive|nrfx_uart|imx|lpc11u6x|sam0?|gecko|esp32)
            | uart_mcux(_flexcomm|_iuart|_lpsci|_lpuart)? | uart_silabs_e?usart
            | usart_sam | leuart_gecko | serial_esp32_usb)
        | i2c/i2c_(
            ll_stm32\w* | nrfx_twi(_common)? | mcux(_flexcomm|_lpi2c)? | imx | lpc11u6x
            | sam0 | sam_twi(hs)? | gecko | esp32 | dw)
        | spi/spi_(
            ll_stm32 | nrfx_(spi|common) | mcux_(dspi|ecspi|flexcomm) | sam0? | pl022
            | silabs_e?usart)
        | adc/adc_(stm32|mcux_(adc12|adc16|lpadc|12b1msps_sar)|sam0?|sam_afec|rpi_pico|gecko)
        | dac/dac_(stm32|mcux_(dac|dac32|lpdac)|sam0?|esp32)
        | pwm/pwm_(
            stm32 | nrf_sw | mcux(_ctimer|_ftm|_sctimer|_tpm)? | sam | sam0_tcc? | rpi_pico | gecko
            | led_esp32)
        | counter/counter_(
            ll_stm32_(rtc|timer) | nrfx_(rtc|timer) | mcux_(ctimer|gpt|lptmr|rtc) | sam0_tc32
            | sam_tc | rpi_pico_timer | gecko_rtcc | esp32_tmr)
        | rtc/rtc_(ll_stm32|sam0?|rpi_pico)
        | can/can_(common|shell|stm32_bxcan|mcp2515|mcp251xfd|transceiver_gpio)
        | entropy/entropy_(stm32|nrf5|mcux_(rnga?|trng)|sam|gecko_trng|esp32)
        | flash/(flash_(stm32(f[0-47]x|g[04]x|h7x|l[45]x)?|sam0?)|soc_flash_nrf)
        | flash/(spi_nor|jesd216)
        | memc/memc_stm32(_sdram|_nor_psram)?
        | sensor/(st/stm32_(temp|vbat|vref)|nordic/temp)/\w+
    )\.c
    | (?!app/)(.*/)?hal[/_].*/(
        nrfx_(spi|twi|twi_twim|nvmc|rtc|timer) | stm32\w+_(hal_(sdram|sram|nor)|ll_(fs?mc|rtc|tim))
        | fsl_(uart|lpuart|usart|flexcomm|i2c|lpi2c|spi|dspi) | em_(usart|leuart|i2c)
    )\.c""",
    re.X,
)
"""Where one of these can use DMA, it asks the driver of a DMA controller, which is not listed."""
_MAY_USE_ONLY_A_BUS = re.compile(
    r"""zephyr/drivers/(
        adc|auxdisplay|charger|counter|dac|display|eeprom|flash|fuel_gauge|gnss|haptics|i2c|input
        |led|led_strip|mfd|mipi_dbi|pwm|regulator|rtc|sensor|spi|stepper|w1
    )/""",
    re.X,
)
_PROGRAMS_HARDWARE = re.compile(r"zephyr/subsys/(bluetooth/controller|ipc|mgmt/ec_host_cmd)/")

_DMA = re.compile(r"(?i:dma(?!sk))")
_NAMES_DMA = re.compile(rf"{_DMA.pattern}|\bPTR\b|\b\w*(PDC|_[RT]N?PR)\b|\bnrfx_is_in_ram\b")
_ASKS_A_CONTROLLER = re.compile(
    r"\bdma_(config|reload|start)\s*\(|\bDT_(INST_)?DMAS_|\bHAL_DMA_Start"
)
_TURNS_DMA_OFF = re.compile(r"\bdmacr\s*=\s*0U?;")
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"]([^">\n]+)', re.M)
_PORTABLE_HEADER = re.compile(
    r"zephyr/.*|(assert|ctype|errno|float|inttypes|limits|math|std\w+|strings?|time|sys/types)\.h"
)


def why_dma_may_run(image: Image, tree: SourceTree, own_headers: Mapping[str, str]) -> str | None:
    """None if nothing in the image can start a transfer. `own_headers` has the code of each."""
    code = [item for item in image.items if item.kind == "code"]
    if named := next((item for item in code if _DMA.search(item.symbol or "")), None):
        return f"the image has {named.name}"
    if any(item.source is None for item in code if item.symbol):
        return "the image has code whose source is not known"
    for source in sorted({item.source for item in code if item.source}):
        if may_use_dma(source, tree.paths.get(source, ""), tree.read):
            return f"{source} may use DMA"
    header = next((name for name, text in own_headers.items() if _has_signs(text)), None)
    return header and f"{header} may use DMA"


def may_use_dma(source: str, path: str, read: Callable[[str], str]) -> bool:
    """`source` is the name that items have for the file at `path`."""
    if _HANDED_NO_BUFFER.match(source):
        return False
    if source.startswith("zephyr/subsys/"):
        return bool(_PROGRAMS_HARDWARE.match(source))
    if not (text := path and read(path)):
        return True
    if _BY_THE_CPU.fullmatch(source):
        # Another version of Zephyr may have given it DMA of its own.
        code = _TURNS_DMA_OFF.sub("", CFile(text).code)
        return bool(_NAMES_DMA.search(code)) and not _ASKS_A_CONTROLLER.search(code)
    if source.startswith("zephyr/boards/"):  # It sets registers up, but may start a transfer too.
        return bool(_NAMES_DMA.search(CFile(text).code))
    if source.startswith("zephyr/drivers/"):
        return not (_MAY_USE_ONLY_A_BUS.match(source) and _is_portable(path, read, set()))
    return "/hal" in source or _has_signs(CFile(text).code)


def _has_signs(code: str) -> bool:
    """Of code that handles DMA, or that programs a peripheral without a driver."""
    return bool(_NAMES_DMA.search(code) or TOUCHES_REGISTERS.search(code))


def _is_portable(path: str, read: Callable[[str], str], seen: set[str]) -> bool:
    """Whether a file and the headers beside it reach hardware only through Zephyr's interfaces."""
    if path in seen:
        return True
    seen.add(path)
    if not (text := read(path)) or _has_signs(CFile(text).code):
        return False
    return all(
        _PORTABLE_HEADER.fullmatch(name)
        or _is_portable(posixpath.normpath(f"{posixpath.dirname(path)}/{name}"), read, seen)
        for name in _INCLUDE.findall(text)
    )
