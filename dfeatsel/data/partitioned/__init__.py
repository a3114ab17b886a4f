"""Tables that stay in their partitions: Dask collections, folders and globs."""
