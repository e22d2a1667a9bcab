"""Reads and writes a cloud for any owner. It knows nothing of Kubernetes or Terraform.

Two drivers stand on one layer of I/O (`read`, `write`) and one table of what each refusal costs (`retry`):

- `reconcile` serves the controllers and commands, through `engine.Engine`. It plans for a Stack, and never blocks.
- `direct` serves Terraform, which plans for itself. It carries each Step through to its end.
"""
