"""The summary and per-layer CSVs of Vela 2.1 to 5.2."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from ...base.errors import InputError
from ...records.models import Layer, Npu, Weights
from .sheet import Sheet, SheetRow

_MEMORIES = ("sram", "dram", "onchipflash", "offchipflash")

# Each figure's column: in the newer core, in 3.6 and later, in the first form of that table, and
# in the pass breakdown of 2.x.
_LAYER_COLUMNS = {
    "operator": ("originaloperator", "tfliteoperator"),
    "npu_operator": ("nngoperator", "operators"),
    "target": ("target", "placement"),
    "sram": ("stagingusage", "sramusage", "sramused"),
    "peak_share": ("peak%staging", "peak%", "peak"),
    "cycles": ("opcycles", "cyclestotal"),
    "cycle_share": ("network%cycles", "network%opcycles", "networkopcycles"),
    "npu_cycles": ("npu", "cyclesnpu"),
    "sram_cycles": ("sramac", "cyclessramaccess"),
    "dram_cycles": ("dramac", "cyclesdramaccess"),
    "on_chip_flash_cycles": ("onflashac", "cyclesonchipflashaccess"),
    "off_chip_flash_cycles": ("offflashac", "cyclesoffchipflashaccess"),
    "macs": ("maccount", "nnmacs"),
    "mac_share": ("network%mac", "network%maccount", "networkmaccount"),
    "utilisation": ("util%mac", "util%", "util"),
    "name": ("name",),
}
_FRACTIONS = ("networkopcycles", "networkmaccount", "util")


@dataclass(frozen=True)
class VelaSummary:
    """One row of a summary CSV."""

    network: str
    npu: Npu
    weights: Weights
    weights_area_bytes: int | None
    """The use of the memory that holds the weights."""
    weights_share_area: bool
    """The feature maps are in that memory too."""


def _is_summary(keys: list[str]) -> bool:
    return "network" in keys and "srammemoryused" in keys


def _is_layer_table(keys: list[str]) -> bool:
    return all(set(_LAYER_COLUMNS[field]) & set(keys) for field in ("npu_operator", "cycles"))


def read_vela_csv(path: Path) -> tuple[list[VelaSummary], list[Layer]]:
    """What a file holds, whatever its name; one of the lists is empty."""
    sheet = Sheet(path, lambda keys: _is_summary(keys) or _is_layer_table(keys))
    if sheet.is_blank and "per-layer" in path.name:
        return [], []  # the per-layer table of a model that runs on the CPU alone
    if sheet.is_blank:
        raise InputError(path, "is empty")
    if not sheet.rows:
        raise InputError(path, "is neither a TFLite model nor a summary or per-layer CSV of Vela")
    header = sheet.rows[0]
    if not _is_summary(header.keys):
        return [], _layers(sheet)
    summaries = [_summary(sheet, header, row) for row in sheet.rows if _has_figures(row)]
    if not summaries:
        raise InputError(path, "is cut off: it has the header of a Vela summary, but no figures")
    return summaries, []


def _has_figures(row: SheetRow) -> bool:
    """Not a header, a total or a remark. Vela 3.6 puts a title before each subgraph's table."""
    keys = row.keys
    return len(keys) > 1 and keys[0] != "total" and any(key[:1].isdigit() for key in keys[1:])


def _whole(value: float | None, scale: int = 1) -> int | None:
    return None if value is None else round(value * scale)


def _cut_off(sheet: Sheet, row: SheetRow, columns: int) -> InputError:
    cause = f"is cut off or damaged: the row has {len(row.cells)} cells for {columns} columns"
    return InputError(sheet.path, cause, row.line)


