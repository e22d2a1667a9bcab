"""Converts kOps's Cluster and InstanceGroup files to a cluster file. Start at `conversion`."""
