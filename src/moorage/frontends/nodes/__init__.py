"""The front ends for Nodes: their initialisation, their end, and the routes to their Pods."""
