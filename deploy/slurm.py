"""Runs a dfeatsel command on workers that SLURM starts, and cancels them when it ends.

python deploy/slurm.py --jobs 4 --cores 16 --memory 64GB select table.csv --target label --out run
"""

import argparse
from pathlib import Path

from dask_jobqueue import SLURMCluster
from distributed import Client

from dfeatsel.cli.main import main as dfeatsel


def count(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--jobs", type=count, default=2, help="how many jobs to submit")
    parser.add_argument("--cores", type=count, default=8, help="per job, with one worker on each")
    parser.add_argument("--memory", default="16GB", help="per job")
    parser.add_argument("--walltime", default="04:00:00", help="per job")
    parser.add_argument("--queue", help="the SLURM partition")
    parser.add_argument("--account")
    parser.add_argument("--interface", help="the network to use on every node, such as ib0")
    parser.add_argument(
        "--shared-folder",
        type=Path,
        default="dfeatsel-slurm",
        help="for the workers' logs and the run's TLS key; every node must see it",
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, help="the arguments of dfeatsel")
    options = parser.parse_args()
    if not options.command:
        parser.error("give a dfeatsel command, such as: select table.csv --target label")
    return options


def make_cluster(options):
    folder = options.shared_folder.resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return SLURMCluster(
        job_name="dfeatsel",
        cores=options.cores,
        # Processes, because many estimators hold the GIL.
        processes=options.cores,
        memory=options.memory,
        walltime=options.walltime,
        queue=options.queue,
        account=options.account,
        interface=options.interface,
        log_directory=str(folder),
        # Other users can reach these nodes, so each run gets a certificate of its own.
        security=True,
        shared_temp_directory=str(folder),
        # Dashboards are plain HTTP, and listen on every interface unless told otherwise.
        scheduler_options={"dashboard_address": "127.0.0.1:0"},
        worker_extra_args=["--dashboard-address", "127.0.0.1:0"],
    )


def main():
    options = parse_options()
    with make_cluster(options) as cluster, Client(cluster):
        cluster.scale(jobs=options.jobs)
        dfeatsel(options.command, prog_name="dfeatsel")


if __name__ == "__main__":
    main()
