"""Real OpenStack services and a real Kubernetes control plane on loopback, or with machines in a
network of their own. Start at `sandbox.Sandbox`.

Unlike the rest of Moorage this package is synchronous and does its own HTTP: it manages processes, and it
is the witness against which the engine is checked, so it shares no code with the engine.
"""
