"""What a selector found."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.core.docstrings import documented
from dfeatsel.core.errors import listed
from dfeatsel.core.files import replacing
from dfeatsel.render.view import SelectionView
from dfeatsel.results.candidate_scores import CandidateScores
from dfeatsel.results.storage import as_json, read_json

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def standard_error(by_fold: Floats) -> float:
    """The sample standard deviation over folds, divided by the root of their number."""
    return float(by_fold.std(ddof=1) / np.sqrt(len(by_fold))) if len(by_fold) > 1 else np.nan


def subsets_frame(subsets: Iterable[tuple[int, tuple[Hashable, ...], Floats]]) -> pd.DataFrame:
    """A row for each subset, given as its size, its columns' names and its scores by fold."""
    rows = [(size, names, scores.mean(), standard_error(scores)) for size, names, scores in subsets]
    return pd.DataFrame(rows, columns=["n_features", "features", "mean_score", "std_error"])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SelectionResult:
    """A selector's `result_`: the outcome and the whole history, as plain values.

    Attributes
    ----------
    selected : list
        The names of the selected columns, in input order.
    score : float
        Their mean CV score. It is optimistic, because the search chose them by that score.
        NaN for methods that score no subsets.
    baseline_score : float
        The mean CV score of predicting the mean or the class shares, with no features.
    method, scoring, folds : str
        What was run, by which metric, on which folds.
    engine, engine_reason : str
        How scores were computed, and why.
    stop_reason : str
        Why the search ended.
    seed : int
        The root seed. Pass it as `random_state` to repeat the run.
    n_computed, n_reused : int
        Evaluations (one candidate on one fold) done in this run, and taken from a checkpoint.
    tables : dict of DataFrame
        What is particular to the method, such as importances or votes.
    seconds : float
        How long the run took.
    columns : list
        The names of all the table's columns.
    feature_columns : list of tuple
        The positions of each feature's columns. A group has several.
    steps, history : list
        The raw scores behind `path` and `evaluations`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from dfeatsel import SequentialFeatureSelector
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = SequentialFeatureSelector(LinearRegression(), n_features_to_select=2)
    >>> result = selector.fit(X, y).result_
    >>> result.selected, round(result.score, 2)
    (['bmi', 's5'], 0.44)
    """

    method: str
    selected: list[Hashable]
    score: float
    baseline_score: float
    scoring: str = ""
    folds: str = "none"
    engine: str = "direct"
    engine_reason: str = ""
    stop_reason: str
    seed: int
    n_computed: int
    n_reused: int = 0
    seconds: float
    columns: list[Hashable]
    feature_columns: list[tuple[int, ...]]
    # The subsets behind `path`, each with its scores by fold.
    steps: list[tuple[Subset, Floats]] = field(default_factory=list)
    history: list[CandidateScores] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def subset(self) -> Subset:
        """The positions of the selected features, a group counting as one."""
        chosen = set(self.selected)
        firsts = (self.columns[columns[0]] for columns in self.feature_columns)
        return tuple(feature for feature, name in enumerate(firsts) if name in chosen)

    def by_column(self, by_feature: Any) -> Any:
        """Spread one value per feature over the columns.

        Parameters
        ----------
        by_feature : array-like of shape (n_features,)
            A value for each lone column and each group.

        Returns
        -------
        ndarray of shape (n_columns,)
            Each column of a group has the group's value.
        """
        owners = np.empty(len(self.columns), np.intp)
        for feature, columns in enumerate(self.feature_columns):
            owners[list(columns)] = feature
        return np.asarray(by_feature)[owners]

    @cached_property
    def path(self) -> pd.DataFrame:
        """The best subset of each size: `n_features`, `features`, `mean_score`, `std_error`."""
        return subsets_frame((len(s), self._names(s), by_fold) for s, by_fold in self.steps)

    @cached_property
    def evaluations(self) -> pd.DataFrame:
        """Every candidate on every fold: `step`, `n_features`, `features`, `fold`, `score`."""
        rows = []
        for step, scores in enumerate(self.history):
            for row, by_fold in enumerate(scores.scores.tolist()):
                subset = scores.subset(row)
                candidate = step, len(subset), self._names(subset)
                rows += [(*candidate, *pair) for pair in zip(scores.folds, by_fold, strict=True)]
        return pd.DataFrame(rows, columns=["step", "n_features", "features", "fold", "score"])

    @cached_property
    def failures(self) -> pd.DataFrame:
        """The candidates that could not be scored: `features`, `fold`, `cause`."""
        rows = [
            (self._names(scores.subset(row)), scores.folds[fold], cause)
            for scores in self.history
            for (row, fold), cause in sorted(scores.causes.items())
        ]
        return pd.DataFrame(rows, columns=["features", "fold", "cause"])

    def save(self, path: str | PathLike[str]) -> None:
        """Write versioned JSON, which `dfeatsel.load_result` reads.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
        with replacing(path) as temporary:
            temporary.write_bytes(as_json(self))

    @documented
    def plot(
        self, kind: str | None = None, *, top: int | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the result.

        Parameters
        ----------
        kind : str, optional
            One of `plot_kinds`. By default the one that suits the method.
        top : int, optional
            How many features are named. By default 25, or 8 on the lasso path.

        Returns
        -------
        Axes
            The plot.
        """
        from dfeatsel.render.plots.kinds import plot_selection

        return plot_selection(SelectionView.of(self), kind, top, ax)

    @property
    def plot_kinds(self) -> list[str]:
        """The plots that this result has, the default first."""
        from dfeatsel.render.plots.kinds import sources

        return [*sources(SelectionView.of(self))]

    def to_html(self, path: str | PathLike[str]) -> None:
        """Write a report as one file, which needs no network and no script.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
        from dfeatsel.render.report import report_page

        with replacing(path) as temporary:
            page = report_page(SelectionView.of(self))
            temporary.write_text(page, encoding="utf-8", errors="replace")

    def summary(self) -> dict[str, str]:
        """The main facts in words.

        Returns
        -------
        dict of str
            The lines that printing the result shows, by label.
        """
        facts = {
            "Selected": f"{len(self.selected)} of {len(self.columns)} columns"
            + (f": {listed(self.selected, 30)}" if self.selected else ""),
            "CV score": f"{self.score:.5g} {self.scoring} (optimistic: the search chose by it)",
            "No features": f"{self.baseline_score:.5g}",
            "Method": f"{self.method} (stopped: {self.stop_reason})",
            "Folds": self.folds,
            "Engine": self.engine + f" ({self.engine_reason})" * bool(self.engine_reason),
            "Work": f"{self.n_computed:,} evaluations in {self.seconds:.3g} s, seed {self.seed}",
        }
        if self.n_reused:
            facts["Work"] += f"; {self.n_reused:,} more came from the checkpoint"
        for label, score in (("CV score", self.score), ("No features", self.baseline_score)):
            if np.isnan(score):
                del facts[label]
        if len(self.failures):
            facts["Failures"] = f"{len(self.failures):,}. First: {self.failures['cause'].iloc[0]}"
        return facts

    def __repr__(self) -> str:
        return "\n".join(f"{label:<12} {text}" for label, text in self.summary().items())

    def _repr_html_(self) -> str:
        from dfeatsel.render.notebook import facts_html

        return facts_html(self.summary())

    def _names(self, subset: Subset) -> tuple[Hashable, ...]:
        positions = sorted(at for feature in subset for at in self.feature_columns[feature])
        return tuple(self.columns[at] for at in positions)


def load_result(path: str | PathLike[str]) -> SelectionResult:
    """Read a result that `SelectionResult.save` wrote. Reading runs no code from the file.

    Parameters
    ----------
    path : path or fsspec URL
        The file, or an output folder. Given a checkpoint's folder, it reads the best result so
        far, even while the run goes on.

    Returns
    -------
    SelectionResult
        The result as it was saved.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from dfeatsel import SequentialFeatureSelector
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> selector = SequentialFeatureSelector(LinearRegression(), n_features_to_select=2)
    >>> result = selector.fit(X, y).result_
    >>> with TemporaryDirectory() as folder:
    ...     result.save(f"{folder}/result.json")
    ...     load_result(folder).selected
    ['bmi', 's5']
    """
    return read_json(path, SelectionResult)
