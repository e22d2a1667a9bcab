"""The only package that speaks to a cloud, and the only one that sees its status codes. Start at `cloud`."""
