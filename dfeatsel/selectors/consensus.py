"""Selection by the votes of several selectors."""

from typing import Any

import numpy as np
import pandas as pd

from dfeatsel.core.docstrings import documented
from dfeatsel.core.options import is_integer, require
from dfeatsel.core.plans import Plan, together
from dfeatsel.evaluation.context import Context
from dfeatsel.search.base import SearchOutcome
from dfeatsel.selectors.base import Selector
from dfeatsel.selectors.nesting import require_selector, support_of
from dfeatsel.selectors.reporting import Selection, by_feature


@documented
class ConsensusSelector(Selector):
    """Run several selectors side by side, and keep the columns with enough votes.

    Selectors that ask for the same evaluation share it.

    Parameters
    ----------
    selectors : list of (name, selector)
        dfeatsel's or scikit-learn's. Their parameters can be set as `name__parameter`.
    min_votes : int, optional
        The votes that a column needs. By default more than half.

    Attributes
    ----------
    votes_ : DataFrame
        By column: each selector's vote, and their sum under "votes".
    always_, sometimes_, never_ : list
        The columns that all, some and none of the selectors chose.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from dfeatsel import ImportanceSelector, StepwiseSelector
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> top = ImportanceSelector("pearson", n_features_to_select=2)
    >>> ConsensusSelector([("top", top), ("stepwise", StepwiseSelector())]).fit(X, y).always_
    ['bmi', 's5']
    """

    selectors: list[tuple[str, Any]]

    def __init__(
        self,
        selectors: list[tuple[str, Any]],
        *,
        min_votes: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        checkpoint: Any = None,
        max_rows: int | None = None,
        max_time: float | None = None,
        max_fit_time: float | None = None,
        verbose: bool | int | None = None,
    ) -> None:
        self._store(locals())

    @property
    def votes_(self) -> pd.DataFrame:
        return self.result_.tables["votes"]

    always_ = property(lambda self: self._with_votes(len(self.selectors), len(self.selectors)))
    sometimes_ = property(lambda self: self._with_votes(1, len(self.selectors) - 1))
    never_ = property(lambda self: self._with_votes(0, 0))

    def _with_votes(self, least: int, most: int) -> list[Any]:
        return self.votes_.index[self.votes_["votes"].between(least, most)].tolist()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters.

        Parameters
        ----------
        deep : bool, default=True
            Include each selector under its name, and its parameters as `name__parameter`.

        Returns
        -------
        dict
            The values by name.
        """
        params = super().get_params(deep=False)
        for name, selector in self.selectors if deep and self._are_named() else ():
            params[name] = selector
            params |= {f"{name}__{key}": value for key, value in selector.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Any:
        """Set parameters.

        Parameters
        ----------
        **params : dict
            By the names that `get_params` gives.

        Returns
        -------
        self
            The same selector.
        """
        self.selectors = params.pop("selectors", self.selectors)
        if self._are_named() and params.keys() & dict(self.selectors):
            self.selectors = [(name, params.pop(name, old)) for name, old in self.selectors]
        return super().set_params(**params)

    def _are_named(self) -> bool:
        pairs = self.selectors if isinstance(self.selectors, list | tuple) else ()
        return bool(pairs) and all(
            isinstance(pair, tuple) and len(pair) == 2 and isinstance(pair[0], str)
            for pair in pairs
        )

    def _select(self, context: Context) -> Plan[Selection]:
        require("selectors", self.selectors, self._are_named(), "a list of (name, selector)")
        names = [name for name, _ in self.selectors]
        is_valid = len({*names, "votes"}) == len(names) + 1
        require("The selectors' names", names, is_valid, "distinct, and other than 'votes'")
        for name, selector in self.selectors:
            require_selector(name, selector)
        least = len(names) // 2 + 1 if self.min_votes is None else self.min_votes
        is_valid = is_integer(least) and 1 <= least <= len(names)
        require("min_votes", least, is_valid, f"from 1 to {len(names)}")
        plans = (support_of(selector, context, context.seed) for _, selector in self.selectors)
        answers = yield from together(plans)
        votes = by_feature(context, **{name: a[0] for name, a in zip(names, answers, strict=True)})
        votes["votes"] = votes.sum(axis=1)
        reason = "all voted" if all(done for _, done in answers) else "max_time"
        chosen = tuple(np.flatnonzero(votes["votes"] >= least).tolist())
        outcome = SearchOutcome.unscored(chosen, reason)
        method = f"at least {least} of {len(names)} votes"
        return Selection(method, outcome, tables={"votes": votes}, engine="the selectors'")
