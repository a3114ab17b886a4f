"""Results with made-up tables, laid out as `dfeatsel.select` lays them out."""

import numpy as np
import pandas as pd

from dfeatsel.results.selection import SelectionResult

FINAL = {0: 0.0, 1: 0.6, 2: 0.795, 3: 0.8}


def labelled(**values):
    return pd.Series(values, name="value").to_frame()


def study_result(
    held_out=(0.78, 0.8, 0.0),
    interval=(0.0, 0.04),
    max_loss=0.01,
    scoring="r2",
    final=FINAL,
    n_columns=4,
    **tables,
):
    """x0 and x1 are selected. `held_out` has the scores of those, of all columns and of none."""
    columns = [f"x{at}" for at in range(n_columns)]
    sets = pd.Index(["selected", "all features", "no features"], name=scoring)
    stages = [("final", *point, 0.01) for point in final.items()]
    stages += [("screening", size, final[3] - 0.02, 0.01) for size in (n_columns, 3)]
    reasons = {"selected": False, "reason": "adds nothing", "stand_in": None}
    reasons = pd.DataFrame(reasons, columns)
    reasons.loc[columns[:2], ["selected", "reason"]] = True, "needed"
    low, high = interval
    loss = held_out[1] - held_out[0]
    defaults = {
        "holdout": pd.DataFrame({"n_features": [2, n_columns, 0], "score": held_out}, sets),
        "verdict": labelled(holdout_loss=loss, low=low, high=high, max_loss=max_loss),
        "auto": labelled(max_loss=max_loss),
        "curve": pd.DataFrame(stages, columns=["stage", "n_features", "mean_score", "std_error"]),
        "reasons": reasons,
        "run": labelled(Target="price"),
    }
    return SelectionResult(
        method="auto",
        selected=columns[:2],
        score=final[2],
        baseline_score=final[0],
        scoring=scoring,
        folds="TimeSeriesSplit(gap=0, n_splits=5)",
        engine="refit",
        stop_reason="smallest set found",
        seed=0,
        n_computed=1,
        seconds=1.0,
        columns=columns,
        feature_columns=[(at,) for at in range(n_columns)],
        steps=[(tuple(range(size)), np.full(2, score)) for size, score in final.items()],
        tables=defaults | tables,
    )
