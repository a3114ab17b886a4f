"""Kills a search with SIGKILL at random moments, and measures what the journal costs.

Run `python -m benchmarks.crashes`.
"""

import multiprocessing
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.timing import timed
from dfeatsel import SequentialFeatureSelector

N_KILLS = 20


class Logged(GaussianNB):
    """Notes the start of each fit in a file."""

    def fit(self, X, y):
        with Path(os.environ["FIT_LOG"]).open("a") as log:
            log.write(".")
        time.sleep(0.06)
        return super().fit(X, y)


def search(folder):
    X, y = make_classification(300, 12, random_state=0)
    options = {"n_features_to_select": 5, "n_jobs": 1, "checkpoint": folder}
    return SequentialFeatureSelector(Logged(), **options).fit(X, y).result_


def kill_and_resume(folder):
    log, rng = folder / "fits", np.random.default_rng(0)
    os.environ["FIT_LOG"] = str(log)
    log.touch()
    for _ in range(N_KILLS):
        run = multiprocessing.get_context("fork").Process(target=search, args=(folder / "run",))
        run.start()
        time.sleep(rng.uniform(0.05, 1.0))
        assert run.is_alive(), "the search ended before it could be killed"
        run.kill()
        run.join()
    resumed, n_started = search(folder / "run"), log.stat().st_size
    calm = search(None)
    n_needed = log.stat().st_size - n_started
    print(
        f"Killed {N_KILLS} times. Identical to the calm run: "
        f"{resumed.evaluations.equals(calm.evaluations)}. "
        f"Fits started: {n_started}, where the calm run needs {n_needed}."
    )


def journal_cost(folder):
    X, y = make_classification(8000, 50, n_informative=15, random_state=0)
    for model, n in ((KNeighborsClassifier(), 1), (LogisticRegression(), 50)):
        times = {False: [], True: []}
        for repeat in range(7):
            for is_kept in times:
                place = folder / f"{n}-{repeat}" if is_kept else None
                selector = SequentialFeatureSelector(
                    model, n_features_to_select=n, checkpoint=place
                )
                times[is_kept].append(timed(lambda s=selector: s.fit(X, y))[0])
        plain, kept = (np.median(each) for each in times.values())
        print(
            f"{model}: {plain:.2f} s, and {kept:.2f} s with a checkpoint ({kept / plain - 1:+.1%})."
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        kill_and_resume(Path(temporary))
        journal_cost(Path(temporary))
