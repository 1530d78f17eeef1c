"""Finding a Prefect server, or starting one on loopback."""
