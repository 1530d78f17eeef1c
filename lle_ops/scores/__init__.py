"""Judging a result: labels, accuracy, quality and warnings."""
