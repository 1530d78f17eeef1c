"""Finding a Prefect server or starting one on loopback, and clearing it of dead and old runs."""
