"""Backups of a cluster's etcd. `moorage cluster` takes and reads them, and `job` takes them inside the cluster."""
