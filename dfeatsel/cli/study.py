"""One selection from a table: split off a holdout, select, and score on the held-out rows."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split

from dfeatsel.cli.models import MODELS
from dfeatsel.core.errors import listed
from dfeatsel.results.selection import SelectionResult
from dfeatsel.selectors.sequential import SequentialFeatureSelector


@dataclass(frozen=True)
class Settings:
    target: str
    method: str = "forward"
    model: str | None = None
    n_features: int | str = "parsimonious"
    scoring: str | None = None
    cv: int = 5
    drop: tuple[str, ...] = ()
    holdout: float = 0.2
    seed: int = 0
    scheduler: str | None = None


def run_study(frame: pd.DataFrame, settings: Settings) -> tuple[SelectionResult, float | None]:
    """Return the result, and the selected columns' score on rows that the search never saw."""
    if unknown := [name for name in (settings.target, *settings.drop) if name not in frame]:
        raise ValueError(f"There is no column {listed(unknown)}. There are {listed([*frame])}.")
    X, y = frame.drop(columns=[settings.target, *settings.drop]), frame[settings.target]
    if y.isna().any():
        raise ValueError(f"The target {settings.target!r} is missing in {y.isna().sum()} row(s).")
    classify = settings.model == "logistic" or (
        settings.model not in ("linear", "ridge") and (y.dtype.kind not in "iuf" or y.nunique() < 3)
    )
    model = MODELS[settings.model or ("logistic" if classify else "ridge")](classify)
    if classify:
        y = pd.Series(pd.factorize(y, sort=True)[0])
    scoring = settings.scoring or (
        "r2" if not classify else "roc_auc" if y.nunique() == 2 else "neg_log_loss"
    )
    train = test = np.arange(len(X))
    if settings.holdout:
        train, test = train_test_split(
            train,
            test_size=settings.holdout,
            random_state=settings.seed,
            stratify=y if classify else None,
        )
    splitter = StratifiedKFold if classify else KFold
    shared: dict[str, Any] = {"scoring": scoring, "random_state": settings.seed}
    selector = SequentialFeatureSelector(
        model,
        direction=settings.method,
        n_features_to_select=settings.n_features,
        cv=splitter(settings.cv, shuffle=True, random_state=settings.seed),
        **shared,
    )
    with _connect(settings.scheduler):
        result = selector.fit(X.iloc[train], y.iloc[train]).result_
        if not (settings.holdout and result.selected):
            return result, None
        final = SequentialFeatureSelector(
            model,
            n_features_to_select=len(result.selected),
            fixed_features=result.selected,
            cv=[(train, test)],
            engine="refit",
            **shared,
        )
        return result, final.fit(X, y).result_.score


def _connect(scheduler: str | None) -> AbstractContextManager[Any]:
    if scheduler is None:
        return nullcontext()
    from distributed import Client

    return Client(scheduler)
