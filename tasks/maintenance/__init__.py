"""Looking after a store: freeing space, and checking it."""
