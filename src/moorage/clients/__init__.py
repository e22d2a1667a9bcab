"""The clients of OpenStack and Kubernetes. No other code sees a status code."""
