"""Stack + Snapshot -> Steps. Nothing here does I/O; `planner.plan` is the way in."""
