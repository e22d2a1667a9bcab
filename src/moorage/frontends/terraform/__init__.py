"""A provider for Terraform and OpenTofu.

It starts several times for each command, so only `connection` imports the engine, and only when a cloud is needed.
"""
