"""The mathematics, on arrays: search, neighbours, weights, eigenvectors and coordinates.

An input is one file or row of the source. A sample is a distinct content, and its point is its
vector of features. A graph row is a sample that is fitted; the others are placed afterwards. A
sample's candidates are the nearest points that a search found, and its neighbours are those of them
that a rule keeps.
"""
