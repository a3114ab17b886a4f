"""Walks and copies estimators, including those that scikit-learn's `clone` cannot copy."""

import copy
import sys
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import sklearn
from sklearn.frozen import FrozenEstimator


def comes_from(estimator: Any, *modules: str) -> bool:
    """Whether its class, or one that it extends, is defined in one of these packages or modules."""
    prefixes = tuple(f"{module}." for module in modules)
    return any(f"{kind.__module__}.".startswith(prefixes) for kind in type(estimator).__mro__)


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def own_params(estimator: Any) -> dict[str, Any]:
    """`get_params(deep=False)`. A frozen estimator gives none, as it must never be changed."""
    is_open = is_estimator(estimator) and not isinstance(estimator, FrozenEstimator)
    return estimator.get_params(deep=False) if is_open else {}


def estimators_in(value: Any) -> Iterator[Any]:
    """Every estimator in a value, at any depth. An estimator comes before those that it holds."""
    if is_estimator(value):
        yield value
        value = own_params(value)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from estimators_in(item)


def clone(estimator: Any, safe: bool = True) -> Any:
    """An unfitted copy, which scikit-learn's `clone` can copy in turn, as a stack will."""
    if "catboost" in sys.modules:
        models = [each for each in estimators_in(estimator) if comes_from(each, "catboost")]
        if models:
            # The memo makes `deepcopy` put each replacement where its original was.
            estimator = copy.deepcopy(estimator, {id(each): _clonable(each) for each in models})
    return sklearn.clone(estimator, safe=safe)


def set_own_params(estimator: Any, params: dict[str, Any]) -> None:
    """Like `set_params`, and the estimator can still be cloned afterwards."""
    if comes_from(estimator, "catboost"):
        params = {name: _never_copied(value) for name, value in params.items()}
    estimator.set_params(**params)


class _NeverCopied:
    """A value that is never changed, and so can be its own copy.

    `clone` demands that `get_params` return the very objects that the constructor was given, and
    CatBoost returns deep copies.
    """

    def __deepcopy__(self, memo: Any) -> Self:
        return self


class _NeverCopiedList(_NeverCopied, list[Any]):
    pass


class _NeverCopiedDict(_NeverCopied, dict[Any, Any]):
    pass


def _never_copied(value: Any) -> Any:
    if isinstance(value, list | np.ndarray):
        return _NeverCopiedList(value.tolist() if isinstance(value, np.ndarray) else value)
    return _NeverCopiedDict(value) if isinstance(value, dict) else value


def _clonable(model: Any) -> Any:
    fresh = type(model)()
    set_own_params(fresh, own_params(model))
    return fresh
