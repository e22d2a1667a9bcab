"""The Ingress front end: one load balancer for each Ingress, with its routes and its certificates."""
