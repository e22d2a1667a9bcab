"""Moorage as the cloud controller of a cluster that it has made: its manifest, its Pods and its code."""
