"""The neighbour graph, and the weights on its edges."""
