"""Forward and backward selection by cross-validated score."""

from contextlib import suppress
from typing import Any

from dfeatsel.core.errors import OutOfTime
from dfeatsel.core.options import is_number, require, require_choice, require_count
from dfeatsel.core.plans import Plan
from dfeatsel.data.features import Features
from dfeatsel.evaluation.context import Context
from dfeatsel.results.selection import SelectionResult
from dfeatsel.search.racing import Race
from dfeatsel.search.sequential import SequentialSearch
from dfeatsel.selectors.base import Selector
from dfeatsel.selectors.reporting import make_result, publisher
from dfeatsel.selectors.sizes import size_range


class SequentialFeatureSelector(Selector):
    """Add or drop one feature at a time, whichever gives the best cross-validated score.

    Parameters
    ----------
    estimator : estimator or pipeline
        It is cloned, never changed.
    n_features_to_select : int, float, (min, max), "auto", "best" or "parsimonious"
        A count, a share, or the best size in a range. "best" tries every size, and
        "parsimonious" takes the smallest within one standard error of the best. "auto" is half
        the features or, with `tol` or `patience`, as far as the score improves. A group counts
        as one feature, and fixed features count.
    tol : float, optional
        The gain that counts as an improvement. It may be negative going backward, to accept a
        loss for a smaller subset. It has no effect on a fixed size.
    direction : "forward" or "backward"
    scoring : str or callable, optional
        By default the estimator's own score.
    cv : int, splitter or iterable of (train, test), default=5
    n_jobs : int, optional
        Local cores to use when there is no Dask client. By default all.
    floating : bool, default=False
        After each step, undo earlier ones for as long as that gives a better subset.
    patience : int, optional
        Stop after this many steps in a row without improvement. By default 1 if `tol` is set.
    race : bool, default=False
        Screen each step's candidates with fewer trees or rows, and score only the best few in
        full. It is several times faster for costly models, and may miss the best candidate.
    feature_groups : dict of {name: [columns]}, optional
        Columns that move as one feature.
    fixed_features : list, optional
        Columns or groups that are always kept.
    random_state : int or generator, optional
        Seeds whatever in the estimator and the splitter has no seed of its own.
    engine : "auto" or "refit"
        "auto" takes a faster route to the same scores where there is one.
    checkpoint : path or fsspec URL, optional
        A folder that records each score. Running again continues from it.
    max_rows : int, optional
        Work on a seeded sample of so many rows, which keeps the class shares and whole groups.
    max_time : float, optional
        Seconds after which the best subset of the completed steps is returned.
    max_fit_time : float, optional
        Seconds after which one fit is killed and counts as an error. Each fit then runs in a
        child process, where a crash harms nothing else.
    on_error : "raise" or "skip"
        Whether an error or crash in the estimator's `fit` stops the search or fails one candidate.
    verbose : bool, optional
        Show progress. By default only on a terminal or in a notebook, and for slow work.

    Attributes
    ----------
    result_ : SelectionResult
    support_ : ndarray of bool
    n_features_to_select_ : int
        The number of selected columns.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = SequentialFeatureSelector(LinearRegression(), n_features_to_select=3)
    >>> selector.fit(X, y).result_.selected
    ['bmi', 'bp', 's5']
    """

    def __init__(
        self,
        estimator: Any,
        *,
        n_features_to_select: int | float | str | tuple[int, int] = "auto",
        tol: float | None = None,
        direction: str = "forward",
        scoring: Any = None,
        cv: Any = 5,
        n_jobs: int | None = None,
        floating: bool = False,
        patience: int | None = None,
        race: bool = False,
        feature_groups: Any = None,
        fixed_features: Any = None,
        random_state: Any = None,
        engine: str = "auto",
        checkpoint: Any = None,
        max_rows: int | None = None,
        max_time: float | None = None,
        max_fit_time: float | None = None,
        on_error: str = "raise",
        verbose: bool | int | None = None,
    ) -> None:
        self._store(locals())

    @property
    def n_features_to_select_(self) -> int:
        return int(self.support_.sum())

    def _select(self, context: Context) -> Plan[SelectionResult]:
        search = self._make_search(context.features)
        evaluator = context.evaluator(self.estimator, self.scoring, self.cv)
        context.coordinator.expect(search.count_candidates() * len(evaluator.folds))
        # Out of time, the search itself returns what there is to return.
        with suppress(OutOfTime):
            yield from evaluator.check_memory(
                search.max_size if search.forward else search.n_features
            )
        method = "floating " * self.floating + self.direction
        race = Race(context, evaluator, self.estimator, self.scoring) if self.race else None
        outcome = yield from search.run(
            (race or evaluator).score, publisher(context, method, evaluator)
        )
        if race and race.is_on:
            method += ", raced (approximate)"
        yield from evaluator.confirm(outcome.chosen.subset, *(c.subset for c in outcome.path[-1:]))
        return make_result(context, method, outcome, evaluator)

    def _make_search(self, features: Features) -> SequentialSearch:
        require_choice("direction", self.direction, "forward", "backward")
        require("floating", self.floating, self.floating in (True, False), "True or False")
        require_count("patience", self.patience, optional=True)
        tol, forward = self.tol, self.direction == "forward"
        require("tol", tol, tol is None or is_number(tol), "None or a number")
        if forward and tol is not None and tol < 0:
            raise ValueError(f"tol must be strictly positive or 0 when going forward, got {tol}.")
        patience = self.patience or (None if tol is None else 1)

        wanted: Any = self.n_features_to_select
        word = wanted if isinstance(wanted, str) else None
        choice: Any = "parsimonious" if word == "parsimonious" else "best"
        if word == "auto" and patience:
            choice = "last"
        elif word == "auto":
            wanted = max(len(features) // 2, len(features.fixed), 1)
        min_size, max_size = size_range(wanted, features)
        return SequentialSearch(
            len(features),
            forward,
            min_size,
            max_size,
            choice,
            features.fixed,
            bool(self.floating),
            tol,
            patience,
        )


# Until selectors/auto.py imports it from selectors/sizes.py.
_size_range = size_range
