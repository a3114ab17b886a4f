"""Measures of importance. Pass one by its name, or as an object to set its options."""

from typing import Any

from dfeatsel.importance.association import FTest, Pearson, Spearman
from dfeatsel.importance.base import Measure
from dfeatsel.importance.chi2 import Chi2
from dfeatsel.importance.conditional import ConditionalPermutation
from dfeatsel.importance.drop_column import DropColumn
from dfeatsel.importance.lasso import Lasso
from dfeatsel.importance.model import Model, Shap
from dfeatsel.importance.mrmr import MRMR
from dfeatsel.importance.mutual_info import MutualInfo
from dfeatsel.importance.pca import PCA
from dfeatsel.importance.permutation import Permutation

__all__ = [
    "MRMR",
    "PCA",
    "Chi2",
    "ConditionalPermutation",
    "DropColumn",
    "FTest",
    "Lasso",
    "Model",
    "MutualInfo",
    "Pearson",
    "Permutation",
    "Shap",
    "Spearman",
]
MEASURES: dict[str, type[Measure]] = {globals()[name].name: globals()[name] for name in __all__}


def as_measure(method: Any, option: str = "method") -> Measure:
    if isinstance(method, Measure):
        return method
    if isinstance(method, str) and method in MEASURES:
        return MEASURES[method]()
    raise ValueError(
        f"{option} must be an object from dfeatsel.importance or one of "
        f"{', '.join(map(repr, sorted(MEASURES)))}, got {method!r}."
    )
