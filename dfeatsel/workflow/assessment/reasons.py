"""Why each column is in or out, and which kept column covers a dropped one."""

import numpy as np
import pandas as pd
from scipy import sparse

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.data.numeric import standardised
from dfeatsel.results.selection import SelectionResult
from dfeatsel.workflow.preparation.columns import of_kinds
from dfeatsel.workflow.preparation.prepare import Prepared

# A stand-in explains this share of a column's variation, as a rank correlation of 0.84 does.
_CLOSELY = 0.7
_ROWS, _BINS = 1500, 20
# Fewer rows than this, apart from a column's usual value, may match another's by chance.
_FEWEST_ROWS = 5


def explain(
    result: SelectionResult, table: Prepared, sample: Prepared | None, keep: list[str], usual: str
) -> pd.DataFrame:
    """`usual` is the reason for a dropped candidate of which the method says no more."""
    names = pd.Index([*table.inputs], name="feature")
    is_selected = names.isin(result.selected)
    reason = pd.Series(np.where(is_selected, "needed", usual), names, dtype=object)
    stand_in = pd.Series([None] * len(names), names, dtype=object)
    if "decisions" in result.tables:
        decisions = result.tables["decisions"]["decision"]
        reason[names.isin(decisions.index[decisions == "tentative"])] = "unclear"
    if "reasons" in result.tables:
        own = result.tables["reasons"]
        reason.update(own["reason"])
        stand_in.update(own["stand_in"])
    reason[names.isin(keep) & is_selected] = "always kept"
    reason.update(pd.Series(table.inputs, dtype=object))
    if sample is not None and result.selected:
        X = sample.features.X.iloc[:_ROWS]
        open_names = names[~is_selected & stand_in.isna() & names.isin(table.names)]
        dropped, kept = (X.loc[:, X.columns.isin(each)] for each in (open_names, result.selected))
        found = find_stand_ins(dropped, kept)
        reason[found.index], stand_in[found.index] = "replaced", found
    return pd.DataFrame({"selected": is_selected, "reason": reason, "stand_in": stand_in})


def find_stand_ins(dropped: pd.DataFrame, kept: pd.DataFrame) -> pd.Series:
    """By dropped column that a kept one closely covers, the kept one that covers it best."""
    if dropped.empty or kept.empty:
        return pd.Series([], dtype=object)
    numbers, texts, kept_numbers = (
        of_kinds(dropped, "f"),
        of_kinds(dropped, "O"),
        of_kinds(kept, "f"),
    )
    ranks = _ranks(numbers)
    shares = pd.DataFrame(0.0, dropped.columns, kept.columns)
    shares.loc[numbers.columns, kept_numbers.columns] = (ranks.T @ _ranks(kept_numbers)) ** 2
    indicators = {name: _indicators(_levels(texts[name])) for name in texts.columns}
    for name in kept.columns if indicators else of_kinds(kept, "O").columns:
        levels = _indicators(_levels(kept[name]))
        if name not in kept_numbers:
            shares.loc[numbers.columns, name] = _explained(levels, ranks, pooled=False)
        shares.loc[texts.columns, name] = [
            _explained(levels, each, pooled=True).item() for each in indicators.values()
        ]
    return shares.idxmax(axis=1)[shares.max(axis=1) >= _CLOSELY]


def _ranks(numbers: pd.DataFrame) -> Floats:
    """Centred, and of length 1. Missing values get the mean rank."""
    if numbers.empty:
        return np.empty((len(numbers), 0))
    ranks = standardised(numbers.rank().to_numpy(), None)
    is_unusual = ~np.isclose(ranks, np.median(ranks, axis=0))
    return ranks * (is_unusual.sum(axis=0) >= _FEWEST_ROWS)


def _levels(column: pd.Series) -> Indices:
    if column.dtype.kind == "f" and column.nunique() > 5 * _BINS:
        column = np.ceil(column.rank(pct=True) * _BINS)
    return pd.factorize(column, use_na_sentinel=False)[0]


def _indicators(levels: Indices) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(levels)), (np.arange(len(levels)), levels)))


def _explained(levels: sparse.csr_array, values: Floats | sparse.csr_array, pooled: bool) -> Floats:
    """The adjusted R2 of each column of `values`, or of all together, on a category's levels."""
    n_rows, n_levels = levels.shape
    squares = (values * values).sum(axis=0)
    total = squares - values.sum(axis=0) ** 2 / n_rows
    within = squares - (1 / levels.sum(axis=0)) @ (levels.T @ values) ** 2
    if pooled:
        total, within = total.sum(keepdims=True), within.sum(keepdims=True)
    # A column that hardly varies, or a category with hardly a repeat, proves nothing.
    is_telling = (total > (_FEWEST_ROWS if pooled else 0.5)) & (n_rows - n_levels >= _BINS)
    with np.errstate(all="ignore"):
        return np.where(is_telling, 1 - within / total * (n_rows - 1) / (n_rows - n_levels), 0.0)
