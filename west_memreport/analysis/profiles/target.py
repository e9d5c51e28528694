"""From a console's dumps to a `Profile`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...readers.dumps import VERSION, Boot, DumpReader, DumpRecord, Key
from ...records.notice import Notice
from ...records.profile import ACCELERATOR_NOTE, Case, Figure, Profile, Usage, UsageKind
from .firmware import Firmware
from .sizing import MARGIN_NOTE, usage_of

_USAGE_KINDS: tuple[UsageKind, ...] = ("stack", "heap", "arena")
_FULL = "not recorded, because a table was full; raise CONFIG_MEMREPORT_PROFILE_"
_PROBLEMS = {
    "name": ("call", "refused for an empty name, or for over 160 bytes of name and labels"),
    "stop": ("stop", "without a start of that name on the same thread"),
    "cases": ("span", _FULL + "CASES"),
    "open": ("span", _FULL + "OPEN_SPANS"),
    "figures": ("figure", _FULL + "FIGURES"),
    "heaps": ("heap", _FULL + "HEAPS"),
    "text": ("call", _FULL + "TEXT_SIZE"),
}
_EMULATORS = {
    "native": "Times are native_sim's simulated time, in which only sleeping and waiting take any. "
    "Its threads run on the host's stacks, so no stack is measured.",
    "other": "Times come from an emulator and do not predict the hardware's.",
}
_SUMMED = frozenset({"calls", "total", "change", "count", "open"})


def target_profile(
    reader: DumpReader, candidates: Sequence[Firmware] = (), *, emulated: bool = False
) -> Profile:
    """The results in `reader`, which has at least one boot.

    They are tied to whichever of `candidates` printed them. Boots of one firmware are added up.
    """
    firmware, boots = _choose(reader.boots, candidates)
    identity = next((boot.identity for boot in reversed(boots) if boot.identity), None)
    texts = identity.texts if identity else {}
    records = _merged(boots)
    board = texts.get("board") or (firmware.image.board if firmware else None)
    emulator = texts.get("emulator") or ("other" if emulated else None)
    usage = tuple(
        usage_of(kind, record, firmware)
        for kind in _USAGE_KINDS
        for record in records
        if record.kind == kind
    )
    spans = [record for record in records if record.kind == "span"]
    warnings = [
        *_run_warnings(reader, boots),
        *_tie_warnings(identity, firmware, candidates),
        *_misuse_warnings(records),
        *_usage_warnings(usage),
    ]
    return Profile(
        "target",
        cases=tuple(_case(span, board) for span in spans),
        usage=usage,
        figures=tuple(
            Figure(r.texts["name"], r.numbers["value"]) for r in records if r.kind == "figure"
        ),
        board=board,
        image=firmware.image.name if firmware else None,
        elf_sha256=firmware.image.elf_sha256 if firmware else None,
        emulated=bool(emulator) if identity or emulator else None,
        complete=boots[-1].ended and reader.crash is None,
        damaged_lines=reader.damaged_lines,
        notes=tuple(_notes(identity, emulator, spans, usage)),
        warnings=tuple(warnings),
    )


def _choose(
    boots: list[Boot], candidates: Sequence[Firmware]
) -> tuple[Firmware | None, list[Boot]]:
    """The build's firmware and its boots; failing that, the boots of the log's last firmware."""
    latest = {boot.firmware: boot.identity for boot in reversed(boots) if boot.firmware is not None}

    def boots_of(checksum: int | None) -> list[Boot]:
        # A boot that lost both of its identities can be placed only if there is no choice.
        return [b for b in boots if b.firmware == checksum or len(latest) <= 1]

    for checksum, identity in latest.items():
        for firmware in candidates:
            if firmware.printed(identity):
                return firmware, boots_of(checksum)
    if latest:
        return None, boots_of(next(iter(latest)))
    possible = [f for f in candidates if f.printed(boots[-1].identity) is None]
    return (possible[0] if len(possible) == 1 else None), boots


def _merged(boots: Sequence[Boot]) -> list[DumpRecord]:
    merged: dict[Key, DumpRecord] = {}
    for boot in boots:
        for key, record in boot.records.items():
            before = merged.get(key)
            merged[key] = _added(before, record) if before and record.kind != "figure" else record
    return list(merged.values())


def _added(before: DumpRecord, after: DumpRecord) -> DumpRecord:
    numbers = {**before.numbers, **after.numbers}
    for key in before.numbers.keys() & after.numbers.keys():
        values = (before.numbers[key], after.numbers[key])
        numbers[key] = sum(values) if key in _SUMMED else max(values)
    if minima := [r.numbers["min"] for r in (before, after) if r.numbers.get("calls")]:
        numbers["min"] = min(minima)
    return replace(after, numbers=numbers)


def _case(span: DumpRecord, board: str | None) -> Case:
    numbers, texts = span.numbers, span.texts
    case = Case(texts["name"], texts.get("backend"), texts.get("device", board), texts.get("model"))
    calls, hz = numbers["calls"], numbers["hz"]
    if calls <= 0:
        return replace(case, error="started, but never stopped")

    def ms(key: str, count: int = 1) -> float | None:
        return round(numbers[key] * 1000 / (hz * count), 6) if hz > 0 else None

    return replace(
        case,
        calls=calls,
        latency_min_ms=ms("min"),
        latency_mean_ms=ms("total", calls),
        latency_max_ms=ms("max"),
        memory_used=numbers["peak"] + numbers.get("stack", 0),
        memory_peak=numbers["peak"],
        memory_change=numbers["change"],
        stack_used=numbers.get("stack"),
        stack_high_water=numbers.get("mark"),
    )


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _run_warnings(reader: DumpReader, boots: Sequence[Boot]) -> Iterator[Notice]:
    if reader.crash:
        text = f"the firmware crashed ({reader.crash}); the results are what it had printed"
        yield Notice("profile-crash", text)
    if not boots[-1].ended:
        yield Notice("profile-incomplete", "the last dump has no end, so results may be missing")
    if len(boots) > 1:
        text = f"the target was reset; the results of {len(boots)} boots are added up"
        yield Notice("profile-reset", text)
    if others := len(reader.boots) - len(boots):
        yield Notice("profile-mixed", f"left out: {_count(others, 'boot')} of other firmware")
    if reader.damaged_lines:
        text = f"skipped {_count(reader.damaged_lines, 'damaged or missing line')}"
        yield Notice("profile-damaged", text)
    if reader.other_versions:
        yield Notice("profile-version", f"skipped {version_mismatch(reader)}")


def version_mismatch(reader: DumpReader) -> str:
    found = max(reader.other_versions)
    return f"records of version {found}; this memreport reads version {VERSION}, so update it"


def _tie_warnings(
    identity: DumpRecord | None, firmware: Firmware | None, candidates: Sequence[Firmware]
) -> Iterator[Notice]:
    if candidates and not firmware:
        text = "these results come from other firmware than the build's, so they do not join it"
        yield Notice("profile-other-firmware", text)
    elif firmware and not firmware.printed(identity):
        text = "the dump has no checksum, so it is only assumed to come from this build"
        yield Notice("profile-unverified", text)


def _misuse_warnings(records: Sequence[DumpRecord]) -> Iterator[Notice]:
    for record in records:
        if record.kind == "problem":
            kind = record.texts["kind"]
            noun, what = _PROBLEMS.get(kind, ("call", f"failed ({kind})"))
            first = f" (first: {record.name!r})" if record.name else ""
            code = "profile-table-full" if what.startswith(_FULL) else "profile-misuse"
            yield Notice(code, f"{_count(record.numbers['count'], noun)}{first} {what}")
        elif count := record.numbers.get("open"):
            text = f"{_count(count, 'span')} named {record.name!r} still open at the dump"
            yield Notice("profile-open-span", text)


def _usage_warnings(usage: Sequence[Usage]) -> Iterator[Notice]:
    for entry in usage:
        if entry.kind == "stack" and entry.used is not None and entry.used >= entry.reserved:
            text = f"stack {entry.name!r} is used to its last byte, and has probably overflowed"
            yield Notice("profile-stack-full", text)


def _notes(
    identity: DumpRecord | None,
    emulator: str | None,
    spans: Sequence[DumpRecord],
    usage: Sequence[Usage],
) -> Iterator[str]:
    if emulator:
        yield _EMULATORS.get(emulator, _EMULATORS["other"])
    if spans:
        yield (
            "Latency is the mean. Memory is a span's heap peak plus its stack, without static "
            "buffers; Change is the heap that its calls kept; Stack mark is its thread's "
            "high-water mark."
        )
        if 0 < (hz := spans[0].numbers["hz"]) < 1_000_000:
            yield f"The target's clock moves in steps of {1000 / hz:.3f} ms."
    if identity and identity.numbers.get("heaps") == 0:
        yield (
            "This build has no list of heaps, so only k_malloc() and the heaps of K_HEAP_DEFINE "
            "are measured, and malloc() is not. Add others with memreport_watch_heap()."
        )
    elif identity and identity.numbers.get("malloc") == 0:
        yield "This build's malloc() is not measured: it has no heap that Zephyr lists."
    if any(entry.suggested for entry in usage):
        yield MARGIN_NOTE
    yield ACCELERATOR_NOTE
