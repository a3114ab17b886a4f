"""Where jobs run: here, on local threads or processes, or on a Dask cluster."""
