"""The operator's commands: plan, status, gc and adopt. None writes to Kubernetes or takes the Lease."""
