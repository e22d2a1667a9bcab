"""The front ends. Each turns one kind of input into Stacks, and reports the engine's Outcomes."""
