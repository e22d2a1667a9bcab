"""Observes, plans and applies for any owner. It knows nothing of Kubernetes or Terraform."""
