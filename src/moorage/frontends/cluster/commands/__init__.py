"""The commands. `apply` creates and updates, `teardown` deletes, and `reports` only reads."""
