"""What the front ends, the planner and the engine say to each other. Nothing here does I/O."""
