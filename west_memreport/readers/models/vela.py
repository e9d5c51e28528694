"""Runs of Vela: finding the files that belong together."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ...base import observed
from ...base.errors import InputError
from ...records.models import Layer
from .vela_csv import VelaSummary, read_vela_csv

_CSV_NAME = re.compile(r"(.*?)_(?:summary_.*|per-layer|pass-breakdown_.*)\.csv", re.I | re.S)


@dataclass(frozen=True)
class Run:
    """One model, compiled for one system configuration."""

    name: str
    path: Path
    """The summary, or the per-layer table if that is all there is."""
    summary: VelaSummary | None
    rows: tuple[Layer, ...]
    compiled: Path | None
    """The model that Vela wrote beside its CSVs."""

    @property
    def rows_are_complete(self) -> bool:
        """The newer core writes the rows of a model's last subgraph only."""
        listed = sum(row.cycles or 0 for row in self.rows)
        if listed and not any(row.cycle_share for row in self.rows):
            return True  # the pass breakdown of 2.x, whose total includes a guess for the CPU
        total = self.summary.npu.cycles if self.summary else None
        return not total or abs(listed - total) <= len(self.rows)


def read_runs(paths: Iterable[Path]) -> list[Run]:
    """The runs in some CSVs or output folders. A CSV brings the other files of its run."""
    runs: dict[tuple[Path, str], Run] = {}
    loose: list[Run] = []
    for path in paths:
        read_runs = _folder_runs if observed.is_dir(path) else _file_runs
        for run in read_runs(path):
            if run.summary or _network(run.path):
                runs.setdefault((Path(observed.real_path(run.path)), run.name), run)
            else:
                loose.append(run)
    found = list(runs.values())
    # Renamed files say nothing of their run, but two that are given together are a pair.
    if len(found) == len(loose) == 1 and not found[0].rows:
        return [replace(found[0], rows=loose[0].rows)]
    return found + loose


def csv_files(folder: Path) -> list[Path]:
    """The files in a folder that are named as Vela names its CSVs."""
    paths = (folder / name for name in observed.names_in(folder))
    return sorted(path for path in paths if _network(path) and observed.is_file(path))


def _network(path: Path) -> str | None:
    return match[1] if (match := _CSV_NAME.fullmatch(path.name)) else None


def _folder_runs(folder: Path) -> list[Run]:
    files = csv_files(folder)
    if not files:
        raise InputError(folder, "holds no *_summary_*.csv or *_per-layer.csv of Vela")
    networks = dict.fromkeys(map(_network, files))
    return [run for name in networks for run in _runs([f for f in files if _network(f) == name])]


def _file_runs(path: Path) -> list[Run]:
    own = _runs([path])
    if not (network := _network(path)):
        return own
    runs = _runs([file for file in csv_files(path.parent) if _network(file) == network])
    if own[0].summary:
        return [run for run in runs if run.path.name == path.name]
    return [run for run in runs if run.rows == own[0].rows][:1] or own


def _runs(files: list[Path]) -> list[Run]:
    """From the files of one network. It has a summary for each system configuration, but each run
    overwrites the per-layer table and the compiled model."""
    contents = {path: read_vela_csv(path) for path in files}
    summaries = [(path, summary) for path, (found, _) in contents.items() for summary in found]
    tables = {path: tuple(rows) for path, (found, rows) in contents.items() if not found}
    network = _network(files[0])
    compiled = files[0].with_name(f"{network}_vela.tflite")
    model = compiled if network and observed.is_file(compiled) else None
    if not summaries:
        return [Run(network or path.stem, path, None, rows, model) for path, rows in tables.items()]
    runs = []
    for path, summary in summaries:
        breakdown = path.with_name(path.name.replace("_summary_", "_pass-breakdown_"))
        fitting = (
            rows
            for rows in tables.values()
            if len(summaries) == 1 or sum(row.cycles or 0 for row in rows) == summary.npu.cycles
        )
        rows = tables.get(breakdown) or next(fitting, ())
        runs.append(Run(summary.network, path, summary, rows, model))
    return runs
