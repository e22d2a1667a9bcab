"""The Deployment of stock HAProxy that serves what Octavia cannot."""
