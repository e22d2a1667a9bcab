"""The planner of the load balancer tree. Each write here locks the whole tree for one cycle, so each counts."""
