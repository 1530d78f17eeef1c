"""Readers of data. A new one is one file here and one line in `opening.READERS`."""
