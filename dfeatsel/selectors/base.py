"""What every selector shares: `fit`, `transform`, the safety checks, and making the result."""

from abc import abstractmethod
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, OneToOneFeatureMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import assert_all_finite, get_tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.validation import check_is_fitted

from dfeatsel.core.arrays import Mask
from dfeatsel.core.docstrings import documented
from dfeatsel.core.errors import OutOfTime, listed
from dfeatsel.core.plans import Plan
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.matrices import is_finite, is_lazy, is_numeric, take_columns
from dfeatsel.data.resamples import sample
from dfeatsel.data.seeds import root_seed
from dfeatsel.data.table import as_matrix, check_unique_names
from dfeatsel.evaluation.context import Context, run_algorithm
from dfeatsel.evaluation.coordinator import RunOptions
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.evaluation.limits import Deadline, MaxTimeError, limited
from dfeatsel.problem.columnwise import flat_steps
from dfeatsel.problem.routing import make_router
from dfeatsel.results.selection import SelectionResult
from dfeatsel.scoring.scorer import resolve_scorer
from dfeatsel.search.base import Search, SearchOutcome
from dfeatsel.selectors.reporting import Selection


class KeepsColumns(SelectorMixin, BaseEstimator):
    """`transform`, which keeps a frame in its own library."""

    def transform(self, X: Any) -> Any:
        own = getattr(self, "_sklearn_output_config", {})
        output = own.get("transform") or get_config()["transform_output"]
        # `set_output` would take another library's frame through NumPy, and lose its dtypes.
        return self._keep_selected(X, as_pandas=output not in ("default", _library(X)))

    def _keep_selected(self, X: Any, as_pandas: bool = False) -> Any:
        """`transform`, whatever `set_output` says. `as_pandas` converts polars and Arrow."""
        check_is_fitted(self)
        is_arrow_like = _library(X) in ("polars", "pyarrow") and hasattr(X, "columns")
        is_arrow_like &= not as_pandas
        values = X if is_lazy(X) or is_arrow_like else as_matrix(X, min_rows=0)
        is_frame = hasattr(values, "columns")
        if is_frame and self._fitted_on_frame:
            names = self.result_.selected
            labels = pd.Index(_names(values)) if is_arrow_like else values.columns
            if missing := [name for name in names if name not in labels]:
                raise ValueError(f"X lacks the selected column(s) {listed(missing)}.")
            check_unique_names(labels[labels.isin(names)].tolist())
            if is_arrow_like:
                return _at_positions(values, [labels.get_loc(name) for name in names])
            return values.loc[:, names] if isinstance(values, pd.DataFrame) else values[names]
        if values.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {values.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        positions = np.flatnonzero(self.support_)
        if is_arrow_like:
            return _at_positions(values, positions.tolist())
        if is_lazy(values):
            return values.iloc[:, positions.tolist()] if is_frame else values[:, positions]
        if self._refuses_missing and not is_frame and is_numeric(values):
            assert_all_finite(values, input_name="X")
        return take_columns(values, positions)

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return self.support_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "support_")


def _library(X: Any) -> str:
    return type(X).__module__.partition(".")[0]


def _names(frame: Any) -> list[str]:
    return frame.columns if _library(frame) == "polars" else frame.column_names


def _at_positions(frame: Any, positions: list[Any]) -> Any:
    """Not by name, because polars takes names such as "*" for patterns."""
    return frame[:, positions] if _library(frame) == "polars" else frame.select(positions)


