"""Gateway API: a load balancer for each Gateway, and a proxy for the rules that Octavia cannot express."""
