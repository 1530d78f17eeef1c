"""`dask.distributed`, for `tasks.scheduling` alone."""
