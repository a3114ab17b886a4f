"""Recursive feature elimination, with or without cross-validation of the size."""

import copy
import warnings
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from dfeatsel.core.errors import FitError, OutOfTime
from dfeatsel.core.options import is_integer, is_number, require, require_choice, require_count
from dfeatsel.core.plans import Plan, together
from dfeatsel.data.folds import NO_FOLDS
from dfeatsel.evaluation.context import Context
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.importance import Model
from dfeatsel.importance.base import Measure
from dfeatsel.importance.bound import BoundMeasure
from dfeatsel.importance.names import MEASURES, as_measure
from dfeatsel.problem.model import learns_from_dask
from dfeatsel.results.candidate_scores import STAY, CandidateScores
from dfeatsel.results.selection import SelectionResult
from dfeatsel.scoring.scorer import resolve_scorer
from dfeatsel.search.choice import Candidate, TieRule
from dfeatsel.search.elimination import Elimination
from dfeatsel.search.sequential import SearchOutcome
from dfeatsel.selectors.base import Selector
from dfeatsel.selectors.reporting import by_feature, make_result


def _delegated(name: str) -> Any:
    def method(self: "RFE", X: Any, **params: Any) -> Any:
        selected = self.keep_selected(X, as_pandas=True)
        return getattr(self.estimator_, name)(selected, **params)

    method.__name__, method.__doc__ = name, f"The estimator's `{name}` on the selected columns."
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), name))(
        method
    )


