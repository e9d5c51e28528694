"""What signing adds to an image, worked out from the build's configuration.

The signed file cannot be used: the hook runs before signing, and imgtool writes nothing when it
refuses an image.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from ...base.sizes import round_up
from ...builds.image_files import ImageFiles
from ...readers.kconfig import config_int
from .signing_keys import RSA_2048, RSA_3072, Key, decrypted_by, read_key, verified_by

MAGIC = 16
DEFAULT_SECTORS = 128
_TLV = 4  # a type and a length; the header of a TLV area is as long
_BOOT_RECORD = 60  # Its CBOR map with the longest name and version, without its two digests.


@dataclass(frozen=True)
class Signing:
    """What imgtool does to one image."""

    tlvs: int
    trailer: int
    """What imgtool leaves free. MCUboot can need more."""
    block: int
    """Header and payload are padded to a multiple of this: AES's block, if encrypted."""
    slot_size: int | None
    """If the extra arguments override it."""
    aes_key: int
    wrapped_key: int
    """The size of the encryption TLV's value. Both are 0 if the image is not encrypted."""
    compressed: bool
    doubts: tuple[str, ...]


class _Arguments:
    """The extra arguments that the configuration gives imgtool."""

    def __init__(self, text: str) -> None:
        try:
            words = shlex.split(text)
        except ValueError:  # CMake lets a quote stay open.
            words = text.split()
        self.words: list[str] = []
        for word in words:
            joined = re.fullmatch(r"(--[\w-]+)=(.*)|(-[a-zA-Z])(.+)", word)
            self.words += [p for p in joined.groups() if p is not None] if joined else [word]

    def __contains__(self, flag: str) -> bool:
        return flag in self.words

    def values(self, *names: str, position: int = 1) -> list[str]:
        pairs = zip(self.words, self.words[position:], strict=False)
        return [value for word, value in pairs if word in names]

    def number(self, *names: str) -> int | None:
        return config_int({"": ["", *self.values(*names)][-1]}, "")


def signing_of(
    config: Mapping[str, str],
    files: ImageFiles,
    bootloader: Mapping[str, str],
    write_block: int,
    *,
    sdk: bool,
) -> Signing:
    """`config` has the signing options, and `bootloader` MCUboot's own if it is in the build.
    `sdk` chooses the rules of the nRF Connect SDK's script over Zephyr's."""
    extra = _Arguments(config.get("CONFIG_MCUBOOT_EXTRA_IMGTOOL_ARGS", ""))

    def on(name: str) -> bool:
        return f"CONFIG_MCUBOOT_{name}" in config

    doubts: list[str] = []
    key, secret = _keys(config, extra, files, bootloader, doubts)
    pure = on("BOOTLOADER_SIGNATURE_TYPE_PURE") or "--pure" in extra
    long_hash = on("BOOTLOADER_USES_SHA512") or (
        on("BOOTLOADER_SIGNATURE_TYPE_ED25519") and "CONFIG_SOC_SERIES_NRF54LX" in config
    )
    digest = 64 if pure or long_hash else key.digest if key else 32
    digest = (extra.number("--sha") or digest * 8) // 8
    values = [digest, *([1] if pure else [])]
    if key:
        full = "full" in extra.values("--public-key-format")
        values += [key.public if full else digest, key.signature]
    aes = wrapped = 0
    if secret:
        bits = extra.number("--encrypt-keylen") or (256 if on("ENCRYPTION_ALG_AES_256") else 128)
        aes = bits // 8
        wrapped = 256 if secret.wrapped is None else secret.wrapped + aes
        if extra.number("--hmac-sha") == 512:
            wrapped += 32
        values.append(wrapped)
    if "--boot-record" in extra:
        doubts.append("the TLV of --boot-record is counted at its longest")

    # The SDK passes neither --overwrite-only nor --align 1.
    overwrite = on("IMGTOOL_OVERWRITE_ONLY") and not sdk
    in_ram = on("BOOTLOADER_MODE_RAM_LOAD") or on("BOOTLOADER_MODE_SINGLE_APP_RAM_LOAD")
    align = extra.number("--align") or (1 if overwrite or (in_ram and not sdk) else write_block)
    field = extra.number("--max-align") or max(8, align)
    trailer = round_up(MAGIC, field) + 2 * field
    if not overwrite and "--overwrite-only" not in extra:
        trailer += 2 * field + 3 * align * (extra.number("-M", "--max-sectors") or DEFAULT_SECTORS)
        if secret:
            trailer += 2 * round_up(wrapped if "--save-enctlv" in extra else 16, field)
    boot_record = [_BOOT_RECORD + 2 * digest] * ("--boot-record" in extra)
    areas = (values, _protected_values(config, extra) + boot_record)
    return Signing(
        tlvs=sum(_TLV + sum(_TLV + size for size in area) for area in areas if area),
        trailer=trailer,
        block=16 if secret else 1,
        slot_size=extra.number("-S", "--slot-size"),
        aes_key=aes,
        wrapped_key=wrapped,
        compressed=(sdk and on("COMPRESSED_IMAGE_SUPPORT_ENABLED"))
        or bool({*extra.values("--compression")} - {"disabled"}),
        doubts=tuple(doubts),
    )


