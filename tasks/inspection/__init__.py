"""Looking into stored runs. Nothing here writes to the store."""
