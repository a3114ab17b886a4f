"""Fast, exact feature selection on Dask."""

import lazy_loader

# The stub beside this file lists the names. They load on first use, so `--help` does not wait.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
