"""What the user can ask of a report, from Kconfig, CMake or flags."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from .dataclasses import dataclass, replace
from .revisions import PREFIX


@dataclass(frozen=True)
class Settings:
    """Each field is `CONFIG_MEMREPORT_<FIELD>` in Kconfig, and `MEMREPORT_<FIELD>` in CMake."""

    strings: bool = False
    """Keep the text of string literals."""
    references: bool = False
    """Add the reference graph and retained costs."""
    vela: tuple[Path, ...] = ()
    """Vela CSVs or output folders."""
    arena: tuple[str, ...] = ()
    """Glob patterns for the symbols of tensor arenas."""
    model_constants: tuple[str, ...] = ()
    """Glob patterns for the constants of a model that has no flatbuffer."""
    model_workspace: tuple[str, ...] = ()
    """Glob patterns for such a model's workspace."""
    budget: Path | None = None
    baseline: Path | None = None
    """A path, or `git:REV`."""
    budget_warn_only: bool = False
    application: Path | None = None
    """Not a setting of its own: the folder where `memreport.yaml` is looked for."""
    stacks: bool = False
    """Add the worst case of each stack."""
    details: bool = False
    """Add what is inside each function and variable."""
    code: bool = False
    """Add that, with each function's source text and instructions. Only a flag asks for this."""

    @classmethod
    def from_values(cls, values: Mapping[str, str], base: Path) -> Settings:
        """From values keyed by upper-case field name. Lists are `;`-separated, and relative paths
        start at `base`."""

        def flag(key: str) -> bool:
            return values.get(key, "").lower() in ("y", "1", "on", "true", "yes")

        def words(key: str) -> tuple[str, ...]:
            return tuple(word.strip() for word in values.get(key, "").split(";") if word.strip())

        def path(key: str) -> Path | None:
            text = values.get(key)
            if text and key == "BASELINE" and text.startswith(PREFIX):
                return Path(text)
            return base / text if text else None

        return cls(
            strings=flag("STRINGS"),
            references=flag("REFERENCES"),
            vela=tuple(base / word for word in words("VELA")),
            arena=words("ARENA"),
            model_constants=words("MODEL_CONSTANTS"),
            model_workspace=words("MODEL_WORKSPACE"),
            budget=path("BUDGET"),
            baseline=path("BASELINE"),
            budget_warn_only=flag("BUDGET_WARN_ONLY"),
            application=base,
            stacks=flag("STACKS"),
            details=flag("DETAILS"),
        )

    def overridden_by(self, other: Settings) -> Settings:
        """These settings, with each one that `other` sets taken from there."""
        return replace(self, **{name: value for name, value in vars(other).items() if value})
