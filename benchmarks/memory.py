"""Time and peak memory at ten times the rows and ten times the columns, on one core.

Run `python -m benchmarks.memory [word ...]`, where words pick rows. Memory is what NumPy and Python
allocate beyond the table.
"""

import sys
import tracemalloc
from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import dfeatsel
from benchmarks.timing import print_table, timed

LINEAR, LOGISTIC = LinearRegression(), LogisticRegression()
FOREST = RandomForestClassifier(5, max_depth=5, random_state=0)
XGBOOST = XGBClassifier(n_estimators=10, max_depth=3)
N_COLUMNS = 50


def select(name, *arguments, **options):
    return getattr(dfeatsel, name)(*arguments, n_jobs=1, **options).fit


def measure(method, estimator=None, **options):
    return partial(
        dfeatsel.feature_importance, method=method, estimator=estimator, n_jobs=1, **options
    )


forward = partial(select, "SequentialFeatureSelector", n_features_to_select=1)
TOP_FIVE = dfeatsel.ImportanceSelector("f_test", n_features_to_select=5)

# Each with the rows of its smallest table.
WORK = {
    "One forward step, linear": (50_000, forward(LINEAR)),
    "One forward step, logistic": (50_000, forward(LOGISTIC)),
    "One forward step, scaler and logistic": (
        50_000,
        forward(make_pipeline(StandardScaler(), LOGISTIC)),
    ),
    "One forward step, naive Bayes": (50_000, forward(GaussianNB())),
    "One forward step, forest": (2000, forward(FOREST)),
    "One forward step, XGBoost": (2000, forward(XGBOOST)),
    "Best pair, linear": (50_000, select("ExhaustiveFeatureSelector", LINEAR, max_features=2)),
    "RFE, linear": (50_000, select("RFE", LINEAR)),
    "RFECV, logistic, a fifth at a time": (10_000, select("RFECV", LOGISTIC, step=0.2)),
    "Pruning, linear": (10_000, select("PruningSelector", LINEAR, method="model")),
    "Stepwise, binomial": (10_000, select("StepwiseSelector", criterion="bic")),
    "Boruta, 10 rounds": (1000, select("BorutaSelector", max_iter=10, random_state=0)),
    "Stability of the F test, 20 half-samples": (
        50_000,
        select("StabilitySelector", TOP_FIVE, n_resamples=20),
    ),
    "mRMR, 10 features": (50_000, select("ImportanceSelector", "mrmr", n_features_to_select=10)),
    "Pearson": (50_000, measure("pearson")),
    "Pearson, 20 bootstrap samples": (50_000, measure("pearson", n_bootstrap=20)),
    "Spearman": (20_000, measure("spearman")),
    "F test": (50_000, measure("f_test")),
    "Chi-squared": (50_000, lambda X, y: measure("chi2")(np.abs(X), y)),
    "Mutual information": (2000, measure("mutual_info")),
    "PCA": (50_000, measure("pca")),
    "Lasso path": (2000, measure("lasso")),
    "SHAP, XGBoost": (5000, measure("shap", XGBOOST)),
    "Drop-column, linear": (50_000, measure("drop_column", LINEAR)),
    "Permutation, logistic": (20_000, measure("permutation", LOGISTIC)),
    "Permutation, forest": (5000, measure("permutation", FOREST)),
    "Conditional permutation, linear": (20_000, measure("conditional_permutation", LINEAR)),
}


def time_and_memory(work, n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    y = (X[:, 0] + X[:, 1] + rng.normal(size=len(X)) > 0) * 1
    # Tracing slows Python down, so this call only warms up the one that is timed.
    tracemalloc.start()
    work(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{timed(lambda: work(X, y))[0]:.2g} s, {peak / 1e6:.0f} MB"


def growth(title, n_rows, work):
    shapes = (n_rows, N_COLUMNS), (10 * n_rows, N_COLUMNS), (n_rows, 10 * N_COLUMNS)
    table = f"{n_rows:,} x {N_COLUMNS}, {8 * n_rows * N_COLUMNS / 1e6:g} MB"
    return [title, table, *(time_and_memory(work, *shape) for shape in shapes)]


if __name__ == "__main__":
    titles = [title for title in WORK if any(word in title for word in sys.argv[1:] or [""])]
    print_table(
        "Work | Table | On it | Ten times the rows | Ten times the columns",
        (growth(title, *WORK[title]) for title in titles),
    )
