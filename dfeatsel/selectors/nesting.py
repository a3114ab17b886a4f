"""Runs one selector inside another algorithm, through the same coordinator."""

from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context, get_config

from dfeatsel.core.arrays import Mask
from dfeatsel.core.options import is_integer, require
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.fit_params import leaf_name
from dfeatsel.data.folds import make_folds, runs_forward
from dfeatsel.evaluation.context import Context
from dfeatsel.problem.cloning import clone
from dfeatsel.problem.routing import asks_for_groups
from dfeatsel.selectors.base import Selector


def require_selector(name: str, selector: Any) -> None:
    require(name, selector, hasattr(selector, "get_support"), "a feature selector")


def support_of(selector: Any, context: Context, seed: int) -> Plan[tuple[Mask, bool]]:
    """Which columns it picks from the context's rows, and whether it had the time to finish.

    It may be one of ours, or any scikit-learn selector, which then runs as one job.
    """
    if isinstance(selector, Selector):
        result = yield from selector._select_within(context, seed)
        selected = set(result.selected)
        support = np.array([name in selected for name in result.columns])
        return support, result.stop_reason != "max_time"
    evaluator = context.without_estimator()
    seeds = {k: v for k, v in selector.get_params().items() if leaf_name(k) == "random_state"}
    seeded = clone(selector).set_params(**{k: seed for k, v in seeds.items() if v is None})
    data, config = context.data, get_config()
    params = {} if data.weights is None else {"sample_weight": data.weights}
    what = seeded.set_params(**_explicit_folds(seeded, data, seed))
    routes_groups = data.groups is not None and config["enable_metadata_routing"]
    if routes_groups and asks_for_groups(seeded, "fit"):
        params["groups"], what = data.groups, (seeded, data.groups)
    fit = partial(_fit, seeded, data, params, config)
    job = Job(JobKind("selector", "processes", str(id(selector))), fit, fits=1)
    (support,) = yield from evaluator.compute(what, [job], [0])
    return np.asarray(support, bool), True


def _explicit_folds(selector: Any, data: Dataset, seed: int) -> dict[str, Any]:
    """`{parameter: folds}` for the selector's outermost splitter, if that needs groups or times.

    Without metadata routing, most of scikit-learn's selectors cannot pass those on to it.
    """
    params = selector.get_params()
    name = min((key for key in params if leaf_name(key) == "cv"), key=len, default=None)
    if name is None:
        return {}
    cv = params[name]
    needs_times = data.times is not None and (cv is None or is_integer(cv) or runs_forward(cv))
    if not (needs_times or (data.groups is not None and asks_for_groups(cv, "split"))):
        return {}
    folds = make_folds(cv, data, False, seed, {"groups": data.groups})
    return {name: [(fold.train, fold.test) for fold in folds]}


def _fit(selector: Any, data: Dataset, params: dict[str, Any], config: dict[str, Any]) -> Mask:
    with config_context(**config):
        return clone(selector).fit(data.table.values, data.y, **params, **data.params).get_support()
