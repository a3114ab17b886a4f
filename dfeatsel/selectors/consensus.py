"""Selection by the votes of several selectors."""

from typing import Any

import numpy as np
import pandas as pd

from dfeatsel.core.options import is_integer, require
from dfeatsel.core.plans import Plan, together
from dfeatsel.evaluation.context import Context
from dfeatsel.results.selection import SelectionResult
from dfeatsel.search.sequential import SearchOutcome
from dfeatsel.selectors.base import Selector
from dfeatsel.selectors.nesting import require_selector, support_of
from dfeatsel.selectors.reporting import by_feature, make_result


class ConsensusSelector(Selector):
    """Run several selectors side by side, and keep the columns with enough votes.

    Selectors that ask for the same evaluation share it.

    Parameters
    ----------
    selectors : list of (name, selector)
        dfeatsel's or scikit-learn's. Their parameters can be set as `name__parameter`.
    min_votes : int, optional
        By default more than half.

    The other parameters are as for `SequentialFeatureSelector`.

    Attributes
    ----------
    result_ : SelectionResult
    votes_ : DataFrame
        By column: each selector's vote, and their sum under "votes".
    always_, sometimes_, never_ : list
        The columns that all, some and none of the selectors chose.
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
        params = super().get_params(deep=False)
        for name, selector in self.selectors if deep and self._are_named() else ():
            params[name] = selector
            params |= {f"{name}__{key}": value for key, value in selector.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Any:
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

    def _select(self, context: Context) -> Plan[SelectionResult]:
        require("selectors", self.selectors, self._are_named(), "a list of (name, selector)")
        names = [name for name, _ in self.selectors]
        is_valid = len({*names, "votes"}) == len(names) + 1
        require("The selectors' names", names, is_valid, "distinct, and other than 'votes'")
        for name, selector in self.selectors:
            require_selector(name, selector)
        least = len(names) // 2 + 1 if self.min_votes is None else self.min_votes
        require(
            "min_votes",
            least,
            is_integer(least) and 1 <= least <= len(names),
            f"from 1 to {len(names)}",
        )
        answers = yield from together(
            support_of(s, context, context.seed) for _, s in self.selectors
        )
        votes = by_feature(context, **{name: a[0] for name, a in zip(names, answers, strict=True)})
        votes["votes"] = votes.sum(axis=1)
        reason = "all voted" if all(done for _, done in answers) else "max_time"
        outcome = SearchOutcome.unscored(
            tuple(np.flatnonzero(votes["votes"] >= least).tolist()), reason
        )
        method = f"at least {least} of {len(names)} votes"
        return make_result(
            context, method, outcome, tables={"votes": votes}, engine="the selectors'"
        )
