"""The smallest eigenvectors of M."""
