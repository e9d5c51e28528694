"""The kind of an image's signing or encryption key, which decides the size of its TLVs."""

from __future__ import annotations

import base64
import binascii
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ...base import observed
from ...base.files import read_optional
from ...builds.image_files import ImageFiles
from ...builds.zephyr_folders import top_of
from ...readers.cmake_cache import read_cmake_cache


@dataclass(frozen=True)
class Key:
    signature: int
    """For ECDSA the longest, since a DER signature varies by two bytes from run to run."""
    public: int
    wrapped: int | None
    """An encryption TLV without the AES key; None if the key has a fixed place in it, as in RSA."""
    digest: int = 32


RSA_2048, RSA_3072 = Key(256, 270, None), Key(384, 398, None)
_P256, _ED25519, _X25519 = Key(72, 91, 65 + 32), Key(64, 44, None), Key(64, 44, 32 + 32)
_KEYS_BY_OID = {
    "2a8648ce3d030107": _P256,
    "2b81040022": Key(104, 120, 97 + 32, digest=48),  # P-384
    "06032b6570": _ED25519,
    "06032b656e": _X25519,
}
_VARIABLE = re.compile(r"\$(ENV)?\{([\w./+-]+)\}|@([\w./+-]+)@")


def verified_by(bootloader: Mapping[str, str]) -> Key | None:
    """The kind of signing key that MCUboot is configured for."""
    prefix = "CONFIG_BOOT_SIGNATURE_TYPE_"
    rsa = RSA_3072 if bootloader.get(f"{prefix}RSA_LEN") == "3072" else RSA_2048
    kinds = {"RSA": rsa, "ECDSA_P256": _P256, "ED25519": _ED25519}
    return next((key for name, key in kinds.items() if prefix + name in bootloader), None)


def decrypted_by(bootloader: Mapping[str, str]) -> Key | None:
    """The kind of encryption key that MCUboot is configured for."""
    kinds = {"RSA": RSA_2048, "EC256": _P256, "X25519": _X25519}
    return next((key for n, key in kinds.items() if f"CONFIG_BOOT_ENCRYPT_{n}" in bootloader), None)


def read_key(name: str, files: ImageFiles) -> Key | None:
    """The kind of key in a file that the configuration names. Nothing else is taken from it."""
    pem = next((text for path in _places(name, files) if (text := read_optional(path))), "")
    block = re.search(r"-----BEGIN ([A-Z ]*KEY)-----([A-Za-z0-9+/=\s]+)-----END", pem)
    try:
        der = base64.b64decode(block[2]) if block and "ENCRYPTED" not in block[1] else b""
    except binascii.Error:
        return None
    # An RSA key starts with its modulus: an INTEGER of 257 or 385 bytes.
    for start, key in ((b"\x02\x82\x01\x01\x00", RSA_2048), (b"\x02\x82\x01\x81\x00", RSA_3072)):
        if start in der[:48]:
            return key
    return next((key for oid, key in _KEYS_BY_OID.items() if bytes.fromhex(oid) in der), None)


def _places(name: str, files: ImageFiles) -> list[Path]:
    """Zephyr expands CMake's variables in the name, and tries two folders if it is relative."""
    variables = _cmake_variables(files)

    def value(match: re.Match[str]) -> str:
        name = match[2] or match[3]
        found = observed.variable(name) if match[1] else variables.get(name)
        return match[0] if found is None else found

    path = Path(_VARIABLE.sub(value, name))
    if path.is_absolute():
        return [path]
    folders = ("APPLICATION_CONFIG_DIR", "WEST_TOPDIR")
    return [Path(variables[folder], path) for folder in folders if folder in variables]


def _cmake_variables(files: ImageFiles) -> dict[str, str]:
    """Those of CMake's variables that a build directory keeps, or that follow from them."""
    assert files.build_dir
    variables = read_cmake_cache(top_of(files.build_dir)) | files.config | files.cache
    modules = read_optional(files.build_dir / "zephyr_modules.txt")
    for name, folder in re.findall(r'^"([^"]+)":"([^"]*)"', modules, re.M):
        variables[f"ZEPHYR_{re.sub('[^A-Z0-9]', '_', name.upper())}_MODULE_DIR"] = folder
    variables["CMAKE_BINARY_DIR"] = str(files.build_dir)
    if source := variables.get("APPLICATION_SOURCE_DIR"):
        variables["CMAKE_SOURCE_DIR"] = source
        variables.setdefault("APPLICATION_CONFIG_DIR", source)
    if base := variables.get("ZEPHYR_BASE"):
        tops = (folder for folder in Path(base).parents if observed.is_dir(folder / ".west"))
        variables.setdefault("WEST_TOPDIR", str(next(tops, Path(base).parent)))
    return variables
