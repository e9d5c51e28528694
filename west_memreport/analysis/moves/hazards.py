"""What would let a move link, and then break the firmware."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, cached_property

from ...ledger.references.graph import SectionNode
from ...ledger.references.image_graph import ImageGraph
from ...records.report import Item
from ..options.source_tree import SourceTree
from ..source_advice.writes import IS_CALLED
from . import recipes
from .banks import Bank, is_chain_loaded
from .dma import why_dma_may_run
from .first_use import why_used_early
from .groups import Group
from .own_code import OwnCode

_FORBIDDING = {
    "CONFIG_USERSPACE": "memory protection ties it to its place",
    "CONFIG_MMU": "memory protection ties it to its place",
    "CONFIG_SMP": "another core may not see the bank as this one does",
    "CONFIG_PM_S2RAM": "a suspend to RAM may not keep the bank",
}
_BOOT_STACKS = {"z_main_stack", "z_interrupt_stacks"}
_KERNEL_BUFFER = re.compile(
    r"_k_thread_stack_|kheap_|_k_(mem_slab|fifo|stack|pipe)_buf_|net_buf_data_|_net_buf_"
)
"""The names that Zephyr's macros give to memory which holds nothing across a reset."""
_KEEPS_NOTHING = re.compile(r"zephyr/(kernel|lib|subsys(?!/debug/|/testsuite/|/retention/))/")
_SET_UP_AT_BOOT = re.compile(r"\.?\w*(bss|data)(_reloc)?$|\.memreport_")
"""The sections of a bank that hold nothing across a reset."""


class Hazards:
    """`why_exposed` tells how a variable's address gets out of sight."""

    def __init__(
        self,
        linked: ImageGraph,
        tree: SourceTree,
        why_exposed: Callable[[SectionNode], str | None],
    ) -> None:
        self._linked, self._tree, self._config = linked, tree, tree.config
        self._why_exposed = cache(why_exposed)
        self._own_code = OwnCode(linked.image, tree)

    def doubt_about(self, bank: Bank) -> str | None:
        """Why the bank is left to the user. What the build shows is worth more than its kind."""
        if user := self._own_code.user_of(bank):
            return f"{user} may use it by its address"
        for item in self._linked.image.items:
            is_there = item.region == bank.name and item.symbol and not bank.starts_late
            if is_there and not _SET_UP_AT_BOOT.match(item.section or ""):
                return f"{item.name} would get another address, and may be meant to outlive a reset"
        return bank.doubt

    def exposure(self, group: Group) -> str | None:
        if group.kind == "noinit":
            # What lies on a stack is reached through the stack pointer, without its address.
            return "a stack, heap or pool can hold any buffer"
        return next(filter(None, map(self._why_exposed, group.nodes)), None)

    @cached_property
    def dma(self) -> str | None:
        if not self._linked.complete:
            return "not all of the image's code is known"
        return why_dma_may_run(self._linked.image, self._tree, self._own_code.headers)

    def anywhere(self, group: Group) -> str | None:
        """Why it must stay, whatever the bank, and apart from DMA."""
        config = self._config
        if reason := next((why for name, why in _FORBIDDING.items() if name in config), None):
            return reason
        if "CONFIG_ARCH" in config and not {"CONFIG_CPU_CORTEX_M", "CONFIG_RISCV"} & config.keys():
            return "moves are known to be safe only on Cortex-M and RISC-V"
        if group.kind == "rodata":
            return None
        if bit_bander := self._own_code.bit_bander:
            return f"{bit_bander} may use bit-banding, which only the main RAM has"
        if group.source.startswith("zephyr/subsys/llext/"):
            return "extensions run from it"
        exposure = self.exposure(group) or ""
        if exposure.endswith(IS_CALLED):
            return f"code may run from it: {exposure}"
        if exposure and (runner := self._own_code.runner):
            return f"code may run from it, since {runner} makes a function of an address"
        return self._for_buffers(group) if group.kind == "noinit" else None

    def _for_buffers(self, group: Group) -> str | None:
        if kept := next((i for i in group.items if self._may_outlive_a_reset(i, group)), None):
            return f"{kept.name} may be meant to outlive a reset, or be looked for by its address"
        # Only the MPU of Armv6-M and Armv7-M lays a guard over whatever memory is there. The others
        # split the region of the main RAM.
        splits = ("MPU_REQUIRES_NON_OVERLAPPING_REGIONS", "CPU_HAS_NXP_MPU", "CPU_HAS_NXP_SYSMPU")
        has_guards = "CONFIG_MPU_STACK_GUARD" in self._config
        if has_guards and any(f"CONFIG_{name}" in self._config for name in splits):
            return "this MPU guards stacks only in the main RAM"
        is_foreign = is_chain_loaded(self._config) and not (
            {"CONFIG_BOOTLOADER_MCUBOOT", "CONFIG_MCUBOOT"} & self._config.keys()
        )
        if is_foreign and _has_boot_stacks(group):
            return "a bootloader may refuse an image whose first stack is not in the main RAM"
        return None

    def _may_outlive_a_reset(self, item: Item, group: Group) -> bool:
        if not item.symbol or _KEEPS_NOTHING.match(group.source):
            return False
        stack = rf"\bK_\w*STACK\w*_DEFINE\s*\(\s*{re.escape(item.name.rpartition('::')[2])}\s*,"
        text = self._tree.read(self._tree.paths[group.source])
        return not (_KERNEL_BUFFER.match(item.name) or re.search(stack, text))

    def in_bank(self, group: Group, bank: Bank) -> str | None:
        """Why it must not go to this bank."""
        if bank.fault:
            return f"{bank.name} cannot be used: {bank.fault}"
        if bank.starts_late:
            if group.kind not in ("bss", "rodata"):
                return (
                    f"{bank.name} is not ready at reset, so it takes only variables that start as 0"
                )
            early = why_used_early(group.nodes, self._linked)
            return early and f"it may be used before {bank.name} is ready: {early}"
        if group.kind == "noinit":
            is_too_early = _has_boot_stacks(group) and not bank.holds_boot_stacks
            return f"it is in use before {bank.name} is set up" if is_too_early else None
        return self._for_relocation(group, bank)

    def _for_relocation(self, group: Group, bank: Bank) -> str | None:
        config = self._config
        if recipes.CAN_RELOCATE not in config:
            return "Zephyr cannot relocate on this architecture"
        if "_" in bank.name:
            return f"Zephyr cannot relocate to {bank.name}, because its name has an underscore"
        if group.kind == "bss" and "CONFIG_SKIP_BSS_CLEAR" in config:
            return "with CONFIG_SKIP_BSS_CLEAR, nothing would clear it"
        if group.kind == "data" and "CONFIG_XIP" not in config:
            return "without CONFIG_XIP, nothing would copy its first value there"
        return None


def _has_boot_stacks(group: Group) -> bool:
    return any(item.symbol in _BOOT_STACKS for item in group.items)
