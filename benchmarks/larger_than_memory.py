"""Selection on a Parquet table three times the size of all the workers' memory.

Run `python -m benchmarks.larger_than_memory [gigabytes]`. It needs that much temporary disk.
"""

import resource
import sys
import tempfile
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow
from sklearn.linear_model import LinearRegression, LogisticRegression

from benchmarks.timing import loopback_client, timed
from dfeatsel import RFECV, SequentialFeatureSelector, feature_importance
from dfeatsel.importance import Permutation

NAMES = [f"x{at}" for at in range(200)]
PLANTED = {"x3": 1.0, "x17": -0.8, "x42": 0.6, "x68": 0.4, "x91": -0.3}
ROWS_PER_FILE = 18_750


def write_file(folder, number):
    rng = np.random.default_rng(number)
    frame = pd.DataFrame(rng.normal(size=(len(NAMES), ROWS_PER_FILE)).T, columns=NAMES)
    signal = frame[list(PLANTED)] @ pd.Series(PLANTED)
    frame = frame.assign(y=signal + rng.normal(size=len(frame)))
    frame = frame.assign(label=signal + rng.logistic(size=len(frame)) > 0)
    frame.to_parquet(folder / f"part-{number:04}.parquet", index=False, use_dictionary=False)


def report(what, seconds, picked, scan):
    found = "the planted features" if set(picked) == set(PLANTED) else f"WRONG: {picked}"
    print(f"{what}: {seconds:.1f} s, {seconds / scan:.1f} scans, {found}", flush=True)


def sum_columns(part):
    # Otherwise Arrow's pool fills the workers, Dask pauses them, and the scan looks slow.
    pyarrow.default_memory_pool().release_unused()
    return part.sum()


def linear_search(files):
    frame = dd.read_parquet(files)
    scan = min(timed(frame[NAMES].map_partitions(sum_columns).compute)[0] for _ in range(2))
    selector = SequentialFeatureSelector(LinearRegression(), n_features_to_select=5)
    seconds, result = timed(lambda: selector.fit(frame[NAMES], frame["y"]).result_)
    size = sum(Path(file).stat().st_size for file in files) / 1e9
    report(
        f"Linear forward search, {size:.1f} GB ({result.engine})", seconds, result.selected, scan
    )
    return frame, scan


def main(gigabytes=6.0):
    n_files = round(gigabytes * 1e9 / (8 * len(NAMES) * ROWS_PER_FILE))
    with (
        tempfile.TemporaryDirectory() as folder,
        loopback_client(n_workers=2, memory_limit="1GB") as client,
    ):
        workers = set(client.nthreads())
        dask.compute([dask.delayed(write_file)(Path(folder), number) for number in range(n_files)])
        files = sorted(map(str, Path(folder).iterdir()))
        linear_search(files[: n_files // 10])
        linear_search(files[: n_files // 10])
        frame, scan = linear_search(files)

        options = {"cv": 3, "scoring": "neg_log_loss", "n_features_to_select": "parsimonious"}
        selector = RFECV(LogisticRegression(), step=[5], min_features_to_select=4, **options)
        seconds, result = timed(lambda: selector.fit(frame[NAMES], frame["label"]).result_)
        report("Logistic RFECV", seconds, result.selected, scan)

        options = {"estimator": LinearRegression(), "n_bootstrap": 2, "random_state": 0}
        seconds, found = timed(
            lambda: feature_importance(frame[NAMES], frame["y"], Permutation(1), **options)
        )
        table = found.to_frame()
        report("Bootstrapped permutation", seconds, list(table.index[table["ci_low"] > 1e-3]), scan)

        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(
            f"Workers killed: {len(workers - set(client.nthreads()))}. Client peak: {peak:.2f} GB."
        )


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
