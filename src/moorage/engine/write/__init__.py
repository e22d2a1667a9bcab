"""Writing to the cloud: the calls, and the lanes in which writers take turns."""
