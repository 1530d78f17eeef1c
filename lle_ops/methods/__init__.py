"""Embedding methods. A new one is one file here and one line in `registry.METHODS`."""
