"""Prepares each fold's design matrix: the numbers that the pipeline's final step receives."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from dfeatsel.core.arrays import Floats
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.data.matrices import as_floats, is_numeric
from dfeatsel.engines.base import results_or_raise
from dfeatsel.problem.fold_data import FoldData, Layout
from dfeatsel.problem.problem import Problem

NOT_NUMBERS = "the model receives text, missing or infinite values"


@dataclass(frozen=True)
class FoldSummary:
    """What the coordinator needs to know about one fold's design."""

    layout: Layout
    # Root mean square of each column, on a sample of the training rows.
    magnitudes: Floats
    may_be_sparse: bool
    is_single_precision: bool = False


def summarise_folds(problem: Problem, allows_missing: bool = False) -> Plan[list[FoldSummary]]:
    kind, folds = JobKind("encode", "threads", problem.timing_key), range(len(problem.folds))
    jobs = [Job(kind, partial(summarise_fold, problem, fold, allows_missing)) for fold in folds]
    return results_or_raise((yield jobs))


def summarise_fold(problem: Problem, fold: int, allows_missing: bool = False) -> FoldSummary | str:
    """Describe the fold's design, or say why no fast engine can use it."""
    design = problem.encoded(fold)
    if design is None:
        return "some column does not pass the pipeline's first steps"
    train = design.train
    may_have_missing = allows_missing and is_numeric(train) and not design.may_be_sparse
    if not (may_have_missing or design.is_finite):
        return NOT_NUMBERS
    if sparse.issparse(train):
        squares = np.asarray(train.astype(float).power(2).mean(axis=0)).ravel()
    else:
        sample = as_floats(train[:: 1 + train.shape[0] // 2000])
        squares = np.square(sample).mean(axis=0)
    dtypes = set(train.dtypes) if hasattr(train, "dtypes") else {train.dtype}
    is_single = any(dtype.kind == "f" and dtype.itemsize < 8 for dtype in dtypes)
    return FoldSummary(design.layout, np.sqrt(squares), design.may_be_sparse, is_single)


def fold_data_of(problem: Problem, fold: int) -> FoldData:
    """The design matrices of a fold that `summarise_fold` has accepted."""
    design = problem.encoded(fold)
    assert design is not None
    return design
