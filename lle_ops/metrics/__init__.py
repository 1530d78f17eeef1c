"""Metrics, as maps from a batch of samples to (n, n_features) vectors of Euclidean distance.

A new one is one file here and one line in `registry.METRICS`.
"""
