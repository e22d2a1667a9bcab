"""Carries out `create` and `update`, in stages. Start at `sequence`."""
