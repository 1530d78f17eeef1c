"""The stages, their sources and their reports."""
