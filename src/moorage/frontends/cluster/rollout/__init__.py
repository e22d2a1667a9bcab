"""Changes a cluster's servers: `actions` plans, and `sequence` carries the plan out."""
