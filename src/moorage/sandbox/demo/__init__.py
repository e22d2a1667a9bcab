"""`moorage demo`: the real controller on the sandbox's real services, narrated."""
