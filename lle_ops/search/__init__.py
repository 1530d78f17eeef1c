"""Distances and nearest-neighbour search."""
