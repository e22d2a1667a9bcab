"""What several front ends use: an owner's life in Kubernetes, a cluster's Stacks, checks and output."""
