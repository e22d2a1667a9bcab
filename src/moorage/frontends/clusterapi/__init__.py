"""The Cluster API infrastructure provider: OpenStackClusters and OpenStackMachines."""
