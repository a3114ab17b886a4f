"""Runs one selector inside another algorithm, through the same coordinator."""

from functools import partial
from typing import Any

import numpy as np
from sklearn import clone
from sklearn.dummy import DummyRegressor

from dfeatsel.core.arrays import Mask
from dfeatsel.core.options import require
from dfeatsel.core.plans import Job, Kind, Plan
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.fit_params import leaf_name
from dfeatsel.data.folds import NO_FOLDS
from dfeatsel.evaluation.context import Context
from dfeatsel.selectors.base import Selector


def require_selector(name: str, selector: Any) -> None:
    require(name, selector, hasattr(selector, "get_support"), "a feature selector")


def support_of(selector: Any, context: Context, seed: int) -> Plan[tuple[Mask, bool]]:
    """Which columns it picks from the context's rows, and whether it had the time to finish.

    It may be one of ours, or any scikit-learn selector, which then runs as one job.
    """
    if isinstance(selector, Selector):
        result = yield from selector.select_within(context, seed)
        selected = set(result.selected)
        support = np.array([name in selected for name in result.columns])
        return support, result.stop_reason != "max_time"
    all_rows = NO_FOLDS.and_all_rows(context.data.table.n_rows)
    evaluator = context.evaluator(DummyRegressor(), None, all_rows)
    unset = [
        k for k, v in selector.get_params().items() if leaf_name(k) == "random_state" and v is None
    ]
    seeded = clone(selector).set_params(**dict.fromkeys(unset, seed))
    job = Job(
        Kind("selector", "processes", str(id(selector))),
        partial(_fit, seeded, context.data),
        fits=1,
    )
    (support,) = yield from evaluator.compute(seeded, [job], [0])
    return np.asarray(support, bool), True


def _fit(selector: Any, data: Dataset) -> Mask:
    weights = {} if data.weights is None else {"sample_weight": data.weights}
    return clone(selector).fit(data.table.values, data.y, **weights, **data.params).get_support()
