"""What a command asks of the cluster's own Kubernetes API."""
