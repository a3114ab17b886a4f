"""Estimators that learn from Dask collections: `DaskXGB*`, and dask-ml's `Incremental`."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from dfeatsel.core.arrays import Indices, Subset
from dfeatsel.core.errors import ClusterError, FitError, describe
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.data.matrices import as_floats, take_rows
from dfeatsel.data.seeds import Purpose, derive_seed
from dfeatsel.engines.base import FastEngine, Fitter
from dfeatsel.engines.refit import name_fit
from dfeatsel.engines.streaming.fitted import StreamedFit
from dfeatsel.problem.cloning import comes_from
from dfeatsel.problem.model import learns_from_dask
from dfeatsel.problem.problem import Problem
from dfeatsel.results.candidate_scores import CandidateScores

_EPOCHS, _ATTEMPTS = 3, 3


class DaskLearner(FastEngine):
    """The coordinator starts one fit at a time, and each fit uses the whole cluster."""

    name = "the estimator's own, over partitions"

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._fits: dict[int, StreamedFit] = {}

    @classmethod
    def serves(cls, estimator: Any) -> bool:
        return learns_from_dask(estimator)

    @classmethod
    def prepare(cls, problem: Problem) -> Plan[Self]:
        if problem.model.steps or not problem.model.routes.weights_only:
            raise ValueError(
                f"{problem.model.name} is fitted on the table's own columns: it "
                "can take sample_weight, but no pipeline steps or other fit parameters."
            )
        if comes_from(problem.model.final, "xgboost"):
            _refuse_plain_traffic()
        yield []
        return cls(problem)

    def fill(self, step: CandidateScores) -> Plan[None]:
        kind = JobKind("predict", "threads", self._problem.timing_key)
        for row in range(len(step.moves)):
            subset, enter = step.subset(row), step.enter_outcome
            folds = np.flatnonzero(step.is_open[row]).tolist() if subset else []
            yield from self.fit_ahead(subset, folds)
            yield [Job(kind, self._fits[f].score, 1, 1, partial(enter, f, row)) for f in folds]

    def fit_ahead(self, subset: Subset, folds: Sequence[int]) -> Plan[None]:
        kind = JobKind("fit", "coordinator")
        for fold in folds:
            (self._fits[fold],) = yield [Job(kind, partial(self._fit, subset, fold))]

    def fitter(self, subset: Subset, fold: int) -> Fitter | None:
        return self._fits[fold].with_no_hint

    def _fit(self, subset: Subset, fold: int) -> StreamedFit:
        problem = self._problem
        columns, estimator = problem.features.columns(subset), problem.model.for_fold(fold)
        fit = _fit_xgboost if comes_from(estimator, "xgboost") else _fit_incremental
        try:
            plain = fit(estimator, _Training(problem, fold, columns))
        except Exception as error:
            message = f"{name_fit(problem, subset, fold)} failed. {describe(error)}"
            raise FitError(message) from error
        return StreamedFit(problem, fold, plain, "as_given", columns)


class _Training:
    """A fold's training rows as Dask collections, with no empty partition."""

    def __init__(self, problem: Problem, fold: int, columns: Indices) -> None:
        self.problem, self.fold, self.columns = problem, fold, columns
        table = problem.data.table.lazy
        self.partitions = table.partitions
        rows = problem.folds[fold].train
        stored = table.stored_rows(rows)
        numbers = self.partitions.offsets.searchsorted(stored, "right") - 1
        # By partition: its number, and the rows' positions in it and in the table.
        self.pieces = [
            (n, stored[numbers == n] - self.partitions.offsets[n], rows[numbers == n])
            for n in np.unique(numbers).tolist()
        ]

    def shuffle(self, rng: np.random.Generator) -> None:
        for at, (number, own, rows) in enumerate(self.pieces):
            order = rng.permutation(len(rows))
            self.pieces[at] = number, own[order], rows[order]

    def X(self, as_frame: bool) -> Any:
        # Not at the top, because these are slow to import and the registry loads this module.
        import dask
        import dask.array as da
        import dask.dataframe as dd

        name, load = f"dfeatsel-source-{self.partitions.token}", dask.delayed(_load)
        source = dask.delayed(self.partitions, traverse=False, name=name)
        parts = [load(source, n, self.columns, own, as_frame) for n, own, _ in self.pieces]
        if as_frame:
            meta = self.partitions.empty(self.columns)
            return dd.from_delayed(parts, meta=meta, verify_meta=False)
        shapes = ((len(rows), len(self.columns)) for *_, rows in self.pieces)
        arrays = [da.from_delayed(p, shape, float) for p, shape in zip(parts, shapes, strict=True)]
        return da.concatenate(arrays)

    def per_row(self, values: Any) -> Any:
        import dask.array as da

        if values is None:
            return None
        rows = [rows for *_, rows in self.pieces]
        return da.from_array(np.asarray(values)[np.concatenate(rows)], (tuple(map(len, rows)),))


