"""`anlle serve`: deployments, and the runner that takes their runs."""
