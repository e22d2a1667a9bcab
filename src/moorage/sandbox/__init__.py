"""Real OpenStack services and a real Kubernetes control plane on loopback, or with machines in a network of their
own. Start at `sandbox.Sandbox`.

Unlike the rest of Moorage this package is synchronous and does its own HTTP. It manages processes, and the engine is
checked against what it sees, so the two share no client.
"""
