"""What a cluster has in OpenStack, and is to have. Nothing here does I/O."""