def _keys(
    config: Mapping[str, str],
    extra: _Arguments,
    files: ImageFiles,
    bootloader: Mapping[str, str],
    doubts: list[str],
) -> tuple[Key | None, Key | None]:
    """The signing and the encryption key. Where a file is not at hand, the bootloader tells."""
    name = [config.get("CONFIG_MCUBOOT_SIGNATURE_KEY_FILE"), *extra.values("-k", "--key")][-1]
    key = read_key(name, files) if name else None
    unsigned = not name and (
        "CONFIG_MCUBOOT_GENERATE_UNSIGNED_IMAGE" in config
        or "CONFIG_BOOT_SIGNATURE_TYPE_NONE" in bootloader
    )
    if not key and not unsigned:
        key = verified_by(bootloader)
        if not key and name is not None:
            cause = f"the key file {name} cannot be read" if name else "no signing key is set"
            doubts.append(f"{cause}, so the largest kind of key is assumed")
            key = RSA_3072
    name = [config.get("CONFIG_MCUBOOT_ENCRYPTION_KEY_FILE"), *extra.values("-E", "--encrypt")][-1]
    secret = (read_key(name, files) or decrypted_by(bootloader)) if name else None
    if name and not secret:
        doubts.append(f"the key file {name} cannot be read, so the largest kind of key is assumed")
        secret = RSA_2048
    return key, secret


def _protected_values(config: Mapping[str, str], extra: _Arguments) -> list[int]:
    sizes = [
        16
        for name in ("VID", "CID")
        if f"CONFIG_MCUBOOT_IMGTOOL_UUID_{name}" in config or f"--{name.lower()}" in extra
    ]
    counts = "CONFIG_MCUBOOT_HARDWARE_DOWNGRADE_PREVENTION" in config
    if counts or extra.values("-s", "--security-counter"):
        sizes.append(4)
    if extra.values("-d", "--dependencies"):
        sizes += [12] * " ".join(extra.words).count("(")
    for value in extra.values("--custom-tlv", position=2):
        sizes.append((len(value) - 2) // 2 if value.startswith("0x") else len(value.encode()))
    return sizes


def validation_record(config: Mapping[str, str]) -> int:
    """What the SDK appends for its first bootloader, b0: three magic words and the image's
    address, then its hash, the public key and the signature."""
    parts = {"HASH": 32, "PUBLIC_KEY": 64, "SIGNATURE": 64}
    if "CONFIG_SB_VALIDATION_STRUCT_HAS_PUBLIC_KEY" in config and (
        "CONFIG_SB_VALIDATION_STRUCT_HAS_HASH" not in config
    ):
        del parts["HASH"]
    return 16 + sum(config_int(config, f"CONFIG_SB_{n}_LEN") or size for n, size in parts.items())
