"""A cluster's workers: who is there, whether they can run our tasks, and what they hold."""

import sys
import time
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from dask.base import get_annotations
from distributed import Client

from dfeatsel.core.errors import ClusterError

_REFRESH_SECONDS = 1.0
_DISTRIBUTIONS = {"dfeatsel": "dfeatsel", "sklearn": "scikit-learn", "xgboost": "xgboost"}
_checked: WeakKeyDictionary[Client, set[tuple[str, int]]] = WeakKeyDictionary()


@dataclass
class Worker:
    address: str
    n_threads: int
    # The tasks in flight that were pinned to it, and the shared objects that it is known to hold.
    n_tasks: int = 0
    tokens: set[str] = field(default_factory=set)


class Workers:
    """Leaves out workers that the caller's `dask.annotate` rules out."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.workers: dict[str, Worker] = {}
        self.n_slots = 0
        self._refreshed: float | None = None
        annotations = get_annotations()
        for name in ("resources", "workers"):
            if callable(annotations.get(name)):
                raise ValueError(
                    f"dask.annotate({name}=...) is a function of each task's key, but dfeatsel "
                    "must know which workers it may use before it makes any task. Give one value "
                    'for all, as in resources={"GPU": 1} or workers=["name"].'
                )
        self._resources = annotations.get("resources") or {}
        names = annotations.get("workers") or ()
        self._names = {names} if isinstance(names, str | int) else set(names)
        self.is_restricted = bool(self._resources or self._names)

    def refresh(self) -> bool:
        """Ask the scheduler for its workers, at most once a second. Return whether it asked."""
        if self._refreshed is not None and time.monotonic() - self._refreshed < _REFRESH_SECONDS:
            return False
        threads = self._usable_threads() if self.is_restricted else self._client.nthreads()
        _check_software(self._client, list(threads))
        self.workers = {a: self.workers.get(a) or Worker(a, n) for a, n in threads.items()}
        self.n_slots = sum(threads.values())
        self._refreshed = time.monotonic()
        return True

    def note_missing_data(self, address: str) -> None:
        if address in self.workers:
            self.workers[address].tokens.clear()
        else:
            self._refreshed = None

    def least_busy(self) -> Worker | None:
        return min(self.workers.values(), key=lambda w: w.n_tasks / w.n_threads, default=None)

    def all_hold(self, tokens: list[str]) -> bool:
        workers = self.workers.values()
        return bool(workers) and all(worker.tokens.issuperset(tokens) for worker in workers)

    def _usable_threads(self) -> dict[str, int]:
        usable = {}
        for address, info in self._client.scheduler_info(n_workers=-1)["workers"].items():
            room = [info["resources"].get(name, 0) // n for name, n in self._resources.items()]
            n_threads = int(min([info["nthreads"], *room]))
            is_named = not self._names or self._names & {address, info["name"], info["host"]}
            if n_threads and is_named:
                usable[address] = n_threads
        return usable


def _check_software(client: Client, addresses: list[str]) -> None:
    """Compare the versions of the libraries that decide a fit's result, which Dask does not."""

    # Nested, so that it is pickled by value and runs even where dfeatsel is missing.
    def versions(packages: list[str]) -> dict[str, str | None]:
        found: dict[str, str | None] = {}
        for package in packages:
            try:
                found[package] = __import__(package).__version__
            except Exception:
                found[package] = None
        return found

    packages = [name for name in _DISTRIBUTIONS if name in sys.modules]
    checked = _checked.setdefault(client, set())
    found: dict[str, Any] = {}
    if not checked:
        # The scheduler only unpickles references to dfeatsel's functions.
        found["The scheduler"] = client.run_on_scheduler(versions, ["dfeatsel"])
    if new := [address for address in addresses if (address, len(packages)) not in checked]:
        answers: Any = client.run(versions, packages, workers=new, on_error="ignore")
        found |= {f"The worker {address}": answer for address, answer in answers.items()}
    here = versions(packages)
    for place, answer in found.items():
        for package, there in answer.items():
            if there != here[package]:
                name = _DISTRIBUTIONS[package]
                problem = f"cannot import {name}" if there is None else f"has {name} {there}"
                raise ClusterError(
                    f"{place} {problem}, and this process has {here[package]}. Install {name} "
                    f"{here[package]} there, or start the scheduler, the workers and this "
                    "process from one environment or image."
                )
    checked.update((address, len(packages)) for address in ["scheduler", *addresses])
