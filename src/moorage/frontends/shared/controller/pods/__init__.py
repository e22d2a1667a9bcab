"""Pods as the members of pools: which they are, and the readiness gate that holds a rollout until they are."""