class RFE(Selector):
    """Fit, drop the least important features, and repeat until a given number remain.

    Parameters
    ----------
    estimator : estimator or pipeline
    n_features_to_select : int or float, optional
        A count or a share. By default half.
    step : int, float or list of int, default=1
        How many features to drop at a time, as a count or as a share of all. A list gives the
        sizes to pass through.
    importance_getter : str, callable or measure, default="auto"
        "auto" takes the model's own importances, with coefficients scaled by their columns'
        spread. Any measure's name or object works too. Another string names an attribute, such
        as "coef_", and a callable is given the fitted estimator: both are used unscaled.
    cv, scoring
        For measures that score on held-out rows.

    The other parameters are as for `SequentialFeatureSelector`.

    Attributes
    ----------
    result_ : SelectionResult
    estimator_ : estimator
        Fitted on the selected columns of all rows. `predict` and `score` use it. It is not
        set if no worker can hold those columns.
    ranking_ : ndarray of int
        1 for a selected column, 2 for those dropped last, and so on.
    support_, n_features_

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> RFE(Ridge(), n_features_to_select=2).fit(X, y).result_.selected
    ['bmi', 's5']
    """

    def __init__(
        self,
        estimator: Any,
        *,
        n_features_to_select: Any = None,
        step: Any = 1,
        verbose: bool | int | None = None,
        importance_getter: Any = "auto",
        scoring: Any = None,
        cv: Any = 5,
        n_jobs: int | None = None,
        feature_groups: Any = None,
        fixed_features: Any = None,
        random_state: Any = None,
        engine: str = "auto",
        checkpoint: Any = None,
        max_rows: int | None = None,
        max_time: float | None = None,
        max_fit_time: float | None = None,
    ) -> None:
        self._store(locals())

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")

    def score(self, X: Any, y: Any, **params: Any) -> float:
        """The estimator's score on the selected columns, by `scoring` if that is set."""
        selected = self.keep_selected(X, as_pandas=True)
        return resolve_scorer(self.estimator_, self.scoring)(self.estimator_, selected, y, **params)

    @property
    def classes_(self) -> Any:
        return self.estimator_.classes_

    @property
    def n_features_(self) -> int:
        return int(self.support_.sum())

    @property
    def ranking_(self) -> Any:
        return self.result_.by_column(self.result_.tables["ranking"]["rank"])

    def _select(self, context: Context) -> Plan[SelectionResult]:
        n_features, wanted = len(context.features), self.n_features_to_select
        if wanted is None or (is_number(wanted) and not is_integer(wanted) and 0 < wanted <= 1):
            wanted = max(int(n_features * (wanted or 0.5)), 1)
        allowed = "a count, a share up to 1.0 or None (RFECV finds the best size)"
        require("n_features_to_select", wanted, is_integer(wanted), allowed)
        bound_measure = self._bound_measure()
        chain = Elimination(
            self._sizes(context, "n_features_to_select", wanted), context.features.fixed
        )
        evaluator = bound_measure.on_all_rows(context)
        self._expect(context, chain, len(evaluator.folds))
        reason = "max_time"
        with suppress(OutOfTime):
            yield from chain.run(partial(bound_measure.measure.read, evaluator))
            reason = "size reached"
            yield from evaluator.confirm(*chain.subsets[-2:-1])
        ranks = by_feature(context, rank=chain.ranking(len(chain.subsets) - 1))
        method = f"RFE by {bound_measure.measure.name}"
        outcome = SearchOutcome.unscored(chain.subsets[-1], reason, chain.subsets)
        return make_result(context, method, outcome, evaluator, tables={"ranking": ranks})

    def _finish(self, context: Context, result: SelectionResult) -> Plan[None]:
        table = context.data.table.lazy
        columns = context.features.columns(result.subset).tolist()
        if table.is_streamed and (learns_from_dask(self.estimator) or not table.has_room(columns)):
            self.__dict__.pop("estimator_", None)
            return
        context.deadline.lift()
        all_rows = NO_FOLDS.and_all_rows(context.data.table.n_rows)
        evaluator = context.evaluator(self.estimator, self.scoring, all_rows)
        self.estimator_ = yield from evaluator.fit_for_user(result.subset)

    def _bound_measure(self) -> BoundMeasure:
        getter = self.importance_getter
        if isinstance(getter, Measure) or (isinstance(getter, str) and getter in MEASURES):
            measure = as_measure(getter)
        else:
            is_valid = isinstance(getter, str) or callable(getter)
            require("importance_getter", getter, is_valid, "a string, a callable or a measure")
            measure = Model(None if getter == "auto" else getter)
        return BoundMeasure(measure, self.estimator, self.scoring, self.cv)

    def _sizes(self, context: Context, option: str, smallest: Any) -> list[int]:
        require_count(option, smallest)
        n_features, step = len(context.features), self.step
        if smallest > n_features:
            warnings.warn(
                f"Found {option}={smallest} > n_features={n_features}, so all are kept.",
                stacklevel=2,
            )
        smallest = min(max(smallest, len(context.features.fixed)), n_features)
        if isinstance(step, list | tuple | range | np.ndarray):
            require("step", step, all(map(is_integer, step)), "a list of integer sizes")
            between = [int(size) for size in step if smallest < size < n_features]
        else:
            is_valid = is_number(step) and (step >= 1 if is_integer(step) else 0 < step < 1)
            require("step", step, is_valid, "a count, a share below 1.0 or a list of sizes")
            stride = int(step if is_integer(step) else max(step * n_features, 1))
            between = list(range(n_features, smallest, -stride))
        return sorted({n_features, *between, int(smallest)}, reverse=True)

    def _expect(self, context: Context, chain: Elimination, n_folds: int) -> None:
        measure = self._bound_measure().measure
        context.coordinator.expect(n_folds * sum(map(measure.count_fits, chain.sizes[:-1])))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = copy.deepcopy(get_tags(self.estimator))
        tags.estimator_type = inner.estimator_type
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.target_tags.multi_output = inner.target_tags.multi_output
        for kind in filter(None, (tags.classifier_tags, tags.regressor_tags)):
            kind.poor_score = True
        return tags


