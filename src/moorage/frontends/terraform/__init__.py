"""A provider for Terraform and OpenTofu.

It starts several times for each command, so the engine is imported only when a cloud is needed.
"""
