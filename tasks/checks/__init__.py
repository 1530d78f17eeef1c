"""The kinds of finding, one to a file. They work on arrays in memory, without a store."""
