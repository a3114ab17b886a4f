"""The Dask cluster that a run uses."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from dfeatsel.core.errors import ClusterError
from dfeatsel.workflow.logs import logger
from dfeatsel.workflow.settings import ClusterSettings


@contextmanager
def connected(cluster: ClusterSettings) -> Iterator[str | None]:
    """Connect to the scheduler, if one is named. Gives the link to the current dashboard."""
    with ExitStack() as stack:
        if cluster.scheduler is not None:
            from distributed import Client

            try:
                stack.enter_context(Client(cluster.scheduler, timeout=cluster.connect_timeout))
            except (OSError, RuntimeError, TypeError, ValueError) as error:
                message = f"Cannot reach the scheduler {cluster.scheduler}: {error}"
                raise ClusterError(message) from error
        if link := _dashboard_link():
            logger.info("Dashboard: %s", link)
        yield link


def _dashboard_link() -> str | None:
    # There can be no client unless the package, which is slow to import, has been imported.
    if distributed := sys.modules.get("distributed"):
        # Dask raises these for no client, and for a scheduler with no dashboard.
        with suppress(ValueError, KeyError):
            return distributed.Client.current().dashboard_link or None
    return None
