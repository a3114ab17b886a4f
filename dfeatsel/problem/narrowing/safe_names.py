"""Escapes the characters that XGBoost and LightGBM refuse in a column's name."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd
from sklearn.preprocessing import FunctionTransformer

from dfeatsel.problem.cloning import comes_from, estimators_in

_NOT_IN_XGBOOST, _NOT_IN_LIGHTGBM = re.compile(r"[\[\]<]"), re.compile(r'[\[\]{}",:]')
# This includes the escape character itself, so that two names never become one.
_ESCAPED = re.compile(r'[\[\]<{}",:%\s]')


def as_text(name: Hashable) -> str:
    """The levels of a MultiIndex are joined as XGBoost joins them."""
    return " ".join(map(str, name)) if isinstance(name, tuple) else str(name)


def refuses_names(estimator: Any, names: Sequence[Hashable]) -> bool:
    """Whether it holds a model that would refuse a frame with these names."""
    for model in estimators_in(estimator):
        if comes_from(model, "xgboost") and _NOT_IN_XGBOOST.search("".join(map(as_text, names))):
            return True
        if comes_from(model, "lightgbm"):
            # LightGBM writes a space as an underscore, and then refuses names that are equal.
            written = {str(name).replace(" ", "_") for name in names}
            if len(written) < len(names) or _NOT_IN_LIGHTGBM.search("".join(written)):
                return True
    return False


def safe_name(name: Hashable) -> str:
    return _ESCAPED.sub(lambda found: f"%{ord(found[0]):02X}", as_text(name))


def with_safe_names(X: Any) -> Any:
    if isinstance(X, pd.DataFrame):
        return X.set_axis([safe_name(name) for name in X.columns], axis=1)
    return X


def renaming_step() -> tuple[str, Any]:
    # An array must stay an array, whatever output the user has configured for their own steps.
    return "safe_names", FunctionTransformer(with_safe_names).set_output(transform="default")
