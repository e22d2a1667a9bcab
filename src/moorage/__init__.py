"""Moorage. Every Python module here is internal: the command line and the stored formats are the interface."""

__version__ = "0.1.0"
