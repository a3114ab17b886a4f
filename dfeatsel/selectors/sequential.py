"""Forward and backward selection by cross-validated score."""

from typing import Any

from dfeatsel.core.docstrings import documented
from dfeatsel.core.options import is_number, require, require_choice, require_count
from dfeatsel.evaluation.context import Context
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.search.racing import Race
from dfeatsel.search.sequential import SequentialSearch
from dfeatsel.selectors.base import SearchSelector
from dfeatsel.selectors.sizes import size_range


@documented
class SequentialFeatureSelector(SearchSelector):
    """Add or drop one feature at a time, whichever gives the best cross-validated score.

    Parameters
    ----------
    n_features_to_select : int, float, (min, max), "auto", "best" or "parsimonious"
        A count, a share, or the best size in a range. "best" tries every size, and
        "parsimonious" takes the smallest within one standard error of the best. "auto" is half
        the features or, with `tol` or `patience`, as far as the score improves. A group counts
        as one feature, and fixed features count.
    tol : float, optional
        The gain that counts as an improvement. It may be negative going backward, to accept a
        loss for a smaller subset. It has no effect on a fixed size.
    direction : "forward" or "backward"
        Start with no features and add, or start with all and drop.
    floating : bool, default=False
        After each step, undo earlier ones for as long as that gives a better subset.
    patience : int, optional
        Stop after this many steps in a row without improvement. By default 1 if `tol` is set.
    race : bool, default=False
        Screen each step's candidates with fewer trees or rows, and score only the best few in
        full. It is several times faster for costly models, and may miss the best candidate.

    Attributes
    ----------
    n_features_to_select_ : int
        The number of selected columns.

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

    def _make_search(self, context: Context, evaluator: Evaluator) -> SequentialSearch:
        features = context.features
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
        return SequentialSearch(
            features,
            forward,
            *size_range(wanted, features),
            choice=choice,
            floating=bool(self.floating),
            tol=tol,
            patience=patience,
            race=Race(context, evaluator, self.estimator, self.scoring) if self.race else None,
        )
