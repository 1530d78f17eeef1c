"""Reading a stored run. Nothing here writes to the store."""