def _summary(sheet: Sheet, header: SheetRow, row: SheetRow) -> VelaSummary:
    titles = dict(zip(header.keys, header.cells, strict=True))
    keys = header.keys
    if "totalnpuweights" in keys and "cyclestotal" in keys:
        # 3.3 to 3.5 name this column and leave its value out, so their last column is empty.
        start, last = keys.index("totalnpuweights"), keys.index("cyclestotal")
        if not "".join(row.cells[last : last + 1]).strip():
            if last < start or keys[start + 1] != "totalnpuencodedweights":
                cause = "lacks a value, and its columns are not in Vela's order"
                raise InputError(sheet.path, cause, row.line)
            del keys[start]
            row = SheetRow(row.line, row.cells[:last] + row.cells[last + 1 :])
    if len(row.cells) != len(keys):
        raise _cut_off(sheet, row, len(keys))
    cells = {key: cell.strip() for key, cell in zip(keys, row.cells, strict=True)}

    def number(key: str) -> float | None:
        return sheet.number(row, cells[key], titles[key]) if key in cells else None

    original = _whole(number("totaloriginalweights"))
    encoded = _whole(number("totalnpuencodedweights"))
    if "totalnpuweights" in keys and not original and not encoded:
        original = encoded = None  # 3.0 to 3.2 write 0 for every model
    ratio = encoded / original if original and encoded else number("weightscompressionratio")

    used = {memory: _whole(number(f"{memory}memoryused"), 1024) for memory in _MEMORIES}
    flash = [size for size in (used["onchipflash"], used["offchipflash"]) if size is not None]
    npu = Npu(
        sram_bytes=used["sram"],
        dram_bytes=used["dram"],
        flash_bytes=sum(flash) if flash else None,
        cycles=_whole(number("cyclestotal")),
        on_chip_flash_bytes=used["onchipflash"],
        off_chip_flash_bytes=used["offchipflash"],
        npu_cycles=_whole(number("cyclesnpu")),
        sram_cycles=_whole(number("cyclessramaccess")),
        dram_cycles=_whole(number("cyclesdramaccess")),
        on_chip_flash_cycles=_whole(number("cyclesonchipflashaccess")),
        off_chip_flash_cycles=_whole(number("cyclesoffchipflashaccess")),
        macs=_whole(number("nnmacs")),
        inference_seconds=number("inferencetime") or None,
        clock_hz=_whole(number("coreclock")),
        accelerator=cells.get("acceleratorconfiguration"),
        system_config=cells.get("systemconfig"),
        memory_mode=cells.get("memorymode"),
    )
    if keys[-1] == "cyclestotal" and 2 * (npu.cycles or 0) < (npu.npu_cycles or 0):
        cause = "is cut off in its last figure: the total of cycles is below the NPU's own"
        raise InputError(sheet.path, cause, row.line)
    area = cells.get("weightsstoragearea", "")
    return VelaSummary(
        cells["network"],
        npu,
        Weights(None, original, encoded, ratio or None),
        used.get(re.sub(r"\W", "", area.lower())),
        area == cells.get("featuremapstoragearea"),
    )


def _layers(sheet: Sheet) -> list[Layer]:
    header = sheet.rows[0]
    # Two columns are called Network: each is the share of the one before it. pandas numbers them.
    keys = [
        twin[1] + before if (twin := re.fullmatch(r"(network%?)\d?", key)) else key
        for before, key in zip(["", *header.keys], header.keys, strict=False)
    ]
    columns = {
        field: next((keys.index(name) for name in names if name in keys), None)
        for field, names in _LAYER_COLUMNS.items()
    }
    # The name comes last. It may be empty, and the newer core does not quote its commas.
    name_is_last = keys[-1] == "name"
    layers = []
    table = -1
    for row in sheet.rows:
        table += _is_layer_table(row.keys)
        if not _has_figures(row):
            continue
        if len(row.cells) < len(keys) - name_is_last:
            raise _cut_off(sheet, row, len(keys))
        if name_is_last:
            name = ",".join(row.cells[len(keys) - 1 :])
            row = SheetRow(row.line, [*row.cells[: len(keys) - 1], name])
        layers.append(_layer(sheet, header, keys, columns, row, table))
    return layers


def _layer(
    sheet: Sheet,
    header: SheetRow,
    keys: list[str],
    columns: dict[str, int | None],
    row: SheetRow,
    table: int,
) -> Layer:
    def text(field: str) -> str:
        return "" if (index := columns[field]) is None else row.cells[index].strip()

    def number(field: str) -> float | None:
        index = columns[field]
        return None if index is None else sheet.number(row, text(field), header.cells[index])

    def share(field: str) -> float | None:
        value, index = number(field), columns[field]
        if value is None or index is None:
            return None
        return value if keys[index] in _FRACTIONS and "%" not in text(field) else value / 100

    npu_operator = text("npu_operator").removeprefix("DMA ")
    operator = text("operator")
    if operator in ("", "N/A", "None"):
        operator = npu_operator
    cycles, npu_cycles, sram = (_whole(number(f)) for f in ("cycles", "npu_cycles", "sram"))
    # 4.2 calls an activation that is fused into an NPU operator `CPU`, and gives it NPU cycles.
    if text("target").lower() == "cpu" and not npu_cycles:
        # Vela does not model the CPU: its zeros, and its 100% utilisation, mean nothing.
        return Layer(
            text("name"), operator, table, live_bytes=sram or None, sram_bytes=sram or None,
            target="cpu",
        )  # fmt: skip
    cycle_share = share("cycle_share")
    if cycle_share and cycle_share > 1.001:
        cause = f"a layer has {text('cycle_share')}% of the cycles; was a decimal mark lost?"
        raise InputError(sheet.path, cause, row.line)
    return Layer(
        text("name"),
        operator,
        table,
        macs=_whole(number("macs")),
        live_bytes=sram,
        peak_share=share("peak_share"),
        target="npu",
        npu_operator=npu_operator,
        sram_bytes=sram,
        cycles=cycles,
        cycle_share=cycle_share,
        npu_cycles=npu_cycles,
        sram_cycles=_whole(number("sram_cycles")),
        dram_cycles=_whole(number("dram_cycles")),
        on_chip_flash_cycles=_whole(number("on_chip_flash_cycles")),
        off_chip_flash_cycles=_whole(number("off_chip_flash_cycles")),
        mac_share=share("mac_share"),
        utilisation=share("utilisation") if cycles else None,
    )
