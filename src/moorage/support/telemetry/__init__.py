"""What the program tells about itself: logs, metrics, and text that is safe for a terminal."""
