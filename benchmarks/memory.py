"""Time and peak memory at ten times the rows and ten times the columns.

Run `python -m benchmarks.memory`. Memory is what NumPy and Python allocate beyond the table.
"""

import tracemalloc

import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.timing import timed
from dfeatsel import SequentialFeatureSelector

SHAPES = (50_000, 50), (500_000, 50), (50_000, 500)
MODELS = {
    "linear": LinearRegression(),
    "scaler and logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    "naive Bayes": GaussianNB(),
}


def measure(model, shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    y = (X[:, 0] + X[:, 1] + rng.normal(size=len(X)) > 0) * 1
    selector = SequentialFeatureSelector(model, n_features_to_select=1, n_jobs=1)
    tracemalloc.start()
    seconds = timed(lambda: selector.fit(X, y))[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{seconds:.2g} s, {peak / 1e6:.0f} MB"


if __name__ == "__main__":
    print(
        "| one forward step |",
        " | ".join(f"{n:,} x {p} ({8 * n * p / 1e6:.0f} MB)" for n, p in SHAPES),
        "|",
    )
    print("|---" * (len(SHAPES) + 1) + "|")
    for name, model in MODELS.items():
        print(f"| {name} |", " | ".join(measure(model, shape) for shape in SHAPES), "|", flush=True)
