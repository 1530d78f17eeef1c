"""Running a config against a store."""
