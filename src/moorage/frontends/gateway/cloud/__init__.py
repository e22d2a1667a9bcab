"""Builds the Stack of a compiled Gateway."""
