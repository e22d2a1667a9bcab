"""What is remembered of a cluster: its state folder, keys and tokens."""
