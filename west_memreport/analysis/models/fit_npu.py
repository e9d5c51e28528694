"""Whether a build has the NPU that a model was compiled for, within reach of its memories."""

from __future__ import annotations

from collections.abc import Iterator

from ...records.models import Model
from ...records.report import Image
from .runtimes import ETHOS_U_DRIVER
from .target import Platform


def npu_verdict(new: Model, image: Image, target: Platform) -> tuple[bool | None, str | None]:
    """Whether the build has the NPU that a model was compiled for, and if not, why."""
    if not new.compiled:
        return True, None
    wanted = f"It is compiled for {new.accelerator or 'an Ethos-U'}"
    runtimes = image.inference.runtimes if image.inference else ()
    has_driver = any(runtime.name == ETHOS_U_DRIVER for runtime in runtimes)
    if not has_driver and target.has_npu is False:
        return False, f"{wanted}, and the board has no such NPU enabled; use the uncompiled model."
    running = (model.accelerator for model in image.models if has_driver and model.accelerator)
    present = target.accelerator or next(running, None)
    if present and new.accelerator and present != new.accelerator:
        return False, f"{wanted}, but the build is for {present}; compile it for that."
    if not has_driver:
        hint = "set CONFIG_ETHOS_U" if target.has_npu else "nor is the board known to have the NPU"
        return None, f"{wanted}, and the build has no Ethos-U driver; {hint}."
    if not present or not new.accelerator:
        return None, f"{wanted}, and whether the build's NPU is that one is not known."
    return True, None


def scratch_region(model: Model) -> str | None:
    """Where the NPU writes: in the arena, or in the part of it that is used while a layer runs."""
    pools = (p for p in model.arena.pools if p.role in ("non-persistent", "temporary"))
    return next(pools, model.arena).region


def doubts_of_reach(
    image: Image, target: Platform, reads: str, writes: str | None
) -> Iterator[str]:
    """Which memories an NPU's buses reach is in no file of a build. The evidence is where the
    firmware keeps a compiled model now, unless that is the processor's own memory."""
    present = [model for model in image.models if model.compiled and not model.missing_operators]
    written = {scratch_region(model) for model in present}
    readable = written | {model.region for model in present}
    needs = [("read the model", reads, readable)]
    if writes is None:
        yield "Whether the NPU can reach the arena is not known; give its symbol with --arena."
    else:
        needs.append(("write the arena", writes, written))
    for what, name, known in needs:
        if target.is_tightly_coupled(image.region(name)):
            yield (
                f"The NPU must {what} in {name}, which is tightly coupled to the processor and out "
                "of an NPU's reach on many chips; move it to a memory that the NPU shares."
            )
        elif name not in known:
            yield (
                f"Whether the NPU can {what} in {name} is not known; run any compiled model from "
                "there, and fit this one in its place."
            )
