"""TLS Secrets, read from Kubernetes and packed for Barbican."""