def _load(partitions: Any, number: int, columns: Indices, rows: Indices, as_frame: bool) -> Any:
    values = take_rows(partitions.load(number, columns), rows)
    return values if as_frame else as_floats(values)


def _refuse_plain_traffic() -> None:
    """XGBoost's workers talk over sockets of their own, which Dask's TLS does not cover."""
    import dask
    from distributed import Client

    if dask.config.get("dfeatsel.allow-plain-traffic", False) is True:
        return
    with suppress(ValueError):
        if Client.current().scheduler.address.startswith(("tls://", "wss://")):
            raise ClusterError(
                "This cluster uses TLS, but xgboost.dask opens ports of its own and sends "
                "summaries of your data between the workers with no encryption or "
                "authentication. Use XGBClassifier or XGBRegressor (--model xgboost), whose "
                "traffic stays inside TLS. Or, if the workers' network is private, accept plain "
                'traffic with dask.config.set({"dfeatsel.allow-plain-traffic": True}) or '
                "DASK_DFEATSEL__ALLOW_PLAIN_TRAFFIC=True."
            )


def _fit_xgboost(estimator: Any, training: _Training) -> Any:
    """Returns the in-memory model with the same trees, which any worker can predict with."""
    import xgboost
    from distributed import Client
    from xgboost.collective import Config

    problem = training.problem
    try:
        client = Client.current()
    except ValueError:
        raise ValueError("It needs a Dask cluster: open a Client, or give --scheduler.") from None
    if estimator.coll_cfg is None and "//127.0.0.1:" in client.scheduler.address:
        # Otherwise XGBoost looks for an address that is reachable from outside.
        estimator.set_params(coll_cfg=Config(tracker_host_ip="127.0.0.1"))
    y, weights = (training.per_row(v) for v in (problem.data.y, problem.model.routes.fit_weights))
    X = training.X(training.partitions.is_frame)
    for attempt in range(1, _ATTEMPTS + 1):
        workers = set(client.nthreads())
        try:
            estimator.fit(X, y, sample_weight=weights, verbose=False)
            break
        except Exception:
            if attempt == _ATTEMPTS or workers <= set(client.nthreads()):
                raise
            logging.getLogger("dfeatsel").warning(
                "A worker was lost, so XGBoost starts this fit again."
            )
            client.wait_for_workers(1)
    plain = (xgboost.XGBClassifier if problem.model.classifies else xgboost.XGBRegressor)(
        enable_categorical=estimator.enable_categorical, missing=estimator.missing, n_jobs=1
    )
    plain.load_model(estimator.get_booster().save_raw())
    return plain


def _fit_incremental(estimator: Any, training: _Training) -> Any:
    """Epochs over the partitions, with their order and their rows shuffled by the fold's seed."""
    problem = training.problem
    if problem.model.routes.fit_weights is not None:
        raise ValueError("Incremental cannot cut sample_weight to its partitions.")
    params = {"classes": problem.data.classes} if problem.model.classifies else {}
    for epoch in range(_EPOCHS):
        seed = derive_seed(problem.seed, Purpose.ESTIMATOR, training.fold, epoch)
        training.shuffle(np.random.default_rng(seed))
        estimator.set_params(random_state=seed)
        X, y = training.X(as_frame=False), training.per_row(problem.data.y)
        estimator.partial_fit(X, y, **params)
    return make_pipeline(FunctionTransformer(as_floats), estimator.estimator_)
