"""Compiles a Gateway and its Routes into ordered tables and all of their status. Nothing here does I/O."""
