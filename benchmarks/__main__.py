"""Prints Markdown tables: dfeatsel beside the fastest peer, and through each interface."""

import argparse
import json
import subprocess
import sys
from contextlib import suppress

from benchmarks import timing
from benchmarks.tables import MissingTable
from benchmarks.timing import print_table
from benchmarks.workload import WORKLOADS

# isort: off
from benchmarks import sequential, importance, methods, other_searches, other_methods  # noqa: F401


def seconds(value):
    return "" if value is None else f"{value:.3g} s"


def times(value):
    return f"{value:,.{1 if value < 10 else 0}f}x"


def beside_peer(workload, row):
    own = [workload.title, seconds(row.get("cold")), seconds(row.get("warm"))]
    if "peer" not in row:
        return [*own, "", "", "", row.get("skipped", "")]
    ratio = row["peer seconds"] / row["warm"]
    goals = ", ".join(f"{target:,.4g}x" for target in workload.targets)
    verdict = ", MISSED" * (ratio < min(workload.targets, default=0))
    peer = f"{row['peer']} {seconds(row['peer seconds'])}"
    return [*own, peer, times(ratio), goals + verdict, row["answers"]]


def by_interface(workload, row):
    local = seconds(row["one core"]), seconds(row["warm"]), times(row["one core"] / row["warm"])
    others = seconds(row["cluster"]), seconds(row.get("command"))
    return [workload.title, *local, *others, f"{row['megabytes']:.0f} MB"]


def in_new_process(name):
    command = [sys.executable, "-W", "ignore", "-m", "benchmarks", *sys.argv[1:], "--child", name]
    return json.loads(subprocess.check_output(command).splitlines()[-1])


def time_other_interfaces(rows):
    """Yields each name when its row is complete."""
    races = {}
    with timing.loopback_client():
        for name, row in rows.items():
            race = WORKLOADS[name].build()
            # New workers have imports to do.
            if not races or row["warm"] < 1:
                race.ours()
            row["cluster"], races[name] = timing.warm_time(race.ours)[0], race.command
    for name, command in races.items():
        rows[name]["command"] = command and timing.time_command(command)
        yield name


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all: {', '.join(WORKLOADS)}")
    parser.add_argument("--no-peers", action="store_true", help="time dfeatsel alone")
    parser.add_argument(
        "--interfaces", action="store_true", help="also one core, a cluster and the command"
    )
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.names) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(unknown)}")
    if options.child:
        row = {"skipped": "skipped: its table is not in DFEATSEL_DATA"}
        with suppress(MissingTable):
            race = WORKLOADS[options.child].build()
            row = timing.time_locally(race, not options.no_peers, options.interfaces)
        print(json.dumps(row))
        return
    rows = {}
    print_table(
        "Workload | Cold | Warm | Fastest peer | Ratio | Reach, aim | Answers",
        (
            beside_peer(WORKLOADS[name], rows.setdefault(name, in_new_process(name)))
            for name in options.names or WORKLOADS
        ),
    )
    if options.interfaces:
        rows = {name: row for name, row in rows.items() if "skipped" not in row}
        print_table(
            "Workload | One core | All cores | Gain | Cluster | Command | Peak memory",
            (by_interface(WORKLOADS[name], rows[name]) for name in time_other_interfaces(rows)),
        )


if __name__ == "__main__":
    main()
