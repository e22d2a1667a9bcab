"""Turns OpenStackClusters and machine specs into Stacks. Nothing here does I/O."""
