"""What all bans share. One that is kept matches nothing in the image, and so does one that is
mistyped, so a ban passes only if it names something that exists."""

from __future__ import annotations

import re

_OFTEN_BANNED = (
    "malloc calloc realloc reallocarray free aligned_alloc memalign valloc alloca sbrk brk strdup "
    "strndup k_malloc k_calloc k_realloc k_free printk printf fprintf sprintf snprintf asprintf "
    "dprintf vprintf vfprintf vsprintf vsnprintf vasprintf iprintf scanf fscanf sscanf vscanf "
    "vfscanf vsscanf gets fgets puts fputs strcpy strncpy strlcpy stpcpy strcat strncat strlcat "
    "strtok strtod strtof strtol strtoul strtoll strtoull atoi atol atof rand srand random abort "
    "exit assert setjmp longjmp"
)
OFTEN_BANNED = _OFTEN_BANNED.split()
"""Library functions that exist, although a given link may have no library that defines them."""
LETTER_IN_BRACKETS = re.compile(r"\[(\w)\]")
NEEDS_THE_BUILD = "check the build directory, or put the rule in the build's own budget file"


def is_vouched_for(pattern: str) -> bool:
    """A letter in brackets is how users say that they mean a name which nothing has."""
    return bool(LETTER_IN_BRACKETS.search(pattern))


def how_to_vouch(pattern: str) -> str:
    """`if it is meant as it is spelt, write '[l]egacy_crc'`."""
    folders, slash, name = pattern.rstrip("*/").rpartition("/")
    start = len(folders + slash) if re.search(r"\w", name) else 0
    vouched = pattern[:start] + re.sub(r"\w", r"[\g<0>]", pattern[start:], count=1)
    return f"if it is meant as it is spelt, write {vouched!r}"


def is_slip(one: str, other: str) -> bool:
    """One letter more, less or different, or two exchanged. A digit tells things apart."""
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    while one and other and one[-1] == other[-1]:
        one, other = one[:-1], other[:-1]
    is_small = max(len(one), len(other)) == 1 or (len(one) == 2 and one == other[::-1])
    return is_small and not re.search(r"\d", one + other)
