"""The user's estimator, and the arguments that its `fit` gets."""

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline

from dfeatsel.cluster.execution import task_cores
from dfeatsel.core.arrays import Indices
from dfeatsel.data.fit_params import leaf_name
from dfeatsel.data.seeds import Purpose, derive_seed
from dfeatsel.problem.cloning import clone, comes_from, estimators_in, own_params
from dfeatsel.problem.columnwise import are_columnwise, flat_steps
from dfeatsel.problem.narrowing.narrow import column_fit_params, names_columns
from dfeatsel.problem.routing import Routes
from dfeatsel.scoring.scorer import classifies

_THREAD_ALIASES = {"num_threads", "num_thread", "nthread", "nthreads"}
# liblinear and libsvm have one random generator for the whole process, so fits that draw from it
# take turns on a Dask worker with several threads.
_generator_lock = threading.RLock()


@dataclass(frozen=True)
class AlreadyFitted:
    """Marks an estimator that is to be used as it is."""

    model: Any


class GuessedClassifier(DummyClassifier):
    """Tells a measure that fits no model that the target looks like classes."""


class UserModel:
    """Makes the copies of the estimator that are fitted. The user's own is never touched."""

    def __init__(self, estimator: Any, routes: Routes, seed: int, is_fitted: bool) -> None:
        self.is_fitted = is_fitted
        self.template = _with_one_thread(estimator) if is_fitted else clone(estimator)
        self.routes = routes
        self.classifies = classifies(estimator)
        *self.steps, self.final = flat_steps(self.template) or [self.template]
        self.name = type(self.final).__name__
        self.has_columnwise_steps = routes.weights_only and are_columnwise(self.steps)
        self._seed = seed
        self._needs_lock = any(map(_uses_global_generator, estimators_in(self.template)))
        self.has_column_params = names_columns(self.template) or bool(column_fit_params(routes.fit))
        self._config = {**get_config(), "enable_metadata_routing": routes.by_request}
        self.transform_output = self._config["transform_output"]

        params = {} if is_fitted else self.template.get_params()
        plain = [value for value in params.values() if isinstance(value, int | float | str)]
        self.timing_key = f"{self.name} {hash(tuple(plain))}"
        # Tasks are the unit of parallelism, so each fit gets one thread.
        self.own_threads = {
            k: v
            for k, v in params.items()
            if leaf_name(k) == "n_jobs"
            and _has_threads(params.get(k.rpartition("__")[0], self.template))
        }
        if self.own_threads:
            self.template.set_params(**dict.fromkeys(self.own_threads, 1))
        self._unseeded = [
            k for k, v in params.items() if leaf_name(k) == "random_state" and v is None
        ]

    def identity(self) -> tuple[Any, ...]:
        """All that the fitted models depend on, beside the data."""
        seed = self._seed if self._unseeded else None
        return self.template, seed, self.routes.fit, self.transform_output

    def configured(self, **overrides: Any) -> Any:
        """The caller's scikit-learn settings, for use on any thread or worker."""
        return config_context(**{**self._config, **overrides})

    def for_fold(self, fold: int) -> Any:
        """A copy whose unset seeds are this fold's, the same for all candidates."""
        seed = derive_seed(self._seed, Purpose.ESTIMATOR, fold)
        estimator = clone(self.template)
        for inner in estimators_in(estimator):
            _limit_threads_and_files(inner)
        return estimator.set_params(**dict.fromkeys(self._unseeded, seed))

    def weights_for(self, rows: Indices) -> dict[str, Any]:
        """The final step's fit parameters on these rows, if it has only weights."""
        weights = self.routes.fit_weights
        return {} if weights is None else {"sample_weight": np.asarray(weights)[rows]}

    def final_for_fold(self, fold: int) -> Any:
        whole = self.for_fold(fold)
        return (flat_steps(whole) or [whole])[-1]

    @contextmanager
    def fitting(self, estimator: Any) -> Iterator[None]:
        """For fitting a copy or its final step. It gets as many threads as this job has cores."""
        cores = task_cores()
        is_whole = type(estimator) is type(self.template)
        known = estimator.get_params() if cores > 1 and self.own_threads else ()
        names = [name for name in (self.own_threads if is_whole else ["n_jobs"]) if name in known]
        if names:
            estimator.set_params(**dict.fromkeys(names, cores))
        with _generator_lock if self._needs_lock else nullcontext():
            yield
        if names:
            estimator.set_params(**dict.fromkeys(names, 1))

    def first_steps(self) -> Any:
        """A fresh pipeline of the steps before the final one."""
        fresh = (lambda step: step) if self.is_fitted else clone
        return Pipeline([(str(at), fresh(step)) for at, step in enumerate(self.steps)])

    @cached_property
    def ignores_labels(self) -> bool:
        """Whether the final step ignores column names, and so may get an array, which is faster."""
        simple = (type(None), bool, int, float, str, tuple, np.generic)
        params = self.final.get_params(deep=False)
        return type(self.final).__module__.startswith(("sklearn.", "xgboost.")) and all(
            isinstance(value, simple) or name in ("class_weight", "random_state")
            for name, value in params.items()
        )


def _limit_threads_and_files(estimator: Any) -> None:
    """Keep a fit to one thread, and out of the working folder, where `n_jobs` does not."""
    if comes_from(estimator, "catboost"):
        estimator.set_params(thread_count=1, allow_writing_files=False)
    elif comes_from(estimator, "lightgbm", "xgboost"):
        aliases = own_params(estimator).keys() & _THREAD_ALIASES
        estimator.set_params(**dict.fromkeys(aliases, 1))


def _uses_global_generator(estimator: Any) -> bool:
    if comes_from(estimator, "sklearn.svm"):
        return getattr(estimator, "probability", True) is True
    return comes_from(estimator, "sklearn") and getattr(estimator, "solver", None) == "liblinear"


def _has_threads(estimator: Any) -> bool:
    n_jobs = getattr(estimator, "n_jobs", 1)
    # LightGBM takes None for all cores, whatever OpenMP's limit is.
    return type(estimator).__module__.startswith("lightgbm") if n_jobs is None else n_jobs != 1


def _with_one_thread(fitted: Any) -> Any:
    """The same fitted model, in a shallow copy if it would predict on several threads."""
    if type(fitted) is Pipeline and _has_threads(fitted.steps[-1][1]):
        (name, final), fitted = fitted.steps[-1], copy.copy(fitted)
        fitted.steps = [*fitted.steps[:-1], (name, _with_one_thread(final))]
    elif "n_jobs" in getattr(fitted, "__dict__", ()) and _has_threads(fitted):
        fitted = copy.copy(fitted)
        fitted.n_jobs = 1
    return fitted


def learns_from_dask(estimator: Any) -> bool:
    """Whether it is fitted on Dask collections, as `DaskXGB*` and dask-ml's `Incremental` are."""
    module, name = type(estimator).__module__, type(estimator).__name__
    is_incremental = module == "dask_ml.wrappers" and name == "Incremental"
    return is_incremental or module.startswith("xgboost.dask")
