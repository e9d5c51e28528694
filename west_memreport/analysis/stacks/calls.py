"""Every indirect call and jump of a program, with what it can reach."""

from __future__ import annotations

from collections.abc import Iterator

from ...readers.machine_code import operations as op
from ...records.stacks import Evidence, IndirectCall
from .code.routine import Routine
from .naming import Naming

_LOOSEST_FIRST: tuple[Evidence, ...] = (
    "outside",
    "any",
    "signature",
    "member",
    "pointer",
    "switch",
)


def indirect_calls(naming: Naming) -> tuple[IndirectCall, ...]:
    """Jumps that only go back to the caller are left out."""
    bounds = naming.bounds
    found: dict[int, tuple[Routine, set[int], set[str]]] = {}
    for routine in bounds.routines:
        for address, targets, kinds in _of_routine(naming, routine):
            real = bounds.routines.code.spliced_calls.get(address, address)
            entry = found.setdefault(real, (routine, set(), set()))
            entry[1].update(targets)
            entry[2].update(kinds)
    by_start = bounds.routines.by_start
    return tuple(
        IndirectCall(
            address,
            naming.function(routine),
            tuple(sorted(targets)),
            next((kind for kind in _LOOSEST_FIRST if kind in kinds), "none"),
            naming.source(routine, address),
            tuple(naming.function(by_start[at]) for at in sorted(targets) if at in by_start),
        )
        for address, (routine, targets, kinds) in sorted(found.items())
    )


def _of_routine(naming: Naming, routine: Routine) -> Iterator[tuple[int, set[int], set[str]]]:
    bounds, code = naming.bounds, naming.bounds.routines.code
    for one in code.instructions(routine.function):
        if one.flow not in (op.CALL_REGISTER, op.JUMP_REGISTER, op.TABLE):
            continue
        found = bounds.pointers.targets.get((routine, one.address))
        targets, kinds = set(routine.switches.get(one.address, ())), set[str]()
        kinds.update(["switch"] if targets else [])
        if found:
            targets.update(found.functions)
            kinds.update(found.functions.values(), ["outside"] if found.is_outside else [])
        elif call := routine.calls.get(one.address):  # A switch of threads.
            formed = (bounds.program.pointee(term.root + term.offset) for term in call.pointer)
            targets.update(function for function in formed if function is not None)
            kinds.add("pointer" if targets else "outside")
        elif not targets and (one.address in routine.returns or code.is_return(one)):
            continue
        yield one.address, targets, kinds
