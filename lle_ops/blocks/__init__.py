"""What all the mathematics stands on: rows read on demand, jobs, and content hashes."""
