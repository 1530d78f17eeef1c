"""Where jobs run. Only this package imports Dask."""
