"""Adding Vela's figures to a model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...readers.models.tflite import ETHOS_U, TfliteModel
from ...readers.models.vela import Run
from ...records.models import Layer, Model, Target, Weights
from ...records.notice import Notice
from .describe import mark_peak, with_shares
from .vela_evidence import Evidence, weigh
from .vela_match import plain

_NEAR_PEAK = 0.75
"""Below this share of Vela's SRAM figure, the largest row does not explain the peak."""


def join_runs(
    models: Sequence[tuple[Model, TfliteModel]], runs: Sequence[Run]
) -> tuple[list[Model], list[Notice]]:
    """Each model with the run that is known to be its own, and a warning for each other run."""
    weighed = [[weigh(model.name, graph, run) for model, graph in models] for run in runs]
    notices = []
    own: list[list[tuple[Evidence, Run]]] = [[] for _ in models]
    for run, row in zip(runs, weighed, strict=True):
        best = max((evidence for evidence, _ in row), default=Evidence.AGAINST)
        owners = [index for index, (evidence, _) in enumerate(row) if evidence == best]
        if best == Evidence.AGAINST:
            why = "; ".join(f"{models[index][0].name} {row[index][1]}" for index in owners)
            why = why or "there is no TFLite model here"
            message = f"{run.path.name} belongs to another model, and is left out: {why}"
            notices.append(Notice("vela-mismatch", message))
        elif best == Evidence.STRUCTURE or len({models[index][1].content for index in owners}) > 1:
            names = " or ".join(models[index][0].name for index in owners)
            why = "".join(f", and {models[i][0].name} {row[i][1]}" for i in owners if row[i][1])
            message = (
                f"{run.path.name} is left out: it may be for {names}, or for another model of that "
                f"structure{why}. To settle it, run Vela on this model and keep the .tflite beside "
                f"the output folder, or use {run.name}_vela.tflite and keep it with the summary"
            )
            notices.append(Notice("vela-ambiguous", message))
        else:
            for index in owners:
                own[index].append((best, run))
    joined = [
        _with_best_run(model, found, notices) for (model, _), found in zip(models, own, strict=True)
    ]
    return joined, notices


def _with_best_run(model: Model, runs: list[tuple[Evidence, Run]], notices: list[Notice]) -> Model:
    """A source model may have a run for each configuration. A compiled one came from just one, and
    the last run wrote both it and the per-layer table."""
    if not runs:
        return model
    top = max((evidence, bool(run.rows)) for evidence, run in runs)
    best = [run for evidence, run in runs if (evidence, bool(run.rows)) == top]
    is_open = model.compiled and len({(run.summary, run.rows) for run in best}) > 1
    if runs[1:]:
        outcome = "name one of their summaries" if is_open else f"{best[0].path.name} is used"
        message = f"{len(runs)} runs of Vela fit {model.name}; {outcome}"
        notices.append(Notice("vela-ambiguous", message))
    if is_open:
        return model
    if top[0] == Evidence.NAME:
        note = "Vela's run is matched by name; run Vela again if the weights have changed since."
        model = replace(model, notes=(*model.notes, note))
    return join(model, best[0])


def vela_model(run: Run) -> Model:
    """What Vela's files say alone."""
    return join(Model(run.name, format="vela"), run)


def join(model: Model, run: Run) -> Model:
    notes = list(model.notes)
    if summary := run.summary:
        weights = _weights(model.weights, summary.weights, notes)
        if model.macs is not None and summary.npu.macs not in (None, model.macs):
            notes.append(
                f"The MACs are Vela's, for what runs on the NPU; the model's layers have "
                f"{model.macs:,}."
            )
        if model.format == "tflite" and not model.compiled and summary.npu.cycles:
            notes.append("This model is not compiled: the arena is for running it on the CPU.")
        total = model.macs if summary.npu.macs is None else summary.npu.macs
        model = replace(model, weights=weights, npu=summary.npu, macs=total)
    if run.rows:
        model = replace(model, layers=_layers(model, run, notes))
    elif not summary:
        notes.append("Vela's per-layer table is empty, as it is when nothing runs on the NPU.")
    elif summary.npu.cycles:
        notes.append("Vela 3.6 and later write per-layer figures with --verbose-performance.")
    return replace(model, notes=tuple(notes))