class RFECV(RFE):
    """Recursive feature elimination, stopping at the size that cross-validates best.

    The elimination runs within each fold's training rows and on all rows, side by side.

    Parameters
    ----------
    min_features_to_select : int, default=1
    n_features_to_select : "best" or "parsimonious"
        The best size, or the smallest within one standard error of it.

    The other parameters and attributes are as for `RFE`.

    Attributes
    ----------
    cv_results_ : dict of ndarray
        By size, smallest first, with scikit-learn's keys.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        step: Any = 1,
        min_features_to_select: int = 1,
        cv: Any = None,
        scoring: Any = None,
        verbose: bool | int | None = None,
        n_jobs: int | None = None,
        importance_getter: Any = "auto",
        n_features_to_select: str = "best",
        feature_groups: Any = None,
        fixed_features: Any = None,
        random_state: Any = None,
        engine: str = "auto",
        checkpoint: Any = None,
        max_rows: int | None = None,
        max_time: float | None = None,
        max_fit_time: float | None = None,
    ) -> None:
        self._store(locals())

    @property
    def cv_results_(self) -> dict[str, Any]:
        result = self.result_
        scores = np.array([by_fold for _, by_fold in result.steps[::-1]])
        found = {"mean_test_score": scores.mean(axis=1), "std_test_score": scores.std(axis=1)}
        n_steps = np.arange(len(scores))[::-1, None]
        for fold, (_, ranks) in enumerate(result.tables["fold_ranking"].items()):
            # Undo the steps that came after each size.
            ranking = np.maximum(result.by_column(ranks) - (len(scores) - 1 - n_steps), 1)
            found[f"split{fold}_test_score"] = scores[:, fold]
            found[f"split{fold}_ranking"], found[f"split{fold}_support"] = ranking, ranking == 1
        return {**found, "n_features": np.array([len(s) for s, _ in result.steps[::-1]])}

    def _select(self, context: Context) -> Plan[SelectionResult]:
        require_choice("n_features_to_select", self.n_features_to_select, "best", "parsimonious")
        bound_measure = self._bound_measure()
        sizes = self._sizes(context, "min_features_to_select", self.min_features_to_select)
        outer = context.evaluator(self.estimator, self.scoring, self.cv, and_all_rows=True)
        chains = [Elimination(sizes, context.features.fixed) for _ in outer.folds]
        readers = [bound_measure.within(context, outer, fold) for fold in outer.folds]
        self._expect(context, chains[0], sum(len(reader.folds) for reader in readers))
        testing = outer.on_folds(outer.folds[:-1])
        baseline, reason = np.nan, "max_time"
        with suppress(OutOfTime):
            baseline = float((yield from testing.score((), [STAY])).by_fold.mean())
            yield from together(
                chain.run(partial(bound_measure.measure.read, reader))
                for chain, reader in zip(chains, readers, strict=True)
            )
            reason = "all sizes tried"
        context.deadline.lift()
        n_sizes = min(len(chain.subsets) for chain in chains)
        is_free = not bound_measure.measure.holds_out
        tests = yield from together(
            _test(outer.on_folds([fold]), chains[fold], step, is_free)
            for step in range(n_sizes)
            for fold in testing.folds
        )
        history = [step_scores for step_scores in tests if step_scores is not None]
        reason = reason if len(history) == len(tests) else "max_time"
        by_test = [
            np.nan if step_scores is None else step_scores.scores.item() for step_scores in tests
        ]
        scores = np.reshape(by_test, (n_sizes, -1))
        path = [Candidate(*pair) for pair in zip(chains[-1].subsets, scores, strict=False)]
        ties = TieRule(baseline)
        chosen = (ties.smallest_best if self.n_features_to_select == "best" else ties.parsimonious)(
            path
        )
        if np.isnan(chosen.score) and len(history) == len(tests):
            cause = next(
                step_scores.cause(0)
                for step_scores in history
                if np.isnan(step_scores.scores).any()
            )
            raise FitError(f"Every size failed. {cause}")
        yield from outer.confirm(chosen.subset)
        by_fold = {f"fold {fold}": chains[fold].ranking(n_sizes - 1) for fold in testing.folds}
        tables = {
            "ranking": by_feature(
                context, rank=chains[-1].ranking(sizes.index(len(chosen.subset)))
            ),
            "fold_ranking": by_feature(context, **by_fold),
        }
        outcome = SearchOutcome(chosen, path, baseline, reason)
        method = f"RFECV by {bound_measure.measure.name}"
        return make_result(
            context, method, outcome, outer, tables=tables, history=[*testing.history, *history]
        )


def _test(
    evaluator: Evaluator, chain: Elimination, step: int, is_free: bool
) -> Plan[CandidateScores | None]:
    """The score of one step's subset on its fold, from the fit that measured it if possible.

    None if that takes a fit, and Ctrl-C or an outer selector's `max_time` allows no more.
    """
    subset = chain.subsets[step]
    if is_free and step < len(chain.scores) and not np.isnan(chain.scores[step]):
        step_scores = CandidateScores(subset, np.array([STAY]), evaluator.folds)
        step_scores.enter_outcome(0, 0, chain.scores[step])
        return step_scores
    with suppress(OutOfTime):
        yield from evaluator.score(subset, [STAY])
        return evaluator.history[0]
    return None
