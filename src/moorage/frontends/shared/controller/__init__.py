"""What the Kubernetes front ends share. This module imports nothing, since `--help` loads its flags."""
