"""Runs one call at a time in a child process, so that a crash or a hang ends nothing else.

It uses `subprocess` because Dask's workers are daemons, which `multiprocessing` denies children.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

import cloudpickle
import psutil

from dfeatsel.cluster.allocator import worker_memory_limit
from dfeatsel.cluster.files import ONE_THREAD, SharedFiles, exit_with_parent
from dfeatsel.core import slots

_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Crash:
    """Takes the place of the result of a call that crashed or was killed."""

    cause: str


class _Child:
    def __init__(self, owner: str) -> None:
        self.owner = owner
        self._files = SharedFiles()
        self._process = subprocess.Popen(
            [sys.executable, "-c", f"import {__name__} as child; child.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **ONE_THREAD, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        self._messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def call(self, call: Callable[[], Any], seconds: float | None, memory: int | None) -> Any:
        self._files.delete_released()
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            # The clock starts once the child has loaded the data and its libraries.
            _send(self._process.stdin, self._files.task([_announce_start, call]))
        deadline = None
        while True:
            try:
                status, value = self._messages.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                if deadline is not None and time.monotonic() > deadline:
                    return Crash(f"It passed max_fit_time={seconds} seconds")
                if memory and self._memory_used() > memory:
                    return Crash(
                        f"It needed more than the worker's {memory / 2**30:.2g} GiB of memory"
                    )
                continue
            if status == "started":
                deadline = None if seconds is None else time.monotonic() + seconds
            elif status == "asks":
                asked = time.monotonic()
                self._answer(value)
                deadline = deadline and deadline + time.monotonic() - asked
            elif status == "raised":
                raise value
            else:
                return value if status == "returned" else Crash(_cause_of(self._process.wait()))

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()  # type: ignore[union-attr]
        self._files.close()

    def _answer(self, call: Callable[[], Any]) -> None:
        assert self._process.stdin is not None
        try:
            answer = "returned", call()
        except Exception as error:
            answer = "raised", error
        with suppress(BrokenPipeError):
            _send(self._process.stdin, answer)

    def _listen(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as pipe, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._messages.put(_receive(pipe))
        self._messages.put(("died", None))

    def _memory_used(self) -> int:
        with suppress(psutil.Error):
            return psutil.Process(self._process.pid).memory_info().rss
        return 0


_idle: list[_Child] = []
_busy: set[_Child] = set()
_lock = threading.Lock()


def run_isolated(owner: str, seconds: float | None, call: Callable[[], Any]) -> Any:
    """Return the call's result or a `Crash`. Children serve one run, which `owner` names."""
    with _lock:
        child = next((child for child in _idle if child.owner == owner), None)
        if child is not None:
            _idle.remove(child)
        child = child or _Child(owner)
        _busy.add(child)
    result: Any = None
    try:
        result = child.call(call, seconds, worker_memory_limit())
        return result
    finally:
        with _lock:
            is_reusable = child in _busy and not isinstance(result, Crash)
            _busy.discard(child)
            if is_reusable:
                _idle.append(child)
        if not is_reusable:
            child.kill()


def kill_children(owner: str) -> None:
    """End a run's children in this process, busy or not."""
    with _lock:
        children = [child for child in (*_idle, *_busy) if child.owner == owner]
        _idle[:] = [child for child in _idle if child.owner != owner]
        _busy.difference_update(children)
    for child in children:
        child.kill()


def _cause_of(exit_code: int) -> str:
    if exit_code >= 0:
        return f"It ended its process with exit code {exit_code}"
    name = signal.Signals(-exit_code).name
    return f"It crashed with {name}" + ", as happens when memory runs out" * (name == "SIGKILL")


def _send(pipe: IO[bytes], message: Any) -> None:
    # Pickled twice, so that a message which cannot be loaded does not garble the next.
    pickle.dump(cloudpickle.dumps(message), pipe)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> Any:
    content = pickle.load(pipe)
    try:
        return pickle.loads(content)
    except Exception as error:
        return "raised", error


_to_parent: IO[bytes]


def _announce_start() -> None:
    _send(_to_parent, ("started", None))


def _ask_parent(call: Callable[[], Any]) -> Any:
    _send(_to_parent, ("asks", call))
    status, value = _receive(sys.stdin.buffer)
    if status == "raised":
        raise value
    return value


def serve() -> None:
    """The child's loop."""
    global _to_parent
    exit_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # What the estimator prints must not end up among the messages.
    _to_parent = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    slots.ask_worker = _ask_parent
    with suppress(EOFError):
        while True:
            task = _receive(sys.stdin.buffer)
            try:
                _send(_to_parent, ("returned", task().results[1]))
            except Exception as error:
                error.add_note(traceback.format_exc())
                _send(_to_parent, ("raised", error))
