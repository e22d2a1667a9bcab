"""The manifests of what runs in a cluster beside Kubernetes and the cloud controller. Nothing here does I/O."""
