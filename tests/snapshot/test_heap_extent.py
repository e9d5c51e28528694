"""A heap is made smaller only on evidence of how far a run went into it."""

import struct

import pytest

from tests.support.snapshots import RAM
from west_memreport.analysis.snapshots.heap_extent import extent_of

END, FIRST = 1000, 8


def chunks(fields, *headers):
    """Each header is its chunk, and its two fields."""
    content = bytearray(b"\x55" * 8 * END)
    for chunk, *values in headers:
        struct.pack_into(fields, content, 8 * chunk, *values)
    return bytes(content)


def free_end(chunk, left):
    return chunk, left, 2 * (END - chunk)


def test_the_extent_counts_the_holes_that_the_peak_leaves_out():
    content = chunks("<HH", free_end(FIRST, FIRST), free_end(300, 100))
    assert extent_of(content, RAM, FIRST, 2, "little", 900).size == 8 * (300 - FIRST)


def test_a_block_s_address_tells_what_alignment_it_can_have_asked_for():
    content = chunks("<HH", free_end(FIRST, FIRST), (127, 119, 2 * 10), free_end(137, 10))
    assert extent_of(content, RAM, FIRST, 2, "little", 80).alignment == 1024


@pytest.mark.parametrize(("peak", "is_known"), [(5000, True), (5596, False)])
def test_a_peak_that_could_have_taken_the_whole_free_end_proves_no_extent(peak, is_known):
    content = chunks("<HH", free_end(300, 100))
    assert (extent_of(content, RAM, FIRST, 2, "little", peak) is not None) == is_known


def test_links_that_cover_a_large_header_do_not_hide_it():
    content = chunks(">II", free_end(299, 100), (300, 299, 299), (301, 300, 300))
    assert extent_of(content, RAM, FIRST, 4, "big", 900).size == 8 * (301 - FIRST)
