"""Real `dask scheduler` and `dask worker` processes on loopback."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.helpers import wait_until

DASK = str(Path(sys.executable).with_name("dask"))
ROOT = str(Path(__file__).parents[1])


class Hosts:
    def __init__(self, folder, env=()):
        self._folder, self._processes = folder, []
        self.env = {**os.environ, "PYTHONPATH": ROOT, **dict(env)}

    def start_scheduler(self, *options):
        file = self._folder / "scheduler.json"
        listen = ["--host", "127.0.0.1", "--port", "0", "--dashboard-address", "127.0.0.1:0"]
        self.scheduler = self.start(DASK, "scheduler", *listen, "--scheduler-file", file, *options)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def start_worker(self, *options, env=()):
        listen = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--nthreads", "1"]
        return self.start(DASK, "worker", self.address, *listen, *options, env=env)

    def start(self, *command, env=(), **options):
        options = {"stderr": subprocess.DEVNULL, "cwd": self._folder, **options}
        process = subprocess.Popen(list(map(str, command)), env=self.env | dict(env), **options)
        self._processes.append(process)
        return process

    def stop(self):
        for process in self._processes:
            if process.poll() is None:
                for each in [process, *psutil.Process(process.pid).children(recursive=True)]:
                    with suppress(psutil.Error):
                        each.kill()
            process.communicate()


@contextmanager
def hosts_in(folder, **options):
    hosts = Hosts(folder, **options)
    try:
        yield hosts
    finally:
        hosts.stop()
