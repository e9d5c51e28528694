"""What MCUboot's imgtool adds to an image, worked out from the build's configuration.

The signed file cannot be used: the hook runs before signing, and imgtool writes nothing when it
refuses an image.
"""

from __future__ import annotations

import base64
import binascii
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..files import read_optional
from ..readers.kconfig import config_int

_TLV = 4  # a type and a length; the header of a TLV area is as long
_MAGIC = 16
_DEFAULT_SECTORS = 128


@dataclass(frozen=True)
class _Key:
    signature: int
    """For ECDSA the longest, since a DER signature varies by two bytes from run to run."""
    public: int
    wrapped: int | None
    """An encryption TLV without the AES key; None if the key has a fixed place in it, as in RSA."""
    digest: int = 32


_RSA_2048, _RSA_3072 = _Key(256, 270, None), _Key(384, 398, None)
_KEYS_BY_OID = {
    "2a8648ce3d030107": _Key(72, 91, 65 + 32),  # P-256
    "2b81040022": _Key(104, 120, 97 + 32, digest=48),  # P-384
    "06032b6570": _Key(64, 44, None),  # Ed25519
    "06032b656e": _Key(64, 44, 32 + 32),  # X25519
}


@dataclass(frozen=True)
class Signing:
    header: int
    tlvs: int
    trailer: int
    block: int
    """Header and payload are padded to a multiple of this: AES's block, if encrypted."""
    slot_size: int | None
    """If the extra arguments override it."""
    guessed: bool
    """A key file could not be read, so the largest kind of key is assumed."""


def signing_of(config: Mapping[str, str], write_block: int, folders: list[Path]) -> Signing:
    """`folders` are where a relative key file is looked for."""
    extra = config.get("CONFIG_MCUBOOT_EXTRA_IMGTOOL_ARGS", "").replace("=", " ").split()

    def option(*names: str) -> list[str]:
        return [after for word, after in zip(extra, extra[1:], strict=False) if word in names]  # noqa: RUF007

    def number(*names: str) -> int | None:
        return config_int({"": (option(*names) or [""])[-1]}, "")

    def on(name: str) -> bool:
        return f"CONFIG_MCUBOOT_{name}" in config

    key_file = [config.get("CONFIG_MCUBOOT_SIGNATURE_KEY_FILE"), *option("-k", "--key")][-1]
    secret_file = config.get("CONFIG_MCUBOOT_ENCRYPTION_KEY_FILE")
    key, secret = (_read_key(name, folders) if name else None for name in (key_file, secret_file))
    guessed = bool((key_file and not key) or (secret_file and not secret))
    key, secret = (
        key or (_RSA_3072 if key_file else None),
        secret or (_RSA_2048 if secret_file else None),
    )

    pure = on("BOOTLOADER_SIGNATURE_TYPE_PURE") or "--pure" in extra
    digest = 64 if pure or on("BOOTLOADER_USES_SHA512") else key.digest if key else 32
    digest = (number("--sha") or digest * 8) // 8
    values = [digest, *([1] if pure else [])]
    if key:
        values += [key.public if "full" in option("--public-key-format") else digest, key.signature]
    wrapped = 0
    if secret:
        aes = 32 if on("ENCRYPTION_ALG_AES_256") else 16
        wrapped = 256 if secret.wrapped is None else secret.wrapped + aes
        values.append(wrapped)
    protected = [16] * (
        on("IMGTOOL_UUID_VID") + on("IMGTOOL_UUID_CID") + len(option("--vid", "--cid"))
    )
    protected += [4] * len(option("-s", "--security-counter")[:1])
    if option("-d", "--dependencies"):
        protected += [12] * " ".join(extra).count("(")
    for word, _, value in zip(extra, extra[1:], extra[2:], strict=False):
        if word == "--custom-tlv":
            protected.append(
                (len(value) - 2) // 2 if value.startswith("0x") else len(value.strip("\"'"))
            )

    in_ram = on("BOOTLOADER_MODE_RAM_LOAD") or on("BOOTLOADER_MODE_SINGLE_APP_RAM_LOAD")
    overwrite = on("IMGTOOL_OVERWRITE_ONLY") or "--overwrite-only" in extra
    align = number("--align") or (1 if on("IMGTOOL_OVERWRITE_ONLY") or in_ram else write_block)
    field = number("--max-align") or max(8, align)
    trailer = _round_up(_MAGIC, field) + 2 * field
    if not overwrite:
        trailer += 2 * field + 3 * align * (number("-M", "--max-sectors") or _DEFAULT_SECTORS)
        if secret:
            trailer += 2 * _round_up(wrapped if "--save-enctlv" in extra else 16, field)
    return Signing(
        header=config_int(config, "CONFIG_ROM_START_OFFSET") or 0,
        tlvs=sum(_TLV + sum(_TLV + size for size in area) for area in (values, protected) if area),
        trailer=trailer,
        block=16 if secret else 1,
        slot_size=number("-S", "--slot-size"),
        guessed=guessed,
    )


def _round_up(size: int, multiple: int) -> int:
    return size + -size % multiple


def _read_key(name: str, folders: list[Path]) -> _Key | None:
    """Only the kind of key is taken from the file."""
    pem = next((text for folder in folders if (text := read_optional(folder / name))), "")
    block = re.search(r"-----BEGIN ([A-Z ]*KEY)-----\n([A-Za-z0-9+/=\n]+)-----END", pem)
    try:
        der = base64.b64decode(block[2]) if block and "ENCRYPTED" not in block[1] else b""
    except binascii.Error:
        return None
    # An RSA key starts with its modulus: an INTEGER of 257 or 385 bytes.
    for start, key in ((b"\x02\x82\x01\x01\x00", _RSA_2048), (b"\x02\x82\x01\x81\x00", _RSA_3072)):
        if start in der[:48]:
            return key
    return next((key for oid, key in _KEYS_BY_OID.items() if bytes.fromhex(oid) in der), None)
