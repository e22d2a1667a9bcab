"""The front end for Services of type LoadBalancer, which replaces OCCM's service controller."""
