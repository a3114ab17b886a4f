"""Recursive feature elimination, with or without cross-validation of the size."""

import copy
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from dfeatsel.core.docstrings import documented
from dfeatsel.core.errors import FitError, OutOfTime
from dfeatsel.core.options import is_integer, is_number, require, require_choice, require_count
from dfeatsel.core.plans import Plan, together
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
from dfeatsel.search.base import SearchOutcome
from dfeatsel.search.choice import Candidate, TieRule
from dfeatsel.search.elimination import Elimination
from dfeatsel.selectors.base import Selector
from dfeatsel.selectors.reporting import Selection, by_feature
from dfeatsel.selectors.sizes import share_as_count


def _delegated(name: str) -> Any:
    def method(self: "RFE", X: Any, **params: Any) -> Any:
        selected = self._keep_selected(X, as_pandas=True)
        return getattr(self.estimator_, name)(selected, **params)

    method.__name__ = name
    method.__doc__ = f"""Call the fitted estimator's `{name}` on the selected columns.

    Parameters
    ----------
    **params : dict
        Passed on to it.

    Returns
    -------
    ndarray
        What it returns.
    """
    is_there = available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), name))
    return is_there(documented(method))


@documented
class RFE(Selector):
    """Fit, drop the least important features, and repeat until a given number remain.

    Parameters
    ----------
    n_features_to_select : int or float, optional
        A count or a share. By default half.
    step : int, float or list of int, default=1
        How many features to drop at a time, as a count or as a share of all. A list gives the
        sizes to pass through.
    importance_getter : str, callable or measure, default="auto"
        "auto" takes the model's own importances, with coefficients scaled by their columns'
        spread. Any measure's name or object works too. Another string names an attribute, such
        as "coef_", and a callable is given the fitted estimator: both are used unscaled.
    scoring : str or callable, optional
        The metric of `score`, and of measures that score on held-out rows.
    cv : int, splitter or iterable of (train, test)
        The folds of measures that score on held-out rows.

    Attributes
    ----------
    estimator_ : estimator
        Fitted on the selected columns of all rows. `predict` and `score` use it. It is not
        set if no worker can hold those columns.
    ranking_ : ndarray of int
        1 for a selected column, 2 for those dropped last, and so on.
    n_features_ : int
        The number of selected columns.
    classes_ : ndarray
        The class labels, for a classifier.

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

    @documented
    def score(self, X: Any, y: Any, **params: Any) -> float:
        """The estimator's score on the selected columns, by `scoring` if that is set.

        Parameters
        ----------
        **params : dict
            Passed to the scorer, such as `sample_weight`.

        Returns
        -------
        float
            Higher is better.
        """
        selected = self._keep_selected(X, as_pandas=True)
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

    def _select(self, context: Context) -> Plan[Selection]:
        wanted = 0.5 if self.n_features_to_select is None else self.n_features_to_select
        wanted = share_as_count(wanted, len(context.features))
        allowed = "a count, a share up to 1.0 or None (RFECV finds the best size)"
        require("n_features_to_select", wanted, is_integer(wanted), allowed)
        bound = self._bound_measure()
        sizes = self._sizes(context, "n_features_to_select", wanted)
        chain, evaluator = Elimination(sizes, context.features.fixed), bound.on_all_rows(context)
        bound.expect(context, [evaluator], sizes[:-1])
        reason = "max_time"
        with suppress(OutOfTime):
            yield from chain.run(partial(bound.measure.read, evaluator))
            reason = "size reached"
        ranks = by_feature(context, rank=chain.ranking(len(chain.subsets) - 1))
        outcome = SearchOutcome.unscored(chain.subsets[-1], reason, chain.subsets)
        # The answer rests on the last subset that was measured, not on the one that is kept.
        outcome = replace(outcome, to_confirm=chain.subsets[-2:-1])
        method = f"RFE by {bound.measure.name}"
        return Selection(method, outcome, evaluator, tables={"ranking": ranks})

    def _finish(self, context: Context, result: SelectionResult) -> Plan[None]:
        columns = context.features.columns(result.subset).tolist()
        if learns_from_dask(self.estimator) or not context.data.table.has_room(columns):
            self.__dict__.pop("estimator_", None)
            return
        context.deadline.lift()
        evaluator = context.evaluator(self.estimator, self.scoring, context.all_rows)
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
            message = f"Found {option}={smallest} > n_features={n_features}, so all are kept."
            warnings.warn(message, stacklevel=2)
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = copy.deepcopy(get_tags(self.estimator))
        tags.estimator_type = inner.estimator_type
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.target_tags.multi_output = inner.target_tags.multi_output
        for kind in filter(None, (tags.classifier_tags, tags.regressor_tags)):
            kind.poor_score = True
        return tags


@documented
class RFECV(RFE):
    """Recursive feature elimination, stopping at the size that cross-validates best.

    The elimination runs within each fold's training rows and on all rows, side by side.

    Parameters
    ----------
    min_features_to_select : int, default=1
        The smallest size to try.
    n_features_to_select : "best" or "parsimonious"
        The best size, or the smallest within one standard error of it.
    cv : int, splitter or iterable of (train, test), optional
        The folds that score each size. By default five.
    scoring : str or callable, optional
        The metric that scores each size. By default the estimator's own score.

    Attributes
    ----------
    cv_results_ : dict of ndarray
        By size, smallest first, with scikit-learn's keys.
    estimator_, ranking_, n_features_, classes_ : object
        As for `RFE`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> RFECV(LinearRegression(), n_features_to_select="parsimonious").fit(X, y).result_.selected
    ['bmi', 'bp', 's1', 's2', 's5']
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

    def _select(self, context: Context) -> Plan[Selection]:
        require_choice("n_features_to_select", self.n_features_to_select, "best", "parsimonious")
        bound = self._bound_measure()
        sizes = self._sizes(context, "min_features_to_select", self.min_features_to_select)
        # One elimination for each fold, and a last one on all rows, which gives the answer.
        outer = context.evaluator(self.estimator, self.scoring, self.cv, and_all_rows=True)
        chains = [Elimination(sizes, context.features.fixed) for _ in outer.folds]
        measuring = [bound.within(context, outer, fold) for fold in outer.folds]
        bound.expect(context, measuring, sizes[:-1])
        testing = outer.on_folds(outer.folds[:-1])
        baseline, reason = np.nan, "max_time"
        with suppress(OutOfTime):
            baseline = float((yield from testing.score((), [STAY])).by_fold.mean())
            yield from together(
                chain.run(partial(bound.measure.read, evaluator))
                for chain, evaluator in zip(chains, measuring, strict=True)
            )
            reason = "all sizes tried"
        context.deadline.lift()
        n_sizes = min(len(chain.subsets) for chain in chains)
        tests = yield from together(
            _test_score(outer.on_folds([fold]), chains[fold], step, not bound.measure.holds_out)
            for step in range(n_sizes)
            for fold in testing.folds
        )
        finished = [test for test in tests if test is not None]
        scores = np.array([t.scores.item() if t else np.nan for t in tests]).reshape(n_sizes, -1)
        path = [Candidate(*pair) for pair in zip(chains[-1].subsets, scores, strict=False)]
        ties, wants_best = TieRule(baseline), self.n_features_to_select == "best"
        chosen = ties.smallest_best(path) if wants_best else ties.parsimonious(path)
        if len(finished) < len(tests):
            reason = "max_time"
        elif np.isnan(chosen.score):
            cause = next(test.cause(0) for test in finished if np.isnan(test.scores).any())
            raise FitError(f"Every size failed. {cause}")
        ranks = chains[-1].ranking(sizes.index(len(chosen.subset)))
        by_fold = {f"fold {fold}": chains[fold].ranking(n_sizes - 1) for fold in testing.folds}
        tables = {
            "ranking": by_feature(context, rank=ranks),
            "fold_ranking": by_feature(context, **by_fold),
        }
        outcome = SearchOutcome(chosen, path, baseline, reason)
        method, history = f"RFECV by {bound.measure.name}", [*testing.history, *finished]
        return Selection(method, outcome, outer, tables=tables, history=history)


def _test_score(
    evaluator: Evaluator, chain: Elimination, step: int, reuses_fit: bool
) -> Plan[CandidateScores | None]:
    """The score of one step's subset on its fold, from the fit that measured it if possible.

    None if that takes a fit, and Ctrl-C or an outer selector's `max_time` allows no more.
    """
    subset = chain.subsets[step]
    if reuses_fit and step < len(chain.scores) and not np.isnan(chain.scores[step]):
        test = CandidateScores(subset, np.array([STAY]), evaluator.folds)
        test.enter_outcome(0, 0, chain.scores[step])
        return test
    with suppress(OutOfTime):
        yield from evaluator.score(subset, [STAY])
        return evaluator.history[0]
    return None
