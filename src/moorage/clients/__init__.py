"""The clients of OpenStack, Kubernetes and object stores. No other code sees a status code."""
