"""What the kernel puts on a stack, or keeps a thread from using."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from ....base.sizes import round_up
from ....readers.kconfig import config_int
from ..code.program import Program

_PT_TLS, _SENTINEL, _USER_DATA, _SMALL_MPU_GUARD = 7, 4, 4, 64


class Overheads:
    def __init__(self, program: Program, config: Mapping[str, str]) -> None:
        self._program, self._config = program, config
        self._is_arm = bool(program.architecture.code_bit)

    def _on(self, option: str) -> bool:
        return self._config.get(f"CONFIG_{option}") == "y"

    def _number(self, option: str) -> int:
        return config_int(self._config, f"CONFIG_{option}") or 0

    @cached_property
    def has_fpu(self) -> bool:
        if self._config:
            return self._on("FPU")
        functions = self._program.functions.values()
        return any(one.floating for function in functions for one in self._program.code(function))

    @property
    def saved_registers(self) -> int:
        """What Zephyr's handler saves on RISC-V."""
        names = ("__struct_arch_esf_SIZEOF", "__z_arch_esf_t_SIZEOF")
        return max(self._program.address_of(name) or 0 for name in names)

    @property
    def thread_data(self) -> int:
        """What the kernel keeps at the top of a thread's stack."""
        size = 0
        if self._on("THREAD_LOCAL_STORAGE") or (
            not self._config and self._program.named("z_thread_entry")
        ):
            storage = [segment for segment in self._program.elf.segments if segment.type == _PT_TLS]
            # Arm's ABI has two words before the variables.
            size = sum(round_up(one.size, 4) for one in storage) + 8 * (
                self._is_arm and bool(storage or self._config)
            )
        size += _USER_DATA * self._on("THREAD_USERSPACE_LOCAL_DATA") + self._number(
            "STACK_POINTER_RANDOM"
        )
        return round_up(size, self._program.architecture.alignment)

    @property
    def reserved(self) -> int:
        """What Zephyr's macros add to the size that a stack is declared with."""
        if self._on("MPU_STACK_GUARD"):
            return max(self._number("ARM_MPU_REGION_MIN_ALIGN_AND_SIZE"), _SMALL_MPU_GUARD)
        if not self._on("PMP_STACK_GUARD"):
            return 0
        least = self.saved_registers + self._number("PMP_STACK_GUARD_MIN_SIZE")
        size = round_up(least, max(self._number("PMP_GRANULARITY"), 16))
        return 1 << (size - 1).bit_length() if self._on("PMP_POWER_OF_TWO_ALIGNMENT") else size

    @property
    def sentinel(self) -> int:
        return _SENTINEL * self._on("STACK_SENTINEL")

    def guard(self, size: int | None, usable: int | None, is_thread: bool) -> int:
        """`usable` is the size that the kernel is told, if that is known."""
        reserved, borrowed = self.reserved, self.sentinel
        if is_thread and self._on("MPU_STACK_GUARD") and self._on("FPU_SHARING"):
            borrowed += max(0, self._number("MPU_STACK_GUARD_MIN_SIZE_FLOAT") - reserved)
        if size and usable and 0 < usable < size:
            reserved = max(reserved, size - round_up(usable, self._program.architecture.alignment))
        return reserved + borrowed
