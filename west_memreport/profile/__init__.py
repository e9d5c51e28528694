"""Run-time measurement, on the host side."""
