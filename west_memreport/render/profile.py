"""Run-time measurements as tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..base.errors import MemreportError
from ..records.profile import Case, Heap, Pool, Profile, Usage
from ..records.report import SCHEMA_VERSION
from ..records.serial import to_json
from .document import Block, Cell, Heading, Table, percent, to_csv, to_markdown, to_text

_FORMATS = ("markdown", "text", "json", "csv")


def render_profile(profile: Profile, format: str) -> str:
    """The whole of a profile as Markdown, text or JSON; as CSV, its cases."""
    if format not in _FORMATS:
        raise MemreportError(f"{format!r} is not a format ({', '.join(_FORMATS)})")
    if format == "json":
        return to_json({"schema_version": SCHEMA_VERSION, **vars(profile)})
    if format == "csv":
        return cases_csv(profile)
    return (to_text if format == "text" else to_markdown)(profile_blocks(profile))


def _ms(value: float | None) -> str | None:
    if value is None:
        return None
    return f"{value:.4f}" if 0 < value < 0.01 else f"{value:,.3f}"


def _kib(size: int | None) -> float | None:
    return None if size is None else size / 1024


def _labels(case: Case) -> list[Cell]:
    return [case.backend, case.device, case.model, case.function]


def _cases(profile: Profile) -> Table:
    unit = "ms, emulated" if profile.emulated else "ms"
    columns = ["Backend", "Target device", "Model", "Function", f"Latency ({unit})"]
    columns += ["Memory (KiB)", "Calls", "Min (ms)", "Max (ms)", "Change (KiB)"]
    on_target = profile.source == "target"
    failures = any(case.error for case in profile.cases)
    if on_target:
        columns += ["Heap peak (B)", "Stack (B)", "Stack mark (B)"]
    align = "llll".ljust(len(columns), "r")
    rows = []
    for case in profile.cases:
        row = [*_labels(case), _ms(case.latency_mean_ms), _kib(case.memory_used), case.calls]
        row += [_ms(case.latency_min_ms), _ms(case.latency_max_ms), _kib(case.memory_change)]
        if on_target:
            row += [case.memory_peak, case.stack_used, case.stack_high_water]
        rows.append([*row, case.error] if failures else row)
    return Table([*columns, "Failure"] if failures else columns, rows, align)


def _usage(profile: Profile) -> Table:
    columns = ["Kind", "Name", "Reserved (B)", "Used (B)", "Full", "Suggested (B)", "Set by"]
    has_cautions = any(usage.kind != "arena" for usage in profile.usage)
    rows = []
    for u in profile.usage:
        row: list[Cell] = [u.kind, u.name, u.reserved, used_cell(u), percent(u.fraction)]
        row += [u.suggested, u.option]
        if has_cautions:
            caution = u.unknown or u.incomplete or u.caution or ""
            row += [u.bound, u.measured_only, "IT HAS OVERFLOWED" if u.overflowed else caution]
        rows.append(row)
    if has_cautions:
        columns += ["Bound (B)", "By mark alone (B)", "Caution"]
    return Table(columns, rows, "llrrrrlrr")


def used_cell(usage: Usage) -> Cell:
    return f">= {usage.used:,}" if usage.incomplete and usage.used else usage.used


def reasons_unknown(
    reasons: Iterable[tuple[str, str | None]], opening: str = "Unknown"
) -> Iterator[str]:
    """A sentence for each reason, with the names that have it."""
    names: dict[str, list[str]] = {}
    for name, reason in reasons:
        if reason:
            names.setdefault(reason, []).append(name)
    return (f"{opening} for {', '.join(own)}: {reason}." for reason, own in names.items())


def _peak(one: Heap | Pool) -> Cell:
    return f">= {one.most_seen:,}" if one.peak is None and one.most_seen else one.peak


def heap_and_pool_blocks(heaps: Sequence[Heap], pools: Sequence[Pool]) -> Iterator[Block]:
    if heaps:
        columns = ["Heap", "Size", "Used", "Peak", "Extent", "Largest free", "Fragmented"]
        columns += ["Suggested", "By mark alone", "Set by"]
        rows: list[list[Cell]] = [
            [
                *(h.name or h.symbol, h.size, h.used, _peak(h), h.extent, h.largest_free),
                *(percent(h.fragmentation), h.suggested, h.measured_only, h.option or ""),
            ]
            for h in heaps
        ]
        yield from (Heading("Heaps, in bytes"), Table(columns, rows, "lrrrrrrrr"))
        yield from reasons_unknown((heap.name or heap.symbol, heap.unknown) for heap in heaps)
    if pools:
        columns = ["Pool", "Kind", "Count", "Used", "Peak", "Suggested", "Set by"]
        rows = [
            [p.symbol, p.kind, p.count, p.used, _peak(p), p.suggested, p.option or ""]
            for p in pools
        ]
        yield from (Heading("Pools, in elements"), Table(columns, rows, "llrrrr"))
        yield from reasons_unknown((pool.symbol, pool.unknown) for pool in pools)


def profile_blocks(profile: Profile) -> list[Block]:
    """The cases, reserved against used, the application's figures, and how to read them."""
    place = "the host" if profile.source == "host" else profile.board or "the target"
    blocks: list[Block] = [Heading(f"Run time on {place}")]
    if profile.cases or not profile.snapshots:
        blocks.append(_cases(profile) if profile.cases else "No span was measured.")
    if profile.snapshots:
        blocks.append(f"Snapshots: {profile.snapshots:,}.")
    if profile.usage:
        blocks += [Heading("Reserved against used"), _usage(profile)]
    blocks += heap_and_pool_blocks(profile.heaps, profile.pools)
    if profile.figures:
        rows = [(figure.name, figure.value) for figure in profile.figures]
        blocks += [Heading("The application's figures"), Table(("Name", "Value"), rows, "lr")]
    warnings = [f"Warning: {warning.message}" for warning in profile.warnings]
    if warnings or profile.notes:
        blocks += [Heading("Notes"), *warnings, *profile.notes]
    return blocks


def cases_csv(profile: Profile) -> str:
    """A row a case, with the same columns for target and host."""
    columns = (
        *("backend", "device", "model", "function", "latency_ms", "memory_kib", "calls"),
        *("latency_min_ms", "latency_max_ms", "memory_peak_bytes", "memory_change_bytes"),
        *("stack_used_bytes", "stack_high_water_bytes", "emulated", "error"),
    )
    emulated = None if profile.emulated is None else str(profile.emulated).lower()
    rows = [
        (
            *(*_labels(case), case.latency_mean_ms, _kib(case.memory_used), case.calls),
            *(case.latency_min_ms, case.latency_max_ms, case.memory_peak, case.memory_change),
            *(case.stack_used, case.stack_high_water, emulated, case.error),
        )
        for case in profile.cases
    ]
    return to_csv(Table(columns, rows))


def usage_csv(profile: Profile) -> str:
    """A row for each stack, heap and arena."""
    columns = ("kind", "name", "reserved_bytes", "used_bytes", "suggested_bytes", "option")
    rows = [
        (
            *(u.kind, u.name, u.reserved, u.used, u.suggested, u.option),
            *(u.symbol, u.bound, u.incomplete or u.caution, u.measured_only),
        )
        for u in profile.usage
    ]
    more = ("symbol", "bound_bytes", "caution", "measured_only_bytes")
    return to_csv(Table((*columns, *more), rows))
