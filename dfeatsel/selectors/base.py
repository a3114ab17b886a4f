"""What every selector shares: the outline of `fit`."""

from abc import abstractmethod
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, OneToOneFeatureMixin
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter

from dfeatsel.core.errors import OutOfTime
from dfeatsel.core.plans import Plan
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.matrices import is_finite
from dfeatsel.data.resamples import sample
from dfeatsel.data.seeds import root_seed
from dfeatsel.evaluation.context import Context, run_algorithm
from dfeatsel.evaluation.coordinator import RunOptions
from dfeatsel.evaluation.limits import Deadline, MaxTimeError, limited
from dfeatsel.problem.columnwise import flat_steps
from dfeatsel.problem.routing import make_router
from dfeatsel.results.selection import SelectionResult
from dfeatsel.scoring.scorer import resolve_scorer
from dfeatsel.search.sequential import SearchOutcome
from dfeatsel.selectors.reporting import make_result
from dfeatsel.selectors.transforming import KeepsColumns, StaysLazy


class Selector(StaysLazy, MetaEstimatorMixin, KeepsColumns):
    """A subclass stores its parameters and implements `_select`."""

    # So that a pipeline with metadata routing on hands these over without being asked.
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True, "times": True}

    # The values of shared options for selectors in which they have no meaning.
    estimator: Any = None
    scoring: Any = None
    cv: Any = None
    feature_groups: Any = None
    fixed_features: Any = None
    random_state: Any = None
    engine: str = "auto"
    on_error: str = "raise"
    max_time: float | None = None
    max_fit_time: float | None = None

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        groups: Any = None,
        sample_weight: Any = None,
        times: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Select features, on the current Dask client or else on the local cores.

        Parameters
        ----------
        X : DataFrame, array, sparse matrix, Dask DataFrame or Dask array
        y : array-like of shape (n_rows,), optional
            Pairs with X by position.
        groups : array-like of shape (n_rows,), optional
            Rows of one group stay on one side of each fold.
        sample_weight : array-like of shape (n_rows,), optional
            Counts in fitting and in scoring.
        times : array-like of shape (n_rows,), optional
            Dates or numbers. Models then learn from earlier rows and are scored on later ones.
        **fit_params
            Passed to the estimator's `fit`, cut to each fold and subset.
        """
        options = self._options()
        if y is None and get_tags(self).target_tags.required:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        data = Dataset(X, y, groups, sample_weight, {**fit_params, "times": times})
        self.result_ = run_algorithm(self._select_and_finish, data, options, **self._terms())

        table = data.table
        selected = set(self.result_.selected)
        self.support_ = np.array([name in selected for name in table.names])
        self.n_features_in_ = table.n_columns
        self._fitted_on_frame = table.is_frame
        # An estimator that has coped with gaps needs no tag to say that it can.
        self._refuses_missing = not get_tags(self).input_tags.allow_nan and (
            self.result_.engine in ("least squares", "logistic") or is_finite(table.local_values)
        )
        if self._fitted_on_frame and all(isinstance(name, str) for name in table.names):
            self.feature_names_in_ = np.array(table.names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def get_metadata_routing(self) -> Any:
        if self.estimator is None:
            return MetadataRouter(owner=self).add_self_request(self)
        scorer = resolve_scorer(self.estimator, self.scoring)
        return make_router(self, self.estimator, scorer, self.cv).add_self_request(self)

    def select_within(self, outer: Context, seed: int) -> Plan[SelectionResult]:
        """Select as a part of another algorithm, which owns the cores and the checkpoint."""
        options = self._options()
        seed = seed if self.random_state is None else root_seed(self.random_state)
        context = Context(
            outer.coordinator, sample(outer.data, self.max_rows, seed), seed, **self._terms()
        )
        # Side by side they would share the cores, and so get only a part of their time.
        takes_turn = options.max_time is not None
        while takes_turn and not outer.turn.acquire(blocking=False):
            with suppress(OutOfTime):
                yield []
        try:
            context.deadline = Deadline(options.max_time, outer.deadline)
            plan = context.trusted(self._select)
            result = yield from limited(plan, context.deadline, options.max_fit_time)
        except OutOfTime:
            if outer.deadline.has_passed:
                raise
            raise MaxTimeError(
                f"The max_time={options.max_time} of {type(self).__name__} ran out before there "
                "was any result."
            ) from None
        finally:
            if takes_turn:
                outer.turn.release()
        outer.evaluation_counts.computed += result.n_computed
        outer.evaluation_counts.reused += result.n_reused
        return result

    @abstractmethod
    def _select(self, context: Context) -> Plan[SelectionResult]: ...

    def _finish(self, context: Context, result: SelectionResult) -> Plan[None]:
        """Set fitted attributes that need more work than the selection did."""
        yield from ()

    def _select_and_finish(self, context: Context) -> Plan[SelectionResult]:
        context.publishes = True
        try:
            result = yield from self._select(context)
        except OutOfTime:
            if not context.coordinator.is_interrupted:
                raise
            # Nothing is decided yet, so nothing is dropped.
            everything = SearchOutcome.unscored(tuple(range(len(context.features))), "interrupted")
            result = make_result(context, type(self).__name__, everything)
        if context.coordinator.is_interrupted:
            result = replace(result, stop_reason="interrupted")
        context.publish(lambda: result, is_final=True)
        yield from self._finish(context, result)
        return result

    def _options(self) -> RunOptions:
        return RunOptions(
            self.random_state,
            self.n_jobs,
            self.verbose,
            self.max_time,
            self.checkpoint,
            self.max_fit_time,
            self.max_rows,
        )

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments under their own names, as scikit-learn requires."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _terms(self) -> dict[str, Any]:
        names = "feature_groups", "fixed_features", "engine", "on_error"
        return {name: getattr(self, name) for name in names}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        *steps, final = flat_steps(self.estimator) or [None]
        if self.estimator is None:
            tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
            tags.input_tags.string = True
        elif hasattr(final, "__sklearn_tags__"):
            # Any step but a plain scaler may be there to fill gaps.
            imputes = not all(isinstance(step, OneToOneFeatureMixin) for step in steps)
            tags.input_tags.allow_nan = imputes or get_tags(final).input_tags.allow_nan
            tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
            tags.target_tags.required = get_tags(final).target_tags.required
        return tags
