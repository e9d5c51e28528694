"""The release number, also read by the package build."""

__version__ = "0.2.0"
