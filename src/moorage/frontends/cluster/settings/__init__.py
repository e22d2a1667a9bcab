"""The cluster file: its settings, their checks and defaults, and its text."""
