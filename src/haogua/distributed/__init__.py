"""Several machines. Only this package imports Dask, and only once it has been given a collection or a cluster."""
