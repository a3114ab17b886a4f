"""The functions that measure importance."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from dfeatsel.analysis.running import run_with
from dfeatsel.core.docstrings import documented
from dfeatsel.core.options import is_integer, is_number, require
from dfeatsel.core.plans import Plan
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.folds import Fold, Folds
from dfeatsel.data.seeds import Purpose, generator
from dfeatsel.evaluation.context import Context, run_algorithm
from dfeatsel.evaluation.coordinator import RunOptions
from dfeatsel.importance import Permutation
from dfeatsel.importance.bound import BoundMeasure, as_importances
from dfeatsel.importance.names import as_measure
from dfeatsel.problem.model import AlreadyFitted
from dfeatsel.results.importances import Importances
from dfeatsel.scoring.scorer import is_dask_ml_wrapper


@documented
def feature_importance(
    X: Any,
    y: Any,
    method: Any,
    *,
    estimator: Any = None,
    cv: Any = 5,
    scoring: Any = None,
    n_bootstrap: int = 0,
    groups: Any = None,
    sample_weight: Any = None,
    times: Any = None,
    fit_params: dict[str, Any] | None = None,
    feature_groups: Any = None,
    random_state: Any = None,
    engine: str = "auto",
    n_jobs: int | None = None,
    checkpoint: Any = None,
    max_rows: int | None = None,
    max_fit_time: float | None = None,
    verbose: bool | int | None = None,
) -> Importances:
    """Measure how much each feature matters.

    Parameters
    ----------
    y : array-like of shape (n_rows,) or None
        The target. It pairs with the rows of X by position. "pca" needs none.
    method : str or object from `dfeatsel.importance`
        "permutation", "conditional_permutation", "drop_column", "model" or "shap", which need
        an `estimator`; or "pearson", "spearman", "f_test", "chi2", "mutual_info", "mrmr",
        "lasso" or "pca".
    estimator : estimator or pipeline, optional
        It is cloned. Measures that fit no model take from it only whether y holds classes.
    cv : int, splitter or iterable of (train, test), default=5
        The folds of the measures that score on held-out rows: both permutations and drop-column.
    n_bootstrap : int, default=0
        Measure on so many resamples, for intervals. Scores are then taken on the rows that a
        resample left out, and `groups` are resampled whole.

    Returns
    -------
    Importances
        A value for each feature and each fold, repeat or resample.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> feature_importance(X, y, "spearman").to_frame().index[:2].tolist()
    ['s5', 'bmi']
    """
    bound = BoundMeasure(as_measure(method), estimator, scoring, cv)
    return run_with(locals(), partial(bound.importances, n_bootstrap=n_bootstrap))


@documented
def permutation_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    scoring: Any = None,
    n_repeats: int = 5,
    n_jobs: int | None = None,
    random_state: Any = None,
    sample_weight: Any = None,
    max_samples: float = 1.0,
    feature_groups: Any = None,
    engine: str = "auto",
    checkpoint: Any = None,
    verbose: bool | int | None = None,
) -> Any:
    """The score that a fitted estimator loses on X and y when each feature is shuffled.

    It takes the parameters of scikit-learn's function of this name.

    Parameters
    ----------
    estimator : fitted estimator or pipeline
        It is neither changed nor fitted again.
    scoring : str, callable, list or dict, optional
        One scikit-learn metric or scorer, or several. By default the estimator's own score.
    n_repeats : int, default=5
        How many times each feature is shuffled.
    sample_weight : array-like of shape (n_rows,), optional
        How much each row counts in the score.
    max_samples : int or float, default=1.0
        The number or share of rows that each repeat draws, for the unshuffled score too.
    feature_groups : dict of {name: [columns]}, optional
        Columns that are shuffled together.

    Returns
    -------
    Importances or dict of Importances
        A dict by metric if `scoring` is a list or a dict.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = LinearRegression().fit(X[:300], y[:300])
    >>> permutation_importance(model, X[300:], y[300:], random_state=0).importances.shape
    (10, 5)
    """
    # With dask-ml's wrappers, only the model inside shows whether it has been fitted.
    held = estimator
    if is_dask_ml_wrapper(estimator):
        held = getattr(estimator, "estimator_", estimator.estimator)
    if hasattr(held, "__sklearn_tags__"):
        try:
            check_is_fitted(held)
        except NotFittedError as error:
            hint = "Fit it first, or use feature_importance, which fits it on each fold."
            raise NotFittedError(f"{type(estimator).__name__} is not fitted. {hint}") from error
    data, measure = Dataset(X, y, sample_weight=sample_weight), Permutation(n_repeats)
    n_rows = data.table.n_rows
    is_count = is_integer(max_samples)
    is_valid = is_number(max_samples) and 0 < max_samples <= (n_rows if is_count else 1)
    require("max_samples", max_samples, is_valid, f"a share up to 1.0, or <= n_samples ({n_rows})")
    n_drawn = int(max_samples) if is_count else max(int(max_samples * n_rows), 1)
    is_many = isinstance(scoring, list | tuple | set | dict)
    scorers = scoring if is_many else {0: scoring}
    if not isinstance(scorers, dict):
        scorers = {name: name for name in scoring}

    def measure_all(context: Context) -> Plan[dict[Any, Importances]]:
        draws = [np.arange(n_rows)]
        if n_drawn < n_rows:
            rngs = (generator(context.seed, Purpose.RESAMPLE, at) for at in range(n_repeats))
            draws = [np.sort(rng.choice(n_rows, n_drawn, replace=False)) for rng in rngs]
        folds = Folds([Fold([], rows, n_rows) for rows in draws], "the given rows", len(draws) > 1)
        each = Permutation(n_repeats // len(draws))
        found = {}
        for name, scorer in scorers.items():
            evaluator = context.evaluator(AlreadyFitted(estimator), scorer, folds)
            context.coordinator.expect(len(draws) * each.count_fits(len(context.features)))
            everything = tuple(range(len(context.features)))
            drops = yield from each.read(evaluator, everything)
            found[name] = as_importances(measure, context, evaluator, drops, drops)
        return found

    options = RunOptions(random_state, n_jobs, verbose, checkpoint=checkpoint)
    found = run_algorithm(measure_all, data, options, feature_groups=feature_groups, engine=engine)
    return found if is_many else found[0]
