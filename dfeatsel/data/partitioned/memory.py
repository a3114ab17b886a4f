"""How much memory the smallest worker has. A container's limit counts as its machine's memory."""

from collections import Counter
from contextlib import suppress

from dask.system import CPU_COUNT
from distributed import Client, system


def worker_memory() -> int:
    """That of the current cluster's smallest worker, or with no client one core's share."""
    client = None
    with suppress(ValueError):
        client = Client.current()
    if client is None or client.status != "running":
        return system.memory_limit() // CPU_COUNT
    while not (limits := _limits(client)):
        # A task makes an adaptive cluster start a worker, and waits for one that is queued.
        client.submit(int, pure=False).result()
    return min(limits)


def _limits(client: Client) -> list[int]:
    workers = client.scheduler_info(n_workers=-1)["workers"]
    limits = [info["memory_limit"] for info in workers.values() if info["memory_limit"]]
    if unlimited := [address for address, info in workers.items() if not info["memory_limit"]]:
        sharing = Counter(info["host"] for info in workers.values())
        machines = client.run(system.memory_limit, workers=unlimited, on_error="ignore")
        limits += [size // sharing[workers[address]["host"]] for address, size in machines.items()]
    return limits
