"""Writes what a release consists of. `make release` runs it."""
