"""Tiling each region with items, and naming their owners."""
