"""The only package that speaks to a cloud, and the only one that sees status codes. Start at `cloud`."""
