"""The Zarr store: keys, manifests, locks and run records."""
