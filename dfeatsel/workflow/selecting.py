"""`dfeatsel.select`: what the command does, from Python."""

import os
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dfeatsel.core.docstrings import documented
from dfeatsel.data.seeds import root_seed
from dfeatsel.workflow.preparation.loading import column_names, with_text_names
from dfeatsel.workflow.run import run_study
from dfeatsel.workflow.settings import KEYS, from_options
from dfeatsel.workflow.spelling import respelling_errors
from dfeatsel.workflow.study import Study
from dfeatsel.workflow.wording import suggestion

_ROLES = "target", "group_column", "time_column", "weight_column"
_OTHER_OPTIONS = [key for key in KEYS if key not in ("path", "name", "seed")]
# What scikit-learn and the selectors call these options.
_OTHER_NAMES = {
    "seed": "random_state",
    "groups": "group_column",
    "sample_weight": "weight_column",
    "times": "time_column",
    "estimator": "model",
    "n_features_to_select": "n_features",
    "fixed_features": "keep",
}


@documented
def select(
    data: Any,
    target: Hashable,
    *,
    model: Any = None,
    method: Any = None,
    max_loss: float | None = None,
    n_features: Any = None,
    scoring: Any = None,
    cv: Any = None,
    holdout: float = 0.2,
    task: str | None = None,
    keep: Any = (),
    drop: Any = (),
    group_column: Hashable = None,
    time_column: Hashable = None,
    weight_column: Hashable = None,
    gap: Any = 0,
    max_rows: int | None = None,
    max_time: float | None = None,
    checkpoint: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    **options: Any,
) -> Study:
    """Find the fewest columns that keep the score, and prove it on rows that were held out.

    It takes a table as it is, with text, dates, missing values and identifiers, and runs on the
    current Dask client or else on the local cores.

    Parameters
    ----------
    data : pandas, polars, Arrow or Dask table, or path
        The table, or a file, folder, glob or URL that holds it.
    target : column name
        The column to predict.
    model : str or estimator, optional
        A name such as "xgboost", "forest", "ridge" or "logistic", or any estimator. A bare
        estimator gets the preparation that it needs, and a pipeline gets the columns as they are.
        By default the method "auto" uses its own boosted trees, and other methods "xgboost".
    method : str or selector, optional
        A name such as "boruta" or "forward", or one of dfeatsel's selectors. By default "auto".
    max_loss : float, optional
        The largest drop in score to accept for a smaller set, in the metric's units. By default
        0.5% of what the best set gains over no columns.
    n_features : int, float, (min, max) or str, optional
        A count, a share or a range of sizes, or "best" for the best score. "parsimonious" is the
        smallest set within `max_loss` for "auto", and within one standard error for the others.
    scoring : str or callable, optional
        A scikit-learn metric or scorer. By default "r2", "roc_auc" for two classes, and
        "neg_log_loss" for more.
    cv : int or splitter, optional
        The folds of the search. By default auto chooses them, and other methods use five.
    holdout : float, default=0.2
        The share of rows that is kept from the search, and scores its answer.
    task : "classification" or "regression", optional
        By default it follows from the model, the metric or the target.
    keep : list of column names
        Columns that are selected in any case.
    drop : list of column names
        Columns to leave out.
    group_column : column name, optional
        Rows of one group stay on one side of the holdout and of each fold.
    time_column : column name, optional
        Models learn from earlier rows and are scored on later ones. By default a column of dates
        that the rows are sorted by, if there is one.
    weight_column : column name, optional
        How much each row counts, in fitting and in scoring.
    gap : int, str or timedelta, default=0
        With a time order, the rows or the time, such as "7D", left unused between training and
        scoring.
    random_state : int or generator, default=0
        Seeds every random choice. With None a seed is drawn, and stored in the result.
    **options : dict
        The command's other options, such as `shuffle`, `params`, `model_params` and `measure`,
        and the reading options, such as `separator` and `missing`.

    Returns
    -------
    Study
        The selected columns, a reason for each column, and the held-out scores.

    Examples
    --------
    >>> import dfeatsel
    >>> import pandas as pd
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1000, n_features=10, random_state=0)
    >>> table = pd.DataFrame(X, columns=[*"abcdefghij"]).assign(price=y)
    >>> dfeatsel.select(table, "price").selected
    ['a', 'b', 'c', 'd', 'e']
    """
    given = {name: value for name, value in locals().items() if name in KEYS} | options
    for name in options.keys() - _OTHER_OPTIONS:
        hint = suggestion(
            _OTHER_NAMES.get(name, name), [*_OTHER_OPTIONS, "random_state", "checkpoint"]
        )
        raise TypeError(f"select has no option {name!r}. {hint}")
    is_path = isinstance(data, str | os.PathLike)
    names = {} if is_path else {str(name): name for name in column_names(data)}
    given = {name: v.item() if isinstance(v, np.number) else v for name, v in given.items()}
    given |= {role: str(given[role]) for role in _ROLES if given[role] is not None}
    for option in given.keys() & {"keep", "drop", "text_columns", "missing", "voters"}:
        given[option] = _as_texts(given[option], names)
    library = type(data).__module__.partition(".")[0]
    given["path"] = os.fspath(data) if is_path else f"a {library} {type(data).__name__}"
    with respelling_errors("python"):
        settings = from_options(given | {"seed": root_seed(random_state)})
        study = run_study(
            settings, "python", None if is_path else with_text_names(data), checkpoint
        )
    renamed = {text: name for text, name in names.items() if not isinstance(name, str)}
    return _under_names(study, renamed) if renamed else study


def _as_texts(value: Any, columns: dict[str, Hashable]) -> list[str]:
    """One name stands for a list of one. A tuple may itself be a name."""
    is_name = isinstance(value, tuple) and str(value) in columns
    is_many = isinstance(value, Iterable) and not (isinstance(value, str) or is_name)
    return [] if value is None else [str(name) for name in (value if is_many else [value])]


def _under_names(study: Study, names: dict[str, Hashable]) -> Study:
    """The run knew each column by the text of its name. Put the user's own names back."""

    def restored(texts: Iterable[Any]) -> list[Any]:
        return [names.get(text, text) for text in texts]

    tables = {}
    for title, table in study.result.tables.items():
        labels = pd.Index(restored(table.index), name=table.index.name, tupleize_cols=False)
        table = tables[title] = table.set_axis(labels)
        if title == "reasons":
            table["stand_in"] = pd.Series(restored(table["stand_in"]), labels, dtype=object)
        elif title == "leaks":
            table["columns"] = [tuple(restored(leak)) for leak in table["columns"]]
    result = study.result
    selected, columns = restored(result.selected), restored(result.columns)
    return Study(replace(result, selected=selected, columns=columns, tables=tables))
