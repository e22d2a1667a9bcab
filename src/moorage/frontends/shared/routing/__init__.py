"""A table of HTTP routes, as a front end builds it and as Octavia holds it."""
