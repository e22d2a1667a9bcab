"""What is remembered of a cluster, and where: in a folder, or in an object store. Start at `base`."""