def _weights(ours: Weights, theirs: Weights, notes: list[str]) -> Weights:
    if theirs.original_bytes is None:
        notes.append("This version of Vela does not write the weights' sizes.")
        return replace(ours, ratio=theirs.ratio)
    if ours.original_bytes not in (None, theirs.original_bytes):
        notes.append(
            f"The original weights are Vela's figure; the file has {ours.original_bytes:,} B of "
            "filters. Vela leaves out CPU operators, adds filters of its own, and can count shared "
            "data more than once."
        )
    if ours.encoded_bytes not in (None, theirs.encoded_bytes):
        notes.append(
            f"The encoded weights are Vela's figure; the file has {ours.encoded_bytes:,} B of NPU "
            "data, with biases and scales, and with shared data once."
        )
    return replace(theirs, constant_bytes=ours.constant_bytes)


def _layers(model: Model, run: Run, notes: list[str]) -> tuple[Layer, ...]:
    total = model.npu.cycles if model.npu else None
    sram = model.npu.sram_bytes if model.npu else None
    if not run.rows_are_complete:
        listed = sum(row.cycles or 0 for row in run.rows)
        notes.append(
            f"Vela's per-layer table has {listed:,} of the {total:,} cycles: it lacks a subgraph, "
            "or is from another run."
        )
        if model.layers and not listed:
            return model.layers
    layers = [
        replace(layer, peak_share=layer.live_bytes / sram)
        if sram and layer.live_bytes is not None and layer.peak_share is None
        else layer
        for layer in _merge(model.layers, run.rows)
    ]
    if sram is None:
        sizes = (r.live_bytes / r.peak_share for r in run.rows if r.live_bytes and r.peak_share)
        sram = round(max(sizes, default=0))
    marked = mark_peak(layers, max(1, _NEAR_PEAK * sram))
    if sram and not any(layer.is_peak for layer in marked):
        notes.append(
            f"No layer here comes near Vela's peak of {sram:,} B of SRAM: operators on the CPU, or "
            "tensors that outlive their layer, set it."
        )
    elif sram and (top := max(layer.live_bytes or 0 for layer in marked)) < sram:
        notes.append(
            f"The largest layer has {top:,} B live. Vela's {sram:,} B of SRAM is more, as it also "
            "holds the gaps between tensors."
        )
    return with_shares(marked)


def _merge(own: Sequence[Layer], rows: Sequence[Layer]) -> list[Layer]:
    """Vela's rows, with the shapes and weights of the layers that they are named after, and between
    them the layers that Vela does not list."""
    if not own:
        return list(rows)
    positions = {row.name: index for index, row in reversed(list(enumerate(rows)))}
    listed = {plain(row.operator) for row in rows}
    lists_cpu = any(row.target == "cpu" for row in rows)
    merged = list(rows)
    unlisted: list[tuple[int, Layer]] = []
    done = 0
    for layer in own:
        if layer.operator == ETHOS_U:
            done = _end_of_npu_rows(rows, done)
        elif (index := positions.pop(layer.name, None)) is not None:
            merged[index] = _combine(layer, rows[index])
            done = max(done, index + 1)
        elif layer.target == "cpu" or plain(layer.operator) not in listed:
            # Vela drops a reshape, and its older core does not list what it leaves to the CPU.
            on_cpu = layer.target or any("float" in t for t in layer.inputs + layer.outputs)
            if not (on_cpu and lists_cpu):
                target: Target | None = "cpu" if on_cpu else None
                unlisted.append((done, replace(layer, target=target, peak_share=None)))
    # Vela's tables number the NPU's parts of the graph, which here lie within the first subgraph.
    merged = [row if row.outputs else replace(row, subgraph=0) for row in merged]
    for index, layer in reversed(unlisted):
        merged.insert(index, layer)
    return merged


def _end_of_npu_rows(rows: Sequence[Layer], start: int) -> int:
    """One NPU operator's rows end with their table, or at a row for the CPU."""
    for index in range(start, len(rows)):
        if rows[index].target == "cpu" or rows[index].subgraph != rows[start].subgraph:
            return index
    return len(rows)


def _combine(layer: Layer, row: Layer) -> Layer:
    if row.target == "cpu":
        return replace(layer, target="cpu", peak_share=None, sram_bytes=row.sram_bytes)
    return replace(
        row,
        subgraph=layer.subgraph,
        inputs=layer.inputs,
        outputs=layer.outputs,
        weight_bytes=layer.weight_bytes,
    )
