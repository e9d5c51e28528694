"""What a firmware is built for, as far as that bears on a model: its processor and its NPU."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from ...base.errors import InputError, MemreportError
from ...base.files import read_optional
from ...builds.image_files import ImageFiles
from ...readers.devicetree import DevicetreeNode, read_devicetree
from ...readers.elf import EM_ARM, Elf, read_elf
from ...records.report import Image, Region
from .padding import Alignment, read_alignments
from .slots import in_blank_slots

_TAG_PROFILE, _TAG_ENUM_SIZE, _TAG_MVE_ARCH = 7, 26, 48
_SMALL_ENUMS = 1
_TIGHTLY_COUPLED = re.compile("tcm", re.I)
_CORTEX_M_FILE = re.compile(r"cortex_m|thumb[/\\]v[678][\w.]*-m")
_NPU_NODE = re.compile(r"CONFIG_DT_HAS_\w*(ETHOS_U|_NPU)\w*_ENABLED")
_MEASURED_ZEPHYR = re.compile(r'KERNEL_VERSION_STRING\s+"4\.3\.')


@dataclass(frozen=True)
class Platform:
    cortex_m: bool = False
    helium: bool = False
    is_64_bit: bool = False
    config: Mapping[str, str] = field(default_factory=dict)
    """Zephyr's options. Empty for other firmware, and for a saved report."""
    npu_in_devicetree: bool | None = None
    """Even a disabled one. None without the devicetree."""
    is_like_measured: bool = False
    """Its structures are laid out as those that the arena's estimate counts: for 32-bit Arm, with
    small enums."""
    has_measured_runtime: bool = False
    """Its TFLite Micro is, or would be, the version that the arena's estimate follows."""
    tightly_coupled: tuple[range, ...] = ()
    """The addresses of the processor's own memories, by the devicetree."""
    alignments: tuple[Alignment, ...] = ()
    in_blank_slots: frozenset[str] = frozenset()
    """The models whose slot is seen to hold nothing after them."""

    def is_tightly_coupled(self, region: Region | None) -> bool:
        if region is None:
            return False
        is_listed = any((region.origin or 0) in memory for memory in self.tightly_coupled)
        return is_listed or bool(_TIGHTLY_COUPLED.search(region.name))

    @property
    def has_npu(self) -> bool | None:
        """Whether the board may have an Ethos-U."""
        if any(map(_NPU_NODE.fullmatch, self.config)) or self.accelerator:
            return True
        if self.npu_in_devicetree is None and any("_DT_HAS_" in name for name in self.config):
            return False
        return self.npu_in_devicetree

    @property
    def accelerator(self) -> str | None:
        """The NPU that the driver is set up for."""
        for name in self.config:
            if found := re.fullmatch(r"CONFIG_(?:ARM_)?ETHOS_U(\d\d)_(\d+)", name):
                return f"ethos-u{found[1]}-{found[2]}"
        return None


def read_target(image: Image, files: ImageFiles | None) -> Platform:
    """`files` are None for a saved report."""
    if files is None:
        return processor_of(image, None, None)
    try:
        elf = read_elf(files.elf) if files.elf else None
        # Zephyr links an absolute symbol for each option that is set.
        linked = {s.name: "y" for s in elf.symbols if s.name.startswith("CONFIG_")} if elf else {}
    except InputError:  # The report has warned of it.
        elf, linked = None, {}
    root = read_devicetree(files.zephyr_file("zephyr.dts"))
    kinds = (kind for node in root.walk() for kind in node.strings("compatible")) if root else ()
    processor, map_text = processor_of(image, elf, files), read_optional(files.map)
    if elf is None and " elf32-littlearm)" in map_text:
        processor = replace(processor, is_like_measured=True)
    return replace(
        processor,
        config=files.config or linked,
        npu_in_devicetree=any(re.search(r"ethos|\bnpu\b", k) for k in kinds) if root else None,
        tightly_coupled=tuple(_tightly_coupled(root)) if root else (),
        alignments=tuple(read_alignments(elf, map_text)) if elf else (),
        in_blank_slots=in_blank_slots(image, elf) if elf else frozenset(),
    )


def processor_of(image: Image, elf: Elf | None, files: ImageFiles | None) -> Platform:
    """Without `files`, as for a saved report, the allowances of the image's models have to tell."""
    graphs = (model for model in image.models if model.format == "tflite")
    was_like_measured = any(model.arena.allowance == 0 for model in graphs)
    target = Platform(
        is_cortex_m(image, elf),
        has_measured_runtime=_has_measured_runtime(image, files) if files else was_like_measured,
    )
    if elf is None:
        return replace(target, is_like_measured=target.cortex_m or was_like_measured)
    small_enums = _attribute(elf, _TAG_ENUM_SIZE) == _SMALL_ENUMS
    return replace(
        target, helium=has_helium(elf), is_64_bit=elf.is_64_bit, is_like_measured=small_enums
    )


def _has_measured_runtime(image: Image, files: ImageFiles) -> bool:
    """Whether this is Zephyr 4.3, without a TFLite Micro other than its module."""
    version = read_optional(files.zephyr_file("include/generated/zephyr/version.h"))
    if not _MEASURED_ZEPHYR.search(version):
        return False
    is_module = "CONFIG_TENSORFLOW_LITE_MICRO" in files.config
    return is_module or not any("tflite::" in item.name for item in image.items)


def _tightly_coupled(root: DevicetreeNode) -> Iterator[range]:
    for node in root.walk():
        names = (*node.labels, *node.strings("compatible"), *node.strings("zephyr,memory-region"))
        if _TIGHTLY_COUPLED.search(" ".join((node.name, *names))) and (reg := node.reg()):
            start = node.translate(reg[0])
            yield range(start, start + reg[1])


def _attribute(elf: Elf, tag: int) -> int:
    """From Arm's build attributes: after their headers, pairs of a tag and a number or a string."""
    section = elf.section(".ARM.attributes") if elf.machine == EM_ARM else None
    data = elf.content(section).partition(b"aeabi\0")[2][5:] if section else b""
    while len(data) >= 2 and data[0] != tag:
        is_text = data[0] in (4, 5) or (data[0] > 32 and data[0] % 2)
        data = data.partition(b"\0")[2] if is_text else data[2:]
    return data[1] if len(data) >= 2 else 0


def has_helium(elf: Elf) -> bool:
    return _attribute(elf, _TAG_MVE_ARCH) > 0


def is_cortex_m(image: Image, elf: Elf | None) -> bool:
    if elf and _attribute(elf, _TAG_PROFILE) == ord("M"):
        return True
    files = {name for item in image.items for name in (item.source, item.object) if name}
    return any(map(_CORTEX_M_FILE.search, files))


def main_region(image: Image, kind: str) -> str:
    """The region with the most bytes of a kind. Without any, data goes where the code is not."""
    sizes = Counter({region.name: 0 for region in image.regions})
    for item in image.items:
        if item.run_address is None and item.kind == kind:
            sizes[item.region] += item.size
    if not sizes:
        raise MemreportError(f"{image.name} has no regions to fit a model into")
    name, size = sizes.most_common(1)[0]
    if size or kind == "code":
        return name
    if kind == "rodata":
        return main_region(image, "code")
    if kind == "bss":
        return main_region(image, "data")
    others = [other for other in sizes if other != main_region(image, "code")]
    return max(others, key=lambda other: "ram" in other.lower(), default=name)
