"""Finds out, by reading alone, whether a cloud and a configuration will work. Start at `examine`."""