class StaysLazy:
    """Comes before `KeepsColumns`, because `set_output` wraps that class's `transform` in a call
    that would compute a Dask collection."""

    @documented
    def transform(self: Any, X: Any) -> Any:
        """Keep the selected columns. Those of a DataFrame are found by name.

        Returns
        -------
        table
            Of the same kind as X. A Dask collection stays lazy.
        """
        return self._keep_selected(X) if is_lazy(X) else KeepsColumns.transform(self, X)

    @documented
    def fit_transform(self: Any, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit, and keep the selected columns.

        Returns
        -------
        table
            As from `transform`.
        """
        return self.fit(X, y, **fit_params).transform(X)


class Selector(StaysLazy, MetaEstimatorMixin, KeepsColumns):
    """A subclass stores its parameters and implements `_select`."""

    # So that a pipeline with metadata routing on hands these over without being asked.
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True, "times": True}

    # The values of the shared parameters that a subclass's constructor does not take.
    estimator: Any = None
    scoring: Any = None
    cv: Any = None
    feature_groups: Any = None
    fixed_features: Any = None
    random_state: Any = None
    engine: str = "auto"
    on_error: str = "raise"
    n_jobs: int | None = None
    verbose: bool | int | None = None
    checkpoint: Any = None
    max_rows: int | None = None
    max_time: float | None = None
    max_fit_time: float | None = None

    @documented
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

        Returns
        -------
        self
            With `result_` set.
        """
        options = self._run_options()
        if y is None and get_tags(self).target_tags.required:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        data = Dataset(X, y, groups, sample_weight, fit_params, times)
        self.result_ = run_algorithm(
            self._select_and_finish, data, options, **self._context_options()
        )

        table = data.table
        selected = set(self.result_.selected)
        self.support_ = np.array([name in selected for name in table.names])
        self.n_features_in_ = table.n_columns
        self._fitted_on_frame = table.is_frame
        # If the fit went through with missing values, `transform` accepts them, whatever the tags.
        self._refuses_missing = not get_tags(self).input_tags.allow_nan and (
            self.result_.engine in ("least squares", "logistic") or is_finite(table.local_values)
        )
        if self._fitted_on_frame and all(isinstance(name, str) for name in table.names):
            self.feature_names_in_ = np.array(table.names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn which metadata the estimator, the scorer and the splitter ask for.

        Returns
        -------
        MetadataRouter
            For a pipeline or a search around this selector.
        """
        if self.estimator is None:
            return MetadataRouter(owner=self).add_self_request(self)
        scorer = resolve_scorer(self.estimator, self.scoring)
        return make_router(self, self.estimator, scorer, self.cv).add_self_request(self)

    def _select_within(self, outer: Context, seed: int) -> Plan[SelectionResult]:
        """Select as a part of another algorithm, which owns the cores and the checkpoint."""
        options = self._run_options()
        seed = seed if self.random_state is None else root_seed(self.random_state)
        data = sample(outer.data, self.max_rows, seed)
        context = Context(outer.coordinator, data, seed, **self._context_options())
        # Selectors with a time limit take turns, so that each has all the cores for its time.
        takes_turn = options.max_time is not None
        while takes_turn and not outer.turn.acquire(blocking=False):
            with suppress(OutOfTime):
                yield []
        try:
            context.deadline = Deadline(options.max_time, outer.deadline)
            plan = context.run(self._confirmed_result)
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
    def _select(self, context: Context) -> Plan[Selection]: ...

    def _confirmed_result(self, context: Context) -> Plan[SelectionResult]:
        """Select, and check a fast engine against the estimator on the answer."""
        selection = yield from self._select(context)
        if selection.evaluator is not None:
            subsets = selection.outcome.to_confirm
            subsets = [selection.outcome.chosen.subset] if subsets is None else subsets
            yield from selection.evaluator.confirm(*subsets)
        return selection.as_result(context)

    def _finish(self, context: Context, result: SelectionResult) -> Plan[None]:
        """Set fitted attributes that need more work than the selection did."""
        yield from ()

    def _select_and_finish(self, context: Context) -> Plan[SelectionResult]:
        context.publishes = True
        try:
            result = yield from self._confirmed_result(context)
        except OutOfTime:
            if not context.coordinator.is_interrupted:
                raise
            # Nothing is decided yet, so nothing is dropped.
            everything = SearchOutcome.unscored(tuple(range(len(context.features))), "interrupted")
            result = Selection(type(self).__name__, everything).as_result(context)
        if context.coordinator.is_interrupted:
            result = replace(result, stop_reason="interrupted")
        context.publish(lambda: result, is_final=True)
        yield from self._finish(context, result)
        return result

    def _run_options(self) -> RunOptions:
        return RunOptions(**{each.name: getattr(self, each.name) for each in fields(RunOptions)})

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments under their own names, as scikit-learn requires."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _context_options(self) -> dict[str, Any]:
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
            # Any step but a plain scaler may be there to impute missing values.
            imputes = not all(isinstance(step, OneToOneFeatureMixin) for step in steps)
            tags.input_tags.allow_nan = imputes or get_tags(final).input_tags.allow_nan
            tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
            tags.target_tags.required = get_tags(final).target_tags.required
        return tags


class SearchSelector(Selector):
    """For a search by cross-validated score. A subclass implements `_make_search`."""

    @abstractmethod
    def _make_search(self, context: Context, evaluator: Evaluator) -> Search:
        """Check the parameters, and return the search that they describe."""

    def _select(self, context: Context) -> Plan[Selection]:
        evaluator = context.evaluator(self.estimator, self.scoring, self.cv)
        search = self._make_search(context, evaluator)

        def selection(outcome: SearchOutcome) -> Selection:
            return Selection(search.name, outcome, evaluator, tables=search.tables())

        def publish() -> None:
            context.publish(lambda: selection(search.outcome("still running")).as_result(context))

        context.coordinator.expect(search.count_candidates() * len(evaluator.folds))
        try:
            yield from evaluator.check_memory(search.largest_size)
        except OutOfTime:
            return selection(search.outcome("max_time"))
        return selection((yield from search.run(evaluator.score, publish)))
