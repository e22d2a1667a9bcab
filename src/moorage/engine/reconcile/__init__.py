"""The controllers' driver: passes that build, plan and apply for one owner, and never sleep. Start at `passes`."""
