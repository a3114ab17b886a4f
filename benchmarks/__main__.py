"""Prints a Markdown table: dfeatsel's times, the fastest peer's, and whether the answers agree."""

import argparse
import json
import subprocess
import sys

from benchmarks import importance, methods, sequential  # noqa: F401
from benchmarks.tables import MissingTable
from benchmarks.workload import WORKLOADS, measure

COLUMNS = "workload", "cold", "warm", "cluster", "fastest peer", "ratio", "target", "answers"


def seconds(value):
    return "" if value is None else f"{value:.3g} s"


def cells(title, target, row):
    times = [seconds(row.get(key)) for key in ("cold", "warm", "cluster")]
    if "peer" not in row:
        return [title, *times, "", "", "", row.get("skipped", "")]
    ratio = row["peer_seconds"] / row["warm"]
    goal = "" if target is None else f"{target:.3g}x" + " MISSED" * (ratio < target)
    peer = f"{row['peer']} {seconds(row['peer_seconds'])}"
    return [title, *times, peer, f"{ratio:.{1 if ratio < 10 else 0}f}x", goal, row["answers"]]


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all: {', '.join(WORKLOADS)}")
    parser.add_argument("--no-peers", action="store_true", help="time dfeatsel alone")
    parser.add_argument("--cluster", action="store_true", help="also on a loopback Dask cluster")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.names) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(unknown)}")
    if options.child:
        try:
            row = measure(options.child, not options.no_peers, options.cluster)
        except MissingTable as reason:
            row = {"skipped": f"skipped: {reason}"}
        print(json.dumps(row))
        return
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    for name in options.names or WORKLOADS:
        command = [
            sys.executable,
            "-W",
            "ignore",
            "-m",
            "benchmarks",
            *sys.argv[1:],
            "--child",
            name,
        ]
        row = json.loads(subprocess.check_output(command).splitlines()[-1])
        print("|", " | ".join(cells(*WORKLOADS[name][:2], row)), "|", flush=True)


if __name__ == "__main__":
    main()
