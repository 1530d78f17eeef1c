"""Studies: many configs run on one store, and gathered into a table and figures."""
