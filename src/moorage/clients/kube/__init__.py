"""The Kubernetes side: client, caches, work queue, Lease and Events. It knows nothing of OpenStack."""
