"""The kinds of problem whose scores an earlier release got wrong.

The names that apply to a problem go into its checkpoint key. So the wrong scores are never
found again, and every other problem keeps the key that it had.

After fixing a score, add a line here, a sample to `tests/stored/` and a line to the changelog.
A name is part of the checkpoint format: once it is released, do not change it.
"""

from collections.abc import Callable

from sklearn.linear_model import LogisticRegression

from dfeatsel.engines.permutation.tree_readers import has_recoded_categories
from dfeatsel.evaluation.revisions.dask_text import tells_text_types_apart
from dfeatsel.evaluation.revisions.narrowing import kept_column_params, lost_category_dtypes
from dfeatsel.problem.problem import Problem

REVISIONS: list[tuple[str, Callable[[Problem], bool]]] = [
    ("category dtypes behind steps", lost_category_dtypes),
    ("column parameters", kept_column_params),
    ("Dask text", tells_text_types_apart),
    ("recoded categories", has_recoded_categories),
    ("requests inside a meta-estimator", lambda problem: problem.model.routes.is_partly_by_request),
]


def revisions_of(problem: Problem) -> list[str]:
    return sorted(name for name, applies in REVISIONS if applies(problem))


def permutation_revisions_of(problem: Problem) -> list[str]:
    """The same for permutation importances alone, so that the problem's scores are kept."""
    # Only those with a huge cell were wrong, but finding one takes a pass over the table.
    is_logistic = type(problem.model.final) is LogisticRegression
    return ["streamed logistic"] if is_logistic and problem.data.table.is_streamed else []
