"""Models of OpenStack and Kubernetes. `tests/contract` holds them to the real services."""
