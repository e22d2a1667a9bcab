"""Moorage. Its Python modules are internal: the command line and the stored formats are the interface."""

__version__ = "0.1.0"
